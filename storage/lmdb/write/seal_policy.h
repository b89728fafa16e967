/* Which segments to merge next. Pure. The segments are one lane's, oldest first. */
#pragma once

#include "storage/lmdb/segment.h"

struct merge_plan {
    size_t first, count; /* a count of 0: nothing */
};

struct merge_terms {
    enum seal_urge urge;
    /* The store's, which the size of a merge then follows. With 0, every merge is short. */
    uint64_t cases;
};

/* Of the heads at the end. */
struct merge_plan plan_sealing(const struct segment *segments, size_t count, struct merge_terms);
/* Of the segments before those. */
struct merge_plan plan_merging(const struct segment *segments, size_t count, struct merge_terms);

/* Whether so many heads have gathered that appends should wait for their sealing. */
bool seal_is_overdue(const struct segment *segments, size_t count);
/* Whether merging them takes longer than a request should wait. */
bool merge_is_long(const struct segment *segments, size_t count);
/* Whether so many batches have come since the lane's last that its own writers seem to rest. */
bool lane_rests(const struct segment *segments, size_t count, uint64_t last_batch);
