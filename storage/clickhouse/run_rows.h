/* Reading the `runs` table: the run behind an origin, and when a run took place. */
#pragma once

#include "storage/clickhouse/commit/state.h"

/* Notes an origin of an answer, so that one query finds the runs of them all. The case of its
 * record, which may be NULL, spares that query the runs of other hosts. */
void ch_meet_origin(struct ch_view *, uint64_t origin, const struct stored_case *);
const struct run *ch_run(struct view *, uint64_t origin);

/* Both inclusive; `last_ms` is -1 if the store has no such run. */
struct ch_span {
    int64_t first_ms, last_ms;
};

/* Reads at once what ch_span_of() would read one by one. */
void ch_read_spans(struct ch_view *, const char *const *ids, size_t count);
/* Of a run with an id of its own. The view keeps it. */
struct ch_span *ch_span_of(struct ch_view *, const char *id);
bool ch_run_span(struct view *, const char *id, int64_t *first_ms, int64_t *last_ms);
bool ch_has_environment_key(struct view *, const char *key);
