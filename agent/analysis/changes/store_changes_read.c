#include "agent/analysis/changes/store_changes_read.h"

#include "agent/analysis/changes/incident_keys.h"
#include "agent/analysis/changes/incidents.h"
#include "agent/analysis/changes/witnesses.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    UNDO_LOOKBACK = 16
};

static struct hash host_key(const char *suite, const char *branch, const char *host)
{
    return hash_join_text(hash_join_text(hash_join_text((struct hash){0}, suite), branch), host);
}

const struct window_changes *store_changes_latest(const struct store_changes *all,
                                                  const char *suite, const char *branch,
                                                  const char *host)
{
    size_t at;
    return hash_map_get(&all->positions, host_key(suite, branch, host), &at) ? all->latest.items[at]
                                                                             : NULL;
}

/* Takes each window from the shelf, unless its results or those before it have changed. */
static bool add_cohort(struct store_changes *all, struct store_survey *survey,
                       const struct filter *scope, const struct cohort *cohort, struct error *err)
{
    struct window_question question = {scope, survey->config, &all->run_table, cohort};
    window_list windows = windows_plan(&cohort->days);
    for (size_t i = 0; i < windows.count && (i == 0 || question.earlier); i++) {
        struct window window = question.window = windows.items[i];
        void **kept = shelf_place(&all->windows, hash_join(cohort_version(cohort, window.to_ms),
                                                           hash_bytes(&window, sizeof window)));
        if (!*kept)
            *kept = window_changes_read(view_relay_next(&survey->relay), &question, err);
        question.earlier = *kept;
        if (question.earlier)
            *array_push(&all->orders) = question.earlier->commits;
    }
    free(windows.items);
    if (!question.earlier)
        return false;
    for (size_t i = 0; i < cohort->hosts.count; i++)
        hash_map_intern(&all->positions,
                        host_key(cohort->suite, cohort->branch, cohort->hosts.items[i].name),
                        all->latest.count);
    *array_push(&all->latest) = question.earlier;
    return true;
}

static void forget_cohorts(struct store_changes *all)
{
    findings_free(&all->whole);
    arena_free(&all->memos);
    hash_map_free(&all->positions);
    all->is_concluded = false;
    all->stamp = 0;
    all->latest.count = all->orders.count = 0;
}

static bool add_cohorts(struct store_changes *all, struct store_survey *survey,
                        const struct filter *scope, struct error *err)
{
    forget_cohorts(all);
    for (size_t i = 0; i < survey->cohorts.count; i++)
        if (!add_cohort(all, survey, scope, &survey->cohorts.items[i], err))
            return false;
    shelf_sweep(&all->windows, window_changes_free);
    all->stamp = survey->stamp;
    return true;
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    struct store_changes *all = state;
    struct filter scope = FILTER_ALL;
    scope.shapes = survey->config->shapes;
    return all->stamp == survey->stamp || add_cohorts(all, survey, &scope, err);
}

/* The last change undoes an earlier one if it brings the level most of the way back, or if it is
 * that change in reverse, whatever else has happened since. */
static void mark_undone(struct change **changes, size_t count)
{
    const struct change *last = changes[count - 1];
    bool reversed = false;
    for (size_t i = count - 1; last->confirmed && i-- > count - MIN(count, UNDO_LOOKBACK);) {
        struct change *change = changes[i];
        double ratio = -last->evidence->size / change->evidence->size;
        if (change->evidence->undone_by || ratio <= 0)
            continue;
        bool back = (last->after - change->before) / (change->after - change->before) < 1.0 / 3;
        if (back || (!reversed && fabs(ratio - 1) < 0.25)) {
            change->evidence->undone_by = last;
            reversed = true;
        }
    }
}

static void take_place(struct change *change, const struct run_table *run_table)
{
    const struct change_place *place = change_place(change);
    change->time_ms = place->after_ms;
    change->end_ms = change->kind == CHANGE_STEP ? place->after_ms : change->end_ms;
    change->before_ms = place->before_ms;
    change->commit_after = run_table->runs.items[place->after_run].run->commit;
    change->scheduled = run_table->runs.items[place->after_run].run->kind == RUN_SCHEDULED;
    if (place->before_ms != TIME_UNKNOWN)
        change->commit_before = run_table->runs.items[place->before_run].run->commit;
    const struct change *undoing = change->evidence->undone_by;
    if (change->kind != CHANGE_TAINT)
        change->undone_ms = undoing ? change_place(undoing)->after_ms : TIME_UNKNOWN;
}

/* Each change is at its own place again, since its window may have been part of other answers. */
static void gather(const struct window_changes *window, change_list *changes)
{
    for (size_t i = 0; i < window->changes.count; i++) {
        struct change *change = *array_push(changes) = change_list_next(&window->changes, i);
        change->incident = NULL;
        change->evidence->chosen = change->evidence->own_place;
        change->evidence->undone_by = NULL;
    }
}

static void mark_all_undone(const change_list *changes)
{
    change_list levels = {0}; /* the steps and drifts of one series */
    for (size_t i = 0; i < changes->count; i++) {
        struct change *change = change_list_next(changes, i);
        if (change->kind == CHANGE_TAINT)
            continue;
        if (levels.count && levels.items[0]->evidence->series_key != change->evidence->series_key)
            levels.count = 0;
        *array_push(&levels) = change;
        mark_undone(levels.items, levels.count);
    }
    free(levels.items);
}

static void conclude(void *state)
{
    struct store_changes *all = state;
    if (all->is_concluded)
        return;
    change_list changes = {0};
    for (size_t i = 0; i < all->latest.count; i++) {
        const struct window_changes *window = all->latest.items[i];
        all->whole.series += window->series;
        all->whole.judged += window->series - window->short_series.count;
        gather(window, &changes);
    }
    witnesses_hear(&changes, &all->run_table, &all->whole.arena);
    mark_all_undone(&changes);
    run_table_order(&all->run_table, &all->orders);
    incident_keys_assign(&changes, &all->run_table);
    for (size_t i = 0; i < changes.count; i++) {
        take_place(change_list_next(&changes, i), &all->run_table);
        *array_push(&all->whole.changes) = changes.items[i];
    }
    incidents_make(&changes, &all->run_table, &all->whole);
    findings_sort_incidents(&all->whole);
    free(changes.items);
    all->is_concluded = true;
}

static void clear(void *state)
{
    struct store_changes *all = state;
    forget_cohorts(all);
    shelf_free(&all->windows, window_changes_free);
    free(all->latest.items);
    free(all->orders.items);
    run_table_free(&all->run_table);
    *all = (struct store_changes){0};
}

const struct kept_subject store_changes_subject = {sizeof(struct store_changes), .update = update,
                                                   .conclude = conclude, .clear = clear};

/* Other cohorts can move a change, but only to another of its places. */
static bool may_reach(const struct change *change, int64_t from_ms)
{
    for (size_t i = 0; i < change->evidence->place_count; i++)
        if (change->evidence->places[i].after_ms >= from_ms)
            return true;
    return change->end_ms >= from_ms;
}

static bool may_pick_a_change(const struct store_changes *all, const struct filter *picks,
                              const struct hash_map *cases)
{
    for (size_t i = 0; i < all->latest.count; i++) {
        const change_list *changes = &all->latest.items[i]->changes;
        for (size_t j = 0; j < changes->count; j++) {
            const struct change *change = changes->items[j];
            if (hash_map_get(cases, change->evidence->labels_hash, &(size_t){0}) &&
                (!picks->metric || text_equal(picks->metric, change->metric)) &&
                may_reach(change, picks->from_ms))
                return true;
        }
    }
    return false;
}

struct picked_cases {
    struct hash_map cases, hosts;
};

static bool note_picked(void *context, const struct selection *selection, struct error *err)
{
    (void)err;
    struct picked_cases *picked = context;
    for (size_t i = 0; i < selection->cases.count; i++) {
        const struct stored_case *stored = selection->cases.items[i].stored;
        hash_map_intern(&picked->cases, stored->labels_hash, 0);
        hash_map_intern(&picked->hosts,
                        host_key(labels_get(&stored->labels, "suite"),
                                 labels_get(&stored->labels, "branch"),
                                 labels_get(&stored->labels, "host")),
                        0);
    }
    return true;
}

static bool is_picked(const struct picked_cases *picked, const struct cohort *cohort)
{
    for (size_t i = 0; i < cohort->hosts.count; i++)
        if (hash_map_get(&picked->hosts,
                         host_key(cohort->suite, cohort->branch, cohort->hosts.items[i].name),
                         &(size_t){0}))
            return true;
    return false;
}

bool store_changes_read_once(struct store_changes *all, struct store_survey *survey,
                             const struct filter *scope, struct filter picks, struct error *err)
{
    bool picks_all = !picks.metric && !picks.conditions.count;
    struct picked_cases picked = {0};
    filter_prefer_results(&picks);
    bool ok = picks_all || survey_select(survey, &picks, NULL, note_picked, &picked, err);
    for (size_t i = 0; ok && i < survey->cohorts.count; i++)
        if (is_picked(&picked, &survey->cohorts.items[i]))
            ok = add_cohort(all, survey, scope, &survey->cohorts.items[i], err);
    if (ok && (picks_all || may_pick_a_change(all, &picks, &picked.cases)))
        ok = add_cohorts(all, survey, scope, err);
    hash_map_free(&picked.cases);
    hash_map_free(&picked.hosts);
    if (ok)
        conclude(all);
    return ok;
}
