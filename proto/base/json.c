/* json-c clamps long integers, reads -0 as 0 and refuses printf's "inf" and "-nan". Where that may
 * have happened, the text is read again with those numbers respelled. */
#include "proto/base/json.h"

#include "proto/base/json_repeats.h"
#include "proto/base/json_scan.h"
#include "proto/base/number.h"
#include "proto/base/text.h"

#include <ctype.h>
#include <json-c/json.h>
#include <limits.h>
#include <math.h>
#include <strings.h>

enum {
    EXACT_INTEGER_DIGITS = 15,
    USUAL_DEPTH = 12, /* tried first, because json-c allocates its stack for every text */
};

/* Makes an integer a decimal of the same value, whose spelling json-c keeps. It is taken off again,
 * so it must be one that no program prints. */
static const char integer_suffix[] = ".0e-0000";

struct conversion_notes {
    bool saw_zero, saw_long_integer, saw_unfinished_number;
};

size_t json_string_length(const char *text, size_t available)
{
    for (size_t i = 1; i < available; i += text[i] == '\\' ? 2 : 1)
        if (text[i] == '"')
            return i + 1;
    return 0;
}

size_t json_word_length(const char *text, size_t available)
{
    size_t length = 0;
    while (length < available && (unsigned char)text[length] > ' ' &&
           !strchr("\",:[]{}", text[length]))
        length++;
    return length;
}

static bool word_is(const char *word, size_t length, const char *name)
{
    return length == strlen(name) && strncasecmp(word, name, length) == 0;
}

static void respell_word(struct buffer *out, const char *word, size_t length)
{
    size_t sign = *word == '-' || *word == '+', size = length - sign, digits = 0;
    const char *bare = word + sign;
    while (digits < size && isdigit((unsigned char)bare[digits]))
        digits++;
    if (word_is(bare, size, "nan") || (size > 4 && word_is(bare, 4, "nan("))) {
        buffer_add_text(out, "NaN");
    } else if (word_is(bare, size, "inf") || word_is(bare, size, "infinity")) {
        buffer_add_text(out, *word == '-' ? "-Infinity" : "Infinity");
    } else {
        buffer_add(out, word, length);
        if (word_is(word, length, "-0") || (digits == size && digits > EXACT_INTEGER_DIGITS))
            buffer_add_text(out, integer_suffix);
    }
}

/* The length of the token at `text`: a string, a word or one other byte. */
static size_t token_length(const char *text, size_t available, bool *is_word)
{
    size_t length =
        *text == '"' ? json_string_length(text, available) : json_word_length(text, available);
    *is_word = *text != '"' && length > 0;
    return length ? length : *text == '"' ? available : 1;
}

static void respell(struct buffer *out, const char *text, size_t length)
{
    for (size_t i = 0, step; i < length; i += step) {
        bool is_word;
        step = token_length(text + i, length - i, &is_word);
        if (is_word)
            respell_word(out, text + i, step);
        else
            buffer_add(out, text + i, step);
    }
}

static bool check_size(const char *text, size_t length, struct error *err)
{
    if (length == 0 || length > INT_MAX / 2)
        return error_set(err, ERROR_INPUT, "not JSON: %zu bytes", length);
    size_t values = 0, objects = 0;
    for (size_t i = 0; length > JSON_MAX_OBJECTS && i < length;) {
        bool is_word;
        values += text[i] == ',';
        objects += text[i] == '{' || text[i] == '[';
        i += token_length(text + i, length - i, &is_word);
    }
    return (values <= JSON_MAX_VALUES && objects <= JSON_MAX_OBJECTS) ||
           error_set(err, ERROR_LIMIT,
                     "the JSON holds more than the limit of %d values or %d objects and lists",
                     JSON_MAX_VALUES, JSON_MAX_OBJECTS);
}

static void convert_decimal(struct arena *arena, struct json_object *object, struct value *value,
                            struct conversion_notes *notes)
{
    const char *spelling = json_object_get_userdata(object);
    value->number = json_object_get_double(object);
    if (!spelling) {
        value->text = isnan(value->number) ? "nan" : value->number < 0 ? "-inf" : "inf";
        return;
    }
    size_t length = strlen(spelling);
    notes->saw_unfinished_number |= !length || !isdigit((unsigned char)spelling[length - 1]);
    if (text_ends(spelling, integer_suffix))
        length -= strlen(integer_suffix);
    value->text = arena_text_n(arena, spelling, length);
}

static struct value *convert(struct arena *arena, struct json_object *object,
                             struct conversion_notes *notes)
{
    struct value *value = value_new(arena, VALUE_NULL);
    switch (json_object_get_type(object)) {
    case json_type_null:
        break;
    case json_type_boolean:
        value->type = VALUE_BOOL;
        value->number = json_object_get_boolean(object);
        break;
    case json_type_int:
        value->type = VALUE_NUMBER;
        value->number = json_object_get_double(object);
        notes->saw_zero |= value->number == 0;
        notes->saw_long_integer |= fabs(value->number) >= 0x1p53;
        break;
    case json_type_double:
        value->type = VALUE_NUMBER;
        convert_decimal(arena, object, value, notes);
        break;
    case json_type_string:
        value->type = VALUE_TEXT;
        value->text = text_repair(arena, json_object_get_string(object),
                                  (size_t)json_object_get_string_len(object));
        break;
    case json_type_array:
        value->type = VALUE_LIST;
        for (size_t i = 0; i < json_object_array_length(object); i++)
            value_link(value, convert(arena, json_object_array_get_idx(object, i), notes));
        break;
    case json_type_object:
        value->type = VALUE_MAP;
        for (struct lh_entry *entry = json_object_get_object(object)->head; entry;
             entry = entry->next) {
            struct value *member = convert(arena, lh_entry_v(entry), notes);
            member->key = text_repair(arena, lh_entry_k(entry), strlen(lh_entry_k(entry)));
            value_link(value, member);
        }
        break;
    }
    return value;
}

static void describe_fault(enum json_tokener_error fault, struct error *err)
{
    if (fault == json_tokener_error_depth)
        (void)error_set(err, ERROR_LIMIT, "the JSON is nested deeper than the limit of %d levels",
                        VALUE_MAX_DEPTH);
    else
        (void)error_set(err, ERROR_INPUT, "not JSON: %s", json_tokener_error_desc(fault));
}

static size_t count_lines(const char *text, size_t length)
{
    size_t lines = 0;
    for (size_t i = 0; i < length; i++)
        lines += text[i] == '\n';
    return lines;
}

static struct value *parse(struct arena *arena, const char *text, size_t length, int depth,
                           struct conversion_notes *notes, size_t *line, struct error *err)
{
    struct json_tokener *tokener = json_tokener_new_ex(depth);
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    struct json_object *object = json_tokener_parse_ex(tokener, text, (int)length);
    size_t end = json_tokener_get_parse_end(tokener);
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        object = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error fault = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    if (fault == json_tokener_success && end < length) /* json-c stops at a NUL */
        fault = json_tokener_error_parse_unexpected;
    struct value *value = fault == json_tokener_success ? convert(arena, object, notes) : NULL;
    json_object_put(object);
    if (value && !notes->saw_unfinished_number)
        return value;
    *line = value ? 0 : count_lines(text, MIN(end, length));
    describe_fault(value ? json_tokener_error_parse_number : fault, err);
    return NULL;
}

static bool may_hold_negative_zero(const char *text, size_t length)
{
    const char *end = text + length;
    for (const char *at = text; (at = memmem(at, (size_t)(end - at), "-0", 2)); at += 2)
        if (json_word_length(at, end - at > 2 ? 3 : 2) == 2)
            return true;
    return false;
}

static struct value *read_by_json_c(struct arena *arena, const char *text, size_t length,
                                    size_t *line, struct error *err)
{
    struct conversion_notes notes = {0};
    struct value *value = parse(arena, text, length, USUAL_DEPTH, &notes, line, err);
    if (value && !notes.saw_long_integer &&
        !(notes.saw_zero && may_hold_negative_zero(text, length)))
        return value;
    struct buffer respelled = {0};
    respell(&respelled, text, length);
    value = parse(arena, respelled.data, respelled.length, VALUE_MAX_DEPTH,
                  &(struct conversion_notes){0}, line, err);
    buffer_free(&respelled);
    return value;
}

struct value *json_read_unscanned(struct arena *arena, const char *text, size_t length,
                                  struct error *err)
{
    return read_by_json_c(arena, text, length, &(size_t){0}, err);
}

struct value *json_read(struct arena *arena, const char *text, size_t length, struct error *err)
{
    if (!check_size(text, length, err))
        return NULL;
    struct value *value = json_scan(arena, text, length);
    return value ? value : json_read_unscanned(arena, text, length, err);
}

struct value *json_read_checked(struct arena *arena, const char *text, size_t length,
                                struct json_flaw *flaw, struct error *err)
{
    *flaw = (struct json_flaw){0};
    if (!check_size(text, length, err))
        return NULL;
    struct value *value = json_scan(arena, text, length); /* which declines a repeated key */
    if (value || !(value = read_by_json_c(arena, text, length, &flaw->line, err)))
        return value;
    size_t offset = 0;
    flaw->repeated_key = json_repeated_key(arena, text, length, &offset);
    flaw->line = count_lines(text, offset);
    return value;
}
