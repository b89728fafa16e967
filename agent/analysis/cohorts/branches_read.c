#include "agent/analysis/cohorts/branches_read.h"

#include "agent/analysis/cohorts/survey_read.h"
#include "agent/analysis/git_history_read.h"
#include "proto/base/text.h"

/* Where a fleet is wide, the host with the newest report speaks for it. */
static void add_cohort(const struct cohort *cohort, int64_t since_ms, struct arena *arena,
                       version_list *versions)
{
    struct version *version = versions->count ? &versions->items[versions->count - 1] : NULL;
    if (!version || !text_equal(version->suite, cohort->suite) ||
        !text_equal(version->branch, cohort->branch))
        *(version = arena_push(arena, versions)) =
            (struct version){arena_text(arena, cohort->suite), arena_text(arena, cohort->branch),
                             .last_ms = since_ms};
    for (size_t i = 0; i < cohort->hosts.count; i++) {
        const struct cohort_host *host = &cohort->hosts.items[i];
        if (host->newest.report_ms < version->last_ms)
            continue;
        version->has_report = true;
        version->last_ms = host->newest.report_ms;
        struct filter only = {0};
        if (!cohort->all_hosts && host->name)
            filter_add(arena, &only, "host", host->name, false);
        version->hosts = filter_condition(&only, "host");
    }
}

bool branches_read(struct view *view, const struct analysis_config *config, int64_t since_ms,
                   struct arena *arena, version_list *versions, struct error *err)
{
    struct filter results = FILTER_ALL;
    results.without_probes = true;
    results.shapes = config->shapes;
    struct store_survey survey;
    bool ok = survey_begin(&survey, view, &results, config, false, err);
    for (size_t i = 0; ok && i < survey.cohorts.count; i++)
        if (survey.cohorts.items[i].newest.any_ms >= since_ms)
            add_cohort(&survey.cohorts.items[i], since_ms, arena, versions);
    survey_end(&survey);
    if (ok)
        git_history_apply(view, arena, versions);
    return ok && view_ok(view, err);
}
