/* From a change's grounds to its cause. Pure. */
#pragma once

#include "agent/analysis/changes/grounds.h"

/* Also moves the change to the place of its upgrade, if that is its cause. */
void cause_decide(struct change *, const struct known *);

static inline int tally_moved(struct peer_tally tally)
{
    return tally.moved + (tally.lean_together ? tally.leaning : 0);
}

static inline int tally_count(struct peer_tally tally)
{
    return tally.moved + tally.still + tally.leaning + tally.unclear + tally.confounded;
}
