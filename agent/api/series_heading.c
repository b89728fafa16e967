#include "agent/api/series_heading.h"

#include "agent/analysis/display.h"
#include "proto/record.h"

#include <stdlib.h>

enum {
    SERIES_WORTH_A_TABLE = 16,
    MOST_SPELLED_BYTES = 256 * 1024,
    COPY_STEP = 32,
};

#define LITERAL(text) text, strlen(text)
#define BEFORE_LABELS "\"labels\":{"
#define BEFORE_NAME "},\"name\":\""

/* Some of the writer's `spellings`. */
struct spelling {
    uint32_t start, length;
};

/* In JSON, both end with what stands between them and the next. */
struct spelled_label {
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
    spelled->member = spell_member(&writer->spellings, label, syntax);
    spelled->in_name = spell_in_name(writer, label, syntax);
    memset(buffer_reserve(&writer->spellings, COPY_STEP), 0, COPY_STEP);
}

static void forget_spellings(struct heading_writer *writer)
{
    label_numbers_free(&writer->numbers);
    writer->spelled.count = writer->spellings.length = 0;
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
    writer->latest = *labels;
}

/* Also finds those of them that make up the name. */
static inline void find_spellings(struct heading_writer *writer, const struct labels *labels,
                                  enum emit_syntax syntax, struct spelled_label *found)
{
    const struct label *items = labels->items;
    bool same_count = labels->count == writer->latest.count, same_keys = true;
    const struct label *latest = same_count ? writer->latest.items : items;
    for (size_t i = 0, count = labels->count; i < count; i++) {
        size_t number = label_number(&writer->numbers, items[i]);
        if (number == writer->spelled.count)
            spell(writer, items[i], syntax);
        found[i] = writer->spelled.items[number];
        same_keys &= items[i].key == latest[i].key;
    }
    if (!same_count || (writer->keys && !same_keys))
        find_named(writer, labels);
}

/* Whole steps are quicker than a call, so it reads and spoils up to a step beyond the end. */
static inline char *copy_spelling(char *to, const char *spellings, struct spelling spelling)
{
    const char *from = spellings + spelling.start;
    size_t done = 0;
    do {
        memcpy(to + done, from + done, COPY_STEP);
    } while ((done += COPY_STEP) < spelling.length);
    return to + spelling.length;
}

static inline size_t name_bytes(const struct heading_writer *writer,
                                const struct spelled_label *found)
{
    size_t bytes = 0;
    for (size_t i = 0; i < writer->named.count; i++)
        bytes += found[writer->named.items[i]].in_name.length;
    return bytes;
}

static inline char *copy_name(char *to, const struct heading_writer *writer,
                              const struct spelled_label *found)
{
    const char *spellings = writer->spellings.data;
    for (const size_t *named = writer->named.items, *end = named + writer->named.count; named < end;
         named++)
        to = copy_spelling(to, spellings, found[*named].in_name);
    return to - strlen(DISPLAY_SEPARATOR);
}

static void write_json(const struct heading_writer *writer, struct emitter *e,
                       const struct spelled_label *found, size_t count)
{
    size_t bytes = sizeof BEFORE_LABELS + sizeof BEFORE_NAME + name_bytes(writer, found);
    for (size_t i = 0; i < count; i++)
        bytes += found[i].member.length;
    emit_written_items(e, &(struct buffer){0}, 2);
    const char *spellings = writer->spellings.data;
    char *at = mempcpy(buffer_reserve(e->out, bytes + COPY_STEP), LITERAL(BEFORE_LABELS));
    for (size_t i = 0; i < count; i++)
        at = copy_spelling(at, spellings, found[i].member);
    at = copy_name(mempcpy(at - strlen(","), LITERAL(BEFORE_NAME)), writer, found);
    *at++ = '"';
    e->out->length = (size_t)(at - e->out->data);
}

static void write_msgpack(struct heading_writer *writer, struct emitter *e,
                          const struct spelled_label *found, size_t count)
{
    emit_map(e, "labels");
    for (size_t i = 0; i < count; i++) {
        struct spelling member = found[i].member;
        emit_written_items(
            e, &(struct buffer){writer->spellings.data + member.start, member.length}, 1);
    }
    emit_end(e);
    writer->name.length = 0;
    char *name = buffer_reserve(&writer->name, name_bytes(writer, found) + COPY_STEP);
    *copy_name(name, writer, found) = '\0';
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
    struct spelled_label found[RECORD_MAX_LABELS];
    bool has_table = writer->series++ >= SERIES_WORTH_A_TABLE && labels->count <= COUNT_OF(found);
    if (writer->spellings.length > MOST_SPELLED_BYTES)
        forget_spellings(writer);
    if (has_table)
        find_spellings(writer, labels, e->syntax, found);
    if (!has_table || !writer->named.count)
        write_plainly(writer, e, labels);
    else if (e->syntax == EMIT_JSON)
        write_json(writer, e, found, labels->count);
    else
        write_msgpack(writer, e, found, labels->count);
}

void heading_writer_free(struct heading_writer *writer)
{
    label_numbers_free(&writer->numbers);
    free(writer->spelled.items);
    free(writer->named.items);
    buffer_free(&writer->spellings);
    buffer_free(&writer->name);
}
