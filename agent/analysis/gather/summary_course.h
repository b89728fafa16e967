/* A summary over time. In each bucket a case counts once, with its newest results. */
#pragma once

#include "agent/analysis/summary_groups.h"

enum {
    COURSE_MAX_BUCKETS = 50000
};

struct course_query {
    struct filter filter;
    const struct analysis_config *config;
    struct grouping grouping;
    enum granularity granularity;
    int64_t now_ms; /* for auto */
};

struct course_bucket {
    int64_t start_ms;
    struct mean gain; /* of each series since its last bucket */
    struct scoreboard board;
};

struct course_series {
    struct labels labels;
    ARRAY(struct course_bucket *) buckets; /* by time */
};

struct summary_course {
    enum granularity granularity;       /* never auto */
    ARRAY(struct course_series) series; /* by labels */
};

/* The result points into the view and the arena. */
bool summary_course_gather(struct view *, const struct course_query *, struct arena *,
                           struct summary_course *, struct error *);
