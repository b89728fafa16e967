/* LMDB transactions for the rest of this folder. The first failure sticks: after it, reads find
 * nothing and writes do nothing, so callers check once, at the end. Every value but a posting
 * carries a checksum, which is verified when it is read. That a key is absent is verified by
 * its neighbours' checksums. */
#pragma once

#include "storage/codec/bytes.h"
#include "storage/lmdb/engine.h"
#include "storage/lmdb/key.h"

#include <lmdb.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    STORE_VERSION = 2 /* 1 differs only in that its cases' ids have no gaps */
};

enum database {
    DB_META,
    DB_WORDS,
    DB_WORD_IDS,
    DB_CASES,
    DB_CASE_IDS,
    DB_POSTINGS,
    DB_JOURNAL,
    DB_DETAILS,
    DB_RUNS,
    DB_SEGMENTS,
    DB_BLOCKS,
    DB_NOTES,
    DB_TOMBSTONES,
    DB_COMMITS,
    DB_COUNT,
};

extern const char *const database_names[DB_COUNT];

enum merge_turn {
    MERGE_NONE,
    MERGE_SHORT,
    MERGE_LONG,
};

struct store {
    const struct store_engine *engine;
    char *dir, *data_file;
    int dir_fd, gate_fd; /* for the locks of files.c */
    MDB_env *env;
    _Atomic uint64_t max_bytes, max_new_series, max_host_series;
    MDB_dbi databases[DB_COUNT];
    uint64_t epoch; /* random, chosen when the store was created */

    pthread_mutex_t turnstile; /* before LMDB's write lock */

    pthread_mutex_t lock; /* guards what follows */
    struct append_request *first_waiting, *last_waiting;
    bool committing;
    struct case_cache *cases; /* whoever is committing has it */

    pthread_mutex_t sealing; /* held while heads are merged */
    enum merge_turn merging; /* under `lock`: what is being done to sealed segments */
    pthread_cond_t merging_changed;
    _Atomic unsigned prunings;        /* that are under way; merges of sealed segments give way */
    ARRAY(uint64_t) damaged_segments; /* under `lock`; merges go around these ids */
    _Atomic uint64_t stuck_deletion;  /* the last that damage kept from being finished */
    _Atomic uint64_t stuck_sweep;     /* likewise, by the count of prunings */
    _Atomic uint64_t stuck_freeing;   /* of runs, by the count of removed results */
    _Atomic size_t
        looked_at; /* the last transaction after which someone asked whether sealing is due */
};

struct txn {
    struct store *store;
    MDB_txn *handle;
    bool writing;
    MDB_cursor *finders[DB_COUNT]; /* a reader's; a key near the last is found without a descent */
    bool failed;
    struct error error;
};

void txn_begin(struct txn *, struct store *, bool writing);
/* Fails the transaction if the store is newer than this program. */
void txn_check_version(struct txn *, enum error_kind);
/* Commits unless something failed, and ends the transaction either way. */
bool txn_commit(struct txn *, struct error *);
void txn_abort(struct txn *);
/* Hands over the first failure, if any. */
bool txn_ok(const struct txn *, struct error *);

/* These return false. */
bool txn_fail(struct txn *, const struct error *);
bool txn_damaged(struct txn *, const char *what);
/* For work in parts that do not depend on each other. Keeps the first damage that a part has met in
 * `damage`, which starts zeroed. False after any other failure. */
bool go_past_damage(bool ok, const struct error *, struct error *damage);
/* Hands over what go_past_damage() has kept, if anything. */
bool met_no_damage(const struct error *damage, struct error *);
/* True for MDB_SUCCESS. MDB_NOTFOUND is false but no failure. */
bool txn_check(struct txn *, int status, const char *action);

/* The value is valid until the transaction's next write or its end. */
bool txn_get(struct txn *, enum database, const struct db_key *, struct bytes *value);
void txn_put(struct txn *, enum database, const struct db_key *, const struct buffer *value);
/* For a key greater than every other in the database: fills pages completely. */
void txn_append(struct txn *, enum database, const struct db_key *, const struct buffer *value);
void txn_delete(struct txn *, enum database, const struct db_key *);
void txn_delete_prefix(struct txn *, enum database, const struct db_key *prefix);

/* Counters in DB_META, which start at 0. Returns the new value. */
uint64_t txn_count(struct txn *, const char *name, uint64_t increase);

/* Sets a counter unless it is greater already. */
void txn_raise(struct txn *, const char *name, uint64_t value);
uint64_t txn_entries(struct txn *, enum database);
/* The pages that hold something; the file is larger by those that are free. */
uint64_t txn_used_bytes(struct txn *);

/* A value that is two times, both inclusive. A missing one is an empty span. */
struct time_span {
    int64_t first_ms, last_ms;
};

struct time_span span_read(struct txn *, enum database, const struct db_key *);
/* False if it was that wide already. */
bool span_widen(struct txn *, enum database, const struct db_key *, struct time_span);

/* Walks a database in order of key. Each move is false at the end. */
struct db_walk {
    struct txn *txn;
    MDB_cursor *cursor;
    struct bytes key, value;
    MDB_val stored; /* the value with its checksum */
    bool unchecked;
};

void walk_open(struct db_walk *, struct txn *, enum database);
/* To the first key at or after `from`, or with NULL to the very first. */
bool walk_seek(struct db_walk *, const struct db_key *from);
/* The two halves of a seek, for those who can often tell by what they find that nothing was passed
 * over. The second returns `found`, which the first gave, unless it fails. */
bool walk_jump(struct db_walk *, const struct db_key *from);
bool walk_check_jump(struct db_walk *, const struct db_key *from, bool found);
bool walk_next(struct db_walk *);
/* The two halves of that, for those who may not want the value. */
bool walk_next_key(struct db_walk *);
bool walk_check_value(struct db_walk *);
bool walk_last(struct db_walk *);
/* Negative if the walk's key comes first. */
int walk_compare(const struct db_walk *, const struct db_key *);
bool walk_has_prefix(const struct db_walk *, const struct db_key *prefix);
/* The big-endian number at a place in the key. */
uint64_t walk_key_number(const struct db_walk *, size_t offset, size_t width);
void walk_close(struct db_walk *);

/* The greatest key of a database whose keys are one number, or 0 if it is empty. */
uint64_t txn_last_number(struct txn *, enum database, size_t width);
