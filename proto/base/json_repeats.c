#include "proto/base/json_repeats.h"

#include "proto/base/hash.h"
#include "proto/base/json.h"

#include <string.h>

struct key_search {
    struct arena *arena;
    const char *at, *end;
    struct hash_map values; /* a hash of each member's value, by its object's offset and its key */
    const char *repeat;
    size_t repeat_length;
};

/* The first byte of the next token, or NUL at the end. */
static char next_token(struct key_search *s)
{
    while (s->at < s->end && ((unsigned char)*s->at <= ' ' || *s->at == ',' || *s->at == ':'))
        s->at++;
    return (char)(s->at < s->end ? *s->at : 0);
}

static size_t skip_token(struct key_search *s)
{
    size_t left = (size_t)(s->end - s->at);
    size_t length = *s->at == '"' ? json_string_length(s->at, left) : json_word_length(s->at, left);
    s->at += MAX(length, 1);
    return length;
}

static const char *key_text(struct arena *arena, const char *quoted, size_t length)
{
    const char *text = value_text(json_read(arena, quoted, length, &(struct error){0}));
    return text ? text : "";
}

static struct hash hash_key(struct arena *arena, const char *quoted, size_t length)
{
    if (length < 2 || memchr(quoted, '\\', length))
        return hash_text(key_text(arena, quoted, length));
    return hash_bytes(quoted + 1, length - 2);
}

static void skip_value(struct key_search *, int depth);

static void skip_member(struct key_search *s, const char *object, int depth)
{
    const char *key = s->at;
    size_t length = skip_token(s);
    next_token(s);
    const char *value = s->at;
    skip_value(s, depth);
    struct hash member =
        hash_sum(hash_key(s->arena, key, length), hash_of_ids((uint64_t)(s->end - object), 0));
    size_t spelling = (size_t)hash_bytes64(value, (size_t)(s->at - value));
    if (hash_map_intern(&s->values, member, spelling) != spelling && !s->repeat) {
        s->repeat = key;
        s->repeat_length = length;
    }
}

static void skip_value(struct key_search *s, int depth)
{
    char opener = next_token(s);
    const char *start = s->at;
    if (opener)
        skip_token(s);
    if ((opener != '{' && opener != '[') || depth > VALUE_MAX_DEPTH)
        return;
    for (char next; (next = next_token(s)) && next != '}' && next != ']';) {
        if (opener == '{')
            skip_member(s, start, depth + 1);
        else
            skip_value(s, depth + 1);
    }
    s->at += s->at < s->end;
}

const char *json_repeated_key(struct arena *arena, const char *text, size_t length, size_t *offset)
{
    struct key_search s = {arena, text, text + length};
    skip_value(&s, 0);
    hash_map_free(&s.values);
    if (!s.repeat)
        return NULL;
    *offset = (size_t)(s.repeat - text);
    return key_text(arena, s.repeat, s.repeat_length);
}
