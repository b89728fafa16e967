/* The overview's graph: each suite's summary over the last days. A daemon keeps each cohort's part
 * of it, and adds them up for an answer. Blocks. */
#pragma once

#include "agent/analysis/summary/timeline_read.h"

enum {
    PERFORMANCE_DAYS = 30
};

struct performance_query {
    const struct analysis_config *config;
    const struct condition *branches; /* NULL for all */
    int64_t to_ms, now_ms;
};

extern const struct grouping performance_grouping;

/* The last day is that of `to_ms`, of `now_ms` or of the newest result, whichever is first. The
 * result is in the arena. */
bool performance_read(struct view *, const struct performance_query *, struct arena *,
                      struct summary_timeline *, struct error *);
