/* The store against a plain list of records, through random appends, resends and seals. */
#include "proto/base/text.h"
#include "storage/intake.h"
#include "storage/journal.h"
#include "storage/lmdb/batch_cases.h"
#include "storage/open/open.h"
#include "storage/rollup.h"
#include "storage/runs.h"
#include "tests/unit/random_record.h"
#include "tests/unit/unit.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

struct model {
    struct arena arena;
    struct store *store;
    ARRAY(struct record) records;
    struct hash_map identities;
    struct buffer scratch;
};

static struct model model_new(void)
{
    struct model model = {0};
    assert_ok(model.store = store_open(unit_temp_dir(), STORE_CREATE, &err));
    return model;
}

static void model_free(struct model *model)
{
    store_close(model->store);
    hash_map_free(&model->identities);
    buffer_free(&model->scratch);
    arena_free(&model->arena);
}

/* Appends new records mixed with some that were sent before, and checks the counts. */
static void append_random(struct model *model, uint64_t *rng)
{
    struct batch batch = {0};
    size_t before = model->records.count, count = 1 + rng_below(rng, 60);
    for (size_t i = 0; i < count; i++) {
        struct record record = before && rng_below(rng, 4) == 0
                                   ? model->records.items[rng_below(rng, before)]
                                   : random_record(rng, &model->arena);
        size_t fresh = model->records.count;
        if (hash_map_intern(&model->identities, record_identity(&record, &model->scratch), fresh) ==
            fresh)
            *arena_push(&model->arena, &model->records) = record;
        batch_add_borrowed(&batch, &record);
    }
    struct append_counts counts = {0};
    assert_ok(store_append(model->store, &batch, &counts, &err));
    ck_assert_uint_eq(counts.added, model->records.count - before);
    ck_assert_uint_eq(counts.duplicates, count - counts.added);
    batch_free(&batch);
}

static void fill(struct model *model, uint64_t *rng, int batches)
{
    for (int i = 0; i < batches; i++) {
        append_random(model, rng);
        if (rng_below(rng, 6) == 0)
            assert_ok(store_seal(model->store, rng_below(rng, 4) ? SEAL_IF_IDLE : SEAL_ALL, &err));
    }
}

struct dumped_lines {
    struct arena arena;
    ARRAY(const char *) all;
};

static bool keep_lines(void *context, const struct batch *batch, struct error *err)
{
    (void)err;
    struct dumped_lines *lines = context;
    for (size_t i = 0; i < batch->records.count; i++)
        *arena_push(&lines->arena, &lines->all) =
            record_text(&lines->arena, &batch->records.items[i]);
    return true;
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The journal after a cursor must hold exactly the model's records from `first` on. */
static struct cursor check_journal(struct model *model, struct cursor after, size_t first,
                                   uint64_t page_weight)
{
    struct dumped_lines got = {0}, wanted = {0};
    struct view *view = view_open(model->store);
    struct cursor end = journal_end(view);
    ck_assert(journal_has(view, after));
    struct journal_page page = {after.batch_number, end.batch_number, page_weight, keep_lines,
                                &got};
    while (page.after < page.until)
        assert_ok(journal_read(view, &FILTER_ALL, &page, &err));
    view_close(view);

    struct batch rest = {.records = {model->records.items + first, model->records.count - first}};
    keep_lines(&wanted, &rest, NULL);
    ck_assert_uint_eq(got.all.count, wanted.all.count);
    array_sort(got.all.items, got.all.count, sizeof(char *), compare_lines);
    array_sort(wanted.all.items, wanted.all.count, sizeof(char *), compare_lines);
    for (size_t i = 0; i < MIN(got.all.count, wanted.all.count); i++)
        ck_assert_str_eq(got.all.items[i], wanted.all.items[i]);
    arena_free(&got.arena);
    arena_free(&wanted.arena);
    return end;
}

START_TEST(the_journal_gives_every_record_once_however_it_is_sealed)
{
    uint64_t rng = 1;
    struct model model = model_new();
    struct cursor cursor = {0};
    for (int round = 0; round < 8; round++) {
        size_t first = model.records.count;
        fill(&model, &rng, 15);
        cursor = check_journal(&model, cursor, first, round % 2 ? 0 : 50000);
    }
    assert_ok(store_seal(model.store, SEAL_ALL, &err));
    check_journal(&model, (struct cursor){0}, 0, 100000);
    struct view *view = view_open(model.store);
    struct store_totals totals = view_totals(view);
    ck_assert(totals.heads == 0 && totals.segments == 2 && totals.records == model.records.count);
    view_close(view);
    model_free(&model);
}
END_TEST

static void add_cases(struct batch *batch, const char *host, int count, int64_t time_ms)
{
    for (int i = 0; i < count; i++) {
        struct record record = {.time_ms = time_ms};
        labels_set(&batch->arena, &record.labels, "host", host);
        labels_set(&batch->arena, &record.labels, "name", arena_printf(&batch->arena, "%d", i));
        record_add_metric(&batch->arena, &record, "x", 1, NULL);
        batch_add_borrowed(batch, &record);
    }
}

static bool count_records(void *context, const struct batch *batch, struct error *err)
{
    (void)err;
    *(size_t *)context += batch->records.count;
    return true;
}

START_TEST(a_page_of_the_journal_reads_only_its_own_hosts_cases)
{
    struct model model = model_new();
    struct batch batches[4] = {0};
    add_cases(&batches[0], "a", 2, 1);
    add_cases(&batches[1], "others", 9000, 1);
    add_cases(&batches[2], "a", 3, 2);
    add_cases(&batches[3], "a", 3, 3);
    add_cases(&batches[3], "others", 1, 3);
    assert_ok(store_append_all(model.store, batches, 4, &(struct append_counts){0}, &err));
    assert_ok(store_seal(model.store, SEAL_ALL, &err));

    struct view *view = view_open(model.store);
    const struct journal_entry *entry = entry_read(view, 3);
    case_ranges ranges = batch_cases_find(view, &(entry_list){&entry, 1}, entry->bounds);
    ck_assert_uint_eq(ranges.count, 2);
    ck_assert(ranges.items[0].first == 1 && ranges.items[0].last == 2);
    ck_assert(ranges.items[1].first == 9003 && ranges.items[1].last == 9003);
    free(ranges.items);
    for (uint64_t i = 0; i < COUNT_OF(batches); i++) {
        size_t records = 0;
        struct journal_page page = {i, i + 1, 0, count_records, &records};
        assert_ok(journal_read(view, &FILTER_ALL, &page, &err));
        ck_assert_uint_eq(records, batches[i].records.count);
        batch_free(&batches[i]);
    }
    view_close(view);

    struct arena arena = {0};
    struct filter filter = FILTER_ALL;
    assert_ok(filter_add_where(&arena, &filter, "host=others", &err));
    size_t records = 0;
    view = view_open(model.store);
    assert_ok(journal_read(view, &filter, &(struct journal_page){2, 3, 0, count_records, &records},
                           &err));
    ck_assert_uint_eq(records, 0);
    ck_assert_uint_le(view->cases.count, 10);
    assert_ok(journal_read(view, &filter, &(struct journal_page){3, 4, 0, count_records, &records},
                           &err));
    ck_assert_uint_eq(records, 1);
    view_close(view);
    arena_free(&arena);
    model_free(&model);
}
END_TEST

START_TEST(a_batch_outside_a_pages_times_does_not_stand_in_for_another_hosts_rows)
{
    struct model model = model_new();
    struct batch batches[5] = {0};
    add_cases(&batches[0], "a", 2, 1);
    add_cases(&batches[1], "others", 9000, 1);
    add_cases(&batches[2], "a", 3, 3);
    add_cases(&batches[2], "others", 1, 10);
    add_cases(&batches[3], "a", 1, 5);
    add_cases(&batches[4], "a", 1, 10);
    assert_ok(store_append_all(model.store, batches, 5, &(struct append_counts){0}, &err));

    struct view *view = view_open(model.store);
    struct filter late = FILTER_ALL;
    late.from_ms = 10;
    size_t records = 0;
    struct journal_page page = {2, 5, SIZE_MAX, count_records, &records};
    assert_ok(journal_read(view, &late, &page, &err));
    ck_assert_uint_eq(records, 2);
    for (size_t i = 0; i < COUNT_OF(batches); i++)
        batch_free(&batches[i]);
    view_close(view);
    model_free(&model);
}
END_TEST

START_TEST(a_cursor_from_another_history_is_noticed)
{
    uint64_t rng = 2;
    struct model one = model_new(), other = model_new();
    fill(&one, &rng, 3);
    fill(&other, &rng, 5);
    struct view *view = view_open(one.store), *other_view = view_open(other.store);
    struct cursor cursor = journal_end(view), parsed, ahead = cursor, diverged = cursor;
    ahead.batch_number++;
    diverged.batch_id++;
    char text[CURSOR_TEXT_BYTES];
    ck_assert(cursor_parse(cursor_format(cursor, text), &parsed) && journal_has(view, parsed));
    ck_assert(!journal_has(other_view, cursor));
    ck_assert(!journal_has(view, ahead) && !journal_has(view, diverged));
    view_close(view);
    view_close(other_view);
    model_free(&one);
    model_free(&other);
}
END_TEST

static const char *naive_label(const struct record *record, const char *key)
{
    const char *value = text_equal(key, "commit")   ? record->run.commit
                        : text_equal(key, "driver") ? labels_get(&record->run.environment, key)
                                                    : labels_get(&record->labels, key);
    return value ? value : "";
}

static bool naive_match(const struct record *record, const struct filter *filter)
{
    for (size_t i = 0; i < filter->conditions.count; i++) {
        const struct condition *condition = &filter->conditions.items[i];
        const char *value = naive_label(record, condition->key);
        if ((condition->any_of.count &&
             text_find(value, condition->any_of.items, condition->any_of.count) < 0) ||
            text_find(value, condition->none_of.items, condition->none_of.count) >= 0)
            return false;
    }
    return record_metric(record, "latency") && record->status == STATUS_OK &&
           record->time_ms >= filter->from_ms && record->time_ms < filter->to_ms &&
           !(filter->without_tainted && record->tainted) &&
           !(filter->without_probes && record->run.kind == RUN_PROBE);
}

static int64_t naive_bucket(int64_t time_ms, enum granularity granularity)
{
    struct tm t;
    gmtime_r(&(time_t){time_ms / 1000}, &t);
    t.tm_sec = 0;
    t.tm_min *= granularity < GRANULARITY_HOUR;
    t.tm_hour *= granularity < GRANULARITY_DAY;
    t.tm_mday -= granularity == GRANULARITY_WEEK ? (t.tm_wday + 6) % 7 : 0;
    t.tm_mday = granularity >= GRANULARITY_MONTH ? 1 : t.tm_mday;
    t.tm_mon *= granularity < GRANULARITY_YEAR;
    return timegm(&t) * 1000;
}

static bool in_series(const struct record *record, const struct rollup_query *query,
                      const struct rollup_series *series)
{
    for (const char *const *key = query->group_by; key && *key; key++) {
        const char *value = labels_get(&series->labels, *key);
        if (!text_equal(naive_label(record, *key), value ? value : ""))
            return false;
    }
    return query->group_by || labels_equal(&record->labels, &series->labels);
}

static void check_bucket(const struct model *model, const struct rollup_query *query,
                         const struct rollup_series *series, const struct rollup_bucket *bucket)
{
    double sum = 0, min = INFINITY, max = -INFINITY;
    size_t count = 0, below_median = 0, above_median = 0;
    int64_t last_ms = 0;
    for (size_t i = 0; i < model->records.count; i++) {
        const struct record *record = &model->records.items[i];
        if (!naive_match(record, &query->filter) || !in_series(record, query, series) ||
            naive_bucket(record->time_ms, query->granularity) != bucket->start_ms)
            continue;
        const struct metric *metric = record_metric(record, "latency");
        double value = text_equal(metric->unit, series->unit) ? metric->value
                       : text_equal(metric->unit, "ms")       ? metric->value * 1000
                                                              : metric->value / 1000;
        sum += value;
        min = MIN(min, value);
        max = MAX(max, value);
        last_ms = MAX(last_ms, record->time_ms);
        below_median += value < bucket_stat(bucket, STAT_P50);
        above_median += value > bucket_stat(bucket, STAT_P50);
        count++;
    }
    ck_assert_uint_eq(bucket->count, count);
    ck_assert(bucket_stat(bucket, STAT_MIN) == min && bucket_stat(bucket, STAT_MAX) == max);
    ck_assert(bucket->last_ms == last_ms && below_median <= count / 2 && above_median <= count / 2);
    ck_assert_double_eq_tol(bucket_stat(bucket, STAT_MEAN) * (double)count, sum,
                            1e-12 * sum + 1e-300);
}

static struct rollup_query random_query(uint64_t *rng, struct arena *arena)
{
    static const char *const wheres[] = {
        "host=a",         "host=b",          "host!=c",       "name=",   "name!=",    "name=matmul",
        "commit=9f2c41d", "commit!=77e9846", "driver=580.65", "driver=", "suite=gemm"};
    static const char *const groups[][3] = {{NULL}, {"host"}, {"name", "commit"}, {"driver"}};
    struct rollup_query query = {.filter = FILTER_ALL, .keep_values = true};
    query.filter.metric = "latency";
    query.filter.without_tainted = rng_below(rng, 2);
    query.filter.without_probes = rng_below(rng, 2);
    query.granularity = (enum granularity)(GRANULARITY_MINUTE + rng_below(rng, 6));
    size_t group = rng_below(rng, COUNT_OF(groups) + 1);
    query.group_by = group < COUNT_OF(groups) ? groups[group] : NULL;
    for (uint64_t i = rng_below(rng, 4); i > 0; i--)
        assert_ok(
            filter_add_where(arena, &query.filter, wheres[rng_below(rng, COUNT_OF(wheres))], &err));
    if (query.granularity < GRANULARITY_WEEK || rng_below(rng, 2)) {
        query.filter.from_ms = 1703548800000 + (int64_t)rng_below(rng, 250) * 7 * HOUR_MS;
        query.filter.to_ms = query.filter.from_ms + (int64_t)rng_below(rng, 40) * 7 * HOUR_MS;
    }
    return query;
}

START_TEST(rollups_agree_with_a_naive_reference)
{
    uint64_t rng = 3, checked = 0;
    struct model model = model_new();
    for (int round = 0; round < 120; round++) {
        fill(&model, &rng, round % 4 == 0);
        struct rollup_query query = random_query(&rng, &model.arena);
        struct view *view = view_open(model.store);
        struct rollup rollup;
        assert_ok(view_rollup(view, &query, &rollup, &err));
        uint64_t points = 0, wanted = 0;
        for (size_t i = 0; i < rollup.series.count; i++) {
            const struct rollup_series *series = &rollup.series.items[i];
            for (size_t j = 0; j < series->buckets.count; j++) {
                ck_assert(j == 0 || series->buckets.items[j - 1].start_ms <
                                        series->buckets.items[j].start_ms);
                check_bucket(&model, &query, series, &series->buckets.items[j]);
                points += series->buckets.items[j].count;
            }
        }
        for (size_t i = 0; i < model.records.count; i++)
            wanted += naive_match(&model.records.items[i], &query.filter);
        ck_assert_uint_eq(points, wanted);
        checked += points;
        rollup_free(&rollup);
        view_close(view);
    }
    ck_assert_uint_gt(checked, 3000);
    model_free(&model);
}
END_TEST

START_TEST(pages_of_runs_cover_every_record_once)
{
    uint64_t rng = 4, records = 0;
    struct model model = model_new();
    fill(&model, &rng, 20);
    struct view *view = view_open(model.store);
    struct run_query query = {.filter = FILTER_ALL, .limit = 17};
    for (bool more = true; more;) {
        struct run_list list;
        assert_ok(view_runs(view, &query, &list, &err));
        for (size_t i = 0; i < list.runs.count; i++) {
            ck_assert(!query.after_id || list.runs.items[i].start_ms <= query.after_start_ms);
            records += list.runs.items[i].records;
            query.after_start_ms = list.runs.items[i].start_ms;
            query.after_id = arena_text(&model.arena, list.runs.items[i].id);
        }
        more = list.more;
        run_list_free(&list);
    }
    ck_assert_uint_eq(records, model.records.count);
    view_close(view);
    model_free(&model);
}
END_TEST

struct appending {
    struct store *store;
    struct append_counts counts;
};

static bool append_batch(void *context, const struct batch *batch, struct error *err)
{
    struct appending *to = context;
    return store_append(to->store, batch, &to->counts, err);
}

/* One input of `count` records, whose values start again after `period`. */
static struct append_counts take_input(struct store *store, int count, int period, bool dated,
                                       int64_t arrival_ms)
{
    struct appending to = {.store = store};
    struct intake *intake = intake_new(&(struct intake_options){.date_ms = TIME_UNKNOWN,
                                                                .arrival_ms = arrival_ms,
                                                                .deliver = append_batch,
                                                                .context = &to});
    struct arena arena = {0};
    struct error err;
    for (int i = 0; i < count; i++) {
        struct record record = RECORD_INIT;
        record.time_ms = dated ? (int64_t)(i % period) * 1000 : TIME_UNKNOWN;
        record_add_metric(&arena, &record, "x", i % period, NULL);
        if (!intake_add(intake, &arena, &record, &err))
            ck_abort_msg("%s", err.text);
        arena_reset(&arena);
    }
    ck_assert(intake_finish(intake, &err));
    intake_free(intake);
    arena_free(&arena);
    return to.counts;
}

START_TEST(repeats_far_apart_in_one_input_all_count_but_only_once)
{
    struct model model = model_new();
    ck_assert_uint_eq(take_input(model.store, 40000, 35000, true, 0).added, 40000);
    assert_ok(store_seal(model.store, SEAL_ALL, &err));
    struct append_counts longer = take_input(model.store, 75000, 35000, true, 0);
    ck_assert(longer.added == 35000 && longer.duplicates == 40000);
    model_free(&model);
}
END_TEST

START_TEST(input_without_dates_counts_once_whenever_it_arrives)
{
    struct model model = model_new();
    ck_assert_uint_eq(take_input(model.store, 25000, 9000, false, 1000).added, 25000);
    ck_assert_uint_eq(take_input(model.store, 25000, 9000, false, 2000).duplicates, 25000);
    ck_assert_uint_eq(take_input(model.store, 10, 9000, false, 3000).added, 10);
    model_free(&model);
}
END_TEST

static void *append_same_records(void *context)
{
    uint64_t rng = 5;
    struct error err;
    for (int i = 0; i < 40; i++) {
        struct batch batch = {0};
        struct record record = {.time_ms = i};
        record_add_metric(&batch.arena, &record, "x", rng_fraction(&rng), NULL);
        batch_add_borrowed(&batch, &record);
        append_batch(context, &batch, &err);
        store_seal(((struct appending *)context)->store, SEAL_IF_IDLE, &err);
        batch_free(&batch);
    }
    return NULL;
}

START_TEST(threads_that_append_the_same_records_store_them_once)
{
    struct model model = model_new();
    pthread_t threads[8];
    struct appending appenders[8];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        appenders[i] = (struct appending){.store = model.store};
        pthread_create(&threads[i], NULL, append_same_records, &appenders[i]);
    }
    struct append_counts total = {0};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
        total.added += appenders[i].counts.added;
        total.duplicates += appenders[i].counts.duplicates;
    }
    ck_assert(total.added == 40 && total.duplicates == 7 * 40);
    model_free(&model);
}
END_TEST

UNIT_SUITE("store", the_journal_gives_every_record_once_however_it_is_sealed,
           a_page_of_the_journal_reads_only_its_own_hosts_cases,
           a_batch_outside_a_pages_times_does_not_stand_in_for_another_hosts_rows,
           a_cursor_from_another_history_is_noticed, rollups_agree_with_a_naive_reference,
           pages_of_runs_cover_every_record_once,
           repeats_far_apart_in_one_input_all_count_but_only_once,
           input_without_dates_counts_once_whenever_it_arrives,
           threads_that_append_the_same_records_store_them_once)
