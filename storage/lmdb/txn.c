#include "storage/lmdb/txn.h"

#include <errno.h>
#include <inttypes.h>

enum {
    CHECKSUM_BYTES = 4
};

const char *const database_names[DB_COUNT] = {
    "meta",    "words", "word_ids", "cases",  "case_ids", "postings",   "journal",
    "details", "runs",  "segments", "blocks", "notes",    "tombstones", "commits",
};

bool txn_fail(struct txn *txn, const struct error *cause)
{
    if (!txn->failed)
        txn->error = *cause;
    txn->failed = true;
    return false;
}

bool txn_damaged(struct txn *txn, const char *what)
{
    struct error err;
    (void)error_set(&err, ERROR_DAMAGED, "the store in %s is damaged: %s", txn->store->dir, what);
    return txn_fail(txn, &err);
}

bool go_past_damage(bool ok, const struct error *err, struct error *damage)
{
    if (!ok && err->kind == ERROR_DAMAGED && !damage->kind)
        *damage = *err;
    return ok || err->kind == ERROR_DAMAGED;
}

bool met_no_damage(const struct error *damage, struct error *err)
{
    if (damage->kind)
        *err = *damage;
    return !damage->kind;
}

static const char *likely_cause(int status)
{
    if (status == MDB_MAP_FULL || status == MDB_MAP_RESIZED)
        return " (the store is as large as this process can map; see `ulimit -v`)";
    return status == EIO ? " (is the disk full?)" : "";
}

bool txn_check(struct txn *txn, int status, const char *action)
{
    if (status == MDB_SUCCESS || status == MDB_NOTFOUND)
        return status == MDB_SUCCESS;
    if (status == MDB_CORRUPTED || status == MDB_PAGE_NOTFOUND)
        return txn_damaged(txn, mdb_strerror(status));
    struct error err;
    (void)error_set(&err, ERROR_SYSTEM, "the store in %s: cannot %s: %s%s", txn->store->dir, action,
                    mdb_strerror(status), likely_cause(status));
    return txn_fail(txn, &err);
}

bool txn_ok(const struct txn *txn, struct error *err)
{
    if (txn->failed)
        *err = txn->error;
    return !txn->failed;
}

void txn_begin(struct txn *txn, struct store *store, bool writing)
{
    txn->store = store;
    txn->handle = NULL;
    txn->failed = false;
    txn->writing = writing;
    memset(txn->finders, 0, sizeof txn->finders);
    unsigned flags = writing ? 0 : MDB_RDONLY;
    /* Work in many steps would win the write lock again before a waiting append had woken. */
    if (writing)
        pthread_mutex_lock(&store->turnstile);
    int status = mdb_txn_begin(store->env, NULL, flags, &txn->handle), freed = 0;
    if (writing)
        pthread_mutex_unlock(&store->turnstile);
    /* Processes that were killed keep their reader slots until someone looks. */
    if (status == MDB_READERS_FULL && mdb_reader_check(store->env, &freed) == 0 && freed)
        status = mdb_txn_begin(store->env, NULL, flags, &txn->handle);
    /* After an upgrade, a newer command may raise the version under a daemon that is running. */
    if (txn_check(txn, status, "begin a transaction") && store->epoch)
        txn_check_version(txn, ERROR_SYSTEM);
}

void txn_check_version(struct txn *txn, enum error_kind kind)
{
    uint64_t version = txn_count(txn, "version", 0);
    if (version <= STORE_VERSION)
        return;
    struct error err;
    (void)error_set(&err, kind,
                    "the store in %s has format version %" PRIu64 ", and this benchd reads "
                    "up to version %d; upgrade benchd. The store was not changed",
                    txn->store->dir, version, STORE_VERSION);
    txn_fail(txn, &err);
}

void txn_abort(struct txn *txn)
{
    for (enum database database = DB_META; database < DB_COUNT; database++) {
        if (txn->finders[database])
            mdb_cursor_close(txn->finders[database]);
        txn->finders[database] = NULL;
    }
    if (txn->handle)
        mdb_txn_abort(txn->handle);
    txn->handle = NULL;
}

bool txn_commit(struct txn *txn, struct error *err)
{
    if (!txn->failed) {
        txn_check(txn, mdb_txn_commit(txn->handle), "commit");
        txn->handle = NULL;
    }
    txn_abort(txn);
    return txn_ok(txn, err);
}

static MDB_val as_val(const struct db_key *key)
{
    return (MDB_val){key->length, (void *)key->bytes};
}

static uint32_t checksum(MDB_val key, const void *value, size_t length)
{
    return (uint32_t)(hash_bytes64(key.mv_data, key.mv_size) ^ hash_bytes64(value, length) >> 32);
}

static bool verify(struct txn *txn, MDB_val key, MDB_val stored, struct bytes *value)
{
    const uint8_t *bytes = stored.mv_data;
    size_t length = stored.mv_size - CHECKSUM_BYTES;
    if (stored.mv_size < CHECKSUM_BYTES ||
        get_big_endian(bytes + length, CHECKSUM_BYTES) != checksum(key, bytes, length))
        return txn_damaged(txn, "a value does not match its checksum");
    *value = bytes_of(bytes, length);
    return true;
}

static int find(struct txn *txn, enum database database, MDB_val name, MDB_val *stored)
{
    MDB_dbi dbi = txn->store->databases[database];
    if (txn->writing)
        return mdb_get(txn->handle, dbi, &name, stored);
    MDB_cursor **finder = &txn->finders[database];
    int status = *finder ? MDB_SUCCESS : mdb_cursor_open(txn->handle, dbi, finder);
    return status == MDB_SUCCESS ? mdb_cursor_get(*finder, &name, stored, MDB_SET) : status;
}

static void check_absent(struct txn *txn, enum database database, const struct db_key *key)
{
    struct db_walk walk = {txn, txn->finders[database]};
    if (txn->writing)
        walk_open(&walk, txn, database);
    if (walk_seek(&walk, key) && walk_compare(&walk, key) == 0)
        txn_damaged(txn, "keys are out of order");
    if (txn->writing)
        walk_close(&walk);
}

bool txn_get(struct txn *txn, enum database database, const struct db_key *key, struct bytes *value)
{
    MDB_val name = as_val(key), stored = {0};
    *value = (struct bytes){.failed = true};
    if (!txn->failed && txn_check(txn, find(txn, database, name, &stored), "read"))
        return verify(txn, name, stored, value);
    check_absent(txn, database, key);
    return false;
}

static void put(struct txn *txn, enum database database, const struct db_key *key,
                const struct buffer *value, unsigned flags)
{
    MDB_val name = as_val(key), room = {value->length + CHECKSUM_BYTES, NULL};
    if (txn->failed || !txn_check(txn,
                                  mdb_put(txn->handle, txn->store->databases[database], &name,
                                          &room, flags | MDB_RESERVE),
                                  "write"))
        return;
    if (value->length)
        memcpy(room.mv_data, value->data, value->length);
    put_big_endian((uint8_t *)room.mv_data + value->length, CHECKSUM_BYTES,
                   checksum(as_val(key), value->data, value->length));
}

void txn_put(struct txn *txn, enum database database, const struct db_key *key,
             const struct buffer *value)
{
    put(txn, database, key, value, 0);
}

void txn_append(struct txn *txn, enum database database, const struct db_key *key,
                const struct buffer *value)
{
    put(txn, database, key, value, MDB_APPEND);
}

void txn_delete(struct txn *txn, enum database database, const struct db_key *key)
{
    MDB_val name = as_val(key);
    if (!txn->failed)
        txn_check(txn, mdb_del(txn->handle, txn->store->databases[database], &name, NULL),
                  "delete");
}

uint64_t txn_count(struct txn *txn, const char *name, uint64_t increase)
{
    struct db_key key;
    struct bytes stored;
    key_set_text(&key, name);
    uint64_t count = (txn_get(txn, DB_META, &key, &stored) ? read_varint(&stored) : 0) + increase;
    if (increase) {
        struct buffer value = {0};
        write_varint(&value, count);
        txn_put(txn, DB_META, &key, &value);
        buffer_free(&value);
    }
    return count;
}

void txn_raise(struct txn *txn, const char *name, uint64_t value)
{
    uint64_t count = txn_count(txn, name, 0);
    txn_count(txn, name, value > count ? value - count : 0);
}

static MDB_stat read_stat(struct txn *txn, enum database database)
{
    MDB_stat stat = {0};
    if (!txn->failed)
        txn_check(txn, mdb_stat(txn->handle, txn->store->databases[database], &stat), "read");
    return stat;
}

uint64_t txn_entries(struct txn *txn, enum database database)
{
    return read_stat(txn, database).ms_entries;
}

uint64_t txn_used_bytes(struct txn *txn)
{
    uint64_t bytes = 0;
    for (enum database database = DB_META; database < DB_COUNT; database++) {
        MDB_stat pages = read_stat(txn, database);
        bytes += pages.ms_psize *
                 (pages.ms_branch_pages + pages.ms_leaf_pages + pages.ms_overflow_pages);
    }
    return bytes;
}

struct time_span span_read(struct txn *txn, enum database database, const struct db_key *key)
{
    struct time_span span = {INT64_MAX, -1};
    struct bytes stored;
    if (txn_get(txn, database, key, &stored)) {
        span.first_ms = (int64_t)read_varint(&stored);
        span.last_ms = (int64_t)read_varint(&stored);
    }
    return span;
}

bool span_widen(struct txn *txn, enum database database, const struct db_key *key,
                struct time_span span)
{
    struct time_span earlier = span_read(txn, database, key);
    if (earlier.first_ms <= span.first_ms && span.last_ms <= earlier.last_ms)
        return false;
    struct buffer value = {0};
    write_varint(&value, (uint64_t)MIN(span.first_ms, earlier.first_ms));
    write_varint(&value, (uint64_t)MAX(span.last_ms, earlier.last_ms));
    txn_put(txn, database, key, &value);
    buffer_free(&value);
    return true;
}

void walk_open(struct db_walk *walk, struct txn *txn, enum database database)
{
    *walk = (struct db_walk){.txn = txn, .unchecked = database == DB_POSTINGS};
    if (!txn->failed)
        txn_check(txn, mdb_cursor_open(txn->handle, txn->store->databases[database], &walk->cursor),
                  "read");
}

static bool move_to_key(struct db_walk *walk, MDB_val key, MDB_cursor_op operation)
{
    MDB_val stored;
    if (walk->txn->failed ||
        !txn_check(walk->txn, mdb_cursor_get(walk->cursor, &key, &stored, operation), "read"))
        return false;
    walk->key = bytes_of(key.mv_data, key.mv_size);
    walk->stored = stored;
    return true;
}

bool walk_check_value(struct db_walk *walk)
{
    MDB_val key = {bytes_left(&walk->key), (void *)walk->key.at};
    return walk->unchecked || verify(walk->txn, key, walk->stored, &walk->value);
}

static bool move(struct db_walk *walk, MDB_val key, MDB_cursor_op operation)
{
    return move_to_key(walk, key, operation) && walk_check_value(walk);
}

bool walk_next_key(struct db_walk *walk)
{
    return move_to_key(walk, (MDB_val){0}, MDB_NEXT);
}

int walk_compare(const struct db_walk *walk, const struct db_key *key)
{
    size_t length = bytes_left(&walk->key);
    int order = memcmp(walk->key.at, key->bytes, MIN(length, key->length));
    return order ? order : COMPARE(length, key->length);
}

bool walk_jump(struct db_walk *walk, const struct db_key *from)
{
    return move(walk, as_val(from), MDB_SET_RANGE) &&
           (walk_compare(walk, from) >= 0 || txn_damaged(walk->txn, "keys are out of order"));
}

/* A search that meets a damaged key ends beside it, or at the edge of the wrong page. So two
 * neighbours that match their checksums, one on each side of a key, prove that none is between. */
bool walk_check_jump(struct db_walk *walk, const struct db_key *from, bool found)
{
    if (walk->unchecked || (found && walk_compare(walk, from) == 0))
        return found;
    struct db_walk before = *walk;
    bool has_before = move(&before, (MDB_val){0}, found ? MDB_PREV : MDB_LAST);
    if (has_before && walk_compare(&before, from) >= 0)
        txn_damaged(walk->txn, "keys are out of order");
    MDB_val key, stored;
    return found && !walk->txn->failed &&
           txn_check(walk->txn,
                     mdb_cursor_get(walk->cursor, &key, &stored, has_before ? MDB_NEXT : MDB_FIRST),
                     "read");
}

bool walk_seek(struct db_walk *walk, const struct db_key *from)
{
    return from ? walk_check_jump(walk, from, walk_jump(walk, from))
                : move(walk, (MDB_val){0}, MDB_FIRST);
}

bool walk_next(struct db_walk *walk)
{
    return move(walk, (MDB_val){0}, MDB_NEXT);
}

bool walk_last(struct db_walk *walk)
{
    return move(walk, (MDB_val){0}, MDB_LAST);
}

bool walk_has_prefix(const struct db_walk *walk, const struct db_key *prefix)
{
    return bytes_left(&walk->key) >= prefix->length &&
           memcmp(walk->key.at, prefix->bytes, prefix->length) == 0;
}

uint64_t walk_key_number(const struct db_walk *walk, size_t offset, size_t width)
{
    if (bytes_left(&walk->key) < offset + width)
        return txn_damaged(walk->txn, "a key is too short");
    return get_big_endian(walk->key.at + offset, width);
}

void walk_close(struct db_walk *walk)
{
    if (walk->cursor)
        mdb_cursor_close(walk->cursor);
    walk->cursor = NULL;
}

uint64_t txn_last_number(struct txn *txn, enum database database, size_t width)
{
    struct db_walk walk;
    walk_open(&walk, txn, database);
    uint64_t number = walk_last(&walk) ? walk_key_number(&walk, 0, width) : 0;
    walk_close(&walk);
    return number;
}

void txn_delete_prefix(struct txn *txn, enum database database, const struct db_key *prefix)
{
    struct db_walk walk;
    walk_open(&walk, txn, database);
    for (MDB_val key = as_val(prefix), value; !txn->failed; key = as_val(prefix)) {
        if (!txn_check(txn, mdb_cursor_get(walk.cursor, &key, &value, MDB_SET_RANGE), "read"))
            break;
        walk.key = bytes_of(key.mv_data, key.mv_size);
        if (!walk_has_prefix(&walk, prefix))
            break;
        txn_check(txn, mdb_cursor_del(walk.cursor, 0), "delete");
    }
    walk_close(&walk);
}
