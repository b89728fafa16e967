#include "agent/analysis/gather/summary_course.h"

#include "agent/analysis/gains.h"
#include "agent/analysis/gather/marks.h"
#include "agent/analysis/gather/observe.h"
#include "proto/base/text.h"

#include <stdlib.h>

/* A series' value in the last bucket that it had one. */
struct last_value {
    const struct stored_metric *metric;
    double value;
    enum direction direction;
};

struct walker {
    const struct course_query *query;
    struct view *view;
    struct arena *arena, scratch;
    struct summary_course *course;
    size_t bucket_count;
    struct hash_map series_positions, bucket_positions;
    const struct stored_case *planned;
    struct score_plan plan;

    /* Of the set of labels under way. */
    size_t series, next_bucket;
    ARRAY(struct last_value) last_values;
    struct gains gains;
};

static bool is_ok(struct mark mark)
{
    return row_status(mark.pick->flags) == STATUS_OK;
}

/* It is usually at the position `likely`. */
static struct last_value *find_last_value(struct walker *w, const struct stored_metric *metric,
                                          size_t likely)
{
    struct last_value *all = w->last_values.items, *last = NULL;
    if (likely < w->last_values.count && all[likely].metric == metric)
        return &all[likely];
    for (size_t i = 0; !last && i < w->last_values.count; i++)
        last = metric_compare(all[i].metric, metric) ? NULL : &all[i];
    struct conversion conversion;
    if (!last)
        last = array_push(&w->last_values);
    else if (unit_conversion(last->metric->unit, metric->unit, &conversion))
        last->value = unit_convert(conversion, last->value);
    const char *only = w->query->filter.metric;
    last->metric = metric;
    last->direction = only && !text_equal(only, metric->name)
                          ? DIRECTION_UNKNOWN
                          : analysis_direction(w->query->config, metric->name, metric->direction);
    return last;
}

/* Takes the values of the case's metric at `position` in the last `count` buckets. */
static void add_values(struct walker *w, const struct stored_metric *metric, size_t position,
                       const double *values, size_t count)
{
    struct last_value *last = find_last_value(w, metric, position);
    gains_add(&w->gains, last->direction, last->value, values, count);
    last->value = values[count - 1];
}

static size_t find_bucket(struct walker *w, struct course_series *series, int64_t start_ms)
{
    size_t position = hash_map_intern(
        &w->bucket_positions, hash_of_ids(w->series, (uint64_t)start_ms), series->buckets.count);
    if (position == series->buckets.count) {
        struct course_bucket *fresh = arena_new(w->arena, 1, sizeof *fresh);
        fresh->start_ms = start_ms;
        *arena_push(w->arena, &series->buckets) = fresh;
        w->bucket_count++;
    }
    return position;
}

/* Buckets were mostly made in order of time, so the next is tried first. */
static inline struct scoreboard *enter_bucket(struct walker *w, int64_t start_ms)
{
    struct course_series *series = &w->course->series.items[w->series];
    size_t position = w->next_bucket;
    if (position >= series->buckets.count || series->buckets.items[position]->start_ms != start_ms)
        position = find_bucket(w, series, start_ms);
    w->next_bucket = position + 1;
    gains_open(&w->gains, &series->buckets.items[position]->gain);
    return &series->buckets.items[position]->board;
}

static const double *values_of(struct arena *arena, struct mark mark)
{
    size_t count = mark.stint->stored->metric_count;
    double *values = arena_new(arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = *mark_value(mark, i);
    return values;
}

static struct observation *observe_mark(struct walker *w, struct mark mark)
{
    const struct stint *stint = mark.stint;
    const struct pick *pick = mark.pick;
    uint64_t key = stint->details_keys ? stint->details_keys[pick - stint->picks] : 0;
    struct observation observation = {stint->stored,
                                      view_run(w->view, pick->origin),
                                      pick->time_ms,
                                      pick->flags,
                                      values_of(&w->scratch, mark),
                                      {key ? stint->stored : NULL, pick->origin, key}};
    return arena_copy(&w->scratch, &observation, sizeof observation);
}

/* Of each case, the newest that are ok and the newest that failed. */
static observation_refs newest_of(struct walker *w, const struct mark *marks, size_t count)
{
    observation_refs kept = {0};
    ARRAY(struct mark) kinds = {0};
    for (size_t i = count; i-- > 0;) {
        size_t kind = 0;
        while (kind < kinds.count && (kinds.items[kind].stint->stored != marks[i].stint->stored ||
                                      is_ok(kinds.items[kind]) != is_ok(marks[i])))
            kind++;
        if (kind == kinds.count)
            *arena_push(&w->scratch, &kinds) = marks[i];
        else if (kinds.items[kind].pick->time_ms > marks[i].pick->time_ms)
            continue;
        *arena_push(&w->scratch, &kept) = observe_mark(w, marks[i]);
    }
    return kept;
}

/* Takes the marks of the first bucket, and returns how many they are. */
static size_t add_bucket(struct walker *w, const struct mark *marks, size_t available)
{
    size_t count = 1;
    while (count < available && marks[count].pick->start_ms == marks->pick->start_ms)
        count++;
    arena_reset(&w->scratch);
    observation_refs all = newest_of(w, marks, count), unexplained = {0};
    for (size_t i = 0; all.count > 1 && i < all.count; i++)
        if (observation_is_failure(all.items[i]))
            *array_push(&unexplained) = all.items[i];
    observations_load_details(w->view, &w->scratch, &unexplained);
    struct outlook outlook = outlook_of(&w->scratch, all.items, all.count, NULL);
    if (score_wants_reason(&outlook))
        *array_push(&unexplained) = outlook.passed;
    observations_load_details(w->view, &w->scratch, &unexplained);
    struct score score = score_of_outlook(&outlook);
    scoreboard_add(enter_bucket(w, marks->pick->start_ms), &score);
    for (size_t i = 0; !outlook.failure && i < outlook.count; i++)
        if (!outlook.estimates[i].tainted)
            add_values(w, outlook.estimates[i].metric, i, &outlook.estimates[i].value, 1);
    return count;
}

/* How many marks in a row are ok, of one stint, tainted alike, and alone in their buckets. */
static size_t count_plain(const struct mark *marks, size_t available)
{
    uint64_t wanted = STATUS_OK | (marks->pick->flags & ROW_TAINTED);
    size_t count = 0;
    while (
        count < available && marks[count].stint == marks->stint &&
        (marks[count].pick->flags & (ROW_STATUS_MASK | ROW_TAINTED)) == wanted &&
        (count + 1 == available || marks[count + 1].pick->start_ms != marks[count].pick->start_ms))
        count++;
    return count;
}

/* What add_bucket() would do for the usual marks, a metric at a time. Returns how many it took. */
static size_t add_plain_buckets(struct walker *w, const struct mark *marks, size_t available)
{
    const struct stored_case *stored = marks->stint->stored;
    if (w->planned != stored)
        w->plan = score_plan_of(w->planned = stored);
    size_t count = w->plan.has_accuracy ? 0 : count_plain(marks, available);
    bool tainted = marks->pick->flags & ROW_TAINTED;
    for (size_t i = 0; i < count; i++) {
        if (w->bucket_count > COURSE_MAX_BUCKETS)
            return available;
        if (w->plan.has_figures)
            arena_reset(&w->scratch);
        scoreboard_add_record(enter_bucket(w, marks[i].pick->start_ms), &w->plan,
                              w->plan.has_figures ? values_of(&w->scratch, marks[i]) : NULL,
                              tainted);
    }
    for (size_t i = 0; count && !tainted && i < stored->metric_count; i++)
        add_values(w, &stored->metrics[i], i, mark_value(*marks, i), count);
    return count;
}

static bool walk_marks(void *context, const struct mark *marks, size_t count, struct error *err)
{
    struct walker *w = context;
    const struct stored_case *stored = marks->stint->stored;
    struct hash hash;
    if (!grouping_hash(&w->query->grouping, stored, &stored->labels, &hash))
        return true;
    w->series = hash_map_intern(&w->series_positions, hash, w->course->series.count);
    if (w->series == w->course->series.count)
        arena_push(w->arena, &w->course->series)->labels =
            grouping_labels(w->arena, &w->query->grouping, stored, &stored->labels);
    w->next_bucket = w->last_values.count = 0;
    gains_reset(&w->gains, count);
    for (size_t at = 0; at < count && w->bucket_count <= COURSE_MAX_BUCKETS;) {
        size_t plain = add_plain_buckets(w, marks + at, count - at);
        at += plain ? plain : add_bucket(w, marks + at, count - at);
    }
    gains_settle(&w->gains);
    return w->bucket_count <= COURSE_MAX_BUCKETS || marks_refuse_size(err);
}

static bool widen_span(void *span, struct rows *rows, struct error *err)
{
    (void)err;
    struct bucket *so_far = span;
    so_far->start_ms = MIN(so_far->start_ms, rows->time_ms[0]);
    so_far->end_ms = MAX(so_far->end_ms, rows->time_ms[rows->count - 1]);
    return true;
}

static bool choose_granularity(struct walker *w, const struct selection *selection,
                               struct error *err)
{
    struct bucket span = {TIME_MAX_MS, 0};
    if (w->course->granularity != GRANULARITY_AUTO)
        return true;
    if (!view_scan(selection, widen_span, &span, err))
        return false;
    w->course->granularity =
        rollup_auto_granularity(&w->query->filter, span.start_ms, span.end_ms, w->query->now_ms);
    return true;
}

static int compare_buckets(const void *a, const void *b)
{
    return COMPARE((*(struct course_bucket *const *)a)->start_ms,
                   (*(struct course_bucket *const *)b)->start_ms);
}

static int compare_series(const void *a, const void *b)
{
    return labels_compare(&((const struct course_series *)a)->labels,
                          &((const struct course_series *)b)->labels);
}

bool summary_course_gather(struct view *view, const struct course_query *query, struct arena *arena,
                           struct summary_course *course, struct error *err)
{
    *course = (struct summary_course){query->granularity};
    struct filter filter = query->filter;
    filter.metric = NULL; /* failures have none */
    struct selection selection = view_select(view, &filter);
    struct walker w = {query, view, arena, .course = course};
    bool ok = choose_granularity(&w, &selection, err) &&
              marks_visit(&selection, course->granularity, walk_marks, &w, err);
    for (size_t i = 0; i < course->series.count; i++)
        array_sort(course->series.items[i].buckets.items, course->series.items[i].buckets.count,
                   sizeof(struct course_bucket *), compare_buckets);
    array_sort(course->series.items, course->series.count, sizeof *course->series.items,
               compare_series);
    hash_map_free(&w.series_positions);
    hash_map_free(&w.bucket_positions);
    arena_free(&w.scratch);
    free(w.last_values.items);
    gains_free(&w.gains);
    return ok;
}
