/* Fills the series of some cases, on one thread. */
#pragma once

#include "storage/bucket.h"
#include "storage/groups.h"

enum {
    BUILDER_TIMELINES = 8
};

struct stretches {
    uint64_t timeline; /* 0 if they hold for one case only */
    ARRAY(struct bucket_stretch) list;
};

/* How a series is being filled. */
struct series_progress {
    int64_t newest_ms; /* from the survey */
    size_t in_order;   /* this many buckets ascend; the others are in `stray_buckets` */
    size_t next;       /* most likely to be asked for next */
};

/* What the cases of a pile have in common. */
struct pile_key {
    uint64_t timeline;
    uint32_t group;
    const struct stored_metric *metrics;
};

/* Zero it, and set the first four. The alignment keeps two builders off each other's cache lines.
 */
struct builder {
    _Alignas(128) const struct rollup_query *query;
    struct selection selection;
    struct groups groups;
    struct rollup rollup;

    struct error err;
    bool failed;
    int64_t first_ms, last_ms; /* from the survey */
    size_t buckets, kept_values;

    ARRAY(struct series_progress) progress;
    struct hash_map stray_buckets;
    struct stretches stretches[BUILDER_TIMELINES];
    double *converted;
    struct pile_key latest; /* of the latest rows */
    struct pile *pile;
    size_t pile_series;
    ARRAY(struct bucket_stretch) pile_stretches;
    double (*derived)[ROLLUP_DERIVED];
};

/* Finds the range of the data, and each series' newest unit and direction. */
void builder_survey(void *builder);
/* Fills the buckets, and puts them and the series in order. */
void builder_gather(void *builder);
int builder_compare_series(const void *a, const void *b);
/* Whether an answer of this size is within the limits. */
bool rollup_check_size(size_t buckets, size_t kept_values, struct error *);
/* All but its rollup. */
void builder_free(struct builder *);
