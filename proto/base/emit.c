#include "proto/base/emit.h"

#include "proto/base/number.h"
#include "proto/base/text.h"

#include <assert.h>
#include <math.h>
#include <msgpack.h>
#include <stdio.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

enum {
    PUNCTUATION_BYTES = 4
};

static int write_packed(void *buffer, const char *data, size_t length)
{
    buffer_add(buffer, data, length);
    return 0;
}

#define PACKER(buffer) (&(msgpack_packer){.data = (buffer), .callback = write_packed})

/* Printable ASCII but for the quote and the backslash. */
static bool is_plain(unsigned char c)
{
    static const bool plain[256] = {[' ' ... '!'] = 1, ['#' ... '['] = 1, [']' ... '~'] = 1};
    return plain[c];
}

/* Writes the character at `text` and returns its length. */
static size_t write_special(char **at, const char *text, size_t available)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = text_char_length(text, available);
    bool c1_control = length == 2 && bytes[0] == 0xc2 && bytes[1] < 0xa0;
    if (length > 1 && !c1_control)
        for (size_t i = 0; i < length; i++)
            *(*at)++ = text[i];
    else if (*text == '"' || *text == '\\' || *text == '\n')
        *at += sprintf(*at, "\\%c", *text == '\n' ? 'n' : *text);
    else
        *at += sprintf(*at, "\\u%04x", length ? bytes[length - 1] : 0xfffd);
    return MAX(length, 1);
}

static char *write_escaped(char *at, const char *text, size_t length)
{
    for (const char *end = text + length; text < end;) {
        while (is_plain((unsigned char)*text))
            *at++ = *text++;
        if (text < end)
            text += write_special(&at, text, (size_t)(end - text));
    }
    return at;
}

/* Whether all eight bytes are plain: no test sets the top bit of any. */
static inline bool are_plain(uint64_t bytes)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    uint64_t quotes = bytes ^ ones * '"', backslashes = bytes ^ ones * '\\';
    return !(
        (bytes | (bytes + ones) | (bytes - ones * ' ') | (quotes - ones) | (backslashes - ones)) &
        ones * 0x80);
}

/* False unless the text is plain. The last step overlaps the one before it. */
static ALWAYS_INLINE bool copy_plain(char *to, const char *text, size_t length)
{
    bool plain = true;
    if (length >= 8) {
        for (size_t i = 0; i < length; i += 8) {
            uint64_t bytes;
            memcpy(&bytes, text + MIN(i, length - 8), sizeof bytes);
            memcpy(to + MIN(i, length - 8), &bytes, sizeof bytes);
            plain &= are_plain(bytes);
        }
        return plain;
    }
    if (length >= 4) {
        uint32_t head, tail;
        memcpy(to, memcpy(&head, text, 4), 4);
        memcpy(to + length - 4, memcpy(&tail, text + length - 4, 4), 4);
        return are_plain((uint64_t)head << 32 | tail);
    }
    for (size_t i = 0; i < length; i++)
        plain &= is_plain((unsigned char)(to[i] = text[i]));
    return plain;
}

/* `before` and `after` are punctuation, or NUL for none. */
static ALWAYS_INLINE void write_json_text(struct buffer *out, char before, const char *text,
                                          char after)
{
    size_t length = strlen(text);
    char *at = buffer_reserve(out, length + PUNCTUATION_BYTES);
    size_t opening = 1 + (before != 0);
    at[0] = before;
    at[opening - 1] = '"';
    if (copy_plain(at + opening, text, length)) {
        at += opening + length;
    } else {
        at = buffer_reserve(out, length * strlen("\\u0000") + PUNCTUATION_BYTES);
        at = write_escaped(at + opening, text, length);
    }
    at[0] = '"';
    at[1] = after;
    out->length = (size_t)(at + 1 + (after != 0) - out->data);
}

static void write_packed_text(struct buffer *out, const char *text)
{
    size_t length = strlen(text);
    struct arena scratch = {0};
    if (!text_is_valid(text, length)) {
        text = text_repair(&scratch, text, length);
        length = strlen(text);
    }
    msgpack_pack_str(PACKER(out), length);
    buffer_add(out, text, length);
    arena_free(&scratch);
}

static void begin_member(struct emitter *e, const char *key)
{
    if (e->depth == 0)
        return;
    struct emit_level *level = &e->levels[e->depth - 1];
    bool follows = level->count++;
    assert(key || !level->is_map);
    if (e->syntax == EMIT_JSON && level->is_map)
        write_json_text(e->out, follows ? ',' : '\0', key, ':');
    else if (level->is_map)
        write_packed_text(e->out, key);
    else if (e->syntax == EMIT_JSON && follows)
        buffer_add_char(e->out, ',');
}

void emit_init(struct emitter *e, enum emit_syntax syntax, struct buffer *out)
{
    e->out = out;
    e->drain = NULL;
    e->syntax = syntax;
    e->depth = 0;
}

static void open_level(struct emitter *e, const char *key, bool is_map)
{
    begin_member(e, key);
    assert((size_t)e->depth < COUNT_OF(e->levels));
    e->levels[e->depth++] = (struct emit_level){.start = e->out->length, .is_map = is_map};
    buffer_add_char(e->out, is_map ? '{' : '['); /* in msgpack, room for the shortest header */
}

void emit_map(struct emitter *e, const char *key)
{
    open_level(e, key, true);
}

void emit_list(struct emitter *e, const char *key)
{
    open_level(e, key, false);
}

/* A msgpack header holds the count, so it is packed last and moved in front of its members. */
static void place_header(struct buffer *out, const struct emit_level *level)
{
    size_t end = out->length;
    if (level->is_map)
        msgpack_pack_map(PACKER(out), level->count);
    else
        msgpack_pack_array(PACKER(out), level->count);
    char header[5];
    size_t size = out->length - end;
    memcpy(header, out->data + end, size);
    char *start = out->data + level->start;
    if (size > 1)
        memmove(start + size, start + 1, end - level->start - 1);
    memcpy(start, header, size);
    out->length = end + size - 1;
}

static void offer_to_drain(const struct emitter *e)
{
    if (e->drain && e->out->length >= e->drain->from_bytes)
        e->drain->drain(e->drain);
}

void emit_end(struct emitter *e)
{
    assert(e->depth > 0);
    const struct emit_level *level = &e->levels[--e->depth];
    if (e->syntax == EMIT_JSON)
        buffer_add_char(e->out, level->is_map ? '}' : ']');
    else
        place_header(e->out, level);
    offer_to_drain(e);
}

void emit_null(struct emitter *e, const char *key)
{
    begin_member(e, key);
    if (e->syntax == EMIT_JSON)
        buffer_add_text(e->out, "null");
    else
        msgpack_pack_nil(PACKER(e->out));
}

void emit_text(struct emitter *e, const char *key, const char *text)
{
    if (!text) {
        emit_null(e, key);
        return;
    }
    begin_member(e, key);
    if (e->syntax == EMIT_JSON)
        write_json_text(e->out, '\0', text, '\0');
    else
        write_packed_text(e->out, text);
}

void emit_number(struct emitter *e, const char *key, double number)
{
    if (!isfinite(number)) {
        emit_null(e, key);
        return;
    }
    begin_member(e, key);
    if (e->syntax == EMIT_JSON) {
        size_t length = number_format(number, buffer_reserve(e->out, NUMBER_TEXT_BYTES));
        e->out->length += length;
    } else if (number_is_integer(number)) {
        msgpack_pack_int64(PACKER(e->out), (int64_t)number);
    } else {
        msgpack_pack_double(PACKER(e->out), number);
    }
}

void emit_texts(struct emitter *e, const char *key, const char *const *texts, size_t count)
{
    emit_list(e, key);
    for (size_t i = 0; i < count; i++)
        emit_text(e, NULL, texts[i]);
    emit_end(e);
}

static void write_json_numbers(struct buffer *out, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *at = buffer_reserve(out, 1 + NUMBER_TEXT_BYTES);
        *at++ = i ? ',' : '[';
        at = isfinite(numbers[i]) ? at + number_format(numbers[i], at) : stpcpy(at, "null");
        out->length = (size_t)(at - out->data);
    }
    buffer_add_char(out, ']');
}

void emit_numbers(struct emitter *e, const char *key, const double *numbers, size_t count)
{
    if (e->syntax == EMIT_JSON && count) {
        begin_member(e, key);
        write_json_numbers(e->out, numbers, count);
        offer_to_drain(e);
        return;
    }
    emit_list(e, key);
    for (size_t i = 0; i < count; i++)
        emit_number(e, NULL, numbers[i]);
    emit_end(e);
}

void emit_integer(struct emitter *e, const char *key, int64_t number)
{
    emit_number(e, key, (double)number);
}

void emit_bool(struct emitter *e, const char *key, bool truth)
{
    begin_member(e, key);
    if (e->syntax == EMIT_JSON)
        buffer_add_text(e->out, truth ? "true" : "false");
    else if (truth)
        msgpack_pack_true(PACKER(e->out));
    else
        msgpack_pack_false(PACKER(e->out));
}

void emit_value(struct emitter *e, const char *key, const struct value *value)
{
    if (!value || value->type == VALUE_NULL) {
        emit_null(e, key);
    } else if (value->type == VALUE_BOOL) {
        emit_bool(e, key, value_true(value));
    } else if (value->type == VALUE_NUMBER) {
        emit_number(e, key, value->number);
    } else if (value->type == VALUE_TEXT) {
        emit_text(e, key, value->text);
    } else {
        open_level(e, key, value->type == VALUE_MAP);
        value_each (child, value)
            emit_value(e, child->key, child);
        emit_end(e);
    }
}

void emit_text_if(struct emitter *e, const char *key, const char *text)
{
    if (text)
        emit_text(e, key, text);
}

void emit_value_if(struct emitter *e, const char *key, const struct value *value)
{
    if (value)
        emit_value(e, key, value);
}

void emit_written_items(struct emitter *e, const struct buffer *items, size_t count)
{
    struct emit_level *level = &e->levels[e->depth - 1];
    if (level->count && count && e->syntax == EMIT_JSON)
        buffer_add_char(e->out, ',');
    level->count += (uint32_t)count;
    buffer_add(e->out, items->data, items->length);
    offer_to_drain(e);
}

void value_write(const struct value *value, enum emit_syntax syntax, struct buffer *out)
{
    struct emitter e;
    emit_init(&e, syntax, out);
    emit_value(&e, NULL, value);
}
