/* Which known name a mistyped one was meant to be. Pure. */
#pragma once

#include "proto/base/memory.h"

/* Set `typed` in a zeroed one, and offer it each known name. */
struct misspelling {
    const char *typed;
    const char *nearest; /* NULL while none is near enough */
    size_t distance;
};

void misspelling_offer(struct misspelling *, const char *known);
/* `; did you mean "PREFIXNAME"?`, or "" if no name is near. */
const char *misspelling_hint(struct arena *, const struct misspelling *, const char *prefix);
