#include "agent/analysis/sol/attainment_read.h"
#include "agent/api/group_keys.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/api/series_heading.h"
#include "agent/api/tabulate.h"
#include "agent/output/parallel_list.h"
#include "proto/base/parallel.h"
#include "proto/base/text.h"

#include <stdlib.h>

enum {
    NUMBERS_A_SERIES = 16, /* its labels and name take about as long to write */
    NUMBERS_WORTH_A_THREAD = 10000,
    SERIES_AHEAD = 4,
};

static const char *const derived_names[ROLLUP_DERIVED] = {
    [DERIVED_ATTAINMENT] = "attainment", [DERIVED_ATTAINMENT_AT_CLOCK] = "attainment_at_clock"};

struct rollup_question {
    struct rollup_query query;
    ARRAY(enum statistic) stats;
    ARRAY(int) derived;
};

static bool read_stats(struct call *call, struct rollup_question *question, struct error *err)
{
    const char *names[STAT_KINDS + ROLLUP_DERIVED];
    for (size_t i = 0; i < COUNT_OF(names); i++)
        names[i] = i < STAT_KINDS ? stat_name((enum statistic)i) : derived_names[i - STAT_KINDS];
    if (!call_choices(call, "stats", names, COUNT_OF(names), &(unsigned){0}, err))
        return false;
    static const char *const defaults[] = {"mean", "min", "max", "count", NULL};
    const char *const *asked = call_list(call, "stats");
    for (asked = asked && *asked ? asked : defaults; *asked; asked++) {
        int found = text_find(*asked, names, COUNT_OF(names));
        if (found >= STAT_KINDS) {
            *arena_push(&call->arena, &question->derived) = found - STAT_KINDS;
            continue;
        }
        *arena_push(&call->arena, &question->stats) = (enum statistic)found;
        question->query.keep_values |= found >= STAT_GEOMEAN;
    }
    return true;
}

static bool read_question(struct call *call, struct rollup_question *question, struct error *err)
{
    struct rollup_query *query = &question->query;
    query->group_by = call_list(call, "group_by");
    query->now_ms = call->now_ms;
    if (!call_granularity(call, &query->granularity, err) ||
        !call_filter(call, false, &query->filter, err))
        return false;
    if (!query->filter.metric)
        return error_set(err, ERROR_INPUT, "metric: name the metric to roll up");
    return read_stats(call, question, err);
}

/* At raw granularity each point says where it came from. */
static void emit_origins(struct emitter *e, struct view *view, const struct rollup_series *series)
{
    const struct rollup_bucket *points = series->buckets.items;
    emit_list(e, "run");
    for (size_t i = 0; i < series->buckets.count; i++) {
        const struct run *run = view_run(view, points[i].last_origin);
        char derived[RUN_ID_BYTES];
        if (!run->id)
            case_derive_run_id(points[i].last_case, points[i].last_ms, run->commit, derived);
        emit_text(e, NULL, run->id ? run->id : derived);
    }
    emit_end(e);
    emit_list(e, "commit");
    for (size_t i = 0; i < series->buckets.count; i++)
        emit_text(e, NULL, view_run(view, points[i].last_origin)->commit);
    emit_end(e);
}

/* Left out for a series with no tainted point. */
static void emit_tainted(struct emitter *e, const struct rollup_series *series)
{
    uint64_t total = 0;
    for (size_t i = 0; i < series->buckets.count; i++)
        total += series->buckets.items[i].tainted;
    if (total == 0)
        return;
    emit_list(e, "tainted");
    for (size_t i = 0; i < series->buckets.count; i++)
        emit_integer(e, NULL, (int64_t)series->buckets.items[i].tainted);
    emit_end(e);
}

/* One for each thread, and aligned to keep them off each other's cache lines. */
struct rollup_answer {
    _Alignas(128) const struct rollup_question *question;
    const struct rollup *rollup;
    const struct analysis_config *analysis;
    struct view *view;
    struct heading_writer headings;
    ARRAY(double) column;

    /* Most series have the members "unit", "direction" and "t" of the one before. */
    const struct rollup_series *latest;
    struct buffer latest_members;
};

static void free_answer(struct rollup_answer *answer)
{
    heading_writer_free(&answer->headings);
    free(answer->column.items);
    buffer_free(&answer->latest_members);
}

static bool are_alike(const struct rollup_series *a, const struct rollup_series *b)
{
    bool alike = text_equal(a->unit, b->unit) && a->direction == b->direction &&
                 a->buckets.count == b->buckets.count;
    for (size_t i = 0; alike && i < a->buckets.count; i++)
        alike = a->buckets.items[i].start_ms == b->buckets.items[i].start_ms;
    return alike;
}

static void spell_unit_and_times(struct rollup_answer *answer, const struct rollup_series *series,
                                 enum emit_syntax syntax)
{
    const char *metric = answer->question->query.filter.metric;
    size_t count = series->buckets.count;
    if (answer->column.capacity < count) {
        answer->column.capacity = count;
        answer->column.items = memory_resize(answer->column.items, count, sizeof(double));
    }
    for (size_t i = 0; i < count; i++)
        answer->column.items[i] = (double)series->buckets.items[i].start_ms;
    struct emitter e;
    emit_init(&e, syntax, &answer->latest_members);
    emit_map(&e, NULL);
    answer->latest_members.length = 0; /* the members alone */
    emit_text(&e, "unit", series->unit);
    emit_text(&e, "direction",
              direction_name(analysis_direction(answer->analysis, metric, series->direction)));
    emit_numbers(&e, "t", answer->column.items, count);
}

static void emit_columns(struct emitter *e, const struct rollup_question *question,
                         const struct rollup_series *series, double *column)
{
    const struct rollup_bucket *buckets = series->buckets.items;
    size_t count = series->buckets.count;
    for (size_t s = 0; s < question->stats.count; s++) {
        for (size_t i = 0; i < count; i++)
            column[i] = bucket_stat(&buckets[i], question->stats.items[s]);
        emit_numbers(e, stat_name(question->stats.items[s]), column, count);
    }
    for (size_t d = 0; d < question->derived.count; d++) {
        int kind = question->derived.items[d];
        for (size_t i = 0; i < count; i++)
            column[i] = mean_value(&buckets[i].derived[kind]);
        emit_numbers(e, derived_names[kind], column, count);
    }
    emit_tainted(e, series);
}

/* Series lie in memory in the order of their making, and are written in that of their labels. */
static void prefetch_series(const struct rollup_series *series)
{
    for (size_t offset = 0; offset <= 128; offset += 64) {
        __builtin_prefetch((const char *)series->labels.items + offset);
        __builtin_prefetch((const char *)series->buckets.items + offset);
    }
}

static void emit_series(void *context, size_t position, struct emitter *e)
{
    struct rollup_answer *answer = context;
    const struct rollup_series *series = &answer->rollup->series.items[position];
    if (position + SERIES_AHEAD < answer->rollup->series.count)
        prefetch_series(series + SERIES_AHEAD);
    emit_map(e, NULL);
    heading_emit(&answer->headings, e, &series->labels);
    if (!answer->latest || !are_alike(series, answer->latest))
        spell_unit_and_times(answer, series, e->syntax);
    answer->latest = series;
    emit_written_items(e, &answer->latest_members, 3);
    emit_columns(e, answer->question, series, answer->column.items);
    if (answer->rollup->granularity == GRANULARITY_RAW)
        emit_origins(e, answer->view, series);
    emit_end(e);
}

/* Raw points are written with the view, which is for one thread. */
static bool is_worth_two_threads(const struct rollup_question *question,
                                 const struct rollup *rollup)
{
    size_t numbers = 0;
    for (size_t i = 0; i < rollup->series.count && numbers < NUMBERS_WORTH_A_THREAD; i++)
        numbers +=
            NUMBERS_A_SERIES + rollup->series.items[i].buckets.count * (1 + question->stats.count);
    return numbers >= NUMBERS_WORTH_A_THREAD && rollup->granularity != GRANULARITY_RAW;
}

static void emit_rollup(struct call *call, struct view *view, struct emitter *e,
                        const struct rollup_question *question, const struct rollup *rollup)
{
    const struct rollup_query *query = &question->query;
    emit_text(e, "metric", query->filter.metric);
    emit_text(e, "granularity", granularity_name(rollup->granularity));
    if (rollup->series.count)
        group_keys_emit_unmatched(call, view, &query->filter, &rollup->series.items[0].labels, e);
    emit_list(e, "series");
    struct rollup_answer first = {
        question, rollup, &call->api->analysis, view, {query->group_by, query->filter.metric}};
    struct rollup_answer second = first;
    emit_items(e, rollup->series.count, emit_series, &first,
               is_worth_two_threads(question, rollup) ? &second : NULL);
    free_answer(&first);
    free_answer(&second);
    emit_end(e);
}

static bool ask(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    struct rollup_question question = {0};
    if (!read_question(call, &question, err))
        return false;
    struct partner partner;
    struct rollup rollup;
    partner_begin(&partner);
    bool ok = question.derived.count
                  ? attainment_rollup(view, question.query, &call->api->analysis, &rollup, err)
                  : view_rollup(view, &question.query, &rollup, err);
    if (ok)
        emit_rollup(call, view, e, &question, &rollup);
    partner_dismiss(&partner);
    rollup_free(&rollup);
    partner_end(&partner);
    return ok;
}

static void tabulate(const struct value *answer, struct table *table)
{
    tabulate_series(table, value_get(answer, "series"), true);
}

const struct route route_rollups = {
    .method = "GET",
    .path = "rollups",
    .parameters = TEXTS("granularity"),
    .lists = TEXTS("group_by", "stats"),
    .filtered = true,
    .ask = ask,
    .tabulate = tabulate,
    .lists_series = true,
};
