/* A pull request is often measured on one GPU model, and a night's models report one by one. What
 * the base has on the others is then not missing, and must not enter its means. Pure. */
#pragma once

#include "agent/analysis/compare/case_pairs.h"
#include "proto/filter.h"

struct unmatched_hardware {
    const char *suite; /* NULL if the records have none, or if suites are not told apart */
    const char *hardware;
};

typedef ARRAY(struct unmatched_hardware) unmatched_list;

struct unmatched_rules {
    bool by_suite;
    bool needs_common;                /* a suite stays whole if its sides share no hardware */
    const struct condition *required; /* NULL, or the hardware that it asks for stays */
};

/* Takes out the base's records of each suite and hardware where the new side ran that suite, but
 * only on other hardware. Returns those pairs, sorted. */
unmatched_list unmatched_take_out(struct arena *, observation_list sides[SIDE_COUNT],
                                  struct unmatched_rules);
/* Of two struct unmatched_hardware, by suite and hardware. */
int unmatched_compare(const void *, const void *);
