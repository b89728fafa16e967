#include "agent/analysis/cohorts/survey_read.h"

#include "agent/analysis/cohorts/host_index_read.h"
#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/stored_cases.h"

void survey_divide(struct store_survey *survey, const struct host_index *host_index,
                   bool all_branches)
{
    arena_free(&survey->arena);
    survey->cohorts = cohorts_make(host_index, all_branches, &survey->arena);
    survey->stamp = host_index->stamp;
    survey->first_stamp = host_index->first_stamp;
    survey->senders = (sender_list){0};
    for (size_t i = 0; i < host_index->senders.count; i++) {
        struct result_sender sender = host_index->senders.items[i];
        sender.host = arena_text(&survey->arena, sender.host);
        *arena_push(&survey->arena, &survey->senders) = sender;
    }
    survey->newest = NO_RESULTS;
    for (size_t i = 0; i < survey->cohorts.count; i++)
        newest_results_merge(&survey->newest, survey->cohorts.items[i].newest);
}

/* Telemetry is too much to read whole. */
static struct filter scope_of(struct filter filter)
{
    filter_prefer_results(&filter);
    struct filter scope = {.to_ms = filter.to_ms,
                           .without_probes = filter.without_probes,
                           .without_telemetry = filter.without_telemetry,
                           .shapes = filter.shapes};
    if (!scope.without_telemetry)
        scope.conditions = filter.conditions;
    return scope;
}

bool survey_begin(struct store_survey *survey, struct view *view, const struct filter *filter,
                  const struct analysis_config *config, bool all_branches, struct error *err)
{
    *survey = (struct store_survey){{view, view}, config};
    struct filter scope = scope_of(*filter);
    if (config->kept && scope.without_probes && scope.without_telemetry) {
        if (!kept_findings_divide(config->kept, survey, all_branches, err))
            return false;
        if (survey->newest.any_ms < scope.to_ms)
            return true;
    }
    struct host_index host_index = {.stamp = 1};
    bool ok = host_index_read(&host_index, &survey->relay, &scope, err);
    survey_divide(survey, &host_index, all_branches);
    host_index_clear(&host_index);
    return ok;
}

void survey_end(struct store_survey *survey)
{
    view_relay_end(&survey->relay);
    arena_free(&survey->arena);
}

/* A second value would widen a condition, and a key of the environment would be asked of rows. */
static bool can_narrow(struct view *view, const struct filter *filter, const char *key)
{
    return !filter_condition(filter, key) && !view_key_varies(view, key);
}

static void add_value(struct arena *arena, struct filter *filter, const char *key,
                      const char *value)
{
    filter_add(arena, filter, key, value ? value : "", false);
}

void cohort_narrow(const struct cohort *cohort, struct view *view, struct arena *arena,
                   struct filter *filter)
{
    if (can_narrow(view, filter, "suite"))
        add_value(arena, filter, "suite", cohort->suite);
    if (!cohort->all_branches && can_narrow(view, filter, "branch"))
        add_value(arena, filter, "branch", cohort->branch);
    bool by_host = !cohort->all_hosts && can_narrow(view, filter, "host");
    for (size_t i = 0; by_host && i < cohort->hosts.count; i++)
        add_value(arena, filter, "host", cohort->hosts.items[i].name);
}

struct selection cohort_select(const struct cohort *cohort, struct view *view,
                               const struct filter *given, struct arena *arena)
{
    struct filter filter = filter_copy(arena, given);
    cohort_narrow(cohort, view, arena, &filter);
    struct selection selection = view_select(view, &filter);
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++)
        if (cohort_has(cohort, &selection.cases.items[i].stored->labels))
            selection.cases.items[kept++] = selection.cases.items[i];
    selection.cases.count = kept;
    return selection;
}

bool survey_is_wide(const struct store_survey *survey)
{
    for (size_t i = 0; i < survey->cohorts.count; i++)
        if (!survey->cohorts.items[i].all_hosts)
            return true;
    return false;
}

bool survey_select(struct store_survey *survey, const struct filter *filter,
                   bool (*skips)(void *, const struct cohort *),
                   bool (*visit)(void *, const struct selection *, struct error *), void *context,
                   struct error *err)
{
    if (!survey_is_wide(survey)) {
        struct selection selection = view_select(survey->relay.view, filter);
        return visit(context, &selection, err) && view_ok(selection.view, err);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < survey->cohorts.count; i++) {
        const struct cohort *cohort = &survey->cohorts.items[i];
        if (!cohort_may_pass(cohort, filter) || (skips && skips(context, cohort)))
            continue;
        struct arena arena = {0};
        struct selection selection =
            cohort_select(cohort, view_relay_next(&survey->relay), filter, &arena);
        ok = visit(context, &selection, err) && view_ok(selection.view, err);
        arena_free(&arena);
    }
    return ok;
}
