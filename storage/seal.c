/* When to merge, and who does it. */
#include "storage/lmdb_engine.h"
#include "storage/merge.h"
#include "storage/prune.h"
#include "storage/seal_policy.h"

#include <stdlib.h>

/* The caller frees the segments. */
static bool read_lane(struct store *store, enum lane lane, segment_list *segments,
                      struct error *err)
{
    struct txn txn;
    txn_begin(&txn, store, false);
    segments_read(&txn, lane, segments);
    return txn_commit(&txn, err);
}

static bool seal_lane(struct store *store, enum lane lane, enum seal_urge urge, struct error *err)
{
    for (bool heads_too = true;;) {
        segment_list segments = {0};
        bool ok = read_lane(store, lane, &segments, err);
        size_t count = segments.count;
        /* While appends go on, heads would be due for ever, and the caller has one to answer. */
        while (!heads_too && count > 0 && !segments.items[count - 1].sealed)
            count--;
        struct merge_plan plan = seal_plan(segments.items, count, urge);
        if (ok && plan.count) {
            const struct segment *first = segments.items + plan.first;
            ok = merge_segments(store, first, plan.count, urge == SEAL_IF_DUE && !first->sealed,
                                err);
        }
        free(segments.items);
        if (!ok || !plan.count)
            return ok;
        heads_too = urge != SEAL_IF_DUE;
    }
}

/* One thread merges, and the others go on appending unless it falls behind. */
static bool take_turn(struct store *store, const segment_list *segments, enum seal_urge urge)
{
    if (seal_plan(segments->items, segments->count, urge).count == 0)
        return false;
    bool waits = urge != SEAL_IF_DUE || seal_is_overdue(segments->items, segments->count);
    return (waits ? pthread_mutex_lock : pthread_mutex_trylock)(&store->sealing) == 0;
}

/* All who shared a commit come to ask, and one of them is enough. */
static bool is_first_since_commit(struct store *store)
{
    MDB_envinfo info;
    return mdb_env_info(store->env, &info) != MDB_SUCCESS ||
           atomic_exchange(&store->looked_at, info.me_last_txnid) != info.me_last_txnid;
}

bool lmdb_store_seal(struct store *store, enum seal_urge urge, struct error *err)
{
    if (urge == SEAL_IF_DUE && !is_first_since_commit(store))
        return true;
    /* A reader that was killed would keep freed pages from being used again. */
    mdb_reader_check(store->env, &(int){0});
    if (!prune_deleted(store, err))
        return false;
    bool ok = true;
    for (enum lane lane = LANE_RESULTS; ok && lane < LANE_COUNT; lane++) {
        segment_list segments = {0};
        ok = read_lane(store, lane, &segments, err);
        if (ok && take_turn(store, &segments, urge)) {
            ok = seal_lane(store, lane, urge, err);
            pthread_mutex_unlock(&store->sealing);
        }
        free(segments.items);
    }
    return ok || error_prefix(err, "sealing");
}
