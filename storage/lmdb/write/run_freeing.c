/*   meta: "freed_runs_at" -> "removed_results" when this was last done */
#include "storage/lmdb/write/run_freeing.h"

#include "proto/base/text.h"
#include "storage/intake.h"
#include "storage/lmdb/catalog.h"
#include "storage/lmdb/entry.h"
#include "storage/lmdb/tombstones.h"

#include <stdlib.h>

enum {
    STEP_ENTRIES = 4096,
    STEP_READ_KEYS = 64 * 1024,
    STEP_FREED_KEYS = 512,
};

struct run_freeing {
    struct store *store;
    struct hash_map named; /* the hashes of texts and of spelled environments */
    uint64_t last_batch;   /* that has been read */
    struct buffer scratch;

    enum database database;
    struct db_key next;
    ARRAY(struct db_key) unused;
};

static void note_run(struct run_freeing *f, const struct run *run)
{
    const char *texts[] = {run->id, run->commit, run->repo};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i])
            hash_map_intern(&f->named, hash_text(texts[i]), 0);
    f->scratch.length = 0;
    labels_spell(&run->environment, &f->scratch);
    hash_map_intern(&f->named, hash_bytes(f->scratch.data, f->scratch.length), 0);
}

/* False once it has reached the journal's end. */
static bool read_entries(struct run_freeing *f, struct view *view, size_t limit)
{
    for (const struct journal_entry *entry; (entry = entry_after(view, f->last_batch));) {
        for (size_t i = 0; i < entry->run_count; i++)
            note_run(f, &entry->runs[i].run);
        f->last_batch = entry->bounds.first_batch;
        if (--limit == 0)
            return true;
    }
    return false;
}

static bool is_named(const struct run_freeing *f, struct hash hash)
{
    return hash_map_get(&f->named, hash, &(size_t){0});
}

static bool is_unused(const struct run_freeing *f, const struct db_walk *walk)
{
    struct bytes key = walk->key, word = walk->value;
    if (f->database == DB_COMMITS)
        return !is_named(f, (struct hash){.high = walk_key_number(walk, 0, 8),
                                          .low = walk_key_number(walk, 8, 8)});
    if (f->database == DB_RUNS) {
        /* An undated run's time is what lets a deletion know its records when they come again. */
        const char *id = read_text(&key);
        return id && !is_named(f, hash_text(id)) &&
               !(text_starts(id, CONTENT_RUN_PREFIX) && tombstones_exist(walk->txn));
    }
    uint64_t kind = read_varint(&word);
    if (kind == WORD_ENVIRONMENT)
        return !is_named(f, hash_bytes(word.at, bytes_left(&word)));
    const char *text = kind == WORD_TEXT ? read_text(&word) : NULL;
    return text && !is_named(f, hash_text(text));
}

static void copy_key(struct db_key *key, const struct db_walk *walk)
{
    key->length = MIN(bytes_left(&walk->key), sizeof key->bytes);
    memcpy(key->bytes, walk->key.at, key->length);
}

/* False at the database's end. */
static bool list_unused(struct run_freeing *f, struct txn *snapshot)
{
    struct db_walk walk;
    walk_open(&walk, snapshot, f->database);
    bool more = walk_seek(&walk, f->next.length ? &f->next : NULL);
    for (size_t read = 0; more && read < STEP_READ_KEYS && f->unused.count < STEP_FREED_KEYS;
         read++, more = walk_next(&walk))
        if (is_unused(f, &walk))
            copy_key(array_push(&f->unused), &walk);
    if (more)
        copy_key(&f->next, &walk);
    walk_close(&walk);
    return more;
}

/* Each is judged again, since a batch that names it may have arrived. */
static bool free_listed(struct run_freeing *f, struct error *err)
{
    struct view *view = view_begin(f->store, true);
    struct txn *txn = &view->txn;
    read_entries(f, view, SIZE_MAX);
    for (const struct db_key *key = f->unused.items; key < f->unused.items + f->unused.count;
         key++) {
        struct db_walk walk;
        walk_open(&walk, txn, f->database);
        bool goes = walk_seek(&walk, key) && walk_compare(&walk, key) == 0 && is_unused(f, &walk);
        walk_close(&walk);
        if (goes && f->database == DB_WORDS)
            catalog_free_word(txn, (uint32_t)get_big_endian(key->bytes, 4));
        else if (goes)
            txn_delete(txn, f->database, key);
    }
    txn_raise(txn, "version", STORE_VERSION);
    f->unused.count = 0;
    bool ok = txn_commit(txn, err);
    view_close(view);
    return ok;
}

static bool free_in(struct run_freeing *f, enum database database, struct error *err)
{
    f->database = database;
    f->next.length = 0;
    bool ok = true;
    for (bool more = true; ok && more;) {
        struct view *view = view_open(f->store);
        more = read_entries(f, view, STEP_ENTRIES) || list_unused(f, &view->txn);
        ok = view_ok(view, err);
        view_close(view);
        ok = ok && (!f->unused.count || free_listed(f, err));
    }
    return ok;
}

static bool note_done(struct store *store, uint64_t removed, struct error *err)
{
    struct txn txn;
    txn_begin(&txn, store, true);
    txn_raise(&txn, "freed_runs_at", removed);
    return txn_commit(&txn, err);
}

bool runs_free_unused(struct store *store, bool needed, struct error *err)
{
    struct txn txn;
    txn_begin(&txn, store, false);
    uint64_t removed = txn_count(&txn, "removed_results", 0),
             enough = needed ? 0 : txn_entries(&txn, DB_JOURNAL) + txn_entries(&txn, DB_WORDS);
    bool is_due = removed > txn_count(&txn, "freed_runs_at", 0) + enough;
    if (!txn_commit(&txn, err) || !is_due || removed == store->stuck_freeing)
        return !txn.failed;
    struct run_freeing f = {store};
    bool ok = free_in(&f, DB_RUNS, err) && free_in(&f, DB_COMMITS, err) &&
              free_in(&f, DB_WORDS, err) && note_done(store, removed, err);
    if (!ok && err->kind == ERROR_DAMAGED)
        store->stuck_freeing = removed;
    hash_map_free(&f.named);
    buffer_free(&f.scratch);
    free(f.unused.items);
    return ok;
}
