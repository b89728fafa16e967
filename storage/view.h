/* Reading a store. A view is a snapshot for one thread at a time. While it is open the store
 * cannot reuse pages, so never hold one across a wait for the network.
 *
 * What a view returns is valid until it closes. The first failure sticks: look-ups then give
 * empty results, and view_scan() and view_ok() report it. */
#pragma once

#include "proto/filter.h"
#include "proto/shape.h"
#include "storage/codec/row.h"
#include "storage/store.h"

struct view;

/* Has the records as they were stored. Answers use view_open_curated() of curation.h. */
struct view *view_open(struct store *);
/* Another view of the same store as it is now, which is curated if this one is. */
struct view *view_open_again(const struct view *);
bool view_ok(const struct view *, struct error *);
void view_close(struct view *);

struct stored_metric {
    const char *name, *unit;
    enum direction direction; /* the one stated last */
};

/* A set of labels with a list of metrics and their units. Records with the same labels but other
 * metrics or units, such as failures, belong to another case with the same `labels_hash`. */
struct stored_case {
    uint32_t id;
    struct labels labels;
    struct hash labels_hash;
    struct shape shape;
    size_t metric_count;
    const struct stored_metric *metrics; /* sorted by name */
    const struct labels *renamed_from;   /* those that were stored, if they are others */
};

static inline const struct labels *case_stored_labels(const struct stored_case *stored)
{
    return stored->renamed_from ? stored->renamed_from : &stored->labels;
}

/* run_id_derive() for a case. A rename changes no run's id. */
static inline void case_derive_run_id(const struct stored_case *stored, int64_t time_ms,
                                      const char *commit, char id[RUN_ID_BYTES])
{
    run_id_derive(case_stored_labels(stored), time_ms, commit, id);
}

/* The metric's position, or -1. */
int case_metric(const struct stored_case *, const char *name);
/* A label, or a dimension such as "shape.m". NULL if it is missing. */
const char *case_label(const struct stored_case *, const char *key);
bool case_passes(const struct stored_case *, const struct condition *);

struct selected_case {
    const struct stored_case *stored;
    uint64_t row_conditions; /* a bit for each condition that is decided row by row */
};

struct selection {
    struct view *view;
    struct filter filter; /* its times and switches may be changed between scans */
    bool newest_first;    /* scans the latest arrivals first, for those who can then skip work */
    ARRAY(struct selected_case) cases; /* by id; may be thinned out between scans */
    struct arena *own_arena;           /* NULL, or one of the view's that holds only that list */
};

/* The cases that can have matching records, found through the label index. A view names
 * dimensions by the `shapes` of its first filter that has them. */
struct selection view_select(struct view *, const struct filter *);
/* Sets the filter's `shares`, so that each has about so many series and costs only its own. They
 * hold for later views too, but may lack cases that came since. The plan is in the arena. */
void view_plan_shares(struct view *, struct filter *, uint64_t series_a_share, struct arena *);

/* Frees its list of cases before the view would. A fleet's is large. */
void selection_release(struct selection *);

/* Some matching records of one case, in order of time. */
struct rows {
    struct view *view;
    const struct stored_case *stored;
    size_t position;     /* of the case in the selection */
    size_t count;        /* at least 1 */
    size_t column_count; /* one a metric, except in summaries */
    const int64_t *time_ms;
    const uint64_t *origin, *flags;
    /* While this stays the same, so do the three arrays: work on them can be reused. */
    uint64_t timeline;
    const double *(*values)(struct rows *, size_t metric);
};

/* A case's rows come in several calls, in the order of their arrival rather than of time. They
 * are valid during the call. A visitor that returns false has set the error. */
bool view_scan(const struct selection *,
               bool (*visit)(void *context, struct rows *, struct error *), void *context,
               struct error *);

/* One value a row. Decoded on first use. */
static inline const double *rows_values(struct rows *rows, size_t metric)
{
    return rows->values(rows, metric);
}

/* How many matching records a case has, and when. Zeroed if it has none. */
struct extent {
    uint64_t records;
    int64_t first_ms, last_ms;
    uint64_t last_origin;
};

/* One for each selected case. A remote store need not send the rows
 * for these. A failure sticks to the view. */
const struct extent *view_extents(const struct selection *, struct arena *);

/* The run without its report. Never NULL. */
const struct run *view_run(struct view *, uint64_t origin);
/* The same for those who pass over a fleet's whole history: the run may lack its id, and is valid
 * until the next call. Its texts last as long as the view. */
const struct run *view_glance_at_run(struct view *, uint64_t origin);
/* Whether a key can name something that varies within a case: `commit`, `run`, `run.kind`,
 * `outcome.status`, or a key of some run's environment, with or without "environment.". */
bool view_key_varies(struct view *, const char *key);
/* What a key means for a row: the case's label if it has one, else one of the above. `scratch`
 * may hold the result. */
const char *rows_label(const struct rows *, size_t row, const char *key,
                       char scratch[RUN_ID_BYTES]);
/* The run's own id, or one that is derived into `scratch`. */
const char *rows_run_id(const struct rows *, size_t row, char scratch[RUN_ID_BYTES]);
/* The times of the first and last record of a run, whether its id is its own or derived. */
bool view_run_span(struct view *, const char *id, int64_t *first_ms, int64_t *last_ms);
/* Whether the run has a record of this host, or with `of_others` one that is not. It looks only at
 * the run's times, and selects no cases. */
bool view_run_has_host(struct view *, const char *id, const char *host, bool of_others);

/* Enough to find a record's details after the scan. */
struct record_ref {
    const struct stored_case *stored;
    uint64_t origin, key;
};

struct record_ref rows_ref(struct rows *, size_t row);
/* Sets the reason, samples, conditions, passes, targets and report in a record that has the
 * case's metrics or none. Only for rows with ROW_HAS_DETAILS. It decompresses the details of the
 * whole batch and keeps those of the latest batches, so ask in order of origin where you can. */
void view_read_details(struct view *, struct record_ref, struct arena *, struct record *);
/* The record without its details. */
void rows_record(struct rows *, size_t row, struct arena *, struct record *);

/* Notes of one topic as a map by name. */
struct value *view_notes(struct view *, const char *topic, struct arena *);

struct store_totals {
    uint64_t batches, records, points, series, heads, segments, file_bytes, used_bytes;
    uint64_t lost_records; /* that a size cap dropped before they were replicated */
};

struct store_totals view_totals(struct view *);
/* Changes whenever results are removed or curated, which the journal does not always tell. While it
 * stays the same, what was derived from results need only follow the journal. */
uint64_t view_revision(struct view *);
/* While it stays the same, so do the results. Telemetry need not change it. */
struct hash view_results_mark(struct view *);
