/* The incidents that are worth an alert. */
#include "agent/alerts/detect.h"
#include "agent/alerts/footprint_notes.h"
#include "agent/analysis/display.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    MAX_NAMES = 20
};

/* Whoever opens a pull request sees its results. */
static bool is_watched(const struct problem_search *detector, const struct incident *incident)
{
    for (size_t i = 0; i < incident->changes.count; i++) {
        const struct change *change = incident->changes.items[i];
        if (change->verdict != VERDICT_IMPROVED &&
            (change->scheduled || detect_watches(detector, change->labels)))
            return true;
    }
    return false;
}

/* A night's commit stands for all that landed since the night before, so the range is given. */
static const char *put_in_words(struct arena *arena, const struct incident *incident, double pct)
{
    if (incident->proof)
        return arena_printf(arena, "%s. %s", incident->title, incident->evidence);
    const char *size = isfinite(pct) ? arena_printf(arena, " (%+.1f%%)", pct) : "", *range = "";
    if ((incident->cause == CAUSE_COMMIT || incident->cause == CAUSE_UNKNOWN) &&
        incident->commit_before && incident->commit_after &&
        !text_equal(incident->commit_before, incident->commit_after))
        range = arena_printf(arena, " Commits: %s..%s",
                             display_value(arena, "commit", incident->commit_before),
                             display_value(arena, "commit", incident->commit_after));
    return arena_printf(arena, "%s%s. %s%s", incident->title, size, incident->evidence, range);
}

static void add_names(struct arena *arena, struct value *alert, const char *key,
                      const char *const *names, size_t count)
{
    struct value *list = value_add(arena, alert, key, VALUE_LIST);
    for (size_t i = 0; i < MIN(count, MAX_NAMES); i++)
        value_add_text(arena, list, NULL, names[i]);
}

static struct value *describe(struct arena *arena, const struct incident *incident)
{
    struct value *alert = alert_new(arena, ALERT_INCIDENT, incident->id.text, incident->time_ms);
    member_add_time(arena, alert, "last_date", incident->last_ms);
    value_add_text(arena, alert, "cause", cause_name(incident->cause));
    value_add_text(arena, alert, "verdict", verdict_name(incident->verdict));
    value_add_number(arena, alert, "series", (double)incident->changes.count);
    const struct change *typical = incident_typical_change(incident);
    double pct = change_pct(typical->before, typical->after);
    if (isfinite(pct))
        value_add_number(arena, alert, "change_pct", pct);
    value_add_text(arena, alert, "change_kind", change_kind_names[typical->kind]);
    value_add_number(arena, alert, "priority", incident->priority);
    add_names(arena, alert, "hosts", incident->hosts.items, incident->hosts.count);
    add_names(arena, alert, "suites", incident->suites.items, incident->suites.count);
    value_add_text(arena, alert, "commit_before", incident->commit_before);
    value_add_text(arena, alert, "commit_after", incident->commit_after);
    if (incident->proof)
        value_add_copy(arena, alert, "proof", proof_describe(arena, incident->proof));
    value_add_text(arena, alert, "text", put_in_words(arena, incident, pct));
    return alert;
}

static struct active_problem as_problem(const struct problem_search *detector,
                                        const struct incident *incident)
{
    struct arena *arena = detector->arena;
    const struct value *acknowledgement = triage_acknowledgement(&detector->triage, incident),
                       *mute = triage_incident_mute(&detector->triage, incident);
    struct value *alert = describe(arena, incident);
    value_add_copy(arena, alert, "acknowledged", acknowledgement);
    value_add_copy(arena, alert, "muted", mute);
    const char **aliases = arena_new(arena, incident->aliases.count + 1, sizeof *aliases);
    for (size_t i = 0; i < incident->aliases.count; i++)
        aliases[i] = arena_text(arena, incident->aliases.items[i].text);
    return (struct active_problem){alert, aliases, acknowledgement || mute, .from_records = true};
}

static bool is_past(const struct problem_search *detector, int64_t time_ms)
{
    return time_ms < detector->window.now_ms - detector->max_age_ms;
}

/* A change is news when it is confirmed, which in a suite that seldom runs is long after it
 * happened. */
static bool is_old(const struct problem_search *detector, const struct incident *incident)
{
    return is_past(detector, MAX(incident->last_ms, incident->sure_ms));
}

struct incident_search {
    struct problem_search *detector;
    struct footprint_search footprints;
    const struct footprint **of_old; /* for each incident; made on first use */
};

/* An imported history's incidents have had no episodes, so they count as they are now. */
static bool is_splinter_of_old(struct incident_search *search, const struct incident *incident)
{
    struct problem_search *detector = search->detector;
    const struct findings *findings = search->footprints.findings;
    if (incident->proof || !is_past(detector, incident->last_ms))
        return false;
    for (size_t i = 0; i < findings->incidents.count; i++) {
        const struct incident *old = findings->incidents.items[i];
        if (!is_old(detector, old) || !footprint_may_reach(old, incident))
            continue;
        if (!search->of_old[i])
            search->of_old[i] = footprint_of(old, detector->arena);
        if (footprint_covers(&search->footprints, search->of_old[i], incident))
            return true;
    }
    return false;
}

static const char *find_origin(struct incident_search *search, const struct incident *incident)
{
    const footprint_list *told = &search->detector->footprints;
    for (size_t i = 0; !incident->proof && i < told->count; i++)
        if (footprint_covers(&search->footprints, &told->items[i], incident))
            return told->items[i].name;
    return NULL;
}

static void add_incident(struct incident_search *search, const struct incident *incident)
{
    struct problem_search *detector = search->detector;
    bool has_aged = is_old(detector, incident) || is_splinter_of_old(search, incident);
    if (has_aged && !detector->with_old)
        return;
    struct active_problem problem = as_problem(detector, incident);
    problem.is_old = has_aged;
    if (detector->episodes.cursors.count && incident->confirmed) {
        problem.footprint = footprint_of(incident, detector->arena);
        problem.splinter_of = find_origin(search, incident);
    }
    if (incident->confirmed)
        *arena_push(detector->arena, &detector->found.all) = problem;
    else if (!problem.silenced)
        value_add_copy(detector->arena, detector->suspects, NULL, problem.alert);
}

bool detect_incidents(struct problem_search *detector, struct error *err)
{
    struct filter filter = FILTER_ALL;
    filter.shapes = detector->analysis->shapes;
    struct findings findings = {0};
    bool ok = findings_read(detector->view, &filter, detector->analysis, &findings, err);
    detector->suspects = value_new(detector->arena, VALUE_LIST);
    findings_sort_by_priority(&findings);
    struct incident_search search = {detector, {&findings}};
    search.of_old = arena_new(detector->arena, findings.incidents.count, sizeof(void *));
    if (detector->episodes.cursors.count)
        detector->footprints = footprints_read(detector->view, detector->arena);
    for (size_t i = 0; ok && i < findings.incidents.count; i++) {
        const struct incident *incident = findings.incidents.items[i];
        if (!is_watched(detector, incident))
            continue;
        if (incident->undone_ms != TIME_UNKNOWN) {
            if (incident->proof && incident->proof->undone_by &&
                !is_past(detector, incident->undone_ms))
                *arena_push(detector->arena, &detector->found.undone) =
                    as_problem(detector, incident);
            continue;
        }
        add_incident(&search, incident);
    }
    free(search.footprints.by_series.items);
    findings_free(&findings);
    return ok;
}
