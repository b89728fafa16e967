#include "agent/analysis/changes/proved_changes_read.h"

#include "agent/analysis/cohorts/view_relay.h"
#include "agent/analysis/proofs_read.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    POINTS_TO_UNDO = 3, /* in a row, where no agent has said so */
    HOSTS_A_SCAN = 32,
};

struct later_point {
    int64_t time_ms;
    bool is_back;
};

struct sought_series {
    const struct proof *proof;
    const struct proved_series *series;
    size_t next; /* of the same case, from 1 */
    bool is_stored, is_picked, is_scheduled;
    ARRAY(struct later_point) later;
};

struct proved_search {
    const struct filter *filter;
    struct arena arena;
    ARRAY(struct sought_series) all;
    struct hash_map first_by_case;
};

static void seek(struct proved_search *search, const struct proof *proof,
                 const struct proved_series *series)
{
    size_t at = search->all.count;
    size_t first = hash_map_intern(&search->first_by_case, labels_hash(&series->labels), at);
    *arena_push(&search->arena, &search->all) = (struct sought_series){proof, series};
    if (first == at)
        return;
    search->all.items[at].next = search->all.items[first].next;
    search->all.items[first].next = at + 1;
}

static bool is_picked(const struct filter *filter, const struct proved_series *series,
                      const struct rows *rows, size_t row)
{
    for (size_t i = 0; i < filter->conditions.count; i++) {
        const struct condition *condition = &filter->conditions.items[i];
        char scratch[RUN_ID_BYTES];
        if (!condition_accepts(condition, rows_label(rows, row, condition->key, scratch)))
            return false;
    }
    return series->time_ms >= filter->from_ms &&
           (!filter->metric || strcmp(filter->metric, series->metric) == 0);
}

/* Two thirds of the way, which another change that came with this one must go too. */
static bool is_back(const struct proved_series *series, double value)
{
    double excess = (value - series->baseline) * (series->direction == DIRECTION_LOWER ? 1 : -1);
    return series->failure || excess < fabs(series->after - series->before) / 3;
}

static void take_series(struct proved_search *search, struct sought_series *sought,
                        struct rows *rows)
{
    const struct proved_series *series = sought->series;
    int metric = case_metric(rows->stored, series->metric);
    struct conversion conversion;
    if (metric < 0 ||
        !unit_conversion(rows->stored->metrics[metric].unit, series->unit, &conversion))
        return;
    const double *values = rows_values(rows, (size_t)metric);
    for (size_t row = 0; row < rows->count; row++) {
        int64_t time_ms = rows->time_ms[row];
        if (time_ms == (series->failure ? series->before_ms : series->time_ms)) {
            sought->is_stored = true;
            sought->is_picked = is_picked(search->filter, series, rows, row);
            sought->is_scheduled = view_run(rows->view, rows->origin[row])->kind == RUN_SCHEDULED;
        } else if (time_ms > series->time_ms && !(rows->flags[row] & ROW_TAINTED) &&
                   view_run(rows->view, rows->origin[row])->kind != RUN_MANUAL) {
            *arena_push(&search->arena, &sought->later) = (struct later_point){
                time_ms, is_back(series, unit_convert(conversion, values[row]))};
        }
    }
}

static bool take_rows(void *context, struct rows *rows, struct error *err)
{
    (void)err;
    struct proved_search *search = context;
    size_t first = 0;
    hash_map_get(&search->first_by_case, rows->stored->labels_hash, &first);
    for (size_t at = first + 1; at; at = search->all.items[at - 1].next)
        take_series(search, &search->all.items[at - 1], rows);
    return true;
}

static bool scan(struct view *view, struct proved_search *search, struct filter filter,
                 struct error *err)
{
    struct selection selection = view_select(view, &filter);
    size_t kept = 0;
    for (size_t i = 0; i < selection.cases.count; i++)
        if (hash_map_get(&search->first_by_case, selection.cases.items[i].stored->labels_hash,
                         &(size_t){0}))
            selection.cases.items[kept++] = selection.cases.items[i];
    selection.cases.count = kept;
    return view_scan(&selection, take_rows, search, err) && view_ok(view, err);
}

static const char *label_of(const struct proved_series *series, const char *key)
{
    const char *value = labels_get(&series->labels, key);
    return value ? value : "";
}

static int compare_hosts(const void *a, const void *b)
{
    return strcmp(label_of(*(struct proved_series *const *)a, "host"),
                  label_of(*(struct proved_series *const *)b, "host"));
}

/* Returns how many values the key then has. A key of the environment would be asked of rows. */
static size_t admit(struct view *view, struct arena *arena, struct filter *filter, const char *key,
                    const char *value)
{
    const struct condition *known = filter_condition(filter, key);
    if (!known && view_key_varies(view, key))
        return 0;
    if (!known || text_find(value, known->any_of.items, known->any_of.count) < 0)
        filter_add(arena, filter, key, value, false);
    return filter_condition(filter, key)->any_of.count;
}

/* A few hosts at a time, since a wide fleet has too many cases for one view. */
static bool scan_hosts(struct view *view, struct proved_search *search, struct filter wide,
                       struct error *err)
{
    size_t count = search->all.count;
    const struct proved_series **all = arena_new(&search->arena, count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        all[i] = search->all.items[i].series;
    array_sort(all, count, sizeof(void *), compare_hosts);
    wide.only_ok = wide.without_probes = wide.without_telemetry = true;
    wide.from_ms = wide.to_ms;
    struct view_relay relay = {view, view};
    bool ok = true;
    for (size_t at = 0; ok && at < count;) {
        struct filter filter = wide;
        for (size_t hosts = 0;
             at < count && (hosts < HOSTS_A_SCAN || !compare_hosts(&all[at - 1], &all[at])); at++) {
            hosts = admit(view, &search->arena, &filter, "host", label_of(all[at], "host"));
            admit(view, &search->arena, &filter, "suite", label_of(all[at], "suite"));
            filter.from_ms = MIN(filter.from_ms, all[at]->before_ms);
        }
        ok = scan(view_relay_next(&relay), search, filter, err);
    }
    view_relay_end(&relay);
    return ok;
}

static int compare_points(const void *a, const void *b)
{
    return COMPARE(((const struct later_point *)a)->time_ms,
                   ((const struct later_point *)b)->time_ms);
}

static int64_t find_undoing(struct sought_series *sought)
{
    if (sought->proof->undone_by)
        return sought->proof->undone_by->series.items[0].time_ms;
    struct later_point *points = sought->later.items;
    array_sort(points, sought->later.count, sizeof *points, compare_points);
    for (size_t i = 0, in_a_row = 0; i < sought->later.count; i++) {
        in_a_row = points[i].is_back ? in_a_row + 1 : 0;
        if (in_a_row == POINTS_TO_UNDO)
            return points[i + 1 - in_a_row].time_ms;
    }
    return TIME_UNKNOWN;
}

static struct change *change_of(struct sought_series *sought, struct arena *arena)
{
    const struct proved_series *series = sought->series;
    struct change change = {
        .labels = &series->labels,
        .metric = series->metric,
        .unit = series->unit,
        .time_ms = series->time_ms,
        .before_ms = series->before_ms,
        .end_ms = series->time_ms,
        .sure_ms = sought->proof->date_ms,
        .undone_ms = find_undoing(sought),
        .before = series->before,
        .after = series->after,
        .commit_before = series->commit_before,
        .commit_after = series->commit_after,
        .direction = series->direction,
        .verdict = VERDICT_REGRESSED,
        .cause = cause_of_proof(sought->proof),
        .confirmed = true,
        .scheduled = sought->is_scheduled,
        .proof = sought->proof,
        .evidence = arena_new(arena, 1, sizeof(struct change_evidence)),
    };
    struct change_place place = {series->before_ms, series->time_ms, .chance = 1,
                                 .picked = sought->is_picked};
    change.evidence->places = arena_copy(arena, &place, sizeof place);
    change.evidence->place_count = 1;
    change_note_labels(&change);
    if (change.cause == CAUSE_ENVIRONMENT) {
        struct upgrade *upgrade = change.evidence->upgrade = arena_new(arena, 1, sizeof *upgrade);
        upgrade->place = place;
        upgrade->shifts.items = sought->proof->environment.items;
        upgrade->shifts.count = sought->proof->environment.count;
    }
    return arena_copy(arena, &change, sizeof change);
}

bool proved_changes_read(struct view *view, const struct filter *filter, struct arena *arena,
                         change_list *changes, struct error *err)
{
    struct proved_search search = {filter};
    struct filter wide = {.to_ms = filter->to_ms, .shapes = filter->shapes};
    proof_list proofs = proofs_read(view, &wide, arena);
    for (size_t i = 0; i < proofs.count; i++)
        for (size_t j = 0; j < proofs.items[i]->series.count; j++)
            seek(&search, proofs.items[i], &proofs.items[i]->series.items[j]);
    bool ok = scan_hosts(view, &search, wide, err);
    for (size_t i = 0; ok && i < search.all.count; i++)
        if (search.all.items[i].is_stored)
            *arena_push(arena, changes) = change_of(&search.all.items[i], arena);
    hash_map_free(&search.first_by_case);
    arena_free(&search.arena);
    return ok;
}
