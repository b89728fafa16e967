#include "agent/alerts/standings.h"

#include "agent/alerts/latest_runs.h"
#include "agent/analysis/keys.h"
#include "proto/base/text.h"
#include "proto/timestamp.h"

#include <stdlib.h>

const char *const standing_names[STANDING_COUNT] = {"failed",  "absent",  "lapsed",
                                                    "skipped", "tainted", "passed"};

struct standing_search {
    struct problem_search *detector;
    struct standings *found;
    int64_t to_ms, day_start_ms;
    struct hash_map suite_positions, report_positions;
    ARRAY(const struct value *) reports; /* the suites of the heartbeats */
};

bool alert_is_after(const struct value *alert, int64_t time_ms)
{
    return member_time(alert, "date") >= time_ms;
}

static struct hash place_of(const char *host, const char *suite)
{
    return hash_join_text(hash_text(host ? host : ""), suite ? suite : NO_SUITE);
}

static bool is_watched(const struct problem_search *detector, const char *suite, const char *branch)
{
    struct label labels[] = {{"branch", branch}, {"suite", suite}};
    size_t count = suite ? 2 : 1;
    return !branch || detect_watches(detector, &(struct labels){labels, count, count});
}

static void index_reports(struct standing_search *s)
{
    for (size_t i = 0; i < s->detector->heartbeats.count; i++) {
        const struct heartbeat *heartbeat = &s->detector->heartbeats.items[i];
        value_each (suite, value_get(heartbeat->status, "suites")) {
            hash_map_intern(&s->report_positions,
                            place_of(heartbeat->host, member_text(suite, "name")),
                            s->reports.count);
            *array_push(&s->reports) = suite;
        }
    }
}

static struct suite_standing *find_suite(struct standing_search *s, const char *host,
                                         const char *suite)
{
    struct standings *found = s->found;
    size_t position =
        hash_map_intern(&s->suite_positions, place_of(host, suite), found->suites.count);
    if (position == found->suites.count)
        *arena_push(s->detector->arena, &found->suites) =
            (struct suite_standing){host, suite, STANDING_COUNT};
    return &found->suites.items[position];
}

/* Between the runs of the day, the worst stands for the suite. Imported results have no schedule,
 * so they are expected wherever they came the day before. */
static void add_lane(struct standing_search *s, const struct lane_runs *lane, bool absent)
{
    const struct lane_run *run = is_watched(s->detector, lane->suite, lane->branch)
                                     ? &lane->scheduled_or_imported
                                     : &lane->scheduled;
    if (!run->id || absent != (run->last_ms < s->day_start_ms))
        return;
    size_t position;
    struct hash place = place_of(lane->host, lane->suite);
    bool is_reported = s->reports.count && hash_map_get(&s->report_positions, place, &position);
    const struct value *report = is_reported ? s->reports.items[position] : NULL;
    int64_t reported_ms = member_time(value_get(report, "last_run"), "date");
    bool is_superseded = run->last_ms < reported_ms && reported_ms < s->to_ms;
    if ((run->standing == STANDING_FAILED && is_superseded) ||
        (absent &&
         (!run->is_imported || report || hash_map_get(&s->suite_positions, place, &position))))
        return;
    struct suite_standing *suite = find_suite(s, lane->host, lane->suite);
    enum standing standing = absent ? STANDING_LAPSED : run->standing;
    if (standing < suite->standing ||
        (standing == suite->standing && run->last_ms > suite->date_ms))
        *suite = (struct suite_standing){lane->host, lane->suite, standing, run->id, run->last_ms};
}

static void add_alert(struct standing_search *s, const struct value *alert, enum alert_kind kind)
{
    if (!alert_is_among(alert, ALERT_KIND_BIT(kind)) || alert_is_after(alert, s->to_ms))
        return;
    struct suite_standing *suite =
        find_suite(s, member_text(alert, "host"), member_text(alert, "suite"));
    *(kind == ALERT_FAILING ? &suite->failing : &suite->overdue) = alert;
    suite->standing = kind == ALERT_FAILING ? STANDING_FAILED : STANDING_ABSENT;
    suite->run = member_text(alert, "run");
    suite->date_ms = member_time(alert, "date");
}

static int compare_suites(const void *a, const void *b)
{
    const struct suite_standing *x = a, *y = b;
    int order = COMPARE(x->of_host, y->of_host);
    order = order ? order : text_compare_natural(x->host ? x->host : "", y->host ? y->host : "");
    return order ? order : text_compare_natural(x->suite ? x->suite : "", y->suite ? y->suite : "");
}

static void sort_suites(struct standings *found)
{
    struct suite_standing *all = found->suites.items;
    size_t count = found->suites.count;
    array_sort(all, count, sizeof *all, compare_suites);
    for (size_t first = 0, end = 0; first < count; first = end) {
        enum standing worst = STANDING_COUNT;
        for (; end < count && text_equal(all[end].host, all[first].host); end++)
            worst = MIN(worst, all[end].standing);
        for (size_t i = first; i < end; i++)
            all[i].of_host = worst;
    }
    array_sort(all, count, sizeof *all, compare_suites);
}

/* The runs of the day before say what is expected. */
static int64_t first_run_ms(int64_t end_ms)
{
    return MAX(end_ms - 2 * DAY_MS, 0);
}

/* Scheduled runs raise alerts on any branch. */
static void sort_branches(struct problem_search *detector, const struct found_lanes *runs,
                          struct standings *found)
{
    const struct suite_branch *all = runs->branches.items;
    for (size_t i = 0; i < runs->branches.count; i++)
        if (all[i].was_scheduled || is_watched(detector, all[i].suite, all[i].branch))
            labels_default(detector->arena, &found->watched, all[i].branch, "yes");
    for (size_t i = 0; i < runs->branches.count; i++)
        if (!labels_get(&found->watched, all[i].branch))
            labels_default(detector->arena, &found->unwatched, all[i].branch, "yes");
}

bool standings_read_branches(struct problem_search *detector, struct standings *found,
                             struct error *err)
{
    struct found_lanes runs;
    *found = (struct standings){0};
    if (!detect_default_branches(detector, err) ||
        !latest_runs_read(detector->view, detector->analysis, first_run_ms(detector->window.now_ms),
                          FILTER_ALL.to_ms, detector->arena, &runs, err))
        return false;
    sort_branches(detector, &runs, found);
    return true;
}

bool standings_read(struct problem_search *detector, int64_t to_ms, struct standings *found,
                    struct error *err)
{
    struct standing_search s = {detector, found, to_ms,
                                MIN(to_ms, detector->window.now_ms) - DAY_MS};
    struct found_lanes runs;
    *found = (struct standings){0};
    if (!latest_runs_read(detector->view, detector->analysis, first_run_ms(s.day_start_ms + DAY_MS),
                          to_ms, detector->arena, &runs, err))
        return false;
    sort_branches(detector, &runs, found);
    index_reports(&s);
    for (int absent = 0; absent < 2; absent++)
        for (size_t i = 0; i < runs.lanes.count; i++)
            add_lane(&s, &runs.lanes.items[i], absent);
    for (size_t i = 0; i < detector->found.all.count; i++)
        add_alert(&s, detector->found.all.items[i].alert, ALERT_OVERDUE);
    for (size_t i = 0; i < detector->found.all.count; i++)
        add_alert(&s, detector->found.all.items[i].alert, ALERT_FAILING);
    sort_suites(found);
    hash_map_free(&s.suite_positions);
    hash_map_free(&s.report_positions);
    free(s.reports.items);
    return true;
}
