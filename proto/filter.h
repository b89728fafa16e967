/* Which records a question is about. */
#pragma once

#include "proto/record.h"

enum {
    FILTER_MAX_KEYS = 64
};

/* The empty text stands for a missing label. */
struct condition {
    const char *key;
    ARRAY(const char *) any_of, none_of;
};

struct filter {
    const char *metric; /* NULL: any record, even one without metrics */
    ARRAY(struct condition) conditions;
    int64_t from_ms, to_ms; /* the end is exclusive */
    bool without_probes, without_tainted, only_ok;
    bool without_telemetry;
    const struct value *shapes; /* the configuration's dimension names, or NULL */
    /* Unless `shares` is 0, a selection has only this one of so many shares of the cases. The
     * store chooses them, and keeps what it needs for that in `share_plan`. */
    uint32_t share, shares;
    const struct planned_share *share_plan;
};

#define FILTER_ALL ((struct filter){.to_ms = TIME_MAX_MS + 1})

/* Adds "key=value" or "key!=value". */
bool filter_add_where(struct arena *, struct filter *, const char *where, struct error *);
/* Copies the texts. False if the filter has too many keys. */
bool filter_add(struct arena *, struct filter *, const char *key, const char *value, bool exclude);
/* Shares the texts; the copy can be extended without changing the original. */
struct filter filter_copy(struct arena *, const struct filter *);
/* Copies the texts too. NULL gives a zeroed one, which accepts all. */
struct condition condition_copy(struct arena *, const struct condition *);
/* Whether every record matches. */
bool filter_is_empty(const struct filter *);
const struct condition *filter_condition(const struct filter *, const char *key);
/* `value` is NULL for a missing label. */
bool condition_accepts(const struct condition *, const char *value);

/* ISO 8601, Unix milliseconds, "now", or a time before now such as "-7d". As the end of a range,
 * a bare date includes its day. */
bool filter_parse_time(const char *text, int64_t now_ms, bool is_end, int64_t *time_ms);
