/* Opening a store in ClickHouse, and the engine's table. */
#include "proto/base/log.h"
#include "proto/base/system.h"
#include "storage/clickhouse/aggregate.h"
#include "storage/clickhouse/append.h"
#include "storage/clickhouse/atomic_note.h"
#include "storage/clickhouse/cases.h"
#include "storage/clickhouse/clickhouse.h"
#include "storage/clickhouse/details.h"
#include "storage/clickhouse/journal.h"
#include "storage/clickhouse/lease.h"
#include "storage/clickhouse/notes.h"
#include "storage/clickhouse/retention.h"
#include "storage/clickhouse/rollup.h"
#include "storage/clickhouse/run_rows.h"
#include "storage/clickhouse/runs.h"
#include "storage/clickhouse/scan.h"
#include "storage/clickhouse/shares.h"
#include "storage/clickhouse/totals.h"
#include "storage/lmdb/lmdb.h"

#include <stdlib.h>

#define SUBFOLDER "clickhouse-notes"

static const struct store_engine ch_engine;

static void close_store(struct store *public)
{
    struct ch_store *store = ch_store_of(public);
    ch_release_leases(store);
    store_close(store->local);
    ch_http_free(store->http);
    ch_queue_destroy(&store->appends);
    ch_queue_destroy(&store->notes);
    ch_queue_destroy(&store->horizons);
    ch_queue_destroy(&store->writers);
    pthread_mutex_destroy(&store->connect_lock);
    pthread_mutex_destroy(&store->write_lock);
    pthread_mutex_destroy(&store->lease_lock);
    hash_map_free(&store->environment_keys);
    free(store->dir);
    free(store);
}

bool clickhouse_spares_folder(const char *dir, struct error *err)
{
    struct buffer path = {0};
    buffer_printf(&path, "%s/" SUBFOLDER, dir);
    bool taken = lmdb_exists(path.data);
    buffer_free(&path);
    return !taken || error_set(err, ERROR_INPUT,
                               "%s belongs to an aggregator whose store is in ClickHouse; ask it "
                               "with --server, or choose another folder",
                               dir);
}

static bool open_local(struct ch_store *store, const char *dir, struct error *err)
{
    if (lmdb_exists(dir))
        return error_set(
            err, ERROR_INPUT,
            "%s holds a store of its own; give ClickHouse's aggregator another folder, "
            "and move the history over by replication",
            dir);
    struct buffer path = {0};
    buffer_printf(&path, "%s/" SUBFOLDER, dir);
    store->dir = memory_text(dir);
    store->local = lmdb_open(path.data, STORE_CREATE, err);
    buffer_free(&path);
    return store->local != NULL;
}

/* A server that answers with a refusal, unlike one that is away, will not mend by itself. */
static bool greet(struct ch_store *store, struct error *err)
{
    struct ch_view *view = ch_view_new(store);
    bool greeted = !ch_failed(&view->session);
    ch_horizon(view);
    bool lasting = view->session.code == CH_NEWER_FORMAT || (!greeted && view->session.code > 0);
    if (ch_view_end(view, err))
        return true;
    if (lasting || !store->local)
        return false;
    log_warning("%s; requests get 503 until it is back", err->text);
    return true;
}

struct store *store_open_clickhouse(const struct clickhouse_options *options, struct error *err)
{
    struct ch_http *http = ch_http_new(options, err);
    if (!http)
        return NULL;
    struct ch_store *store = memory_new(1, sizeof *store);
    *store = (struct ch_store){.engine = &ch_engine,
                               .http = http,
                               .local_topics = options->local_topics,
                               .writer = random_u64() | 1,
                               .known_since_ms = INT64_MIN / 2,
                               .may_be_restored = true};
    ch_queue_init(&store->appends);
    ch_queue_init(&store->notes);
    ch_queue_init(&store->horizons);
    ch_queue_init(&store->writers);
    pthread_mutex_init(&store->connect_lock, NULL);
    pthread_mutex_init(&store->write_lock, NULL);
    pthread_mutex_init(&store->lease_lock, NULL);
    if ((!options->dir || open_local(store, options->dir, err)) && greet(store, err))
        return (struct store *)store;
    close_store((struct store *)store);
    return NULL;
}

static const char *dir_of(const struct store *store)
{
    return ch_store_of(store)->dir;
}

static const char *data_file_of(const struct store *store)
{
    return store_data_file(ch_store_of(store)->local);
}

static void set_limits(struct store *store, uint64_t max_bytes, uint64_t max_new_series)
{
    (void)max_bytes; /* ClickHouse minds its own disks */
    ch_store_of(store)->max_new_series = max_new_series;
}

static uint64_t disk_free_bytes(const struct store *store)
{
    return store_disk_free_bytes(ch_store_of(store)->local);
}

/* ClickHouse merges its parts by itself. */
static bool seal(struct store *store, enum seal_urge urge, struct error *err)
{
    (void)store, (void)urge, (void)err;
    return true;
}

static bool copy(struct store *store, const char *to_dir, struct error *err)
{
    (void)store, (void)to_dir;
    return error_set(err, ERROR_INPUT, "a store in ClickHouse is copied by `benchd pull`");
}

static struct view *open_view(struct store *store)
{
    return ch_public(ch_view_new(ch_store_of(store)));
}

static bool is_ok(const struct view *view, struct error *err)
{
    return ch_ok(&ch_view_of(view)->session, err);
}

static void close_view(struct view *view)
{
    struct error seen;
    ch_view_end(ch_view_of(view), &seen);
}

static const struct store_engine ch_engine = {
    .close = close_store,
    .dir = dir_of,
    .data_file = data_file_of,
    .set_limits = set_limits,
    .disk_free_bytes = disk_free_bytes,
    .append_all = ch_append_all,
    .seal = seal,
    .put_notes = ch_put_notes,
    .atomic_note_read = ch_atomic_note_read,
    .atomic_note_change = ch_atomic_note_change,
    .lease = ch_lease,
    .retain = ch_retain,
    .copy = copy,
    .view_open = open_view,
    .view_ok = is_ok,
    .view_close = close_view,
    .select = ch_select,
    .plan_shares = ch_plan_shares,
    .has_environment_key = ch_has_environment_key,
    .scan = ch_scan,
    .extents = ch_extents,
    .run = ch_run,
    .run_span = ch_run_span,
    .run_has_host = ch_run_has_host,
    .ref = ch_ref,
    .read_details = ch_read_details,
    .notes = ch_notes,
    .totals = ch_totals,
    .revision = ch_revision,
    .rollup = ch_rollup,
    .runs = ch_runs,
    .verify = ch_verify,
    .journal_next = ch_journal_next,
    .journal_oldest_arrival = ch_journal_oldest_arrival,
    .journal_cursor = ch_journal_cursor,
    .journal_end = ch_journal_end,
    .journal_has = ch_journal_has,
    .journal_count_after = ch_journal_count_after,
    .journal_has_gap_after = ch_journal_has_gap_after,
    .journal_is_light_after = ch_journal_is_light_after,
    .journal_read = ch_journal_read,
};
