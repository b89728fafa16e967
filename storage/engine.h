/* What stands behind this folder's public headers. Each engine has its own structs for a store and
 * a view, and both begin with a pointer to its table. The functions here mean what their public
 * namesakes do; every other public function is written in terms of these. */
#pragma once

#include "storage/atomic_note.h"
#include "storage/codec/bytes.h"
#include "storage/curation.h"
#include "storage/journal.h"
#include "storage/maintenance.h"
#include "storage/retention.h"
#include "storage/rollup.h"
#include "storage/runs.h"

typedef bool rows_visitor(void *context, struct rows *, struct error *);

struct store_engine {
    void (*close)(struct store *);
    const char *(*dir)(const struct store *);
    const char *(*data_file)(const struct store *);
    void (*set_limits)(struct store *, uint64_t max_bytes, uint64_t max_new_series);
    void (*set_host_quota)(struct store *, uint64_t max_series); /* may be NULL */
    uint64_t (*disk_free_bytes)(const struct store *);
    bool (*append_all)(struct store *, const struct batch *, size_t count, struct append_counts *,
                       struct error *);
    bool (*seal)(struct store *, enum seal_urge, struct error *);
    bool (*put_notes)(struct store *, const char *topic, const struct value *, struct error *);
    bool (*atomic_note_read)(struct store *, const char *topic, struct arena *,
                             struct atomic_note *, struct error *);
    bool (*atomic_note_change)(struct store *, const char *topic, struct arena *, note_changer *,
                               void *context, struct error *);
    bool (*lease)(struct store *, const char *name, int64_t duration_ms, bool *held,
                  struct error *);
    bool (*retain)(struct store *, const struct retention *, struct error *);
    bool (*copy)(struct store *, const char *to_dir, struct error *);

    struct view *(*view_open)(struct store *);
    bool (*view_ok)(const struct view *, struct error *);
    void (*view_close)(struct view *);
    struct selection (*select)(struct view *, const struct filter *);
    /* May be NULL, where any number of shares will do. */
    void (*plan_shares)(struct view *, struct filter *, uint64_t series_a_share, struct arena *);
    bool (*has_environment_key)(struct view *, const char *key);
    bool (*scan)(const struct selection *, rows_visitor *, void *context, struct error *);
    bool (*extents)(const struct selection *, struct extent *zeroed, struct error *);
    const struct run *(*run)(struct view *, uint64_t origin);
    const struct run *(*glance_at_run)(struct view *, uint64_t origin); /* may be NULL */
    bool (*run_span)(struct view *, const char *id, int64_t *first_ms, int64_t *last_ms);
    bool (*run_has_host)(struct view *, const struct filter *times, const char *id,
                         const char *host, bool of_others);
    struct record_ref (*ref)(struct rows *, size_t row);
    void (*read_details)(struct view *, struct record_ref, struct arena *, struct record *);
    struct value *(*notes)(struct view *, const char *topic, struct arena *);
    struct store_totals (*totals)(struct view *);
    uint64_t (*revision)(struct view *);
    uint64_t (*last_results_batch)(struct view *); /* may be NULL, for the last of any batch */
    bool (*rollup)(struct view *, const struct rollup_query *, struct rollup *, struct error *);
    bool (*runs)(struct view *, const struct run_query *, struct run_list *, struct error *);
    bool (*verify)(struct view *, struct error *);

    uint64_t (*journal_next)(struct view *, uint64_t batch_number);
    int64_t (*journal_oldest_arrival)(struct view *);
    struct cursor (*journal_cursor)(struct view *, uint64_t batch_number);
    struct cursor (*journal_end)(struct view *);
    bool (*journal_has)(struct view *, struct cursor);
    uint64_t (*journal_count_after)(struct view *, uint64_t batch_number);
    bool (*journal_has_gap_after)(struct view *, uint64_t batch_number);
    bool (*journal_is_light_after)(struct view *, uint64_t batch_number, uint64_t max_weight);
    bool (*journal_read)(struct view *, const struct filter *, struct journal_page *,
                         struct error *);
};

static inline const struct store_engine *store_engine(const struct store *store)
{
    return *(const struct store_engine *const *)store;
}

/* The first member of each engine's view. */
struct view_base {
    const struct store_engine *engine;
    struct curation *curation; /* NULL unless the view is curated */
    struct store *store;
};

static inline struct view_base *view_base(const struct view *view)
{
    return (struct view_base *)view;
}

static inline const struct store_engine *view_engine(const struct view *view)
{
    return view_base(view)->engine;
}

/* An engine calls this on each case that it has read. */
void view_rename_case(struct view *, struct stored_case *, struct arena *,
                      const struct value *shapes);
/* NULL unless the engine must leave out the rows of the curation's exclusions. */
const struct curation *view_exclusions(struct view *);
struct selection curated_select(struct view *, const struct filter *);
/* Into a zeroed one. A failure sticks to the view. */
void curation_read(struct curation *, struct view *);
void curation_free(struct curation *);

/* Whether a case can have matching records. Sets its row conditions: those of `varying`, a bit for
 * each of the filter's conditions, for which it has no label. */
bool case_judge(const struct filter *, uint64_t varying, struct selected_case *);
bool extents_by_scan(const struct selection *, struct extent *zeroed, struct error *);
bool runs_by_scan(struct view *, const struct run_query *, struct run_list *, struct error *);
/* Gives a record the case's metrics, without their values. */
void record_add_case_metrics(const struct stored_case *, struct arena *, struct record *);
/* Reads a msgpack map of the members in proto/details.h into a record that has its metrics. */
bool details_unpack(struct bytes packed, struct arena *, struct record *);
