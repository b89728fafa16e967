#include "agent/alerts/footprints.h"

#include "agent/analysis/changes/evidence.h"
#include "agent/analysis/keys.h"

#include <math.h>
#include <stdlib.h>

/* How far a faint change may move. */
#define LEEWAY_MS (7 * DAY_MS)

#define SMALLEST_SIZE 0.001

enum {
    MOST_SAMPLED = 64,
    GRADES_A_DOUBLING = 3,
    LAST_GRADE = 40,
};

static bool is_for_the_worse(const struct change *change)
{
    return change->kind != CHANGE_TAINT && change->verdict != VERDICT_IMPROVED;
}

static uint32_t runner_of(const struct change *change)
{
    struct hash host = hash_join_text((struct hash){0}, labels_get(change->labels, "host"));
    return (uint32_t)hash_join_text(host, labels_get(change->labels, "device")).low;
}

/* Of its size. A change that has none, such as one from 0, gets the last. */
static int grade_of(const struct change *change)
{
    double size =
        fabs(change->after - change->before) / fmin(fabs(change->before), fabs(change->after));
    return (int)fmax(fmin(GRADES_A_DOUBLING * log2(size / SMALLEST_SIZE), LAST_GRADE), 0);
}

static uint32_t measure_of(const struct change *change, int grade)
{
    struct hash peers = proof_peers_key(change->labels, change->metric);
    return (uint32_t)hash_join(peers, hash_of_ids((uint64_t)grade, 0)).low;
}

static int compare_hashes(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Takes over a list that was grown with array_push(). */
static hash_set set_of(hash_set list, struct arena *arena)
{
    hash_set set = {0};
    array_sort(list.items, list.count, sizeof *list.items, compare_hashes);
    for (size_t i = 0; i < list.count; i++)
        if (i == 0 || list.items[i] != list.items[i - 1])
            *arena_push(arena, &set) = list.items[i];
    free(list.items);
    return set;
}

static bool set_has(const hash_set *set, uint32_t hash)
{
    return set->count && bsearch(&hash, set->items, set->count, sizeof hash, compare_hashes);
}

static bool set_merge(hash_set *set, const hash_set *more, struct arena *arena)
{
    size_t count = set->count;
    hash_set both = {0};
    for (size_t i = 0; i < count + more->count; i++)
        *array_push(&both) = i < count ? set->items[i] : more->items[i - count];
    *set = set_of(both, arena);
    return set->count > count;
}

const struct footprint *footprint_of(const struct incident *incident, struct arena *arena)
{
    struct footprint footprint = {.from_ms = TIME_MAX_MS};
    for (size_t i = 0; i < incident->changes.count; i++) {
        const struct change *change = incident->changes.items[i];
        if (!change->confirmed || !is_for_the_worse(change))
            continue;
        *array_push(&footprint.runners) = runner_of(change);
        *array_push(&footprint.measures) = measure_of(change, grade_of(change));
        footprint.from_ms = MIN(footprint.from_ms, MAX(change->time_ms - LEEWAY_MS, 0));
        /* What began after a change was confirmed is not that change. */
        footprint.until_ms =
            MAX(footprint.until_ms, MIN(change->time_ms + LEEWAY_MS, change->sure_ms));
    }
    footprint.runners = set_of(footprint.runners, arena);
    footprint.measures = set_of(footprint.measures, arena);
    return arena_copy(arena, &footprint, sizeof footprint);
}

bool footprint_may_reach(const struct incident *first, const struct incident *second)
{
    return second->last_ms >= first->time_ms - LEEWAY_MS &&
           second->time_ms <= first->last_ms + LEEWAY_MS;
}

bool footprint_merge(struct footprint *footprint, const struct footprint *more, struct arena *arena)
{
    bool grew = more->from_ms < footprint->from_ms || more->until_ms > footprint->until_ms;
    footprint->from_ms = MIN(footprint->from_ms, more->from_ms);
    footprint->until_ms = MAX(footprint->until_ms, more->until_ms);
    grew |= set_merge(&footprint->runners, &more->runners, arena);
    return set_merge(&footprint->measures, &more->measures, arena) || grew;
}

static bool is_within(const struct footprint *footprint, const struct change *change)
{
    return change->time_ms >= footprint->from_ms && change->time_ms <= footprint->until_ms;
}

/* A large step can swallow a faint one shortly before it, and is then its series' only change. */
static bool has_had_as_much(const struct footprint *footprint, const struct change *change)
{
    for (int grade = MAX(grade_of(change) - 1, 0); grade <= LAST_GRADE; grade++)
        if (set_has(&footprint->measures, measure_of(change, grade)))
            return true;
    return false;
}

static int compare_series(const void *a, const void *b)
{
    return COMPARE((*(const struct change *const *)a)->evidence->series_key,
                   (*(const struct change *const *)b)->evidence->series_key);
}

static void sort_by_series(struct footprint_search *search)
{
    const struct findings *findings = search->findings;
    for (size_t i = 0; i < findings->changes.count; i++)
        if (is_for_the_worse(findings->changes.items[i]))
            *array_push(&search->by_series) = findings->changes.items[i];
    array_sort(search->by_series.items, search->by_series.count, sizeof(void *), compare_series);
}

/* With two changes in those days, one of them is news. A proof's copy of a change has its time. */
static bool is_only_change(struct footprint_search *search, const struct footprint *footprint,
                           const struct change *change)
{
    if (!search->by_series.count)
        sort_by_series(search);
    const struct change **all = search->by_series.items;
    size_t first = 0, count = search->by_series.count;
    for (size_t end = count; first < end;) {
        size_t middle = (first + end) / 2;
        if (compare_series(&all[middle], &change) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    for (; first < count && compare_series(&all[first], &change) == 0; first++)
        if (all[first]->time_ms != change->time_ms && is_within(footprint, all[first]))
            return false;
    return true;
}

bool footprint_covers(struct footprint_search *search, const struct footprint *footprint,
                      const struct incident *incident)
{
    if (incident->last_ms < footprint->from_ms || incident->time_ms > footprint->until_ms)
        return false;
    size_t sampled = 0, covered = 0, count = incident->changes.count;
    for (size_t i = 0; i < count; i += 1 + count / MOST_SAMPLED) {
        const struct change *change = incident->changes.items[i];
        if (change->verdict == VERDICT_IMPROVED)
            continue;
        sampled++;
        covered += is_for_the_worse(change) && is_within(footprint, change) &&
                   set_has(&footprint->runners, runner_of(change)) &&
                   has_had_as_much(footprint, change) && is_only_change(search, footprint, change);
    }
    return 2 * covered > sampled;
}
