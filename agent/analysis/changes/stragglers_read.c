#include "agent/analysis/changes/stragglers_read.h"

#include "agent/analysis/changes/peer_groups_read.h"
#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/cohorts/shelf.h"
#include "agent/analysis/order_statistics.h"
#include "agent/analysis/stored_cases.h"
#include "proto/base/text.h"

#include <math.h>
#include <stdlib.h>

enum {
    DEFAULT_DAYS = 30,
    MIN_COMPARISONS = 5,
};

/* Healthy GPUs of one model differ by a percent or two. */
static const double least_lag = 0.025;

/* A point, as the logarithm of its slowness. */
struct gpu_result {
    size_t series;
    double slowness;
};

/* The results of one commit, or without one of one day, by series. */
struct gpu_occasion {
    int64_t key; /* the commit's number, or the day as a negative */
    ARRAY(struct gpu_result) results;
};

typedef ARRAY(double) number_list;

/* The GPUs of one cohort, with sums of logarithms in place of the percentages. */
struct cohort_ranks {
    rank_list ranks;
    int64_t since_ms, oldest_ms; /* any range that starts between these has the same results */
    struct arena arena;
};

/* Of all cohorts. A zeroed one has read nothing. */
struct store_ranks {
    struct shelf shelf;
    ARRAY(const struct cohort_ranks *) cohorts;
};

struct ranking {
    const struct analysis_config *config;
    struct run_table run_table;
    struct cohort_ranks *result;
    struct hash_map positions;
};

static int compare_slowness(const void *a, const void *b)
{
    return COMPARE(((const struct gpu_result *)a)->slowness,
                   ((const struct gpu_result *)b)->slowness);
}

/* Puts the values that median_of_others() needs where sorting would. */
static void sort_middle(double *values, size_t count)
{
    size_t low = (count - 2) / 2;
    select_rank(values, count, low);
    for (size_t at = low + 1; at <= (count + 1) / 2; at++)
        select_rank(values + at, count - at, 0);
}

/* The median of sorted values without one that equals `own`. Requires count > 1. */
static double median_of_others(const double *sorted, size_t count, double own)
{
    size_t low = (count - 2) / 2, high = (count - 1) / 2;
    return (sorted[low + (sorted[low] >= own)] + sorted[high + (sorted[high] >= own)]) / 2;
}

static size_t end_of_series(const struct gpu_result *results, size_t first, size_t count)
{
    size_t end = first;
    while (end < count && results[end].series == results[first].series)
        end++;
    return end;
}

/* Each GPU has one voice in the reference, however often it ran the commit. */
static void compare_occasion(struct gpu_result *results, size_t count, double *medians,
                             number_list *lags)
{
    size_t all_series = 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = end_of_series(results, first, count);
        if (end - first > 1)
            array_sort(results + first, end - first, sizeof *results, compare_slowness);
        medians[all_series++] = results[(first + end) / 2].slowness;
    }
    if (all_series < 2)
        return;
    sort_middle(medians, all_series);
    for (size_t first = 0, end; first < count; first = end) {
        end = end_of_series(results, first, count);
        double reference =
            median_of_others(medians, all_series, results[(first + end) / 2].slowness);
        number_list *own = &lags[results[first].series];
        for (size_t i = first; i < end; i++)
            own->items[own->count++] = results[i].slowness - reference;
    }
}

/* Adds the GPU if it is new. */
static struct gpu_rank *find_rank(struct arena *arena, rank_list *ranks, struct hash_map *positions,
                                  const char *host, const char *device, const char *hardware)
{
    struct hash key = hash_join_text(hash_join_text(hash_text(hardware), host), device);
    size_t position = hash_map_intern(positions, key, ranks->count);
    if (position == ranks->count)
        *arena_push(arena, ranks) =
            (struct gpu_rank){arena_text(arena, host), arena_text(arena, device),
                              arena_text(arena, hardware), .worst_pct = -INFINITY};
    return &ranks->items[position];
}

static void credit(struct ranking *ranking, const struct series *series, number_list *lags,
                   size_t peers)
{
    struct gpu_rank *rank =
        find_rank(&ranking->result->arena, &ranking->result->ranks, &ranking->positions,
                  series->host, series->device, series->hardware);
    double lag = select_median(lags->items, lags->count);
    size_t same_side = 0;
    for (size_t i = 0; i < lags->count; i++)
        same_side += lags->items[i] * lag > 0;
    if (fabs(lag) >= least_lag && 5 * same_side >= 4 * lags->count)
        ++*(lag > 0 ? &rank->slower_series : &rank->faster_series);
    rank->series++;
    rank->slower_pct += lag;
    rank->worst_pct = fmax(rank->worst_pct, lag);
    rank->peers = MAX(rank->peers, peers);
}

struct gpu_occasions {
    ARRAY(struct gpu_occasion) all;
    struct hash_map positions;
    size_t next; /* series mostly have the same ones, so this is tried first */
};

static struct gpu_occasion *find_occasion(struct arena *arena, struct gpu_occasions *occasions,
                                          int64_t key)
{
    size_t at = occasions->next;
    if (at >= occasions->all.count || occasions->all.items[at].key != key)
        at = hash_map_intern(&occasions->positions, hash_of_ids((uint64_t)key, 0),
                             occasions->all.count);
    if (at == occasions->all.count)
        arena_push(arena, &occasions->all)->key = key;
    occasions->next = at + 1;
    return &occasions->all.items[at];
}

static void compare_model(struct ranking *ranking, struct arena *arena,
                          const struct series *all_series, size_t count)
{
    struct gpu_occasions occasions = {0};
    number_list *lags = arena_new(arena, count, sizeof *lags);
    for (size_t i = 0; i < count; i++) {
        const struct stored_metric *metric = &all_series[i].metric;
        const point_list *points = &all_series[i].points;
        enum direction direction =
            analysis_direction(ranking->config, metric->name, metric->direction);
        lags[i].items = arena_new(arena, points->count, sizeof *lags[i].items);
        for (size_t at = 0; direction != DIRECTION_UNKNOWN && at < points->count; at++) {
            const struct point *point = &points->items[at];
            uint32_t commit = ranking->run_table.runs.items[point->run].commit;
            if (!(point->value > 0))
                continue;
            struct gpu_occasion *occasion =
                find_occasion(arena, &occasions, commit ? commit : -(point->time_ms / DAY_MS));
            *arena_push(arena, &occasion->results) =
                (struct gpu_result){i, log(point->value) * (direction == DIRECTION_LOWER ? 1 : -1)};
        }
    }
    hash_map_free(&occasions.positions);
    double *medians = arena_new(arena, count, sizeof *medians);
    for (size_t i = 0; i < occasions.all.count; i++)
        compare_occasion(occasions.all.items[i].results.items, occasions.all.items[i].results.count,
                         medians, lags);
    size_t compared = 0;
    for (size_t i = 0; i < count; i++)
        compared += lags[i].count > 0;
    for (size_t i = 0; i < count; i++)
        if (all_series[i].picked && lags[i].count >= MIN_COMPARISONS)
            credit(ranking, &all_series[i], &lags[i], compared - 1);
}

/* Sizes, such as of memory, say nothing of speed. */
static bool measures_speed(const struct stored_metric *metric)
{
    return !text_equal(unit_family(metric->unit), unit_family("MB"));
}

static void compare_peer_group(void *context, struct peer_group *peer_group)
{
    const struct series *all_series = peer_group->all_series;
    struct cohort_ranks *result = ((struct ranking *)context)->result;
    for (size_t i = 0; i < peer_group->count; i++)
        result->oldest_ms = MIN(result->oldest_ms, all_series[i].oldest_ms);
    for (size_t first = 0, end = 0; first < peer_group->count; first = end) {
        while (end < peer_group->count &&
               text_equal(all_series[end].hardware, all_series[first].hardware))
            end++;
        if (all_series[first].hardware && end - first > 1 && measures_speed(&all_series->metric))
            compare_model(context, peer_group->arena, all_series + first, end - first);
    }
}

static void free_cohort_ranks(void *ranks)
{
    arena_free(&((struct cohort_ranks *)ranks)->arena);
    free(ranks);
}

/* NULL after a failure. */
static struct cohort_ranks *rank_cohort(struct store_survey *survey, const struct filter *filter,
                                        const struct cohort *cohort, int64_t since_ms,
                                        struct error *err)
{
    struct ranking ranking = {survey->config, .result = memory_new(1, sizeof *ranking.result)};
    *ranking.result = (struct cohort_ranks){.since_ms = since_ms, .oldest_ms = INT64_MAX};
    bool ok = peer_groups_read(view_relay_next(&survey->relay), filter, cohort,
                               (struct window){since_ms, .to_ms = WINDOW_OPEN_MS},
                               &ranking.run_table, compare_peer_group, &ranking, err);
    hash_map_free(&ranking.positions);
    run_table_free(&ranking.run_table);
    if (!ok)
        free_cohort_ranks(ranking.result);
    return ok ? ranking.result : NULL;
}

static bool rank_cohorts(struct store_ranks *all, struct store_survey *survey,
                         const struct filter *filter, int64_t since_ms, struct error *err)
{
    all->cohorts.count = 0;
    for (size_t i = 0; i < survey->cohorts.count; i++) {
        const struct cohort *cohort = &survey->cohorts.items[i];
        if (cohort->newest.ok_ms < since_ms || !cohort_may_pass(cohort, filter))
            continue;
        void **kept = shelf_place(&all->shelf, cohort_version(cohort, WINDOW_OPEN_MS));
        struct cohort_ranks *ranks = *kept;
        if (!ranks || since_ms < ranks->since_ms || since_ms > ranks->oldest_ms) {
            if (ranks)
                free_cohort_ranks(ranks);
            if (!(*kept = rank_cohort(survey, filter, cohort, since_ms, err)))
                return false;
        }
        *array_push(&all->cohorts) = *kept;
    }
    shelf_sweep(&all->shelf, free_cohort_ranks);
    return true;
}

static int64_t default_start_ms(int64_t newest_ms)
{
    return MAX(newest_ms, DEFAULT_DAYS * DAY_MS) - DEFAULT_DAYS * DAY_MS;
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    struct filter filter = FILTER_ALL;
    filter.shapes = survey->config->shapes;
    return rank_cohorts(state, survey, &filter, default_start_ms(survey->newest.ok_ms), err);
}

static void clear(void *state)
{
    struct store_ranks *all = state;
    shelf_free(&all->shelf, free_cohort_ranks);
    free(all->cohorts.items);
}

static const struct kept_subject subject = {sizeof(struct store_ranks), .update = update,
                                            .clear = clear};

static bool note_newest(void *context, const struct selection *selection, struct error *err)
{
    (void)err;
    int64_t *newest_ms = context;
    struct arena arena = {0};
    const struct extent *extents = view_extents(selection, &arena);
    for (size_t i = 0; i < selection->cases.count; i++)
        *newest_ms = MAX(*newest_ms, extents[i].last_ms);
    arena_free(&arena);
    return true;
}

static bool is_older(void *newest_ms, const struct cohort *cohort)
{
    return cohort->newest.ok_ms <= *(int64_t *)newest_ms;
}

static bool find_start(struct store_survey *survey, const struct filter *filter, int64_t *since_ms,
                       struct error *err)
{
    *since_ms = filter->from_ms;
    if (filter->from_ms > 0)
        return true;
    struct filter results = *filter;
    results.only_ok = true;
    filter_prefer_results(&results);
    bool ok = survey_select(survey, &results, is_older, note_newest, since_ms, err);
    *since_ms = default_start_ms(*since_ms);
    return ok;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct gpu_rank *a = left, *b = right;
    int order = a->straggler != b->straggler ? COMPARE(b->straggler, a->straggler)
                                             : COMPARE(b->slower_pct, a->slower_pct);
    order = order ? order : strcmp(a->host ? a->host : "", b->host ? b->host : "");
    order = order ? order : strcmp(a->device ? a->device : "", b->device ? b->device : "");
    return order ? order : strcmp(a->hardware, b->hardware);
}

static void sum_ranks(const struct store_ranks *all, struct arena *arena, rank_list *ranks)
{
    struct hash_map positions = {0};
    for (size_t i = 0; i < all->cohorts.count; i++) {
        const rank_list *parts = &all->cohorts.items[i]->ranks;
        for (size_t j = 0; j < parts->count; j++) {
            const struct gpu_rank *part = &parts->items[j];
            struct gpu_rank *rank =
                find_rank(arena, ranks, &positions, part->host, part->device, part->hardware);
            rank->series += part->series;
            rank->slower_series += part->slower_series;
            rank->faster_series += part->faster_series;
            rank->slower_pct += part->slower_pct;
            rank->worst_pct = fmax(rank->worst_pct, part->worst_pct);
            rank->peers = MAX(rank->peers, part->peers);
        }
    }
    hash_map_free(&positions);
}

static bool read_kept(struct view *view, const struct analysis_config *config, struct arena *arena,
                      rank_list *ranks, struct error *err)
{
    struct kept_state taken;
    if (!kept_findings_take(&subject, view, config, &taken, err))
        return false;
    bool ok = kept_state_update(&taken, err);
    if (ok)
        sum_ranks(taken.state, arena, ranks);
    kept_findings_release(&taken);
    return ok;
}

static bool read_once(struct view *view, const struct filter *filter,
                      const struct analysis_config *config, struct arena *arena, rank_list *ranks,
                      struct error *err)
{
    struct store_survey survey;
    struct store_ranks all = {0};
    int64_t since_ms;
    bool ok = survey_begin(&survey, view, filter, config, false, err) &&
              find_start(&survey, filter, &since_ms, err) &&
              rank_cohorts(&all, &survey, filter, since_ms, err);
    if (ok)
        sum_ranks(&all, arena, ranks);
    clear(&all);
    survey_end(&survey);
    return ok;
}

bool stragglers_read(struct view *view, const struct filter *filter,
                     const struct analysis_config *config, struct arena *arena, rank_list *ranks,
                     struct error *err)
{
    struct filter others = *filter;
    others.without_probes = false;
    bool ok = filter->without_probes && filter_is_empty(&others)
                  ? read_kept(view, config, arena, ranks, err)
                  : read_once(view, filter, config, arena, ranks, err);
    for (size_t i = 0; i < ranks->count; i++) {
        struct gpu_rank *rank = &ranks->items[i];
        rank->slower_pct = 100 * expm1(rank->slower_pct / (double)rank->series);
        rank->worst_pct = 100 * expm1(rank->worst_pct);
        /* A fault of the memory shows in only some cases; chance goes both ways. */
        rank->straggler = 4 * rank->slower_series >= rank->series &&
                          rank->slower_series > 4 * rank->faster_series;
    }
    array_sort(ranks->items, ranks->count, sizeof *ranks->items, compare_ranks);
    return ok;
}
