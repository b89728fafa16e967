/* An alert for each series whose latest result breaks its budget. */
#include "agent/alerts/detect.h"
#include "agent/analysis/case_rules.h"
#include "agent/analysis/cohorts/survey_read.h"
#include "agent/analysis/display.h"
#include "agent/analysis/keys.h"
#include "proto/base/number.h"
#include "proto/base/text.h"

#include <inttypes.h>

struct latest_result {
    const struct stored_case *stored;
    const struct stored_metric *metric;
    int64_t time_ms;
    const char *run;
    ARRAY(double) values; /* at that time, in the metric's unit */
};

struct budget_search {
    struct problem_search *detector;
    const char *metric;
    struct arena arena;
    struct hash_map positions; /* by labels */
    ARRAY(struct latest_result) results;
};

static void take_row(struct budget_search *search, struct rows *rows, size_t row)
{
    size_t metric = (size_t)case_metric(rows->stored, search->metric);
    size_t at =
        hash_map_intern(&search->positions, rows->stored->labels_hash, search->results.count);
    if (at == search->results.count)
        arena_push(&search->arena, &search->results)->time_ms = TIME_UNKNOWN;
    struct latest_result *latest = &search->results.items[at];
    char scratch[RUN_ID_BYTES];
    if (rows->time_ms[row] > latest->time_ms)
        *latest =
            (struct latest_result){rows->stored, &rows->stored->metrics[metric], rows->time_ms[row],
                                   arena_text(&search->arena, rows_run_id(rows, row, scratch))};
    struct conversion conversion;
    if (rows->time_ms[row] == latest->time_ms &&
        unit_conversion(rows->stored->metrics[metric].unit, latest->metric->unit, &conversion))
        *arena_push(&search->arena, &latest->values) =
            unit_convert(conversion, rows_values(rows, metric)[row]);
}

/* Whoever starts a manual run or opens a pull request sees its result. */
static bool visit(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct budget_search *search = context;
    bool is_watched = detect_watches(search->detector, &rows->stored->labels);
    int64_t newest_ms = TIME_UNKNOWN;
    for (size_t row = rows->count; row-- > 0 && rows->time_ms[row] >= newest_ms;) {
        enum run_kind kind = view_run(rows->view, rows->origin[row])->kind;
        if (kind == RUN_SCHEDULED || (kind == RUN_IMPORTED && is_watched)) {
            newest_ms = rows->time_ms[row];
            take_row(search, rows, row);
        }
    }
    return true;
}

static const char *describe_case(struct arena *arena, const struct labels *labels)
{
    const char *host = labels_get(labels, "host");
    struct labels own = labels_copy(arena, labels);
    for (const char *const *key = TEXTS("host", "hardware", "device"); *key; key++)
        labels_set(arena, &own, *key, NULL);
    const char *name = display_series(arena, &own, NULL, "a case");
    return arena_printf(arena, "%s%s%s", alert_shorten(arena, name, MAX_ALERT_REASON_BYTES),
                        host ? " on " : "", host ? host : "");
}

static void judge(struct problem_search *detector, const struct latest_result *latest)
{
    struct arena *arena = detector->arena;
    const struct labels *labels = &latest->stored->labels;
    const struct stored_metric *metric = latest->metric;
    struct budget_reading reading = {.value =
                                         number_median(latest->values.items, latest->values.count),
                                     .metric = metric->name,
                                     .unit = metric->unit};
    if (!budget_is_broken(detector->analysis->rules, labels,
                          analysis_direction(detector->analysis, metric->name, metric->direction),
                          &reading))
        return;
    struct hash key = hash_join_text(latest->stored->labels_hash, metric->name);
    struct value *alert = alert_new(
        arena, ALERT_BUDGET, arena_printf(arena, "budget-%016" PRIx64, key.low), latest->time_ms);
    const char *reason = budget_describe(arena, &reading);
    const struct value *mute = NULL;
    for (size_t i = 0; i < detector->triage.mutes.count; i++)
        if (mute_covers_series(&detector->triage.mutes.items[i], labels, metric->name))
            mute = detector->triage.mutes.items[i].note;
    for (const char *const *name = TEXTS("host", "suite", "device", "hardware"); *name; name++)
        value_add_text(arena, alert, *name, labels_get(labels, *name));
    value_add_text(arena, alert, "reason", reason);
    value_add_text(arena, alert, "run", latest->run);
    value_add_text(arena, alert, "text",
                   arena_printf(arena, "%s: %s", describe_case(arena, labels), reason));
    value_add_copy(arena, alert, "muted", mute);
    *arena_push(arena, &detector->found.all) =
        (struct active_problem){alert, .silenced = mute, .from_records = true};
}

static int compare_results(const void *a, const void *b)
{
    return labels_compare(&((const struct latest_result *)a)->stored->labels,
                          &((const struct latest_result *)b)->stored->labels);
}

static bool search_cases(void *context, const struct selection *cases, struct error *err)
{
    struct budget_search search = *(struct budget_search *)context;
    struct problem_search *detector = search.detector;
    struct selection selection = *cases;
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++)
        if (case_rules_get(detector->analysis->rules, &selection.cases.items[i].stored->labels,
                           search.metric, "budget"))
            selection.cases.items[kept++] = selection.cases.items[i];
    selection.cases.count = kept;
    selection.newest_first = true;
    bool ok = view_scan(&selection, visit, &search, err);
    array_sort(search.results.items, search.results.count, sizeof *search.results.items,
               compare_results);
    for (size_t i = 0; ok && i < search.results.count; i++)
        judge(detector, &search.results.items[i]);
    hash_map_free(&search.positions);
    arena_free(&search.arena);
    return ok;
}

static bool has_no_budget(void *context, const struct cohort *cohort)
{
    const struct budget_search *search = context;
    value_each (rule, search->detector->analysis->rules) {
        const struct value *suite = value_get(value_get(rule, "match"), "suite");
        if (value_get(rule, "budget") && text_equal(member_text(rule, "metric"), search->metric) &&
            (!suite || text_equal(suite->text, cohort->suite ? cohort->suite : "")))
            return false;
    }
    return true;
}

static bool detect_metric(struct problem_search *detector, const char *metric, struct error *err)
{
    struct filter filter = FILTER_ALL;
    filter.metric = metric;
    filter.shapes = detector->analysis->shapes;
    filter.from_ms = MAX(detector->window.now_ms - detector->max_age_ms, 0);
    filter.only_ok = filter.without_tainted = true;
    filter.without_probes = filter.without_telemetry = true;
    struct store_survey survey;
    bool ok = survey_begin(&survey, detector->view, &filter, detector->analysis, false, err) &&
              survey_select(&survey, &filter, has_no_budget, search_cases,
                            &(struct budget_search){detector, metric}, err);
    survey_end(&survey);
    return ok;
}

bool detect_budgets(struct problem_search *detector, struct error *err)
{
    ARRAY(const char *) done = {0};
    value_each (rule, detector->analysis->rules) {
        const char *metric = member_text(rule, "metric");
        if (!value_get(rule, "budget") || text_find(metric, done.items, done.count) >= 0)
            continue;
        *arena_push(detector->arena, &done) = metric;
        if (!detect_metric(detector, metric, err))
            return false;
    }
    return true;
}
