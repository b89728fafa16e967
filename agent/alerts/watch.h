/* What the daemon that watches a store leaves in it, so that every reader judges alike. */
#pragma once

#include "storage/view.h"

struct watch {
    int64_t grace_ms, max_age_ms;
    int64_t deaf_until_ms; /* the end of the last time when it ran but could not hear agents */
    const char *const *branches; /* as in the configuration */
};

struct watch watch_read(struct view *, struct arena *);
bool watch_equal(struct watch, struct watch);
bool watch_save(struct store *, struct watch, struct error *);
