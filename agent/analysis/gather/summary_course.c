/* A case's buckets must be walked in order of time, and a scan hands them out in order of arrival.
 * So the cases are scanned a slice at a time, and only that slice's marks are ever held. */
#include "agent/analysis/gather/summary_course.h"

#include "agent/analysis/gather/observe.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    SLICE_LABEL_SETS = 64,
    SLICE_MAX_VALUES = 8000000,
};

/* The newest record of one kind in a bucket. */
struct mark {
    int64_t start_ms, time_ms;
    uint64_t flags, origin, details_key;
    uint32_t position; /* of its case in the slice */
    uint32_t values;   /* where they start in its track */
};

/* The cases that have one set of labels. */
struct track {
    ARRAY(struct mark) marks;
    ARRAY(double) values;
};

struct member {
    struct selected_case selected;
    size_t track;
};

/* A series' value in the last bucket that it had one. */
struct level {
    const struct stored_metric *metric;
    double value;
    enum direction direction;
};

struct pick {
    int64_t start_ms;
    size_t row;
};

/* A product of ratios, which saves a logarithm for each. */
struct gain {
    double product, logarithms;
    uint64_t count;
    struct mean *total; /* its bucket's */
};

struct walker {
    const struct course_query *query;
    struct arena *arena, scratch;
    struct summary_course *course;
    struct selection slice;
    const struct member *members; /* of the slice */
    struct score_plan *plans;     /* likewise */
    struct track tracks[SLICE_LABEL_SETS];
    size_t held_values, bucket_count;
    struct hash_map series_positions, bucket_positions;
    uint64_t timeline;
    ARRAY(struct pick) picks;
    ARRAY(struct level) levels;
    ARRAY(struct gain) gains; /* of a track */
};

static bool is_ok(uint64_t flags)
{
    return row_status(flags) == STATUS_OK;
}

/* In each bucket, the rows at the newest time that is ok and at the newest that failed. */
static void pick_rows(struct walker *w, const struct rows *rows)
{
    w->timeline = rows->timeline;
    w->picks.count = 0;
    for (size_t first = 0, end = 0; first < rows->count; first = end) {
        struct bucket bucket = granularity_bucket(w->course->granularity, rows->time_ms[first]);
        int64_t newest_ms[2] = {-1, -1};
        for (; end < rows->count && rows->time_ms[end] < bucket.end_ms; end++)
            if (row_status(rows->flags[end]) != STATUS_SKIPPED)
                newest_ms[is_ok(rows->flags[end])] = rows->time_ms[end];
        for (size_t row = first; row < end; row++)
            if (row_status(rows->flags[row]) != STATUS_SKIPPED &&
                rows->time_ms[row] == newest_ms[is_ok(rows->flags[row])])
                *array_push(&w->picks) = (struct pick){bucket.start_ms, row};
    }
}

static bool refuse_size(struct error *err)
{
    return error_set(err, ERROR_LIMIT,
                     "the summary over time would be too large; choose a coarser granularity, a "
                     "shorter range, fewer groups or more filters");
}

#define RESERVE(array, more)                                                                       \
    do {                                                                                           \
        if ((array)->count + (more) >= (array)->capacity) {                                        \
            (array)->capacity = 2 * ((array)->count + (more)) + 1;                                 \
            (array)->items =                                                                       \
                memory_resize((array)->items, (array)->capacity, sizeof *(array)->items);          \
        }                                                                                          \
    } while (0)

static bool add_marks(void *context, struct rows *rows, struct error *err)
{
    struct walker *w = context;
    if (rows->timeline != w->timeline)
        pick_rows(w, rows);
    struct track *track = &w->tracks[w->members[rows->position].track % SLICE_LABEL_SETS];
    size_t metrics = rows->stored->metric_count, count = w->picks.count;
    if ((w->held_values += count * (metrics + sizeof(struct mark) / sizeof(double))) >
        SLICE_MAX_VALUES)
        return refuse_size(err);
    RESERVE(&track->marks, count);
    RESERVE(&track->values, count * metrics);
    for (size_t i = 0; i < count; i++) {
        size_t row = w->picks.items[i].row;
        track->marks.items[track->marks.count++] = (struct mark){
            w->picks.items[i].start_ms,
            rows->time_ms[row],
            rows->flags[row],
            rows->origin[row],
            rows->flags[row] & ROW_HAS_DETAILS ? rows_ref(rows, row).key : 0,
            (uint32_t)rows->position,
            (uint32_t)(track->values.count + i * metrics),
        };
    }
    for (size_t metric = 0; metric < metrics; metric++) {
        const double *values = rows_values(rows, metric);
        for (size_t i = 0; i < count; i++)
            track->values.items[track->values.count + i * metrics + metric] =
                values[w->picks.items[i].row];
    }
    track->values.count += count * metrics;
    return true;
}

static struct level *find_level(struct walker *w, const struct stored_metric *metric)
{
    struct level *level = NULL;
    for (size_t i = 0; !level && i < w->levels.count; i++)
        level = metric_compare(w->levels.items[i].metric, metric) ? NULL : &w->levels.items[i];
    struct conversion conversion;
    if (!level)
        level = array_push(&w->levels);
    else if (unit_conversion(level->metric->unit, metric->unit, &conversion))
        level->value = unit_convert(conversion, level->value);
    const char *only = w->query->filter.metric;
    level->metric = metric;
    level->direction = only && !text_equal(only, metric->name)
                           ? DIRECTION_UNKNOWN
                           : analysis_direction(w->query->config, metric->name, metric->direction);
    return level;
}

static inline void move_level(struct walker *w, struct gain *gain, size_t likely,
                              const struct stored_metric *metric, double value)
{
    struct level *level = likely < w->levels.count && w->levels.items[likely].metric == metric
                              ? &w->levels.items[likely]
                              : find_level(w, metric);
    double from = level->value;
    level->value = value;
    if (!level->direction || from <= 0 || value <= 0)
        return;
    double ratio = level->direction == DIRECTION_HIGHER ? value / from : from / value;
    if (ratio > 0.5 && ratio < 2 && gain->count < 512)
        gain->product *= ratio;
    else if (isnormal(ratio))
        gain->logarithms += log(ratio);
    else
        return;
    gain->count++;
}

static const struct stored_case *case_of(const struct walker *w, const struct mark *mark)
{
    return w->members[mark->position].selected.stored;
}

/* A bucket that a scan handed out in pieces has older marks too. The marks are in order of time. */
static observation_refs newest_of(struct walker *w, const struct track *track,
                                  const struct mark *marks, size_t count)
{
    observation_refs kept = {0};
    ARRAY(const struct mark *) kinds = {0};
    for (const struct mark *mark = marks + count; mark-- > marks;) {
        size_t kind = 0;
        while (kind < kinds.count && (kinds.items[kind]->position != mark->position ||
                                      is_ok(kinds.items[kind]->flags) != is_ok(mark->flags)))
            kind++;
        if (kind == kinds.count)
            *arena_push(&w->scratch, &kinds) = mark;
        else if (kinds.items[kind]->time_ms > mark->time_ms)
            continue;
        const struct stored_case *stored = case_of(w, mark);
        struct observation observation = {
            stored,
            view_run(w->slice.view, mark->origin),
            mark->time_ms,
            mark->flags,
            track->values.items + mark->values,
            {mark->details_key ? stored : NULL, mark->origin, mark->details_key}};
        *arena_push(&w->scratch, &kept) = arena_copy(&w->scratch, &observation, sizeof observation);
    }
    return kept;
}

static struct score score_marks(struct walker *w, const struct track *track,
                                const struct mark *marks, size_t count, struct gain *gain)
{
    arena_reset(&w->scratch);
    observation_refs all = newest_of(w, track, marks, count), unexplained = {0};
    for (size_t i = 0; all.count > 1 && i < all.count; i++)
        if (observation_is_failure(all.items[i]))
            *array_push(&unexplained) = all.items[i];
    observations_load_details(w->slice.view, &w->scratch, &unexplained);
    struct outlook outlook = outlook_of(&w->scratch, all.items, all.count, NULL);
    if (score_wants_reason(&outlook))
        *array_push(&unexplained) = outlook.passed;
    observations_load_details(w->slice.view, &w->scratch, &unexplained);
    for (size_t i = 0; !outlook.failure && i < outlook.count; i++)
        if (!outlook.estimates[i].tainted)
            move_level(w, gain, i, outlook.estimates[i].metric, outlook.estimates[i].value);
    return score_of_outlook(&outlook);
}

static void add_to_bucket(struct walker *w, struct course_bucket *bucket, const struct track *track,
                          const struct mark *marks, size_t count)
{
    const struct score_plan *plan = &w->plans[marks->position];
    struct gain gain = {.product = 1, .total = &bucket->gain};
    if (count == 1 && is_ok(marks->flags) && !plan->has_accuracy) {
        const struct stored_case *stored = case_of(w, marks);
        const double *values = track->values.items + marks->values;
        bool tainted = marks->flags & ROW_TAINTED;
        scoreboard_add_record(&bucket->board, plan, values, tainted);
        for (size_t i = 0; !tainted && i < stored->metric_count; i++)
            move_level(w, &gain, i, &stored->metrics[i], values[i]);
    } else {
        struct score score = score_marks(w, track, marks, count, &gain);
        scoreboard_add(&bucket->board, &score);
    }
    w->gains.items[w->gains.count++] = gain;
}

/* In loops of their own, the processor works on several logarithms at once. */
static void add_gains(struct gain *gains, size_t count)
{
    for (size_t i = 0; i < count; i++)
        gains[i].logarithms += log(gains[i].product);
    for (size_t i = 0; i < count; i++) {
        exact_sum_add(&gains[i].total->sum, gains[i].logarithms);
        gains[i].total->count += gains[i].count;
    }
}

static struct course_bucket *find_bucket(struct walker *w, size_t series_position,
                                         struct course_bucket *previous, int64_t start_ms)
{
    if (previous && previous->likely_next && previous->likely_next->start_ms == start_ms)
        return previous->likely_next;
    struct course_series *series = &w->course->series.items[series_position];
    size_t position =
        hash_map_intern(&w->bucket_positions, hash_of_ids(series_position, (uint64_t)start_ms),
                        series->buckets.count);
    if (position == series->buckets.count) {
        struct course_bucket *fresh = arena_new(w->arena, 1, sizeof *fresh);
        fresh->start_ms = start_ms;
        *arena_push(w->arena, &series->buckets) = fresh;
        w->bucket_count++;
    }
    if (previous)
        previous->likely_next = series->buckets.items[position];
    return series->buckets.items[position];
}

static int compare_marks(const void *a, const void *b)
{
    return COMPARE(((const struct mark *)a)->time_ms, ((const struct mark *)b)->time_ms);
}

static void walk_track(struct walker *w, struct track *track)
{
    struct mark *marks = track->marks.items;
    size_t count = track->marks.count, in_order = 1;
    const struct stored_case *stored = case_of(w, marks);
    struct hash hash;
    if (!grouping_hash(&w->query->grouping, stored, &stored->labels, &hash))
        return;
    size_t series = hash_map_intern(&w->series_positions, hash, w->course->series.count);
    if (series == w->course->series.count)
        arena_push(w->arena, &w->course->series)->labels =
            grouping_labels(w->arena, &w->query->grouping, stored, &stored->labels);
    while (in_order < count && marks[in_order - 1].time_ms <= marks[in_order].time_ms)
        in_order++;
    if (in_order < count)
        array_sort(marks, count, sizeof *marks, compare_marks);

    struct course_bucket *bucket = NULL;
    w->levels.count = w->gains.count = 0;
    RESERVE(&w->gains, count);
    for (size_t first = 0, end = 0; first < count && w->bucket_count <= COURSE_MAX_BUCKETS;
         first = end) {
        while (end < count && marks[end].start_ms == marks[first].start_ms)
            end++;
        bucket = find_bucket(w, series, bucket, marks[first].start_ms);
        add_to_bucket(w, bucket, track, marks + first, end - first);
    }
    add_gains(w->gains.items, w->gains.count);
}

static bool walk_slice(struct walker *w, const struct member *members, size_t count,
                       struct error *err)
{
    w->members = members;
    w->plans = memory_resize(w->plans, count, sizeof *w->plans);
    w->slice.cases.count = count;
    w->held_values = 0;
    for (size_t i = 0; i < count; i++) {
        w->slice.cases.items[i] = members[i].selected;
        w->plans[i] = score_plan_of(members[i].selected.stored);
    }
    if (!view_scan(&w->slice, add_marks, w, err))
        return false;
    for (size_t i = 0; i < SLICE_LABEL_SETS; i++) {
        if (w->tracks[i].marks.count)
            walk_track(w, &w->tracks[i]);
        w->tracks[i].marks.count = w->tracks[i].values.count = 0;
    }
    return w->bucket_count <= COURSE_MAX_BUCKETS || refuse_size(err);
}

static size_t slice_of(const struct member *member)
{
    return member->track / SLICE_LABEL_SETS;
}

static int compare_members(const void *a, const void *b)
{
    const struct member *x = a, *y = b;
    return slice_of(x) != slice_of(y) ? COMPARE(slice_of(x), slice_of(y))
                                      : COMPARE(x->selected.stored->id, y->selected.stored->id);
}

static bool walk_slices(struct walker *w, struct error *err)
{
    size_t count = w->slice.cases.count;
    struct member *members = memory_new(count, sizeof *members);
    struct hash_map tracks = {0};
    for (size_t i = 0; i < count; i++) {
        struct selected_case selected = w->slice.cases.items[i];
        members[i] = (struct member){
            selected, hash_map_intern(&tracks, selected.stored->labels_hash, tracks.count)};
    }
    hash_map_free(&tracks);
    array_sort(members, count, sizeof *members, compare_members);
    bool ok = true;
    for (size_t first = 0, end = 0; ok && first < count; first = end) {
        while (end < count && slice_of(&members[end]) == slice_of(&members[first]))
            end++;
        ok = walk_slice(w, members + first, end - first, err);
    }
    free(members);
    return ok;
}

static bool widen_span(void *span, struct rows *rows, struct error *err)
{
    (void)err;
    struct bucket *so_far = span;
    so_far->start_ms = MIN(so_far->start_ms, rows->time_ms[0]);
    so_far->end_ms = MAX(so_far->end_ms, rows->time_ms[rows->count - 1]);
    return true;
}

static bool choose_granularity(struct walker *w, struct error *err)
{
    struct bucket span = {TIME_MAX_MS, 0};
    if (w->course->granularity != GRANULARITY_AUTO)
        return true;
    if (!view_scan(&w->slice, widen_span, &span, err))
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
    struct walker w = {query, arena, .course = course, .slice = view_select(view, &filter)};
    bool ok = choose_granularity(&w, err) && walk_slices(&w, err);
    for (size_t i = 0; i < course->series.count; i++)
        array_sort(course->series.items[i].buckets.items, course->series.items[i].buckets.count,
                   sizeof(struct course_bucket *), compare_buckets);
    array_sort(course->series.items, course->series.count, sizeof *course->series.items,
               compare_series);
    for (size_t i = 0; i < SLICE_LABEL_SETS; i++) {
        free(w.tracks[i].marks.items);
        free(w.tracks[i].values.items);
    }
    hash_map_free(&w.series_positions);
    hash_map_free(&w.bucket_positions);
    arena_free(&w.scratch);
    free(w.plans);
    free(w.picks.items);
    free(w.levels.items);
    free(w.gains.items);
    return ok;
}
