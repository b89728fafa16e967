#include "storage/retention.h"

#include "proto/base/msgpack_tree.h"
#include "proto/base/text.h"
#include "storage/curation.h"
#include "storage/lmdb/details_blob.h"
#include "storage/lmdb/entry.h"
#include "storage/lmdb/write/deletions.h"
#include "storage/lmdb/write/prune.h"
#include "storage/lmdb/write/run_freeing.h"
#include "storage/lmdb/write/sweep.h"

#include <stdlib.h>

enum {
    LOG_BATCHES_PER_TRANSACTION = 200
};

struct rule {
    const struct retention *retention;
    struct pruning pruning;
    bool wants_safe; /* drops the safe rows within the pruning's bounds, or else the others */
};

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool is_safe(const struct retention *retention, uint64_t batch_number)
{
    return batch_number <= retention->safe_until &&
           !(retention->spared_count &&
             bsearch(&batch_number, retention->spared, retention->spared_count, sizeof batch_number,
                     compare_numbers));
}

static bool rule_drops(void *context, const struct rows *rows, size_t row)
{
    const struct rule *rule = context;
    return is_safe(rule->retention, origin_batch(rows->origin[row])) == rule->wants_safe &&
           !curation_is_entry(&rows->stored->labels);
}

static void make_rule(struct rule *rule, const struct retention *retention, bool wants_safe)
{
    *rule = (struct rule){retention,
                          {.within = BOUNDS_ALL,
                           .drops = rule_drops,
                           .context = rule,
                           .leaves_gap = true,
                           .kept_entry = retention->safe_until,
                           .counter = wants_safe ? NULL : "lost_records"},
                          wants_safe};
}

static bool expire_lane(struct store *store, const struct retention *retention,
                        enum segment_lane lane, int64_t kept_ms, struct error *err)
{
    if (kept_ms >= retention->now_ms)
        return true;
    struct rule rule;
    make_rule(&rule, retention, true);
    /* On the hour, so that each segment is rewritten once an hour at most. */
    rule.pruning.within.last_ms = (retention->now_ms - kept_ms) / HOUR_MS * HOUR_MS - 1;
    rule.pruning.lane = lane;
    rule.pruning.summarises = true;
    return prune(store, &rule.pruning, err);
}

static bool drop_batches(struct store *store, const struct retention *retention, uint64_t until,
                         bool safe, struct error *err)
{
    struct rule rule;
    make_rule(&rule, retention, safe);
    rule.pruning.within.last_batch = until;
    struct error damage = {0};
    for (; until && rule.pruning.lane <= LANE_TELEMETRY; rule.pruning.lane++)
        if (!go_past_damage(prune(store, &rule.pruning, err), err, &damage))
            return false;
    return met_no_damage(&damage, err);
}

static void copy_without_log(void *context, uint64_t batch_number, uint64_t key,
                             struct bytes packed, struct buffer *blob)
{
    (void)context, (void)batch_number;
    struct arena arena = {0};
    struct error err;
    struct value *details = value_from_msgpack(&arena, packed.at, bytes_left(&packed), &err);
    struct value *report = (struct value *)value_get(details, "report");
    if (value_get(report, "log") || value_get(report, "trace")) {
        struct value kept = {.type = VALUE_MAP, .key = report->key, .next = report->next};
        value_each (member, report)
            if (!text_equal(member->key, "log") && !text_equal(member->key, "trace"))
                value_add_copy(&arena, &kept, member->key, member);
        value_add_bool(&arena, &kept, "expired", true);
        *report = kept;
        struct buffer repacked = {0};
        value_write(details, EMIT_MSGPACK, &repacked);
        details_blob_add(blob, key, repacked.data, repacked.length);
        buffer_free(&repacked);
    } else {
        details_blob_add(blob, key, packed.at, bytes_left(&packed));
    }
    arena_free(&arena);
}

static bool expire_logs(struct store *store, const struct retention *retention, struct error *err)
{
    for (size_t handled = LOG_BATCHES_PER_TRANSACTION; handled == LOG_BATCHES_PER_TRANSACTION;) {
        struct view *view = view_begin(store, true);
        uint64_t number = txn_count(&view->txn, "logs_expired", 0);
        for (handled = 0; handled < LOG_BATCHES_PER_TRANSACTION; handled++) {
            const struct journal_entry *entry = entry_after(view, number);
            if (!entry || entry->bounds.first_batch > retention->safe_until ||
                retention->now_ms - entry->arrival_ms < retention->logs_ms)
                break;
            number = entry->bounds.first_batch;
            if (is_safe(retention, number))
                details_blob_edit(&view->txn, number, copy_without_log, NULL);
        }
        txn_raise(&view->txn, "logs_expired", number);
        bool ok = txn_commit(&view->txn, err);
        view_close(view);
        if (!ok)
            return false;
    }
    return true;
}

/* The batch after `after` at which a tenth of the store's records have gone by, or 0 if the store
 * is within its cap or has nothing left to drop. */
static uint64_t next_to_drop(struct view *view, uint64_t after, uint64_t until, uint64_t max_bytes)
{
    if (txn_used_bytes(&view->txn) <= max_bytes)
        return 0;
    uint64_t wanted = txn_count(&view->txn, "records", 0) / 10, records = 0, number = 0;
    for (const struct journal_entry *entry; records <= wanted &&
                                            (entry = entry_after(view, after)) &&
                                            entry->bounds.first_batch <= until;) {
        number = after = entry->bounds.first_batch;
        records += entry->records;
    }
    return number;
}

static bool free_unused(struct store *store, const struct retention *retention, struct error *err)
{
    struct error damage = {0};
    if (!go_past_damage(sweep(store, err), err, &damage))
        return false;
    struct txn txn;
    txn_begin(&txn, store, false);
    bool is_full = retention->max_bytes && txn_used_bytes(&txn) > retention->max_bytes;
    return txn_commit(&txn, err) && runs_free_unused(store, is_full, err) &&
           met_no_damage(&damage, err);
}

static bool drop_to_cap(struct store *store, const struct retention *retention, bool safe,
                        struct error *err)
{
    for (uint64_t until = 0;;) {
        /* Labels and runs that nothing uses must not push records out. */
        if (!free_unused(store, retention, err) && err->kind != ERROR_DAMAGED)
            return false;
        struct view *view = view_open(store);
        until = next_to_drop(view, until, safe ? retention->safe_until : UINT64_MAX,
                             retention->max_bytes);
        bool ok = view_ok(view, err);
        view_close(view);
        if (!ok || !until)
            return ok;
        if (!drop_batches(store, retention, until, safe, err))
            return false;
    }
}

static bool keep_to_cap(struct store *store, const struct retention *retention, struct error *err)
{
    return !retention->max_bytes ||
           (drop_to_cap(store, retention, true, err) &&
            (!retention->may_lose || drop_to_cap(store, retention, false, err)));
}

bool lmdb_store_retain(struct store *store, const struct retention *r, struct error *err)
{
    struct error damage = {0};
    return (go_past_damage(deletions_finish(store, err), err, &damage) &&
            go_past_damage(drop_batches(store, r, r->drop_until, true, err), err, &damage) &&
            go_past_damage(expire_lane(store, r, LANE_TELEMETRY, r->telemetry_ms, err), err,
                           &damage) &&
            go_past_damage(expire_lane(store, r, LANE_MINUTES, r->minutes_ms, err), err, &damage) &&
            go_past_damage(expire_logs(store, r, err), err, &damage) &&
            go_past_damage(free_unused(store, r, err), err, &damage) &&
            keep_to_cap(store, r, err) && met_no_damage(&damage, err)) ||
           error_prefix(err, "retention");
}
