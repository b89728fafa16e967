/* Writes one structure as JSON or as msgpack, so that each shape is described once.
 * Every call takes the member's key, which is NULL in a list and at the top. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/value.h"

enum emit_syntax {
    EMIT_JSON,
    EMIT_MSGPACK,
};

/* Is called between the members of JSON once the output is this long, and may take it away. */
struct emit_drain {
    void (*drain)(struct emit_drain *);
    size_t from_bytes;
};

struct emitter {
    struct buffer *out;
    struct emit_drain *drain; /* NULL unless it is set after emit_init() */
    enum emit_syntax syntax;
    int depth;
    struct emit_level {
        size_t start;
        uint32_t count;
        bool is_map;
    } levels[VALUE_MAX_DEPTH + 16];
};

void emit_init(struct emitter *, enum emit_syntax, struct buffer *out);
void emit_map(struct emitter *, const char *key);
void emit_list(struct emitter *, const char *key);
void emit_end(struct emitter *);

/* A NULL text, a NULL value and a non-finite number are written as null. */
void emit_text(struct emitter *, const char *key, const char *text);
void emit_number(struct emitter *, const char *key, double number);
void emit_numbers(struct emitter *, const char *key, const double *numbers, size_t count);
void emit_texts(struct emitter *, const char *key, const char *const *texts, size_t count);
void emit_value(struct emitter *, const char *key, const struct value *);
void emit_integer(struct emitter *, const char *key, int64_t number);
void emit_bool(struct emitter *, const char *key, bool truth);
void emit_null(struct emitter *, const char *key);

/* These leave the member out where the others write null. */
void emit_text_if(struct emitter *, const char *key, const char *text);
void emit_value_if(struct emitter *, const char *key, const struct value *);

/* Adds to an open list or map `count` items that were written elsewhere in the same syntax. */
void emit_written_items(struct emitter *, const struct buffer *items, size_t count);

/* Appends a whole tree to `out`. */
void value_write(const struct value *, enum emit_syntax, struct buffer *out);
