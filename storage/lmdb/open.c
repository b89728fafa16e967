/* Opening and creating a store. */
#include "proto/base/system.h"
#include "storage/lmdb/case_cache.h"
#include "storage/lmdb/files.h"

#include <stdlib.h>
#include <sys/statvfs.h>

static bool open_database(struct txn *txn, enum database database, unsigned flags)
{
    flags |= database == DB_POSTINGS ? MDB_DUPSORT | MDB_DUPFIXED : 0;
    return !txn->failed && txn_check(txn,
                                     mdb_dbi_open(txn->handle, database_names[database], flags,
                                                  &txn->store->databases[database]),
                                     "open a database");
}

static bool is_empty(struct txn *txn)
{
    MDB_dbi names;
    MDB_stat stat;
    return !txn->failed && txn_check(txn, mdb_dbi_open(txn->handle, NULL, 0, &names), "read") &&
           txn_check(txn, mdb_stat(txn->handle, names, &stat), "read") && stat.ms_entries == 0;
}

/* Leaves the epoch at 0 if the store has yet to be created. */
static bool open_databases(struct store *store, struct error *err)
{
    struct txn txn;
    txn_begin(&txn, store, false);
    if (open_database(&txn, DB_META, 0))
        txn_check_version(&txn, ERROR_VERSION);
    else if (is_empty(&txn))
        return txn_commit(&txn, err);
    for (enum database database = DB_META; database < DB_COUNT; database++)
        if (!open_database(&txn, database, 0))
            txn_damaged(&txn, "a database is missing");
    store->epoch = txn_count(&txn, "epoch", 0);
    return txn_commit(&txn, err);
}

static bool create_databases(struct store *store, struct error *err)
{
    struct txn txn;
    txn_begin(&txn, store, true);
    for (enum database database = DB_META; database < DB_COUNT; database++)
        open_database(&txn, database, MDB_CREATE);
    if (txn_count(&txn, "version", 0) == 0) { /* unless another process was first */
        txn_count(&txn, "version", STORE_VERSION);
        txn_count(&txn, "epoch", random_u64() | 1);
    }
    return txn_commit(&txn, err) && dir_sync(store->dir, err) && open_databases(store, err);
}

struct store *lmdb_open(const char *dir, enum store_mode mode, struct error *err)
{
    struct store *store = memory_new(1, sizeof *store);
    struct buffer data_file = {0};
    buffer_printf(&data_file, "%s/data.mdb", dir);
    store->engine = &lmdb_engine;
    store->data_file = data_file.data;
    store->dir = memory_text(dir);
    store->dir_fd = store->gate_fd = -1;
    pthread_mutex_init(&store->turnstile, NULL);
    pthread_mutex_init(&store->lock, NULL);
    pthread_mutex_init(&store->sealing, NULL);
    pthread_cond_init(&store->merging_changed, NULL);
    store->cases = case_cache_new();
    if (lmdb_files_open(store, mode, err) && open_databases(store, err) &&
        (store->epoch ||
         (mode != STORE_READ ? create_databases(store, err) : no_store_in(dir, err))))
        return store;
    store_close(store);
    return NULL;
}

void lmdb_store_close(struct store *store)
{
    lmdb_files_close(store);
    pthread_mutex_destroy(&store->turnstile);
    pthread_mutex_destroy(&store->lock);
    pthread_mutex_destroy(&store->sealing);
    pthread_cond_destroy(&store->merging_changed);
    case_cache_free(store->cases);
    free(store->damaged_segments.items);
    free(store->dir);
    free(store->data_file);
    free(store);
}

const char *lmdb_store_dir(const struct store *store)
{
    return store->dir;
}

const char *lmdb_store_data_file(const struct store *store)
{
    return store->data_file;
}

void lmdb_store_set_limits(struct store *store, uint64_t max_bytes, uint64_t max_new_series)
{
    store->max_bytes = max_bytes;
    store->max_new_series = max_new_series;
}

void lmdb_store_set_host_quota(struct store *store, uint64_t max_series)
{
    store->max_host_series = max_series;
}

uint64_t lmdb_store_disk_free_bytes(const struct store *store)
{
    struct statvfs disk;
    return fstatvfs(store->dir_fd, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize : 0;
}
