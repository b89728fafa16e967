/* What an append leaves to others, such as merges, and what a refused one leaves behind. */
#include "storage/interruption.h"
#include "storage/lmdb/write/head.h"
#include "storage/lmdb/write/seal_policy.h"
#include "storage/open/open.h"
#include "storage/retention.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static struct batch batch_of(const char *host, const char *name, int64_t time_ms,
                             enum direction direction)
{
    struct batch batch = {0};
    struct record record = {.time_ms = time_ms};
    labels_set(&batch.arena, &record.labels, "host", host);
    labels_set(&batch.arena, &record.labels, "name", name);
    record_add_metric(&batch.arena, &record, "x", 1, NULL);
    record.metrics.items[0].direction = direction;
    batch_add_borrowed(&batch, &record);
    return batch;
}

/* Takes over the batch. Returns the new records, or -1 after a refusal. */
static int append(struct store *store, struct batch batch)
{
    struct append_counts counts = {0};
    bool ok = store_append(store, &batch, &counts, &(struct error){0});
    batch_free(&batch);
    return ok ? (int)counts.added : -1;
}

static struct store_totals totals(struct store *store)
{
    struct view *view = view_open(store);
    struct store_totals totals = view_totals(view);
    assert_ok(view_verify(view, &err));
    view_close(view);
    return totals;
}

START_TEST(an_append_leaves_an_unfinished_deletion_to_retention)
{
    struct store *store;
    assert_ok(store = store_open(unit_temp_dir(), STORE_CREATE, &err));
    ck_assert_int_eq(append(store, batch_of("gone", "k", 1, DIRECTION_LOWER)), 1);
    struct view *view = view_begin(store, true);
    head_write(view, &(struct batch){.deletions = {&(struct deletion){NULL, "gone", 1}, 1}});
    assert_ok(txn_commit(&view->txn, &err));
    view_close(view);

    ck_assert_int_eq(append(store, batch_of("kept", "k", 1, DIRECTION_LOWER)), 1);
    assert_ok(store_seal(store, SEAL_IF_DUE, &err));
    ck_assert_uint_eq(totals(store).records, 2);
    struct retention nothing = {
        .telemetry_ms = KEEP_FOR_EVER, .minutes_ms = KEEP_FOR_EVER, .logs_ms = KEEP_FOR_EVER};
    assert_ok(store_retain(store, &nothing, &err));
    ck_assert_uint_eq(totals(store).records, 1);
    ck_assert_uint_eq(totals(store).series, 1);
    store_close(store);
}
END_TEST

START_TEST(the_writer_forgets_what_a_refused_batch_made)
{
    struct store *store;
    assert_ok(store = store_open(unit_temp_dir(), STORE_CREATE, &err));
    ck_assert_int_eq(append(store, batch_of("a", "old", 1, DIRECTION_LOWER)), 1);
    store_set_limits(store, 1, 0);
    ck_assert_int_eq(append(store, batch_of("a", "new", 1, DIRECTION_LOWER)), -1);
    store_set_limits(store, 0, 0);
    ck_assert_int_eq(append(store, batch_of("a", "other", 1, DIRECTION_LOWER)), 1);
    ck_assert_int_eq(append(store, batch_of("a", "new", 1, DIRECTION_LOWER)), 1);
    ck_assert_int_eq(append(store, batch_of("a", "old", 1, DIRECTION_LOWER)), 0);
    ck_assert_uint_eq(totals(store).series, 3);

    store_set_limits(store, 1, 0);
    ck_assert_int_eq(append(store, batch_of("a", "old", 2, DIRECTION_HIGHER)), -1);
    store_set_limits(store, 0, 0);
    ck_assert_int_eq(append(store, batch_of("a", "old", 2, DIRECTION_HIGHER)), 1);
    struct view *view = view_open(store);
    struct selection all = view_select(view, &FILTER_ALL);
    ck_assert_int_eq(all.cases.items[0].stored->metrics[0].direction, DIRECTION_HIGHER);
    view_close(view);
    store_close(store);
}
END_TEST

/* Segments without their bytes. Hosts take turns, and each has its own range of cases. */
struct paper_store {
    uint32_t hosts, host_cases;
    struct segment segments[4096];
    size_t count, most;
    uint64_t rows, rewritten_rows, largest_input;
};

static void merge_on_paper(struct paper_store *store, struct merge_plan plan)
{
    struct segment *first = &store->segments[plan.first];
    for (size_t i = 1; i < plan.count; i++) {
        first->rows += first[i].rows;
        first->bytes += first[i].bytes;
        bounds_widen(&first->bounds, first[i].bounds);
    }
    store->largest_input = MAX(store->largest_input, first->bytes);
    store->rewritten_rows += first->rows;
    first->sealed = true;
    first->bytes = 5 * first->rows + 30 * MIN(first->rows, store->hosts * store->host_cases);
    store->count -= plan.count - 1;
    memmove(first + 1, first + plan.count, (store->count - plan.first - 1) * sizeof *first);
}

static void seal_on_paper(struct paper_store *store, enum seal_urge urge)
{
    struct merge_terms terms = {urge, (uint64_t)store->hosts * store->host_cases};
    for (struct merge_plan plan;
         (plan = plan_sealing(store->segments, store->count, terms)).count ||
         (plan = plan_merging(store->segments, store->count, terms)).count;)
        merge_on_paper(store, plan);
}

/* The store is never idle until the end. */
static struct paper_store *run_on_paper(uint32_t hosts, uint32_t host_cases, uint32_t nights)
{
    static struct paper_store store;
    store = (struct paper_store){hosts, host_cases};
    for (uint32_t batch = 0; batch < hosts * nights; batch++) {
        uint32_t before = batch % hosts * host_cases;
        store.segments[store.count++] =
            (struct segment){.bounds = {.first_case = before + 1, .last_case = before + host_cases},
                             .rows = host_cases,
                             .bytes = 40 * (uint64_t)host_cases};
        store.rows += host_cases;
        store.most = MAX(store.most, store.count);
        if (batch % 16 == 0)
            seal_on_paper(&store, SEAL_UPKEEP_BUSY);
    }
    seal_on_paper(&store, SEAL_UPKEEP_IDLE);
    return &store;
}

START_TEST(a_year_lies_in_as_few_segments_with_ten_times_the_hosts)
{
    for (uint32_t hosts = 20; hosts <= 200; hosts *= 10) {
        const struct paper_store *store = run_on_paper(hosts, 250, 365);
        ck_assert_uint_le(store->count, 4);
        ck_assert_uint_le(store->most, 14 * (size_t)hosts);
        ck_assert_uint_ge(store->rewritten_rows, store->rows);
        ck_assert_uint_le(store->rewritten_rows, 4 * store->rows);
    }
}
END_TEST

START_TEST(merges_stay_bounded_in_the_widest_fleet)
{
    const struct paper_store *store = run_on_paper(1250, 2000, 100);
    ck_assert_uint_le(store->count, 6);
    ck_assert_uint_le(store->most, 150);
    ck_assert_uint_le(store->rewritten_rows, 6 * store->rows);
    ck_assert_uint_le(store->largest_input, 1 << 30);
}
END_TEST

static struct store *new_store(void)
{
    struct store *store;
    assert_ok(store = store_open(unit_temp_dir(), STORE_CREATE, &err));
    return store;
}

/* Its values are whole numbers of 45 bits, which no chunk makes smaller. Returns their sum. */
static uint64_t append_night(struct store *store, const char *suite, size_t cases, size_t metrics,
                             uint64_t night)
{
    struct batch batch = {0};
    uint64_t sum = 0, rng = night;
    for (size_t i = 0; i < cases; i++) {
        struct record record = {.time_ms = (int64_t)night * DAY_MS};
        labels_set(&batch.arena, &record.labels, "name", arena_printf(&batch.arena, "%zu", i));
        labels_set(&batch.arena, &record.labels, "suite", suite);
        for (size_t j = 0; j < metrics; j++) {
            uint64_t value = rng_next(&rng) >> 19;
            const char *name = i ? batch.records.items[0].metrics.items[j].name
                                 : arena_printf(&batch.arena, "m%02zu", j);
            *arena_push(&batch.arena, &record.metrics) =
                (struct metric){.name = name, .value = (double)value};
            sum += value;
        }
        batch_add_borrowed(&batch, &record);
    }
    assert_ok(store_append(store, &batch, &(struct append_counts){0}, &err));
    batch_free(&batch);
    return sum;
}

static bool add_values(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    for (size_t column = 0; column < rows->column_count; column++)
        for (size_t row = 0; row < rows->count; row++)
            *(uint64_t *)context += (uint64_t)rows_values(rows, column)[row];
    return true;
}

static uint64_t stored_sum(struct store *store)
{
    uint64_t sum = 0;
    struct view *view = view_open(store);
    struct selection all = view_select(view, &FILTER_ALL);
    assert_ok(view_scan(&all, add_values, &sum, &err));
    view_close(view);
    return sum;
}

static size_t count_segments(struct store *store, enum segment_lane lane)
{
    struct txn txn;
    segment_list segments = {0};
    txn_begin(&txn, store, false);
    segments_read(&txn, lane, &segments);
    txn_abort(&txn);
    free(segments.items);
    return segments.count;
}

START_TEST(an_acknowledgement_waits_for_no_merge_of_sealed_segments)
{
    struct store *store = new_store();
    for (uint64_t night = 1; night <= 4 * 256; night++) {
        append_night(store, "s", 1, 1, night);
        assert_ok(store_seal(store, SEAL_HEADS_IF_DUE, &err));
    }
    ck_assert_uint_eq(count_segments(store, LANE_RESULTS), 4);
    assert_ok(store_seal(store, SEAL_UPKEEP_BUSY, &err));
    ck_assert_uint_eq(count_segments(store, LANE_RESULTS), 1);
    store_close(store);
}
END_TEST

START_TEST(telemetry_does_not_keep_results_from_being_sealed)
{
    struct store *store = new_store();
    for (uint64_t night = 1; night <= 8; night++)
        append_night(store, "s", 1, 1, night);
    for (uint64_t minute = 1; minute <= 256; minute++) {
        assert_ok(store_seal(store, SEAL_UPKEEP_BUSY, &err));
        ck_assert_uint_eq(count_segments(store, LANE_RESULTS), 8);
        append_night(store, TELEMETRY_SUITE, 1, 1, minute);
    }
    assert_ok(store_seal(store, SEAL_UPKEEP_BUSY, &err));
    ck_assert_uint_eq(count_segments(store, LANE_RESULTS), 1);
    store_close(store);
}
END_TEST

/* Ends a merge after three steps, and before that does what other threads would. */
struct bystander {
    struct interruption interruption;
    struct store *store;
    size_t steps;
    uint64_t sum;
};

static bool step_in(struct interruption *interruption, struct error *stop)
{
    struct bystander *b = (struct bystander *)interruption;
    if (++b->steps > 3)
        return error_set(stop, ERROR_BUSY, "enough");
    interruption_set(NULL);
    ck_assert_int_eq(b->store->merging, MERGE_LONG);
    size_t before = count_segments(b->store, LANE_RESULTS);
    for (uint64_t i = 0; i < 8; i++)
        b->sum += append_night(b->store, "meanwhile", 1, 1, 8 * b->steps + i);
    assert_ok(store_seal(b->store, SEAL_IF_IDLE, &err));
    ck_assert_uint_eq(count_segments(b->store, LANE_RESULTS), before + 1);
    interruption_set(interruption);
    return true;
}

START_TEST(a_long_merge_holds_nobody_up_and_can_be_ended)
{
    struct store *store = new_store();
    struct bystander b = {{step_in}, store};
    for (uint64_t night = 1; night <= 4; night++) {
        b.sum += append_night(store, "s", 10000, 48, night);
        assert_ok(store_seal(store, SEAL_IF_IDLE, &err));
    }
    ck_assert_uint_eq(count_segments(store, LANE_RESULTS), 2);

    store->prunings++;
    assert_ok(store_seal(store, SEAL_ALL, &err));
    ck_assert_uint_eq(count_segments(store, LANE_RESULTS), 2);
    store->prunings--;

    interruption_set(&b.interruption);
    assert_refused(store_seal(store, SEAL_UPKEEP_IDLE, &err), "enough");
    interruption_set(NULL);
    ck_assert_uint_eq(stored_sum(store), b.sum);

    assert_ok(store_seal(store, SEAL_ALL, &err));
    ck_assert_uint_eq(count_segments(store, LANE_RESULTS), 1);
    ck_assert_uint_eq(stored_sum(store), b.sum);
    store_close(store);
}
END_TEST

UNIT_SUITE("store appends", an_append_leaves_an_unfinished_deletion_to_retention,
           the_writer_forgets_what_a_refused_batch_made,
           a_year_lies_in_as_few_segments_with_ten_times_the_hosts,
           merges_stay_bounded_in_the_widest_fleet,
           an_acknowledgement_waits_for_no_merge_of_sealed_segments,
           telemetry_does_not_keep_results_from_being_sealed,
           a_long_merge_holds_nobody_up_and_can_be_ended)
