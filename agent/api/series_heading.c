#include "agent/api/series_heading.h"

#include "agent/analysis/display.h"
#include "proto/base/vectors.h"

#include <stdlib.h>

enum {
    SERIES_WORTH_A_TABLE = 16,
    MOST_SPELLED_BYTES = 256 * 1024,
    COPY_STEP = 32,
};

#define LITERAL(text) text, strlen(text)
#define BEFORE_LABELS "\"labels\":{"
#define BEFORE_NAME "},\"name\":\""

typedef char copy_step __attribute__((vector_size(COPY_STEP), aligned(1), may_alias));

/* Some of the writer's `spellings`. */
struct spelling {
    uint32_t start, length;
};

/* In JSON, both end with what stands between them and the next. */
struct spelled_label {
    struct label label;
    struct spelling member, in_name;
};

static struct spelling spelled_since(const struct buffer *spellings, size_t start)
{
    return (struct spelling){(uint32_t)start, (uint32_t)(spellings->length - start)};
}

static struct spelling spell_member(struct buffer *out, struct label label, enum emit_syntax syntax)
{
    struct emitter e;
    emit_init(&e, syntax, out);
    emit_map(&e, NULL);
    size_t start = out->length;
    emit_text(&e, label.key, label.value);
    if (syntax == EMIT_JSON)
        buffer_add_char(out, ',');
    return spelled_since(out, start);
}

static struct spelling spell_in_name(struct heading_writer *writer, struct label label,
                                     enum emit_syntax syntax)
{
    struct buffer *out = &writer->spellings;
    size_t start = out->length;
    writer->name.length = 0;
    display_add_label(syntax == EMIT_JSON ? &writer->name : out, label);
    if (syntax == EMIT_JSON) {
        struct emitter e;
        emit_init(&e, syntax, out);
        emit_text(&e, NULL, buffer_text(&writer->name));
        start++, out->length--; /* the quotes */
    }
    buffer_add(out, LITERAL(DISPLAY_SEPARATOR));
    return spelled_since(out, start);
}

static void spell(struct heading_writer *writer, struct label label, enum emit_syntax syntax)
{
    struct spelled_label *spelled = array_push(&writer->spelled);
    spelled->label = label;
    spelled->member = spell_member(&writer->spellings, label, syntax);
    spelled->in_name = spell_in_name(writer, label, syntax);
    memset(buffer_reserve(&writer->spellings, COPY_STEP), 0, COPY_STEP);
}

static void forget_spellings(struct heading_writer *writer)
{
    label_numbers_free(&writer->numbers);
    writer->spelled.count = writer->spellings.length = writer->latest.count = 0;
    writer->latest_bytes = writer->named.count = 0;
}

static void find_named(struct heading_writer *writer, const struct labels *labels)
{
    writer->named.count = 0;
    for (size_t i = 0; !writer->keys && i < labels->count; i++)
        *array_push(&writer->named) = i;
    for (const char *const *key = writer->keys; key && *key; key++)
        for (size_t i = 0; i < labels->count; i++)
            if (strcmp(labels->items[i].key, *key) == 0)
                *array_push(&writer->named) = i;
}

static size_t bytes_of_label(const struct spelled_label *spelled)
{
    return (size_t)spelled->member.length + spelled->in_name.length;
}

static inline void make_latest(struct heading_writer *writer, const struct labels *labels,
                               enum emit_syntax syntax)
{
    const struct label *items = labels->items;
    size_t count = labels->count;
    bool same_keys = count == writer->latest.count;
    if (!same_keys)
        for (writer->latest.count = writer->latest_bytes = 0; writer->latest.count < count;)
            array_push(&writer->latest);
    struct spelled_label *latest = writer->latest.items;
    for (size_t i = 0; i < count; i++) {
        if (items[i].value == latest[i].label.value && items[i].key == latest[i].label.key)
            continue;
        size_t number = label_number(&writer->numbers, items[i]);
        if (number == writer->spelled.count)
            spell(writer, items[i], syntax);
        const struct spelled_label *spelled = &writer->spelled.items[number];
        same_keys &= !writer->keys || items[i].key == latest[i].label.key;
        writer->latest_bytes += bytes_of_label(spelled) - bytes_of_label(&latest[i]);
        latest[i] = *spelled;
    }
    if (!same_keys)
        find_named(writer, labels);
}

/* Whole steps are quicker than a call, so it reads and spoils up to a step beyond the end. */
static inline char *copy_spelling(char *to, const char *spellings, struct spelling spelling)
{
    const char *from = spellings + spelling.start;
    *(copy_step *)to = *(const copy_step *)from;
    for (size_t done = COPY_STEP; done < spelling.length; done += COPY_STEP)
        *(copy_step *)(to + done) = *(const copy_step *)(from + done);
    return to + spelling.length;
}

static inline char *copy_name(char *to, const struct heading_writer *writer)
{
    const char *spellings = writer->spellings.data;
    const struct spelled_label *latest = writer->latest.items;
    for (const size_t *named = writer->named.items, *end = named + writer->named.count; named < end;
         named++)
        to = copy_spelling(to, spellings, latest[*named].in_name);
    return to - strlen(DISPLAY_SEPARATOR);
}

WIDE_VECTORS static void write_json(const struct heading_writer *writer, struct emitter *e)
{
    emit_written_items(e, &(struct buffer){0}, 2);
    const char *spellings = writer->spellings.data;
    char *at = buffer_reserve(e->out, sizeof BEFORE_LABELS + sizeof BEFORE_NAME +
                                          writer->latest_bytes + COPY_STEP);
    at = mempcpy(at, LITERAL(BEFORE_LABELS));
    for (const struct spelled_label *label = writer->latest.items,
                                    *end = label + writer->latest.count;
         label < end; label++)
        at = copy_spelling(at, spellings, label->member);
    at = copy_name(mempcpy(at - strlen(","), LITERAL(BEFORE_NAME)), writer);
    *at++ = '"';
    e->out->length = (size_t)(at - e->out->data);
}

static void write_msgpack(struct heading_writer *writer, struct emitter *e)
{
    emit_map(e, "labels");
    for (size_t i = 0; i < writer->latest.count; i++) {
        struct spelling member = writer->latest.items[i].member;
        emit_written_items(
            e, &(struct buffer){writer->spellings.data + member.start, member.length}, 1);
    }
    emit_end(e);
    writer->name.length = 0;
    char *name = buffer_reserve(&writer->name, writer->latest_bytes + COPY_STEP);
    *copy_name(name, writer) = '\0';
    emit_text(e, "name", name);
}

static void write_plainly(const struct heading_writer *writer, struct emitter *e,
                          const struct labels *labels)
{
    struct arena arena = {0};
    labels_emit(e, "labels", labels);
    emit_text(e, "name", display_series(&arena, labels, writer->keys, writer->fallback));
    arena_free(&arena);
}

void heading_emit(struct heading_writer *writer, struct emitter *e, const struct labels *labels)
{
    if (writer->spellings.length > MOST_SPELLED_BYTES)
        forget_spellings(writer);
    if (writer->series++ >= SERIES_WORTH_A_TABLE)
        make_latest(writer, labels, e->syntax);
    if (!writer->named.count)
        write_plainly(writer, e, labels);
    else if (e->syntax == EMIT_JSON)
        write_json(writer, e);
    else
        write_msgpack(writer, e);
}

void heading_writer_free(struct heading_writer *writer)
{
    label_numbers_free(&writer->numbers);
    free(writer->spelled.items);
    free(writer->latest.items);
    free(writer->named.items);
    buffer_free(&writer->spellings);
    buffer_free(&writer->name);
}
