/* The overview's graph and its largest changes. Both keep to the branches that raise alerts. */
#include "agent/alerts/standings.h"
#include "agent/analysis/compare/largest_changes_read.h"
#include "agent/analysis/summary/performance_read.h"
#include "agent/api/alert_context.h"
#include "agent/api/compare_request.h"
#include "agent/api/parameters.h"
#include "agent/api/routes.h"
#include "agent/api/timeline_answer.h"

/* Sets the end, and a condition on the branch unless all are watched. */
static bool read_scope(struct call *call, struct view *view, struct filter *scope,
                       struct error *err)
{
    struct problem_search detector = call_detector(call, view);
    struct standings standings;
    *scope = FILTER_ALL;
    if (!call_time(call, "to", true, &scope->to_ms, err) ||
        !standings_read_branches(&detector, &standings, err))
        return false;
    if (!standings.unwatched.count)
        return true;
    filter_add(&call->arena, scope, "branch", "", false);
    for (size_t i = 0; i < standings.watched.count; i++)
        filter_add(&call->arena, scope, "branch", standings.watched.items[i].key, false);
    return true;
}

static bool give_performance(struct call *call, struct view *view, struct emitter *e,
                             struct error *err)
{
    struct filter scope;
    if (!read_scope(call, view, &scope, err))
        return false;
    struct performance_query query = {&call->api->analysis, filter_condition(&scope, "branch"),
                                      scope.to_ms, call->now_ms};
    struct summary_timeline timeline;
    if (!performance_read(view, &query, &call->arena, &timeline, err))
        return false;
    timeline_answer_emit(e, &call->arena, &timeline, &performance_grouping);
    return true;
}

const struct route route_overview_performance = {
    .method = "GET",
    .path = "overview/performance",
    .parameters = TEXTS("to"),
    .ask = give_performance,
};

static void emit_top(struct emitter *e, const struct change_top *top)
{
    for (const struct large_change *row = top->items; row < top->items + top->count; row++) {
        emit_map(e, NULL);
        labels_emit(e, "labels", &row->labels);
        emit_text(e, "metric", row->metric);
        emit_text(e, "unit", row->unit);
        emit_text(e, "direction", direction_name(row->direction));
        emit_number(e, "base", row->base);
        emit_number(e, "new", row->next);
        emit_number(e, "change_pct", change_pct(row->base, row->next));
        emit_text(e, "verdict", verdict_name(row->verdict));
        emit_text(e, "new_run", row->run);
        emit_end(e);
    }
}

static void emit_commits(struct emitter *e, const char *key, const struct labels *commits)
{
    emit_list(e, key);
    for (size_t i = 0; i < commits->count; i++)
        emit_text(e, NULL, commits->items[i].key);
    emit_end(e);
}

static bool give_changes(struct call *call, struct view *view, struct emitter *e, struct error *err)
{
    struct filter scope;
    struct largest_changes found;
    if (!read_scope(call, view, &scope, err) ||
        !largest_changes_read(view, &call->api->analysis, filter_condition(&scope, "branch"),
                              scope.to_ms, &call->arena, &found, err))
        return false;
    emit_commits(e, "base_commits", &found.commits[SIDE_BASE]);
    emit_commits(e, "new_commits", &found.commits[SIDE_NEW]);
    compare_request_emit_unmatched(e, &found.unmatched);
    emit_integer(e, "compared", (int64_t)found.compared);
    emit_integer(e, "too_noisy", (int64_t)found.too_noisy);
    emit_list(e, "rows");
    emit_top(e, &found.regressed);
    emit_top(e, &found.others);
    emit_end(e);
    return true;
}

const struct route route_overview_changes = {
    .method = "GET",
    .path = "overview/changes",
    .parameters = TEXTS("to"),
    .ask = give_changes,
};
