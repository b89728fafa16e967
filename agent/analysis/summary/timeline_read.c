#include "agent/analysis/summary/timeline_read.h"

#include "agent/analysis/observation_read.h"
#include "agent/analysis/summary/latest_rows_read.h"
#include "agent/analysis/summary/ratios.h"
#include "proto/base/text.h"

#include <stdlib.h>

/* A series' value in the last bucket that it had one. */
struct last_value {
    const struct stored_metric *metric;
    double value;
    int64_t start_ms;
    enum direction direction;
};

struct walker {
    const struct timeline_query *query;
    struct view *view;
    struct arena *arena, scratch;
    struct summary_timeline *timeline;
    size_t bucket_count;
    struct hash_map series_positions, bucket_positions;
    const struct stored_case *planned;
    struct score_plan plan;

    /* Of the set of labels under way. */
    size_t series, next_bucket;
    int64_t previous_ms; /* the bucket that it entered last if buckets are split by that, or 0 */
    ARRAY(struct last_value) last_values;
    struct ratios ratios;
};

static bool is_ok(struct latest_row latest)
{
    return row_status(latest.pick->flags) == STATUS_OK;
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

static size_t find_bucket(struct walker *w, struct timeline_series *series, int64_t start_ms,
                          int64_t previous_ms)
{
    const int64_t key[] = {(int64_t)w->series, start_ms, previous_ms};
    size_t position =
        hash_map_intern(&w->bucket_positions, hash_bytes(key, sizeof key), series->buckets.count);
    if (position == series->buckets.count) {
        struct timeline_bucket *fresh = arena_new(w->arena, 1, sizeof *fresh);
        fresh->start_ms = start_ms;
        fresh->previous_ms = previous_ms;
        *arena_push(w->arena, &series->buckets) = fresh;
        w->bucket_count++;
    }
    return position;
}

/* Buckets were mostly made in order of time, so the next is tried first. */
static inline struct scoreboard *enter_bucket(struct walker *w, int64_t start_ms)
{
    struct timeline_series *series = &w->timeline->series.items[w->series];
    size_t position = w->next_bucket;
    if (position >= series->buckets.count ||
        series->buckets.items[position]->start_ms != start_ms ||
        series->buckets.items[position]->previous_ms != w->previous_ms)
        position = find_bucket(w, series, start_ms, w->previous_ms);
    w->next_bucket = position + 1;
    w->previous_ms = w->query->by_previous_bucket ? start_ms : 0;
    ratios_open(&w->ratios, &series->buckets.items[position]->gain);
    return &series->buckets.items[position]->board;
}

/* The last buckets that a case has entered. */
struct entered_buckets {
    size_t count;
    int64_t start_ms, previous_ms; /* of the first */
};

/* Takes the values of the case's metric at `position` in these buckets. */
static void add_values(struct walker *w, const struct stored_metric *metric, size_t position,
                       const double *values, struct entered_buckets entered)
{
    struct last_value *last = find_last_value(w, metric, position);
    if (last->start_ms != entered.previous_ms && last->value > 0 && last->direction) {
        /* The case's previous bucket had no value of this metric. */
        struct timeline_series *series = &w->timeline->series.items[w->series];
        size_t at = find_bucket(w, series, entered.start_ms, last->start_ms);
        bool higher = last->direction == DIRECTION_HIGHER;
        ratio_add(&series->buckets.items[at]->gain, higher ? last->value : values[0],
                  higher ? values[0] : last->value);
        last->value = 0;
    }
    ratios_add(&w->ratios, last->direction, last->value, values, entered.count);
    last->value = values[entered.count - 1];
    last->start_ms = w->previous_ms;
}

static const double *values_of(struct arena *arena, struct latest_row latest)
{
    size_t count = latest.span->stored->metric_count;
    double *values = arena_new(arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = *latest_row_value(latest, i);
    return values;
}

static struct observation *observe_latest(struct walker *w, struct latest_row latest)
{
    const struct row_span *span = latest.span;
    const struct pick *pick = latest.pick;
    uint64_t key = span->details_keys ? span->details_keys[pick - span->picks] : 0;
    struct observation observation = {span->stored,
                                      view_run(w->view, pick->origin),
                                      pick->time_ms,
                                      pick->flags,
                                      values_of(&w->scratch, latest),
                                      {key ? span->stored : NULL, pick->origin, key}};
    return arena_copy(&w->scratch, &observation, sizeof observation);
}

/* Of each case, the newest that are ok and the newest that failed. */
static observation_refs newest_of(struct walker *w, const struct latest_row *latest_rows,
                                  size_t count)
{
    observation_refs kept = {0};
    ARRAY(struct latest_row) kinds = {0};
    for (size_t i = count; i-- > 0;) {
        size_t kind = 0;
        while (kind < kinds.count &&
               (kinds.items[kind].span->stored != latest_rows[i].span->stored ||
                is_ok(kinds.items[kind]) != is_ok(latest_rows[i])))
            kind++;
        if (kind == kinds.count)
            *arena_push(&w->scratch, &kinds) = latest_rows[i];
        else if (kinds.items[kind].pick->time_ms > latest_rows[i].pick->time_ms)
            continue;
        *arena_push(&w->scratch, &kept) = observe_latest(w, latest_rows[i]);
    }
    return kept;
}

/* Takes the rows of the first bucket, and returns how many they are. */
static size_t add_bucket(struct walker *w, const struct latest_row *latest_rows, size_t available)
{
    size_t count = 1;
    while (count < available && latest_rows[count].pick->start_ms == latest_rows->pick->start_ms)
        count++;
    arena_reset(&w->scratch);
    observation_refs all = newest_of(w, latest_rows, count), unexplained = {0};
    for (size_t i = 0; all.count > 1 && i < all.count; i++)
        if (observation_is_failure(all.items[i]))
            *array_push(&unexplained) = all.items[i];
    observations_load_details(w->view, &w->scratch, &unexplained);
    struct case_result result = case_result_of(&w->scratch, all.items, all.count, NULL);
    if (score_wants_reason(&result))
        *array_push(&unexplained) = result.passed;
    observations_load_details(w->view, &w->scratch, &unexplained);
    struct score score = score_of_case_result(&result);
    struct entered_buckets entered = {1, latest_rows->pick->start_ms, w->previous_ms};
    scoreboard_add(enter_bucket(w, entered.start_ms), &score);
    for (size_t i = 0; !result.failure && i < result.count; i++)
        if (!result.estimates[i].tainted)
            add_values(w, result.estimates[i].metric, i, &result.estimates[i].value, entered);
    return count;
}

/* How many rows in a row are ok, of one span, tainted alike, and alone in their buckets. */
static size_t count_plain(const struct latest_row *latest_rows, size_t available)
{
    uint64_t wanted = STATUS_OK | (latest_rows->pick->flags & ROW_TAINTED);
    size_t count = 0;
    while (count < available && latest_rows[count].span == latest_rows->span &&
           (latest_rows[count].pick->flags & (ROW_STATUS_MASK | ROW_TAINTED)) == wanted &&
           (count + 1 == available ||
            latest_rows[count + 1].pick->start_ms != latest_rows[count].pick->start_ms))
        count++;
    return count;
}

/* What add_bucket() would do for the usual rows, a metric at a time. Returns how many it took. */
static size_t add_plain_buckets(struct walker *w, const struct latest_row *latest_rows,
                                size_t available)
{
    const struct stored_case *stored = latest_rows->span->stored;
    if (w->planned != stored)
        w->plan = score_plan_of(w->planned = stored);
    size_t count = w->plan.has_accuracy ? 0 : count_plain(latest_rows, available);
    bool tainted = latest_rows->pick->flags & ROW_TAINTED;
    struct entered_buckets entered = {count, latest_rows->pick->start_ms, w->previous_ms};
    for (size_t i = 0; i < count; i++) {
        if (w->bucket_count > TIMELINE_MAX_BUCKETS)
            return available;
        if (w->plan.has_figures)
            arena_reset(&w->scratch);
        scoreboard_add_record(enter_bucket(w, latest_rows[i].pick->start_ms), &w->plan,
                              w->plan.has_figures ? values_of(&w->scratch, latest_rows[i]) : NULL,
                              tainted);
    }
    for (size_t i = 0; count && !tainted && i < stored->metric_count; i++)
        add_values(w, &stored->metrics[i], i, latest_row_value(*latest_rows, i), entered);
    return count;
}

static bool walk_latest_rows(void *context, const struct latest_row *latest_rows, size_t count,
                             struct error *err)
{
    struct walker *w = context;
    const struct stored_case *stored = latest_rows->span->stored;
    struct hash hash;
    if (!grouping_hash(&w->query->grouping, stored, &stored->labels, &hash))
        return true;
    w->series = hash_map_intern(&w->series_positions, hash, w->timeline->series.count);
    if (w->series == w->timeline->series.count)
        arena_push(w->arena, &w->timeline->series)->labels =
            grouping_labels(w->arena, &w->query->grouping, stored, &stored->labels);
    w->next_bucket = w->last_values.count = 0;
    w->previous_ms = 0;
    ratios_reset(&w->ratios, count);
    for (size_t at = 0; at < count && w->bucket_count <= TIMELINE_MAX_BUCKETS;) {
        size_t plain = add_plain_buckets(w, latest_rows + at, count - at);
        at += plain ? plain : add_bucket(w, latest_rows + at, count - at);
    }
    ratios_settle(&w->ratios);
    return w->bucket_count <= TIMELINE_MAX_BUCKETS || latest_rows_refuse_size(err);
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
    if (w->timeline->granularity != GRANULARITY_AUTO)
        return true;
    if (!view_scan(selection, widen_span, &span, err))
        return false;
    w->timeline->granularity =
        rollup_auto_granularity(&w->query->filter, span.start_ms, span.end_ms, w->query->now_ms);
    return true;
}

static int compare_buckets(const void *a, const void *b)
{
    return COMPARE((*(struct timeline_bucket *const *)a)->start_ms,
                   (*(struct timeline_bucket *const *)b)->start_ms);
}

static int compare_series(const void *a, const void *b)
{
    return labels_compare(&((const struct timeline_series *)a)->labels,
                          &((const struct timeline_series *)b)->labels);
}

void timeline_sort(struct summary_timeline *timeline)
{
    for (size_t i = 0; i < timeline->series.count; i++)
        array_sort(timeline->series.items[i].buckets.items, timeline->series.items[i].buckets.count,
                   sizeof(struct timeline_bucket *), compare_buckets);
    array_sort(timeline->series.items, timeline->series.count, sizeof *timeline->series.items,
               compare_series);
}

bool timeline_read_selected(struct selection *selection, const struct timeline_query *query,
                            struct arena *arena, struct summary_timeline *timeline,
                            struct error *err)
{
    *timeline = (struct summary_timeline){query->granularity};
    struct walker w = {query, selection->view, arena, .timeline = timeline};
    bool ok = choose_granularity(&w, selection, err) &&
              latest_rows_read(selection, timeline->granularity, walk_latest_rows, &w, err);
    timeline_sort(timeline);
    hash_map_free(&w.series_positions);
    hash_map_free(&w.bucket_positions);
    arena_free(&w.scratch);
    free(w.last_values.items);
    ratios_free(&w.ratios);
    return ok;
}

bool timeline_read(struct view *view, const struct timeline_query *query, struct arena *arena,
                   struct summary_timeline *timeline, struct error *err)
{
    struct filter filter = query->filter;
    filter.metric = NULL; /* failures have none */
    struct selection selection = view_select(view, &filter);
    return timeline_read_selected(&selection, query, arena, timeline, err);
}
