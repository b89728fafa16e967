/* For each set of labels, its newest records in each bucket. A scan hands rows out in order of
 * arrival, so the cases are read a slice at a time, and only that slice is ever held. */
#pragma once

#include "proto/granularity.h"
#include "storage/view.h"

/* A row at its bucket's newest time that is ok, or that failed. Cases that ran together share it.
 */
struct pick {
    int64_t start_ms, time_ms;
    uint64_t flags, origin;
    size_t row;
};

/* Some picks of one case, in order of time. */
struct stint {
    const struct stored_case *stored;
    const struct pick *picks;
    size_t count;
    const double *values;         /* `count` for each metric */
    const uint64_t *details_keys; /* NULL, or one for each pick: 0 where none is needed */
};

struct mark {
    const struct stint *stint;
    const struct pick *pick;
};

static inline const double *mark_value(struct mark mark, size_t metric)
{
    return &mark.stint
                ->values[metric * mark.stint->count + (size_t)(mark.pick - mark.stint->picks)];
}

/* The marks are of one set of labels, in order of time, and valid during the call. A bucket that a
 * scan handed out in several stints has older marks too. */
typedef bool marks_visitor(void *context, const struct mark *, size_t count, struct error *);

/* Overwrites the selection's cases. Marks lead to their details if they failed, or if their labels
 * have had the metric "accuracy". */
bool marks_visit(struct selection *, enum granularity, marks_visitor *, void *context,
                 struct error *);
/* ERROR_LIMIT. */
bool marks_refuse_size(struct error *);
