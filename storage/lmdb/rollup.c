/* Two builders can work at once without merging a bucket, if each has whole series. */
#include "storage/lmdb/rollup_builder.h"

#include "proto/base/parallel.h"
#include "storage/lmdb/view_state.h"

#include <stdlib.h>

enum {
    CASES_WORTH_A_THREAD = 32
};

static void share_work(struct builder *first, struct builder *second)
{
    /* `derive` reads the caller's view, and keeps state. */
    if (first->query->derive || first->selection.cases.count < CASES_WORTH_A_THREAD)
        return;
    struct view *twin = view_twin(first->selection.view);
    second->selection = (struct selection){twin, first->selection.filter};
    if (twin)
        groups_split(&first->groups, &first->selection, &second->groups, &second->selection,
                     &twin->arena);
}

static bool run_step(void (*step)(void *), struct builder *first, struct builder *second,
                     struct error *err)
{
    if (second->selection.cases.count)
        work_on_both(step, first, second);
    else
        step(first);
    if (first->failed || second->failed)
        *err = first->failed ? first->err : second->err;
    return !first->failed && !second->failed;
}

static bool build(struct builder *first, struct builder *second, struct error *err)
{
    const struct rollup_query *query = first->query;
    bool automatic = query->granularity == GRANULARITY_AUTO;
    if ((automatic || first->groups.mixed_units) && !run_step(builder_survey, first, second, err))
        return false;
    if (automatic)
        first->rollup.granularity = second->rollup.granularity =
            rollup_auto_granularity(&query->filter, MIN(first->first_ms, second->first_ms),
                                    MAX(first->last_ms, second->last_ms), query->now_ms);
    return run_step(builder_gather, first, second, err) &&
           rollup_check_size(first->buckets + second->buckets,
                             first->kept_values + second->kept_values, err);
}

/* How many of the ordered series come before the other. Halves tend to alternate in long stretches
 * of equal length, so the search takes growing steps from the latest length on. */
static size_t count_before(const struct rollup_series *series, size_t count,
                           const struct rollup_series *other, size_t guess)
{
    size_t low = 0;
    if (guess > 1 && guess <= count && builder_compare_series(&series[guess - 1], other) <= 0)
        low = guess;
    size_t high = low;
    for (size_t step = 1; high < count && builder_compare_series(&series[high], other) <= 0;
         high += step, step *= 2)
        low = high + 1;
    for (high = MIN(high, count); low < high;)
        if (builder_compare_series(&series[(low + high) / 2], other) <= 0)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    return low;
}

/* Takes the other's series, and keeps the order. */
static void merge_series(struct rollup *rollup, struct rollup *other)
{
    const struct rollup_series *from[] = {rollup->series.items, other->series.items};
    size_t left[] = {rollup->series.count, other->series.count}, total = left[0] + left[1];
    size_t latest[2] = {0};
    struct rollup_series *merged = memory_resize(NULL, total, sizeof *merged);
    for (size_t done = 0, side = 0; done < total; side = !side) {
        size_t count = left[!side] ? count_before(from[side], left[side], from[!side], latest[side])
                                   : left[side];
        latest[side] = count;
        if (count == 0)
            continue;
        memcpy(merged + done, from[side], count * sizeof *merged);
        done += count;
        from[side] += count;
        left[side] -= count;
    }
    free(rollup->series.items);
    free(other->series.items);
    rollup->series.items = merged;
    rollup->series.count = rollup->series.capacity = total;
}

bool lmdb_view_rollup(struct view *view, const struct rollup_query *query, struct rollup *rollup,
                      struct error *err)
{
    struct builder first = {query, .rollup = {query->granularity}, .first_ms = TIME_MAX_MS};
    struct builder second = first;
    first.selection = view_select(view, &query->filter);
    first.selection.filter.only_ok = true;
    groups_init(&first.groups, query, &first.selection, &first.rollup.arena);
    share_work(&first, &second);
    bool ok = build(&first, &second, err);

    *rollup = first.rollup;
    rollup->without_values = !query->keep_values;
    if (second.rollup.series.count)
        merge_series(rollup, &second.rollup);
    builder_free(&first);
    builder_free(&second);
    return ok;
}
