#include "agent/analysis/changes/incidents.h"
#include "agent/analysis/changes/picks_read.h"
#include "agent/analysis/changes/proved_changes_read.h"
#include "agent/analysis/changes/proved_incidents.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"

#include <stdlib.h>

const char *const change_kind_names[CHANGE_KIND_COUNT] = {"step", "drift", "taint"};

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = *(struct change *const *)left, *b = *(struct change *const *)right;
    return a->time_ms != b->time_ms ? COMPARE(b->time_ms, a->time_ms) : change_compare_series(a, b);
}

static int compare_incidents(const void *left, const void *right)
{
    const struct incident *a = *(struct incident *const *)left;
    const struct incident *b = *(struct incident *const *)right;
    return a->time_ms != b->time_ms ? COMPARE(b->time_ms, a->time_ms)
                                    : strcmp(a->id.text, b->id.text);
}

void findings_sort_changes(struct findings *findings)
{
    struct findings *sorted = findings->whole ? findings->whole : findings;
    if (!sorted->has_sorted_changes)
        array_sort(sorted->changes.items, sorted->changes.count, sizeof(void *), compare_changes);
    sorted->has_sorted_changes = true;
    for (size_t i = 0; i < sorted->changes.count; i++)
        findings->changes.items[i] = sorted->changes.items[i];
}

void findings_sort_incidents(struct findings *findings)
{
    array_sort(findings->incidents.items, findings->incidents.count, sizeof(void *),
               compare_incidents);
}

static int compare_priorities(const void *left, const void *right)
{
    int order = COMPARE((*(struct incident *const *)right)->priority,
                        (*(struct incident *const *)left)->priority);
    return order ? order : compare_incidents(left, right);
}

void findings_sort_by_priority(struct findings *findings)
{
    array_sort(findings->incidents.items, findings->incidents.count, sizeof(void *),
               compare_priorities);
}

static bool add_proofs(struct view *view, const struct filter *filter, struct findings *findings,
                       struct error *err)
{
    change_list proved = {0};
    if (!proved_changes_read(view, filter, &findings->arena, &proved, err))
        return false;
    if (!proved.count)
        return true;
    proved_incidents_add(&proved, findings);
    findings->whole = NULL;
    findings_sort_incidents(findings);
    return true;
}

static bool asks_for_probes(const struct filter *filter)
{
    const struct condition *kinds = filter_condition(filter, "run.kind");
    return !filter->without_probes && kinds &&
           text_find(run_kind_name(RUN_PROBE), kinds->any_of.items, kinds->any_of.count) >= 0;
}

static bool asks_for_telemetry(struct filter filter)
{
    filter_prefer_results(&filter);
    return !filter.without_telemetry;
}

/* The records that an answer comes from. Telemetry has no commits to blame, and is too much to read
 * whole. */
static struct filter scope_of(const struct filter *filter, struct arena *arena)
{
    struct filter scope = {.to_ms = filter->to_ms, .shapes = filter->shapes};
    if (asks_for_telemetry(*filter))
        return *filter;
    if (asks_for_probes(filter))
        filter_add(arena, &scope, "run.kind", run_kind_name(RUN_PROBE), false);
    return scope;
}

/* Leaves `taken` NULL if they go on past the end of the question. */
static bool take_kept(struct view *view, const struct filter *picks,
                      const struct analysis_config *config, struct findings *findings,
                      struct error *err)
{
    struct kept_state taken;
    if (!kept_findings_take(&store_changes_subject, view, config, &taken, err))
        return false;
    if (taken.survey->newest.any_ms >= picks->to_ms) {
        kept_findings_release(&taken);
        return true;
    }
    struct store_changes *all = taken.state;
    findings->taken = arena_copy(&findings->arena, &taken, sizeof taken);
    findings->memos = &all->memos;
    if (!kept_state_update(&taken, err))
        return false;
    store_changes_subject.conclude(all);
    return picks_read(taken.survey, picks, all, findings, err);
}

static bool read_own(struct view *view, const struct filter *filter, const struct filter *picks,
                     const struct analysis_config *config, struct findings *findings,
                     struct error *err)
{
    struct filter scope = scope_of(filter, &findings->arena);
    struct store_survey survey;
    findings->own = arena_new(&findings->arena, 1, sizeof *findings->own);
    bool ok = survey_begin(&survey, view, picks, config, false, err) &&
              store_changes_read_once(findings->own, &survey, &scope, *filter, err) &&
              picks_read(&survey, picks, findings->own, findings, err);
    survey_end(&survey);
    return ok;
}

bool findings_read(struct view *view, const struct filter *filter,
                   const struct analysis_config *config, struct findings *findings,
                   struct error *err)
{
    *findings = (struct findings){0};
    struct filter picks = *filter;
    picks.without_probes = !asks_for_probes(filter);
    if (config->kept && picks.without_probes && !asks_for_telemetry(*filter) &&
        !take_kept(view, &picks, config, findings, err))
        return false;
    if (!findings->taken && !read_own(view, filter, &picks, config, findings, err))
        return false;
    return add_proofs(view, filter, findings, err) && view_ok(view, err);
}

void findings_free(struct findings *findings)
{
    if (findings->taken)
        kept_findings_release(findings->taken);
    if (findings->own)
        store_changes_subject.clear(findings->own);
    free(findings->changes.items);
    free(findings->incidents.items);
    arena_free(&findings->arena);
    *findings = (struct findings){0};
}
