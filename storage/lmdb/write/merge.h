/* Merges segments into one, case by case. */
#pragma once

#include "storage/lmdb/segment.h"

struct merge_manner {
    bool short_lived; /* the result is written quickly rather than small */
    bool gives_way;   /* to a pruning, which would have to start again after each step */
};

/* Goes in steps, each a range of cases and one transaction, so that it holds little in memory and
 * appends go on meanwhile. Every step leaves a whole store. It stops early, which is no failure,
 * if it gives way or someone else changes one of the segments. They are one lane's, and oldest
 * first. */
bool merge_segments(struct store *, const struct segment *, size_t count, struct merge_manner,
                    struct error *);
