#include "agent/analysis/changes/picks_read.h"

#include "agent/analysis/changes/incidents.h"
#include "agent/analysis/changes/series.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"

#include <stdlib.h>

struct picker {
    const struct filter *filter;
    const struct store_changes *all;
    struct findings *findings;
    bool by_cohort;                /* the filter takes or leaves a cohort's cases as a whole */
    struct hash_map changed;       /* the labels that have changes */
    struct hash_map cases;         /* those of them that pass, with 1 if that depends on the run */
    struct hash_map sought, found; /* the records at changes, and those of them that pass */
};

/* Several commits may share a time. A drift or a taint may go by the record at either end. */
static struct hash record_key(struct hash labels_hash, int64_t time_ms, const char *commit)
{
    return hash_join_text(hash_join(labels_hash, hash_of_ids((uint64_t)time_ms, 0)), commit);
}

static struct hash key_at(const struct change *change, int64_t time_ms)
{
    return record_key(change->evidence->labels_hash, time_ms,
                      change->kind == CHANGE_STEP ? change->commit_after : NULL);
}

static bool has(const struct hash_map *set, struct hash key)
{
    return hash_map_get(set, key, &(size_t){0});
}

static bool take_rows(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct picker *picker = context;
    for (size_t row = 0; row < rows->count; row++) {
        const char *commits[] = {view_run(rows->view, rows->origin[row])->commit, NULL};
        for (size_t i = 0; i < COUNT_OF(commits); i++) {
            struct hash key = record_key(rows->stored->labels_hash, rows->time_ms[row], commits[i]);
            if (has(&picker->sought, key))
                hash_map_intern(&picker->found, key, 0);
        }
    }
    return true;
}

static void seek_changes(struct picker *picker)
{
    const struct findings *whole = &picker->all->whole;
    for (size_t i = 0; i < whole->changes.count; i++)
        hash_map_intern(&picker->changed, whole->changes.items[i]->evidence->labels_hash, 0);
}

static void seek_records(struct picker *picker)
{
    const struct findings *whole = &picker->all->whole;
    for (size_t i = 0; i < whole->changes.count; i++) {
        const struct change *change = whole->changes.items[i];
        hash_map_intern(&picker->sought, key_at(change, change->time_ms), 0);
        hash_map_intern(&picker->sought, key_at(change, change->end_ms), 0);
    }
}

static void count_series(struct picker *picker, const struct stored_case *stored,
                         const struct window_changes *latest, struct hash_map *counted)
{
    struct metric_range range = case_metric_range(stored, picker->filter);
    for (size_t metric = range.first; metric < range.end; metric++) {
        uint64_t key = series_key(stored->labels_hash, metric_identity(&stored->metrics[metric]));
        size_t known = counted->count;
        if (hash_map_intern(counted, hash_of_ids(key, 0), known) < known)
            continue;
        picker->findings->series++;
        picker->findings->judged += window_changes_judged(latest, key);
    }
}

static bool take_cases(void *context, const struct selection *selection, struct error *err)
{
    struct picker *picker = context;
    struct arena arena = {0};
    struct hash_map counted = {0};
    const struct extent *extents = view_extents(selection, &arena);
    bool by_record = false;
    for (size_t i = 0; i < selection->cases.count; i++) {
        const struct stored_case *stored = selection->cases.items[i].stored;
        const struct labels *labels = &stored->labels;
        const struct window_changes *latest =
            store_changes_latest(picker->all, labels_get(labels, "suite"),
                                 labels_get(labels, "branch"), labels_get(labels, "host"));
        if (!extents[i].records || !latest)
            continue;
        bool by_row = selection->cases.items[i].row_conditions != 0;
        by_record |= by_row;
        if (has(&picker->changed, stored->labels_hash))
            hash_map_intern(&picker->cases, stored->labels_hash, by_row);
        count_series(picker, stored, latest, &counted);
    }
    hash_map_free(&counted);
    arena_free(&arena);
    if (by_record && !picker->sought.count)
        seek_records(picker);
    return !by_record || view_scan(selection, take_rows, picker, err);
}

static bool asks_only_for_times(const struct filter *filter)
{
    return !filter->metric && !filter->conditions.count && !filter->without_tainted;
}

static bool picks_by_cohort(struct view *view, const struct filter *filter)
{
    for (size_t i = 0; i < filter->conditions.count; i++) {
        const char *key = filter->conditions.items[i].key;
        if (!(text_equal(key, "suite") || text_equal(key, "branch")) || view_key_varies(view, key))
            return false;
    }
    return !filter->metric && !filter->without_tainted;
}

static bool admits(const struct filter *filter, const char *suite, const char *branch)
{
    for (size_t i = 0; i < filter->conditions.count; i++) {
        const struct condition *condition = &filter->conditions.items[i];
        if (!condition_accepts(condition, text_equal(condition->key, "suite") ? suite : branch))
            return false;
    }
    return true;
}

/* Mostly the series that have results in a range are just those that are active. */
static bool counts_at_once(void *context, const struct cohort *cohort)
{
    struct picker *picker = context;
    int64_t from_ms = picker->filter->from_ms;
    const struct window_changes *latest = store_changes_latest(
        picker->all, cohort->suite, cohort->branch, cohort->hosts.items[0].name);
    if (!latest || (picker->by_cohort && !admits(picker->filter, cohort->suite, cohort->branch)))
        return true;
    if (picker->by_cohort && from_ms <= 0) {
        picker->findings->series += latest->series;
        picker->findings->judged += latest->series - latest->short_series.count;
        return true;
    }
    if (!picker->by_cohort || from_ms > latest->all_active_ms ||
        (from_ms < latest->window.new_ms && latest->active < latest->series))
        return false;
    picker->findings->series += latest->active;
    picker->findings->judged += latest->active_judged;
    return true;
}

static bool is_picked(const struct picker *picker, const struct change *change)
{
    const struct filter *filter = picker->filter;
    if (change->end_ms < filter->from_ms ||
        (filter->without_tainted && change->kind == CHANGE_TAINT) ||
        (filter->metric && !text_equal(filter->metric, change->metric)))
        return false;
    if (picker->by_cohort)
        return admits(filter, change->evidence->suite, change->evidence->branch);
    size_t by_record = 0;
    if (!hash_map_get(&picker->cases, change->evidence->labels_hash, &by_record))
        return false;
    return !by_record || has(&picker->found, key_at(change, change->time_ms)) ||
           has(&picker->found, key_at(change, change->end_ms));
}

/* Adds the incident's picked changes too. */
static void pick_incident(const struct picker *picker, const struct incident *whole,
                          struct findings *findings)
{
    size_t first = findings->changes.count;
    for (size_t i = 0; i < whole->changes.count; i++) {
        changes_fetch_ahead(whole->changes.items + i, whole->changes.count - i, true);
        if (is_picked(picker, whole->changes.items[i]))
            *array_push(&findings->changes) = whole->changes.items[i];
    }
    size_t count = findings->changes.count - first;
    if (count)
        *array_push(&findings->incidents) =
            count == whole->changes.count
                ? whole
                : incident_narrow(&findings->arena, whole, findings->changes.items + first, count);
}

static void pick_all(struct findings *whole, struct findings *findings)
{
    for (size_t i = 0; i < whole->changes.count; i++)
        *array_push(&findings->changes) = whole->changes.items[i];
    for (size_t i = 0; i < whole->incidents.count; i++)
        *array_push(&findings->incidents) = whole->incidents.items[i];
    findings->whole = whole;
    findings->series = whole->series;
    findings->judged = whole->judged;
}

bool picks_read(struct store_survey *survey, const struct filter *filter, struct store_changes *all,
                struct findings *findings, struct error *err)
{
    struct findings *whole = &all->whole;
    if (asks_only_for_times(filter) && filter->from_ms <= 0) {
        pick_all(whole, findings);
        return true;
    }
    struct filter results = *filter;
    results.only_ok = true;
    filter_prefer_results(&results);
    struct picker picker = {filter, all, findings, picks_by_cohort(survey->relay.view, filter)};
    if (!picker.by_cohort)
        seek_changes(&picker);
    bool ok = survey_select(survey, &results, counts_at_once, take_cases, &picker, err);
    for (size_t i = 0; i < whole->incidents.count; i++)
        pick_incident(&picker, whole->incidents.items[i], findings);
    for (size_t i = 0; i < whole->changes.count; i++)
        if (!whole->changes.items[i]->incident && is_picked(&picker, whole->changes.items[i]))
            *array_push(&findings->changes) = whole->changes.items[i];
    findings_sort_incidents(findings);
    hash_map_free(&picker.changed);
    hash_map_free(&picker.cases);
    hash_map_free(&picker.sought);
    hash_map_free(&picker.found);
    return ok;
}
