#include "agent/alerts/broken_budgets.h"

#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/cohorts/shelf.h"
#include "proto/base/number.h"
#include "proto/base/text.h"

#include <stdlib.h>

struct cohort_budgets {
    breach_list scheduled, scheduled_or_imported;
    int64_t since_ms; /* it also serves any later start */
    struct arena arena;
};

/* Of all cohorts. A zeroed one has read nothing. */
struct store_budgets {
    int64_t since_ms;
    struct shelf shelf;
    ARRAY(const struct cohort_budgets *) cohorts;
};

struct latest_result {
    const struct stored_case *stored;
    const struct stored_metric *metric;
    int64_t time_ms;
    const char *run;
    ARRAY(double) values; /* at that time, in the metric's unit */
};

struct budget_search {
    const struct analysis_config *config;
    const char *metric;
    size_t rule;
    bool takes_imported, took_imported;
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
    int64_t newest_ms = TIME_UNKNOWN;
    for (size_t row = rows->count; row-- > 0 && rows->time_ms[row] >= newest_ms;) {
        enum run_kind kind = view_glance_at_run(rows->view, rows->origin[row])->kind;
        if (kind == RUN_SCHEDULED || (kind == RUN_IMPORTED && search->takes_imported)) {
            newest_ms = rows->time_ms[row];
            search->took_imported |= kind == RUN_IMPORTED;
            take_row(search, rows, row);
        }
    }
    return true;
}

static void add_copy(struct arena *arena, breach_list *list, struct budget_breach broken)
{
    broken.labels = labels_copy(arena, &broken.labels);
    broken.metric = arena_text(arena, broken.metric);
    broken.run = arena_text(arena, broken.run);
    broken.reason = arena_text(arena, broken.reason);
    *arena_push(arena, list) = broken;
}

static void judge(struct budget_search *search, const struct latest_result *latest,
                  struct arena *arena, breach_list *list)
{
    const struct stored_case *stored = latest->stored;
    const struct stored_metric *metric = latest->metric;
    struct budget_reading reading = {.value =
                                         number_median(latest->values.items, latest->values.count),
                                     .metric = metric->name,
                                     .unit = metric->unit};
    if (budget_is_broken(search->config->rules, &stored->labels,
                         analysis_direction(search->config, metric->name, metric->direction),
                         &reading))
        add_copy(arena, list,
                 (struct budget_breach){stored->labels, stored->labels_hash, metric->name,
                                        latest->run, budget_describe(&search->arena, &reading),
                                        search->rule, latest->time_ms});
}

static bool search_cases(struct budget_search *search, const struct selection *selection,
                         struct arena *arena, breach_list *list, struct error *err)
{
    bool ok = view_scan(selection, visit, search, err);
    for (size_t i = 0; ok && i < search->results.count; i++)
        judge(search, &search->results.items[i], arena, list);
    hash_map_free(&search->positions);
    arena_free(&search->arena);
    memset(&search->results, 0, sizeof search->results);
    return ok;
}

static bool search_metric(struct budget_search *search, struct view *view,
                          const struct cohort *cohort, struct cohort_budgets *result,
                          struct error *err)
{
    struct filter filter = FILTER_ALL;
    filter.metric = search->metric;
    filter.shapes = search->config->shapes;
    filter.from_ms = result->since_ms;
    filter.only_ok = filter.without_tainted = true;
    filter.without_probes = filter.without_telemetry = true;
    struct arena scratch = {0};
    struct selection selection = cohort_select(cohort, view, &filter, &scratch);
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++)
        if (case_rules_get(search->config->rules, &selection.cases.items[i].stored->labels,
                           search->metric, "budget"))
            selection.cases.items[kept++] = selection.cases.items[i];
    selection.cases.count = kept;
    selection.newest_first = true;
    breach_list *either = &result->scheduled_or_imported;
    size_t first = either->count;
    search->takes_imported = true;
    bool ok = search_cases(search, &selection, &result->arena, either, err);
    search->takes_imported = false;
    for (size_t i = first; !search->took_imported && i < either->count; i++)
        *arena_push(&result->arena, &result->scheduled) = either->items[i];
    if (ok && search->took_imported)
        ok = search_cases(search, &selection, &result->arena, &result->scheduled, err);
    arena_free(&scratch);
    return ok && view_ok(view, err);
}

static const char *budgeted_metric(const struct value *rule)
{
    return value_get(rule, "budget") ? value_text(value_get(rule, "metric")) : NULL;
}

static bool may_have_budget(const struct value *rules, const char *metric,
                            const struct cohort *cohort)
{
    value_each (rule, rules) {
        const struct value *suite = value_get(value_get(rule, "match"), "suite");
        if (text_equal(budgeted_metric(rule), metric) &&
            (!suite || text_equal(suite->text, cohort->suite ? cohort->suite : "")))
            return true;
    }
    return false;
}

static void free_cohort_budgets(void *budgets)
{
    arena_free(&((struct cohort_budgets *)budgets)->arena);
    free(budgets);
}

/* NULL after a failure. */
static struct cohort_budgets *read_cohort(struct store_survey *survey, const struct cohort *cohort,
                                          int64_t since_ms, struct error *err)
{
    const struct value *rules = survey->config->rules;
    struct cohort_budgets *result = memory_new(1, sizeof *result);
    result->since_ms = since_ms;
    ARRAY(const char *) done = {0};
    bool ok = true;
    value_each (rule, rules) {
        const char *metric = budgeted_metric(rule);
        if (!ok || !metric || text_find(metric, done.items, done.count) >= 0)
            continue;
        *array_push(&done) = metric;
        if (may_have_budget(rules, metric, cohort))
            ok = search_metric(&(struct budget_search){survey->config, metric, done.count},
                               view_relay_next(&survey->relay), cohort, result, err);
    }
    free(done.items);
    if (ok)
        return result;
    free_cohort_budgets(result);
    return NULL;
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    struct store_budgets *all = state;
    all->cohorts.count = 0;
    for (size_t i = 0; i < survey->cohorts.count; i++) {
        const struct cohort *cohort = &survey->cohorts.items[i];
        if (cohort->newest.ok_ms < all->since_ms)
            continue;
        void **kept = shelf_place(&all->shelf, cohort_version(cohort, TIME_MAX_MS));
        struct cohort_budgets *budgets = *kept;
        if (!budgets || all->since_ms < budgets->since_ms) {
            if (budgets)
                free_cohort_budgets(budgets);
            if (!(*kept = budgets = read_cohort(survey, cohort, all->since_ms, err)))
                return false;
        }
        *array_push(&all->cohorts) = budgets;
    }
    shelf_sweep(&all->shelf, free_cohort_budgets);
    return true;
}

static void clear(void *state)
{
    struct store_budgets *all = state;
    shelf_free(&all->shelf, free_cohort_budgets);
    free(all->cohorts.items);
}

static const struct kept_subject subject = {sizeof(struct store_budgets), .update = update,
                                            .clear = clear};

static void pick(const breach_list *list, bool if_watched, const struct budget_question *question,
                 struct arena *arena, breach_list *found)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].time_ms >= question->since_ms &&
            question->is_watched(question->context, &list->items[i].labels) == if_watched)
            add_copy(arena, found, list->items[i]);
}

static int compare_broken(const void *left, const void *right)
{
    const struct budget_breach *a = left, *b = right;
    return a->rule != b->rule ? COMPARE(a->rule, b->rule) : labels_compare(&a->labels, &b->labels);
}

static bool has_budgets(const struct value *rules)
{
    value_each (rule, rules)
        if (budgeted_metric(rule))
            return true;
    return false;
}

bool broken_budgets_read(struct view *view, const struct budget_question *question,
                         struct arena *arena, breach_list *found, struct error *err)
{
    struct kept_state taken;
    *found = (breach_list){0};
    if (!has_budgets(question->config->rules))
        return true;
    if (!kept_findings_take(&subject, view, question->config, &taken, err))
        return false;
    struct store_budgets *all = taken.state;
    all->since_ms = question->since_ms;
    bool ok = kept_state_update(&taken, err);
    for (size_t i = 0; ok && i < all->cohorts.count; i++) {
        pick(&all->cohorts.items[i]->scheduled, false, question, arena, found);
        pick(&all->cohorts.items[i]->scheduled_or_imported, true, question, arena, found);
    }
    kept_findings_release(&taken);
    array_sort(found->items, found->count, sizeof *found->items, compare_broken);
    return ok;
}
