/* Hands each public call to the engine of its store. */
#include "storage/engine.h"

#include "storage/corrections.h"

#include <stdlib.h>

void store_close(struct store *store)
{
    if (store)
        store_engine(store)->close(store);
}

const char *store_dir(const struct store *store)
{
    return store_engine(store)->dir(store);
}

const char *store_data_file(const struct store *store)
{
    return store_engine(store)->data_file(store);
}

void store_set_limits(struct store *store, uint64_t max_bytes, uint64_t max_new_series)
{
    store_engine(store)->set_limits(store, max_bytes, max_new_series);
}

void store_set_host_quota(struct store *store, uint64_t max_series)
{
    if (store_engine(store)->set_host_quota)
        store_engine(store)->set_host_quota(store, max_series);
}

uint64_t store_disk_free_bytes(const struct store *store)
{
    return store_engine(store)->disk_free_bytes(store);
}

/* Only an append that meets a deletion pays for the search. A correction may itself have been
 * deleted. */
static bool append_and_correct(struct store *store, const struct batch *batches, size_t count,
                               const struct value *deleted, struct append_counts *counts,
                               struct error *err)
{
    size_t deleted_before = counts->deleted;
    batch_list corrected = {0};
    bool ok = store_engine(store)->append_all(store, batches, count, counts, err) &&
              corrections_remember(store, deleted, err) &&
              (counts->deleted == deleted_before ||
               corrections_find(store, batches, count, &corrected, err));
    for (size_t i = 0; ok && i < corrected.count; i++) {
        counts->duplicates -= corrected.items[i].records.count;
        counts->deleted -= corrected.items[i].records.count;
    }
    ok = ok && store_append_all(store, corrected.items, corrected.count, counts, err);
    for (size_t i = 0; i < corrected.count; i++)
        batch_free(&corrected.items[i]);
    free(corrected.items);
    return ok;
}

bool store_append_all(struct store *store, const struct batch *batches, size_t count,
                      struct append_counts *counts, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (batches[i].records.count > BATCH_MAX_RECORDS)
            return error_set(err, ERROR_LIMIT, "more than %d records in a batch",
                             BATCH_MAX_RECORDS);
    bool ok = true;
    for (size_t first = 0, end = 1; ok && first < count; first = end++) {
        while (end < count && batches[end].deletions.count == 0)
            end++;
        struct arena arena = {0};
        struct value deleted = {.type = VALUE_MAP};
        ok = corrections_list_deleted(store, &batches[first], &arena, &deleted, err) &&
             append_and_correct(store, batches + first, end - first, &deleted, counts, err);
        arena_free(&arena);
    }
    return ok;
}

bool store_append(struct store *store, const struct batch *batch, struct append_counts *counts,
                  struct error *err)
{
    return store_append_all(store, batch, 1, counts, err);
}

bool store_seal(struct store *store, enum seal_urge urge, struct error *err)
{
    return store_engine(store)->seal(store, urge, err);
}

bool store_put_notes(struct store *store, const char *topic, const struct value *notes,
                     struct error *err)
{
    value_each (note, notes)
        if (strlen(note->key) > RECORD_MAX_NAME_BYTES)
            return error_set(err, ERROR_LIMIT, "\"%.40s...\" is longer than the limit of %d bytes",
                             note->key, RECORD_MAX_NAME_BYTES);
    return !value_first(notes) || store_engine(store)->put_notes(store, topic, notes, err);
}

bool store_put_note(struct store *store, const char *topic, const char *name,
                    const struct value *note, struct error *err)
{
    struct value member = note ? *note : (struct value){.type = VALUE_NULL};
    struct value notes = {.type = VALUE_MAP};
    member.key = name;
    member.next = NULL;
    value_link(&notes, &member);
    return store_put_notes(store, topic, &notes, err);
}

bool atomic_note_read(struct store *store, const char *topic, struct arena *arena,
                      struct atomic_note *note, struct error *err)
{
    return store_engine(store)->atomic_note_read(store, topic, arena, note, err);
}

bool atomic_note_change(struct store *store, const char *topic, struct arena *arena,
                        note_changer *change, void *context, struct error *err)
{
    return store_engine(store)->atomic_note_change(store, topic, arena, change, context, err);
}

bool store_lease(struct store *store, const char *name, int64_t duration_ms, bool *held,
                 struct error *err)
{
    return store_engine(store)->lease(store, name, duration_ms, held, err);
}

bool store_retain(struct store *store, const struct retention *retention, struct error *err)
{
    return store_engine(store)->retain(store, retention, err);
}

bool store_copy(struct store *store, const char *to_dir, struct error *err)
{
    return store_engine(store)->copy(store, to_dir, err);
}

struct view *view_open(struct store *store)
{
    struct view *view = store_engine(store)->view_open(store);
    view_base(view)->store = store;
    return view;
}

struct view *view_open_again(const struct view *view)
{
    const struct view_base *base = view_base(view);
    return base->curation ? view_open_curated(base->store) : view_open(base->store);
}

bool view_ok(const struct view *view, struct error *err)
{
    return view_engine(view)->view_ok(view, err);
}

void view_close(struct view *view)
{
    struct curation *curation = view_base(view)->curation;
    view_engine(view)->view_close(view);
    if (curation)
        curation_free(curation);
    free(curation);
}

struct selection view_select(struct view *view, const struct filter *filter)
{
    return curated_select(view, filter);
}

void view_plan_shares(struct view *view, struct filter *filter, uint64_t series_a_share,
                      struct arena *arena)
{
    if (view_engine(view)->plan_shares)
        view_engine(view)->plan_shares(view, filter, series_a_share, arena);
    else
        filter->shares = (uint32_t)(1 + view_totals(view).series / series_a_share);
}

void selection_release(struct selection *selection)
{
    if (selection->own_arena)
        arena_free(selection->own_arena);
    selection->cases.count = selection->cases.capacity = 0;
}

bool view_scan(const struct selection *selection, rows_visitor *visit, void *context,
               struct error *err)
{
    return view_engine(selection->view)->scan(selection, visit, context, err);
}

const struct extent *view_extents(const struct selection *selection, struct arena *arena)
{
    struct extent *extents = arena_new(arena, selection->cases.count, sizeof *extents);
    struct error err;
    view_engine(selection->view)->extents(selection, extents, &err);
    return extents;
}

const struct run *view_run(struct view *view, uint64_t origin)
{
    return view_engine(view)->run(view, origin);
}

const struct run *view_glance_at_run(struct view *view, uint64_t origin)
{
    const struct store_engine *engine = view_engine(view);
    return (engine->glance_at_run ? engine->glance_at_run : engine->run)(view, origin);
}

bool view_run_span(struct view *view, const char *id, int64_t *first_ms, int64_t *last_ms)
{
    return view_engine(view)->run_span(view, id, first_ms, last_ms);
}

bool view_run_has_host(struct view *view, const char *id, const char *host, bool of_others)
{
    struct filter times = FILTER_ALL;
    if (!view_run_span(view, id, &times.from_ms, &times.to_ms))
        return false;
    times.to_ms++;
    return view_engine(view)->run_has_host(view, &times, id, host, of_others);
}

struct record_ref rows_ref(struct rows *rows, size_t row)
{
    return view_engine(rows->view)->ref(rows, row);
}

void view_read_details(struct view *view, struct record_ref ref, struct arena *arena,
                       struct record *record)
{
    if (record->metrics.count == 0)
        record_add_case_metrics(ref.stored, arena, record);
    view_engine(view)->read_details(view, ref, arena, record);
}

struct value *view_notes(struct view *view, const char *topic, struct arena *arena)
{
    return view_engine(view)->notes(view, topic, arena);
}

struct store_totals view_totals(struct view *view)
{
    return view_engine(view)->totals(view);
}

uint64_t view_revision(struct view *view)
{
    return view_engine(view)->revision(view) + view_curation(view)->revision;
}

struct hash view_results_mark(struct view *view)
{
    const struct store_engine *engine = view_engine(view);
    struct cursor last = engine->last_results_batch
                             ? journal_cursor(view, engine->last_results_batch(view))
                             : journal_end(view);
    const uint64_t marks[] = {last.epoch, last.batch_number, last.batch_id, view_revision(view)};
    return hash_bytes(marks, sizeof marks);
}

bool view_rollup(struct view *view, const struct rollup_query *query, struct rollup *rollup,
                 struct error *err)
{
    return view_engine(view)->rollup(view, query, rollup, err);
}

bool view_runs(struct view *view, const struct run_query *query, struct run_list *list,
               struct error *err)
{
    return view_engine(view)->runs(view, query, list, err);
}

bool view_verify(struct view *view, struct error *err)
{
    return view_engine(view)->verify(view, err);
}

uint64_t journal_next(struct view *view, uint64_t batch_number)
{
    return view_engine(view)->journal_next(view, batch_number);
}

int64_t journal_oldest_arrival(struct view *view)
{
    return view_engine(view)->journal_oldest_arrival(view);
}

struct cursor journal_cursor(struct view *view, uint64_t batch_number)
{
    return view_engine(view)->journal_cursor(view, batch_number);
}

struct cursor journal_end(struct view *view)
{
    return view_engine(view)->journal_end(view);
}

bool journal_has(struct view *view, struct cursor cursor)
{
    return view_engine(view)->journal_has(view, cursor);
}

uint64_t journal_count_after(struct view *view, uint64_t batch_number)
{
    return view_engine(view)->journal_count_after(view, batch_number);
}

bool journal_has_gap_after(struct view *view, uint64_t batch_number)
{
    return view_engine(view)->journal_has_gap_after(view, batch_number);
}

bool journal_is_light_after(struct view *view, uint64_t batch_number, uint64_t max_weight)
{
    return view_engine(view)->journal_is_light_after(view, batch_number, max_weight);
}

bool journal_read(struct view *view, const struct filter *filter, struct journal_page *page,
                  struct error *err)
{
    view_curation(view);
    return view_engine(view)->journal_read(view, filter, page, err);
}
