/* When to merge, and who does it. */
#include "storage/lmdb/engine.h"
#include "storage/lmdb/view_state.h"
#include "storage/lmdb/write/deletions.h"
#include "storage/lmdb/write/merge.h"
#include "storage/lmdb/write/seal_policy.h"

#include <stdlib.h>

/* One call's work on one lane. */
struct sealing {
    struct store *store;
    enum segment_lane lane;
    struct merge_terms terms;
    uint64_t last_batch; /* later ones are left, or appends could keep the caller here for ever */
    segment_list segments;
    struct error *damage;
};

typedef struct merge_plan planner(const struct segment *, size_t count, struct merge_terms);

static bool is_idle(enum seal_urge urge)
{
    return urge == SEAL_IF_IDLE || urge == SEAL_UPKEEP_IDLE || urge == SEAL_ALL;
}

static bool read_lane(struct sealing *s, struct error *err)
{
    struct txn txn;
    txn_begin(&txn, s->store, false);
    s->segments.count = 0;
    segments_read(&txn, s->lane, &s->segments);
    return txn_commit(&txn, err);
}

/* Only results get long merges. Retention rewrites the other lanes' oldest blocks every hour. */
static bool begin_lane(struct sealing *s, enum seal_urge urge, struct error *err)
{
    struct txn txn;
    txn_begin(&txn, s->store, false);
    s->segments.count = 0;
    segments_read(&txn, s->lane, &s->segments);
    s->last_batch = txn_last_number(&txn, DB_JOURNAL, 8);
    s->terms = (struct merge_terms){urge};
    if (s->lane == LANE_RESULTS && urge >= SEAL_UPKEEP_BUSY) {
        s->terms.cases = txn_entries(&txn, DB_CASES);
        /* A fleet's telemetry never leaves the store idle. */
        if (urge == SEAL_UPKEEP_BUSY &&
            lane_rests(s->segments.items, s->segments.count, s->last_batch))
            s->terms.urge = SEAL_UPKEEP_IDLE;
    }
    return txn_commit(&txn, err);
}

static bool is_damaged(struct store *store, uint64_t id)
{
    for (size_t i = 0; i < store->damaged_segments.count; i++)
        if (store->damaged_segments.items[i] == id)
            return true;
    return false;
}

/* A merge takes neighbours, so each stretch between damaged segments is planned by itself. */
static struct merge_plan plan_next(const struct sealing *s, planner *make_plan)
{
    const struct segment *segments = s->segments.items;
    size_t count = s->segments.count;
    struct merge_plan plan = {0};
    pthread_mutex_lock(&s->store->lock);
    for (size_t first = 0, end = 0; !plan.count && first < count; first = ++end) {
        while (end < count && !is_damaged(s->store, segments[end].id))
            end++;
        plan = make_plan(segments + first, end - first, s->terms);
        plan.first += first;
    }
    pthread_mutex_unlock(&s->store->lock);
    bool is_late = plan.count && segments[plan.first].bounds.first_batch > s->last_batch;
    return is_late ? (struct merge_plan){0} : plan;
}

static bool decode_rows(void *context, struct rows *rows, struct error *err)
{
    *(uint64_t *)context += rows->count;
    for (size_t column = 0; column < rows->column_count; column++)
        rows_values(rows, column);
    return view_ok(rows->view, err);
}

static bool can_be_read(struct store *store, const struct segment *segment)
{
    struct view *view = view_open(store);
    struct error err = {0};
    uint64_t rows = 0;
    bool ok = !segment_is_current(&view->txn, segment) ||
              (scan_segment(view, segment, decode_rows, &rows, &err) ? rows == segment->rows
                                                                     : err.kind != ERROR_DAMAGED);
    view_close(view);
    return ok;
}

/* Looks at what a failed merge has left of its inputs. False if none of them is to blame. */
static bool mark_damaged(struct store *store, const struct segment *inputs, size_t count)
{
    struct sealing now = {store, inputs->lane};
    read_lane(&now, &(struct error){0});
    segment_list left = now.segments;
    bool marked = false;
    for (size_t i = 0; i < left.count; i++) {
        size_t input = 0;
        while (input < count && inputs[input].id != left.items[i].id)
            input++;
        if (input == count || can_be_read(store, &left.items[i]))
            continue;
        pthread_mutex_lock(&store->lock);
        *array_push(&store->damaged_segments) = left.items[i].id;
        pthread_mutex_unlock(&store->lock);
        marked = true;
    }
    free(left.items);
    return marked;
}

static bool carry_out(struct sealing *s, struct merge_plan plan, struct merge_manner manner,
                      struct error *err)
{
    const struct segment *first = s->segments.items + plan.first;
    return merge_segments(s->store, first, plan.count, manner, err) ||
           (go_past_damage(false, err, s->damage) && mark_damaged(s->store, first, plan.count));
}

/* Whether an acknowledgement can leave these heads to the daemon's upkeep. */
static bool is_for_upkeep(const struct sealing *s, struct merge_plan plan)
{
    pthread_mutex_lock(&s->store->lock);
    bool is_free = s->store->merging == MERGE_NONE;
    pthread_mutex_unlock(&s->store->lock);
    return is_free && s->terms.urge == SEAL_HEADS_IF_DUE &&
           merge_is_long(s->segments.items + plan.first, plan.count);
}

/* One thread seals, and the others go on appending unless it falls behind. */
static bool seal_heads(struct sealing *s, struct error *err)
{
    struct merge_plan plan = plan_next(s, plan_sealing);
    if (!plan.count)
        return true;
    bool idle = is_idle(s->terms.urge), ok;
    bool waits = idle || seal_is_overdue(s->segments.items, s->segments.count);
    if ((!waits && is_for_upkeep(s, plan)) ||
        (waits ? pthread_mutex_lock : pthread_mutex_trylock)(&s->store->sealing) != 0)
        return true;
    while ((ok = read_lane(s, err)) && (plan = plan_next(s, plan_sealing)).count &&
           (ok = carry_out(s, plan, (struct merge_manner){.short_lived = !idle}, err))) {
    }
    pthread_mutex_unlock(&s->store->sealing);
    return ok;
}

/* Nobody waits for a long merge. */
static bool take_turn(struct store *store, bool waits)
{
    pthread_mutex_lock(&store->lock);
    while (waits && store->merging == MERGE_SHORT)
        pthread_cond_wait(&store->merging_changed, &store->lock);
    bool is_free = store->merging == MERGE_NONE;
    store->merging = is_free ? MERGE_SHORT : store->merging;
    pthread_mutex_unlock(&store->lock);
    return is_free;
}

static void set_turn(struct store *store, enum merge_turn turn)
{
    pthread_mutex_lock(&store->lock);
    store->merging = turn;
    pthread_cond_broadcast(&store->merging_changed);
    pthread_mutex_unlock(&store->lock);
}

/* Heads are sealed meanwhile. A segment that is still being made of them must not be taken. */
static bool merge_sealed(struct sealing *s, struct error *err)
{
    bool ok = true;
    for (struct merge_plan plan = plan_next(s, plan_merging);
         ok && plan.count && !s->store->prunings && take_turn(s->store, is_idle(s->terms.urge));) {
        pthread_mutex_lock(&s->store->sealing);
        ok = read_lane(s, err);
        pthread_mutex_unlock(&s->store->sealing);
        plan = plan_next(s, plan_merging);
        if (ok && plan.count) {
            if (merge_is_long(s->segments.items + plan.first, plan.count))
                set_turn(s->store, MERGE_LONG);
            ok = carry_out(s, plan, (struct merge_manner){.gives_way = true}, err);
        }
        set_turn(s->store, MERGE_NONE);
    }
    return ok;
}

/* All who shared a transaction come to ask, and one of them is enough. */
static bool is_first_since_write(struct store *store)
{
    MDB_envinfo info;
    return mdb_env_info(store->env, &info) != MDB_SUCCESS ||
           atomic_exchange(&store->looked_at, info.me_last_txnid) != info.me_last_txnid;
}

bool lmdb_store_seal(struct store *store, enum seal_urge urge, struct error *err)
{
    if (urge == SEAL_HEADS_IF_DUE && !is_first_since_write(store))
        return true;
    /* A reader that was killed would keep freed pages from being used again. */
    mdb_reader_check(store->env, &(int){0});
    struct error damage = {0};
    bool ok = !is_idle(urge) || go_past_damage(deletions_finish(store, err), err, &damage);
    struct sealing s = {store, .damage = &damage};
    for (s.lane = LANE_RESULTS; ok && s.lane < LANE_COUNT; s.lane++)
        ok = go_past_damage(begin_lane(&s, urge, err) && seal_heads(&s, err) &&
                                (urge == SEAL_HEADS_IF_DUE || merge_sealed(&s, err)),
                            err, &damage);
    free(s.segments.items);
    return (ok && met_no_damage(&damage, err)) || error_prefix(err, "sealing");
}
