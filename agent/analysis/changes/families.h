/* Reads a store one family at a time, so that memory does not grow with the number of series. */
#pragma once

#include "agent/analysis/changes/track.h"

/* The series of one metric whose labels differ only in where they ran. */
struct family {
    struct track *tracks; /* by model, host and device */
    size_t count;
    const struct record_ref *details;
    struct arena *arena; /* lasts as long as the family */
};

/* Visits each family with a series that the filter can pick. Conditions on the location or the run,
 * and `from_ms`, only set `picked`; nothing before `since_ms` is read. */
bool families_visit(struct view *, const struct filter *, int64_t since_ms, struct known *,
                    void (*visit)(void *context, struct family *), void *context, struct error *);
