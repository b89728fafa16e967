/* Where an incident has been: its runners, its cases and metrics, and its days. New results can
 * move a faint change by a night or give it another cause, and so make it an incident of its own.
 * The footprint of the one that it left shows that it is no news. */
#pragma once

#include "agent/analysis/changes/findings.h"

typedef ARRAY(uint32_t) hash_set; /* sorted */

/* Two sets stand for their product, so it stays small on a wide fleet. */
struct footprint {
    const char *name; /* of the incident's episode, or NULL */
    int64_t from_ms, until_ms;
    hash_set runners, measures; /* a measure is a case's metric, with the size of its change */
};

typedef ARRAY(struct footprint) footprint_list;

/* Of its confirmed changes for the worse. */
const struct footprint *footprint_of(const struct incident *, struct arena *);
/* False if the first's footprint is too far in time to cover the second. It takes no work. */
bool footprint_may_reach(const struct incident *, const struct incident *);
/* Widens the first. Returns whether it grew. */
bool footprint_merge(struct footprint *, const struct footprint *, struct arena *);

struct footprint_search {
    const struct findings *findings;
    ARRAY(const struct change *) by_series; /* made on first use; the caller frees it */
};

/* Whether most of the incident's changes are ones that the footprint's incident had. */
bool footprint_covers(struct footprint_search *, const struct footprint *, const struct incident *);
