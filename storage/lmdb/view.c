/* A view's life, and the small things that it reads. */
#include "proto/base/text.h"
#include "storage/lmdb/entry.h"

#include <stdlib.h>
#include <sys/stat.h>

struct view *view_begin(struct store *store, bool writing)
{
    struct view *view = memory_new(1, sizeof *view);
    view->base.engine = &lmdb_engine;
    txn_begin(&view->txn, store, writing);
    return view;
}

struct view *lmdb_view_open(struct store *store)
{
    return view_begin(store, false);
}

struct view *view_twin(struct view *view)
{
    if (!view->twin && !view->txn.failed && !view->txn.writing) {
        struct view *twin = view_begin(view->txn.store, false);
        if (!twin->txn.failed && mdb_txn_id(twin->txn.handle) == mdb_txn_id(view->txn.handle))
            view->twin = twin;
        else
            view_close(twin);
    }
    if (view->twin) { /* both borrowed */
        view->twin->base.curation = view->base.curation;
        view->twin->shapes = view->shapes;
    }
    return view->twin;
}

bool lmdb_view_ok(const struct view *view, struct error *err)
{
    return txn_ok(&view->txn, err);
}

void lmdb_view_close(struct view *view)
{
    if (view->twin)
        lmdb_view_close(view->twin);
    txn_abort(&view->txn);
    struct cache *caches[] = {&view->words, &view->metric_lists, &view->environments,
                              &view->cases, &view->shapes_read,  &view->entries};
    for (size_t i = 0; i < COUNT_OF(caches); i++)
        cache_free(caches[i]);
    buffer_free(&view->spelled);
    hash_map_free(&view->detail_positions);
    free(view->details.items);
    arena_free(&view->details_arena);
    for (size_t i = 0; i < view->selection_arenas.count; i++)
        arena_free(view->selection_arenas.items[i]);
    arena_free(&view->arena);
    free(view);
}

const struct run *lmdb_view_run(struct view *view, uint64_t origin)
{
    return &entry_run(view, origin)->run;
}

const struct run *lmdb_view_glance_at_run(struct view *view, uint64_t origin)
{
    return entry_glance_at_run(view, origin);
}

bool lmdb_view_run_span(struct view *view, const char *id, int64_t *first_ms, int64_t *last_ms)
{
    if (entry_find_run(&view->txn, id, first_ms, last_ms))
        return true;
    if (!run_id_time(id, first_ms))
        return false;
    *last_ms = *first_ms;
    return true;
}

struct host_search {
    const char *id, *host;
    bool of_others, found;
};

/* Stops the scan at the first record that is sought. */
static bool seek_host(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct host_search *search = context;
    char scratch[RUN_ID_BYTES];
    if (text_equal(labels_get(&rows->stored->labels, "host"), search->host) != search->of_others)
        for (size_t row = 0; row < rows->count && !search->found; row++)
            search->found = text_equal(rows_label(rows, row, "run", scratch), search->id);
    return !search->found;
}

bool lmdb_view_run_has_host(struct view *view, const struct filter *times, const char *id,
                            const char *host, bool of_others)
{
    struct host_search search = {id, host, of_others};
    scan_case_ranges(&(struct selection){.view = view, .filter = *times}, EVERY_CASE, BOUNDS_ALL,
                     seek_host, &search, &(struct error){0});
    return search.found;
}

uint64_t lmdb_view_last_results_batch(struct view *view)
{
    segment_list segments = {0};
    segments_read(&view->txn, LANE_RESULTS, &segments);
    uint64_t last = 0;
    for (size_t i = 0; i < segments.count; i++)
        last = MAX(last, segments.items[i].bounds.last_batch);
    free(segments.items);
    return last;
}

uint64_t lmdb_view_revision(struct view *view)
{
    return txn_count(&view->txn, "removed_results", 0) + txn_count(&view->txn, "redirections", 0);
}

struct store_totals lmdb_view_totals(struct view *view)
{
    struct txn *txn = &view->txn;
    struct store_totals totals = {.batches = txn_last_number(txn, DB_JOURNAL, 8),
                                  .records = txn_count(txn, "records", 0),
                                  .points = txn_count(txn, "points", 0),
                                  .series = txn_count(txn, "series", 0),
                                  .lost_records = txn_count(txn, "lost_records", 0),
                                  .used_bytes = txn_used_bytes(txn)};
    segment_list segments = {0};
    for (enum segment_lane lane = LANE_RESULTS; lane < LANE_COUNT; lane++)
        segments_read(txn, lane, &segments);
    for (size_t i = 0; i < segments.count; i++)
        ++*(segments.items[i].sealed ? &totals.segments : &totals.heads);
    free(segments.items);
    int fd;
    struct stat status;
    if (mdb_env_get_fd(txn->store->env, &fd) == MDB_SUCCESS && fstat(fd, &status) == 0)
        totals.file_bytes = (uint64_t)status.st_size;
    return totals;
}
