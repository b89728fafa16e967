#include "agent/analysis/compare/pairs_walk_read.h"
#include "agent/analysis/display.h"
#include "agent/api/compare_request.h"
#include "agent/api/group_keys.h"
#include "agent/api/kept_answers.h"
#include "agent/api/paging.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/api/tabulate.h"
#include "agent/api/timeline_answer.h"
#include "proto/base/text.h"

#include <math.h>

static bool read_grouping(struct call *call, struct view *view, const struct filter *filter,
                          struct grouping *grouping, struct error *err)
{
    static const char *const usual[] = {"suite", "backend", NULL};
    const char *const *keys = call_list(call, "group_by");
    const struct condition *backends = filter_condition(filter, "backend");
    *grouping = (struct grouping){keys ? keys : usual, backends && backends->any_of.count};
    for (; keys && *keys; keys++)
        if (view_key_varies(view, *keys) && text_find(*keys, usual, COUNT_OF(usual) - 1) < 0)
            return error_set(err, ERROR_INPUT,
                             "group_by: %.100s belongs to runs, not to cases; compare two of its "
                             "values with base and new",
                             *keys);
    return true;
}

static void take_pair(void *summarizer, const struct compared_pair *pair)
{
    summarizer_add(summarizer, pair);
}

static struct observation *skip_reason_needed(const struct case_result *result)
{
    return score_wants_reason(result) ? result->passed : NULL;
}

static void emit_pair(struct emitter *e, const char *key, uint64_t base, uint64_t next)
{
    emit_map(e, key);
    emit_integer(e, "base", (int64_t)base);
    emit_integer(e, "new", (int64_t)next);
    emit_end(e);
}

static void emit_figure(struct emitter *e, struct arena *arena, enum figure figure,
                        const struct figures sides[SIDE_COUNT], const struct paired_scores *paired,
                        const struct compare_rules *rules)
{
    const char *name = figure_name(figure), *text = figure_text(arena, figure, sides);
    if (!text) {
        emit_null(e, name);
        return;
    }
    double threshold_pct = isnan(rules->threshold_pct) ? analysis_threshold_pct(rules->config, name)
                                                       : rules->threshold_pct;
    emit_map(e, name);
    emit_number(e, "base", sides[SIDE_BASE].values[figure]);
    emit_number(e, "new", sides[SIDE_NEW].values[figure]);
    emit_text(e, "unit", figure_unit(figure));
    emit_text(e, "text", text);
    emit_text(e, "verdict",
              figure == FIGURE_PASS_RATE ? paired_pass_verdict(paired, sides, threshold_pct)
                                         : figure_verdict(figure, sides, threshold_pct));
    emit_end(e);
}

static void emit_row(struct emitter *e, struct arena *arena, const struct summary_row *row,
                     const struct grouping *grouping, const struct compare_rules *rules)
{
    struct figures sides[SIDE_COUNT] = {scoreboard_figures(&row->sides[SIDE_BASE]),
                                        scoreboard_figures(&row->sides[SIDE_NEW])};
    struct paired_scores paired = paired_scores_of(&row->pairs, row->sides);
    paired_scores_narrow(&paired, sides);
    emit_map(e, NULL);
    labels_emit(e, "labels", &row->labels);
    emit_text(e, "name", display_series(arena, &row->labels, grouping->keys, "all"));
    emit_pair(e, "cases", sides[SIDE_BASE].cases, sides[SIDE_NEW].cases);
    emit_integer(e, "paired", (int64_t)paired.cases);
    emit_pair(e, "passed", sides[SIDE_BASE].passed, sides[SIDE_NEW].passed);
    emit_pair(e, "tainted", sides[SIDE_BASE].tainted, sides[SIDE_NEW].tainted);
    for (size_t i = 0; i < COUNT_OF(listed_figures); i++)
        emit_figure(e, arena, listed_figures[i], sides, &paired, rules);
    emit_number(e, "geomean_change_pct", ratio_change_pct(&row->gain));
    emit_list(e, "metrics");
    for (size_t i = 0; i < row->changes.count; i++) {
        const struct metric_change *change = &row->changes.items[i];
        emit_map(e, NULL);
        emit_text(e, "metric", change->metric);
        emit_number(e, "change_pct", ratio_change_pct(&change->logarithms));
        emit_integer(e, "compared", (int64_t)change->logarithms.count);
        emit_end(e);
    }
    emit_end(e);
    emit_end(e);
}

/* With both sides named, the graphs run from the one to the other. */
static void narrow_to_sides(struct filter *filter, const struct comparison_query *query)
{
    int64_t first_ms = TIME_MAX_MS, last_ms = 0;
    for (enum side_name side = SIDE_BASE; side < SIDE_COUNT; side++) {
        for (size_t i = 0; i < query->records[side].count; i++) {
            first_ms = MIN(first_ms, query->records[side].items[i].time_ms);
            last_ms = MAX(last_ms, query->records[side].items[i].time_ms);
        }
    }
    if (query->sides[SIDE_BASE].text && query->sides[SIDE_NEW].text) {
        filter->from_ms = first_ms;
        filter->to_ms = last_ms + 1;
    }
}

static bool emit_timeline(struct call *call, struct view *view, struct emitter *e,
                          const struct comparison_query *query,
                          struct timeline_query timeline_query, struct error *err)
{
    timeline_query.filter = query->filter;
    timeline_query.filter.metric = query->rules.metric;
    narrow_to_sides(&timeline_query.filter, query);
    struct summary_timeline timeline;
    if (!timeline_read(view, &timeline_query, &call->arena, &timeline, err))
        return false;
    timeline_answer_emit(e, &call->arena, &timeline, &timeline_query.grouping);
    return true;
}

static bool emit_rows(struct call *call, struct view *view, struct emitter *e,
                      struct comparison_query *query, const struct grouping *grouping,
                      struct page page, struct error *err)
{
    struct summarizer summarizer = {&call->arena, grouping};
    bool ok = pairs_walk(view, &call->arena, query,
                         (struct pair_taker){take_pair, &summarizer, skip_reason_needed}, err);
    summary_rows rows = summarizer_finish(&summarizer);
    if (!ok)
        return false;
    compare_request_emit_sides(e, &call->arena, query);
    emit_list(e, "rows");
    for (size_t i = page.offset; i < page_end(page, rows.count); i++)
        emit_row(e, &call->arena, &rows.items[i], grouping, &query->rules);
    emit_end(e);
    page_emit(e, page, rows.count);
    return true;
}

static bool make_answer(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    struct comparison_query query = {0};
    struct timeline_query timeline_query = {.config = &call->api->analysis, .now_ms = call->now_ms};
    struct page page;
    bool ok = compare_request_read(call, &query, err) && page_read(call, &page, err) &&
              call_granularity(call, &timeline_query.granularity, err) &&
              read_grouping(call, view, &query.filter, &timeline_query.grouping, err) &&
              comparison_read(view, &call->arena, &query, err);
    if (ok) {
        group_keys_emit_unmatched(call, view, &query.filter, NULL, e);
        ok = emit_rows(call, view, e, &query, &timeline_query.grouping, page, err);
    }
    if (ok && call_text(call, "granularity"))
        ok = emit_timeline(call, view, e, &query, timeline_query, err);
    comparison_query_free(&query);
    return ok;
}

static bool ask(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    return kept_answers_ask(call, view, e, make_answer, err);
}

static void tabulate_figures(struct table *table, size_t label_columns, const struct value *row)
{
    static const char *const members[] = {"base", "new", "unit", "text", "verdict"};
    for (size_t i = 0; i < COUNT_OF(listed_figures); i++) {
        const struct value *figure = value_get(row, figure_name(listed_figures[i]));
        if (!value_is(figure, VALUE_MAP))
            continue;
        tabulate_label_cells(table, label_columns, row);
        table_add_text(table, figure->key);
        for (size_t j = 0; j < COUNT_OF(members); j++)
            tabulate_cell(table, value_get(figure, members[j]));
    }
    double change;
    if (!value_number(value_get(row, "geomean_change_pct"), &change))
        return;
    tabulate_label_cells(table, label_columns, row);
    table_add_text(table, "geomean_change_pct");
    table_add_text(table, NULL);
    table_add_number(table, change);
    table_add_text(table, "%");
    table_add_text(table, arena_printf(&table->arena, "%.2f%% %s", fabs(change),
                                       change < 0 ? "worse" : "better"));
    table_add_text(table, NULL);
}

static void tabulate(const struct value *answer, struct table *table)
{
    if (value_get(answer, "series")) {
        tabulate_series(table, value_get(answer, "series"), false);
        return;
    }
    size_t label_columns = tabulate_label_columns(table, value_get(answer, "rows"));
    tabulate_rows(table, NULL, TEXTS("figure", "base", "new", "unit", "text", "verdict"));
    value_each (row, value_get(answer, "rows"))
        tabulate_figures(table, label_columns, row);
}

const struct route route_summary = {
    .method = "GET",
    .path = "summary",
    .parameters = TEXTS("base", "new", "threshold", "granularity"),
    .lists = TEXTS("ignore", "group_by"),
    .filtered = true,
    .paged = true,
    .ask = ask,
    .tabulate = tabulate,
};
