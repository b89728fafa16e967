/* Adds up the timelines of different cases. Pure. */
#pragma once

#include "agent/analysis/summary/timeline_read.h"

/* Set the arena, which gets all of the result. */
struct timeline_sum {
    struct arena *arena;
    struct summary_timeline timeline;
    struct hash_map series_positions, bucket_positions;
};

/* The parts have one granularity. `from_ms` is the start of a bucket. Unless it is 0, the part was
 * read `by_previous_bucket`, and adds what it would have had if it were read from then on. */
void timeline_sum_add(struct timeline_sum *, const struct summary_timeline *part, int64_t from_ms);
struct summary_timeline timeline_sum_finish(struct timeline_sum *);
