/* The overview's largest changes: the top of the comparison that has no named side. A wide fleet is
 * compared cohort by cohort, and a daemon keeps each one's top. Blocks. */
#pragma once

#include "agent/analysis/compare/comparison_read.h"

enum {
    LARGEST_CHANGES = 5
};

struct large_change {
    struct labels labels;
    const char *metric, *unit, *run; /* the run of the new side */
    enum direction direction;
    enum verdict verdict;
    double base, next;
};

/* The largest first. A benchmark is there once for a verdict, where it moved most. */
struct change_top {
    struct large_change items[LARGEST_CHANGES];
    size_t count;
};

struct largest_changes {
    struct change_top regressed, others;
    struct labels commits[SIDE_COUNT]; /* sets */
    size_t compared, too_noisy;
    unmatched_list unmatched;
};

/* `branches` is NULL for all. The result is in the arena. */
bool largest_changes_read(struct view *, const struct analysis_config *,
                          const struct condition *branches, int64_t to_ms, struct arena *,
                          struct largest_changes *, struct error *);
