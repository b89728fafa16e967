/* A summary over time. In each bucket a case counts once, with its newest results. */
#pragma once

#include "agent/analysis/summary/groups.h"

enum {
    TIMELINE_MAX_BUCKETS = 50000
};

struct timeline_query {
    struct filter filter;
    const struct analysis_config *config;
    struct grouping grouping;
    enum granularity granularity;
    int64_t now_ms; /* for auto */
    /* Splits each bucket by the bucket that its gains lead from, for timeline_sum_add(). */
    bool by_previous_bucket;
};

struct timeline_bucket {
    int64_t start_ms;
    int64_t previous_ms; /* the start of that bucket, or 0 */
    struct mean gain;    /* of each series since its last bucket */
    struct scoreboard board;
};

struct timeline_series {
    struct labels labels;
    ARRAY(struct timeline_bucket *) buckets; /* by time */
};

struct summary_timeline {
    enum granularity granularity;         /* never auto */
    ARRAY(struct timeline_series) series; /* by labels */
};

/* The result points into the view and the arena. */
bool timeline_read(struct view *, const struct timeline_query *, struct arena *,
                   struct summary_timeline *, struct error *);
/* The same for cases that are selected already. It overwrites their list. */
bool timeline_read_selected(struct selection *, const struct timeline_query *, struct arena *,
                            struct summary_timeline *, struct error *);
void timeline_sort(struct summary_timeline *);
