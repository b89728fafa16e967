/* Turns a family's steps and lasting taints into changes with their grounds. Pure. */
#pragma once

#include "agent/analysis/changes/families.h"
#include "agent/analysis/changes/grounds.h"

struct survey {
    const struct analysis_config *config;
    struct known known;
    struct findings *findings; /* for its arena and counts */
    change_list changes;       /* of every series, picked or not; with no cause or time yet */
};

void survey_family(void *survey, struct family *);

/* For survey_taints(). */
struct change *survey_add(struct survey *, const struct track *);
struct change_place survey_place(const struct point *before, const struct point *after,
                                 double chance);
/* Adds the stretches in which the track's results keep being tainted. */
void survey_taints(struct survey *, const struct family *, const struct track *);
