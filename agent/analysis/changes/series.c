#include "agent/analysis/changes/series.h"

#include "agent/analysis/order_statistics.h"

#include <stdlib.h>

enum {
    MIN_POINTS_FOR_BURSTS = 10,
    BURST_FRACTION = 20,
};

static int compare_points(const void *left, const void *right, void *context)
{
    const struct point *a = left, *b = right;
    if (a->time_ms != b->time_ms)
        return COMPARE(a->time_ms, b->time_ms);
    /* History that has only dates can hold several commits a day. */
    const struct run_table *run_table = context;
    const struct known_run *runs = run_table->runs.items;
    int64_t a_ms = runs[a->run].run->commit_time_ms, b_ms = runs[b->run].run->commit_time_ms;
    if (a_ms != b_ms)
        return COMPARE(a_ms, b_ms);
    const struct known_commit *one = &run_table->commits.items[runs[a->run].commit];
    const struct known_commit *two = &run_table->commits.items[runs[b->run].commit];
    if (one == two)
        return COMPARE(a->value, b->value);
    return one->name && two->name ? COMPARE(one->peer_group_origin, two->peer_group_origin)
                                  : COMPARE(one->name != NULL, two->name != NULL);
}

/* Repetitions minutes apart share their night's luck, so they must not count as several nights.
 * A gap is within a burst if it is tiny beside the long ones. */
static int64_t burst_gap_ms(const point_list *points, double *scratch)
{
    if (points->count < MIN_POINTS_FOR_BURSTS)
        return 0;
    size_t count = points->count - 1;
    double least = 1e300, most = 0;
    for (size_t i = 0; i < count; i++) {
        scratch[i] = (double)(points->items[i + 1].time_ms - points->items[i].time_ms);
        least = MIN(least, scratch[i]);
        most = MAX(most, scratch[i]);
    }
    if (least * BURST_FRACTION > most)
        return 0;
    return (int64_t)select_rank(scratch, count, count - 1 - MAX(count / 10, 2)) / BURST_FRACTION;
}

static bool same_occasion(const struct run_table *run_table, const struct point *first,
                          const struct point *next, int64_t burst_ms)
{
    const struct known_run *a = &run_table->runs.items[first->run],
                           *b = &run_table->runs.items[next->run];
    int64_t since_ms = next->time_ms - first->time_ms;
    if (since_ms > MAX(burst_ms, DAY_MS / 2) || a->commit != b->commit ||
        a->environment != b->environment)
        return false;
    return since_ms <= burst_ms || (a->id_hash && a->id_hash == b->id_hash);
}

static struct point merge(const struct point *points, size_t count, double *scratch)
{
    struct point merged = points[0];
    for (size_t i = 1; i < count; i++) {
        if (merged.tainted && !points[i].tainted)
            merged = points[i];
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        merged.picked |= points[i].picked;
        if (points[i].tainted == merged.tainted)
            scratch[kept++] = points[i].value;
    }
    merged.value = select_median(scratch, kept);
    return merged;
}

void series_settle(struct series *series, const struct run_table *run_table, struct arena *arena)
{
    struct point *points = series->points.items;
    size_t count = series->points.count, ordered = 1, kept = 0;
    while (ordered < count && points[ordered - 1].time_ms < points[ordered].time_ms)
        ordered++;
    if (ordered < count)
        qsort_r(points, count, sizeof *points, compare_points, (void *)run_table);
    double *scratch = memory_resize(NULL, count + 1, sizeof *scratch);
    int64_t burst_ms = burst_gap_ms(&series->points, scratch);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count; end++)
            if (!same_occasion(run_table, &points[first], &points[end], burst_ms))
                break;
        if (end - first > 1)
            points[first] = merge(points + first, end - first, scratch);
        series->picked |= points[first].picked;
        if (points[first].tainted)
            *arena_push(arena, &series->tainted) = points[first];
        else if (kept++ < first)
            points[kept - 1] = points[first];
    }
    series->points.count = kept;
    free(scratch);
}

static bool is_before(const struct point *point, int64_t time_ms, bool by_order)
{
    return (by_order ? point->order_ms : point->time_ms) < time_ms;
}

size_t points_from(const point_list *points, int64_t time_ms, bool by_order, size_t guess)
{
    size_t first = 0, end = points->count;
    /* The guess and its neighbour come first, and settle it if it is right. */
    for (size_t tries = 0; first < end; tries++) {
        size_t at = tries < 2 ? MIN(MAX(guess, first), end - 1) : (first + end) / 2;
        if (is_before(&points->items[at], time_ms, by_order))
            first = at + 1;
        else
            end = at;
    }
    return first;
}
