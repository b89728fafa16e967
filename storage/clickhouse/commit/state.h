/* The insides of a ClickHouse store and of its views. */
#pragma once

#include "storage/clickhouse/client/queue.h"
#include "storage/clickhouse/client/schema.h"
#include "storage/clickhouse/commit/protocol.h"
#include "storage/engine.h"

#include <inttypes.h>
#include <stdatomic.h>

struct ch_lease {
    char *name;
    int64_t until_ms;  /* of this process's last grant, on the monotonic clock */
    double seen_grant; /* the number of anyone's last grant */
    int64_t seen_ms;   /* since when that has been the last */
};

struct ch_store {
    const struct store_engine *engine;
    struct ch_http *http;
    char *dir;
    struct store *local; /* for the notes of `local_topics`; NULL in a store that only reads */
    const char *const *local_topics;
    uint64_t writer; /* random: this process's name in the journal and the leases */
    _Atomic uint64_t max_new_series;
    struct ch_queue appends, notes, horizons, writers;

    pthread_mutex_t connect_lock;
    struct ch_layout layout;
    atomic_bool connected;

    /* A commit at or before the last one: where reading the journal's end may start. */
    _Atomic uint64_t known_commit;
    _Atomic int64_t known_since_ms;
    atomic_bool may_be_restored; /* the tables may hold batches that the journal lacks */

    pthread_mutex_t write_lock; /* guards what follows, from a transaction's claim to its verdict */
    uint64_t last_claim, patience_ms;
    int64_t clock_lag_ms;             /* behind the fastest clock among the writers */
    struct hash_map environment_keys; /* those known to be listed */

    pthread_mutex_t lease_lock; /* guards what follows */
    ARRAY(struct ch_lease) leases;
};

struct ch_case {
    struct stored_case stored; /* first, so that it leads to the rest */
    uint64_t id, first_seen;
};

struct ch_deletion {
    struct deletion deletion;
    uint64_t batch, name_hash; /* by ClickHouse's sipHash64() */
    int64_t first_ms, last_ms; /* of the records that it took */
};

/* Things that were read once, by a key. */
struct ch_cache {
    struct hash_map positions;
    ARRAY(void *) items;
};

void *ch_cache_get(const struct ch_cache *, struct hash key);
void ch_cache_put(struct ch_cache *, struct hash key, void *item);
void ch_cache_free(struct ch_cache *);

struct ch_view {
    struct view_base base;
    struct ch_store *store;
    struct ch_session session;
    struct arena arena;

    /* The snapshot, taken on first use: the last commit, and the edits up to it. */
    bool has_horizon, has_edits;
    struct ch_attempt horizon; /* zeroed in an empty store */
    ARRAY(uint64_t) voids;
    ARRAY(struct ch_deletion) deletions;

    const struct value *shapes;
    struct ch_cache texts, cases, metric_lists, runs, spans, environments, environment_keys;
    ARRAY(uint64_t) wanted_origins; /* met in answers; their runs are read when one is needed */
    ARRAY(struct selected_case) wanted_cases; /* with records of those origins */
    bool wants_origin_without_case;
    struct hash_map met_origins;
    uint64_t timelines;
    struct ch_details *details;
    void (*free_details)(struct ch_details *); /* set with them */
};

/* The public types stand for these. */
static inline struct ch_store *ch_store_of(const struct store *store)
{
    return (struct ch_store *)store;
}

static inline struct ch_view *ch_view_of(const struct view *view)
{
    return (struct ch_view *)view;
}

static inline struct view *ch_public(struct ch_view *view)
{
    return (struct view *)view;
}

static inline const struct ch_case *ch_case_of(const struct stored_case *stored)
{
    return (const struct ch_case *)stored;
}

/* Connects if that has not been done; a failure to is the session's. */
struct ch_session ch_session_begin(struct ch_store *);
/* Draws the lessons of a failure, and hands it over. */
bool ch_session_end(struct ch_store *, const struct ch_session *, struct error *);

struct ch_view *ch_view_new(struct ch_store *);
/* Returns ch_session_end(). */
bool ch_view_end(struct ch_view *, struct error *);
const struct ch_attempt *ch_horizon(struct ch_view *);
/* Fills in `voids` and `deletions`. */
void ch_read_edits(struct ch_view *);

/* Equal texts of a view have one address. NULL for the empty text. */
const char *ch_take_text(struct ch_view *, struct bytes *);
struct labels ch_take_labels(struct ch_view *, struct bytes *);
