/* A side whose results were made with several drivers is not one measurement. Pure. */
#pragma once

#include "agent/analysis/observation.h"

enum {
    MIXTURE_KEYS = 3,
    MIXTURE_MOST_VALUES = 10,
};

/* A key of the environment, with its first values in natural order. */
struct mixture {
    const char *key;
    const char *values[MIXTURE_MOST_VALUES];
    size_t count;
};

/* Fills in the keys that have several values among the good results that the side chose, and
 * returns how many. A label counts only if it is among `ignored`, since it otherwise keeps cases
 * apart. The texts are the records'. */
size_t mixtures_find(const observation_list *, const char *const *ignored, size_t ignored_count,
                     struct mixture found[MIXTURE_KEYS]);
