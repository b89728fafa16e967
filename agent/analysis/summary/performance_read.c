#include "agent/analysis/summary/performance_read.h"

#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/analysis/cohorts/shelf.h"
#include "agent/analysis/summary/timeline_sum.h"

#include <stdlib.h>

enum {
    YOUNG_DAYS = 2, /* so few make no line, and get shorter buckets */
};

const struct grouping performance_grouping = {(const char *const[]){"suite", NULL}};

struct cohort_timeline {
    struct summary_timeline timeline;
    int64_t from_ms; /* it also serves any later day as a start */
    struct arena arena;
};

/* Of all cohorts. A zeroed one has read nothing. */
struct store_timelines {
    int64_t from_ms;
    struct condition branches;
    struct arena arena; /* of the branches */
    struct shelf shelf;
    ARRAY(const struct cohort_timeline *) cohorts;
};

static struct timeline_query query_from(const struct analysis_config *config, int64_t from_ms)
{
    struct timeline_query query = {FILTER_ALL, config, performance_grouping, GRANULARITY_DAY};
    query.filter.from_ms = from_ms;
    query.filter.without_probes = query.filter.without_telemetry = true;
    query.filter.shapes = config->shapes;
    return query;
}

static void free_cohort_timeline(void *timeline)
{
    arena_free(&((struct cohort_timeline *)timeline)->arena);
    free(timeline);
}

/* NULL after a failure. */
static struct cohort_timeline *read_cohort(struct store_survey *survey, const struct cohort *cohort,
                                           int64_t from_ms, struct error *err)
{
    struct timeline_query query = query_from(survey->config, from_ms);
    query.by_previous_bucket = true;
    struct cohort_timeline *result = memory_new(1, sizeof *result);
    result->from_ms = from_ms;
    struct arena scratch = {0};
    struct selection selection =
        cohort_select(cohort, view_relay_next(&survey->relay), &query.filter, &scratch);
    bool ok = timeline_read_selected(&selection, &query, &result->arena, &result->timeline, err) &&
              view_ok(selection.view, err);
    arena_free(&scratch);
    if (ok)
        return result;
    free_cohort_timeline(result);
    return NULL;
}

static bool update(void *state, struct store_survey *survey, struct error *err)
{
    struct store_timelines *all = state;
    all->cohorts.count = 0;
    for (size_t i = 0; i < survey->cohorts.count; i++) {
        const struct cohort *cohort = &survey->cohorts.items[i];
        if (cohort->newest.any_ms < all->from_ms ||
            !condition_accepts(&all->branches, cohort->branch))
            continue;
        void **kept = shelf_place(&all->shelf, cohort_version(cohort, TIME_MAX_MS));
        struct cohort_timeline *timeline = *kept;
        if (!timeline || all->from_ms < timeline->from_ms) {
            if (timeline)
                free_cohort_timeline(timeline);
            if (!(*kept = timeline = read_cohort(survey, cohort, all->from_ms, err)))
                return false;
        }
        *array_push(&all->cohorts) = timeline;
    }
    shelf_sweep(&all->shelf, free_cohort_timeline);
    return true;
}

static void clear(void *state)
{
    struct store_timelines *all = state;
    shelf_free(&all->shelf, free_cohort_timeline);
    free(all->cohorts.items);
    arena_free(&all->arena);
}

static const struct kept_subject subject = {sizeof(struct store_timelines), .update = update,
                                            .clear = clear};

static bool read_kept(struct view *view, const struct performance_query *query, int64_t from_ms,
                      struct timeline_sum *sum, struct error *err)
{
    struct kept_state taken;
    if (!kept_findings_take(&subject, view, query->config, &taken, err))
        return false;
    struct store_timelines *all = taken.state;
    arena_reset(&all->arena);
    all->branches = condition_copy(&all->arena, query->branches);
    all->from_ms = from_ms;
    bool ok = kept_state_update(&taken, err);
    for (size_t i = 0; ok && i < all->cohorts.count; i++)
        timeline_sum_add(sum, &all->cohorts.items[i]->timeline, from_ms);
    kept_findings_release(&taken);
    return ok;
}

struct single_reading {
    struct timeline_query query;
    struct timeline_sum *sum;
};

static bool add_selection(void *context, const struct selection *given, struct error *err)
{
    struct single_reading *reading = context;
    struct selection selection = *given;
    struct summary_timeline part;
    struct arena scratch = {0};
    bool ok = timeline_read_selected(&selection, &reading->query, &scratch, &part, err);
    if (ok)
        timeline_sum_add(reading->sum, &part, 0);
    arena_free(&scratch);
    return ok;
}

/* A look at another day must not displace what is kept about this one. */
static bool read_once(struct store_survey *survey, const struct performance_query *query,
                      int64_t from_ms, bool is_young, struct timeline_sum *sum, struct error *err)
{
    struct single_reading reading = {query_from(query->config, is_young ? 0 : from_ms), sum};
    struct filter *filter = &reading.query.filter;
    filter->to_ms = query->to_ms;
    if (query->branches)
        *arena_push(sum->arena, &filter->conditions) = *query->branches;
    reading.query.granularity = is_young ? GRANULARITY_AUTO : GRANULARITY_DAY;
    reading.query.now_ms = query->now_ms;
    return survey_select(survey, filter, NULL, add_selection, &reading, err);
}

static int64_t first_day(const struct store_survey *survey)
{
    int64_t day = INT32_MAX;
    for (size_t i = 0; i < survey->cohorts.count; i++)
        day = MIN(day, survey->cohorts.items[i].days.items[0].day);
    return day;
}

bool performance_read(struct view *view, const struct performance_query *query, struct arena *arena,
                      struct summary_timeline *timeline, struct error *err)
{
    struct filter results = query_from(query->config, 0).filter;
    struct timeline_sum sum = {arena, {GRANULARITY_DAY}};
    struct store_survey survey;
    bool ok = survey_begin(&survey, view, &results, query->config, false, err);
    int64_t last_day = MIN(MIN(query->to_ms, query->now_ms), survey.newest.any_ms) / DAY_MS;
    int64_t from_ms = MAX(last_day - (PERFORMANCE_DAYS - 1), 0) * DAY_MS;
    /* The parts of a wide fleet could each choose other buckets. */
    bool is_young = last_day - first_day(&survey) < YOUNG_DAYS && !survey_is_wide(&survey);
    bool is_kept = query->config->kept && !is_young && query->to_ms > TIME_MAX_MS;
    ok = ok && (is_kept ? read_kept(view, query, from_ms, &sum, err)
                        : read_once(&survey, query, from_ms, is_young, &sum, err));
    survey_end(&survey);
    *timeline = timeline_sum_finish(&sum);
    return ok;
}
