#include "agent/daemon/findings_updater.h"

#include "agent/daemon/warm_up.h"
#include "agent/runtime/workers.h"
#include "proto/base/system.h"
#include "storage/curation.h"
#include "storage/interruption.h"

#include <stdatomic.h>
#include <stdlib.h>

#define PERIOD_MS (2 * SECOND_MS)
/* While a history is being loaded, each round outdates the last. So it then rests this many times
 * as long as it worked. It keeps pace with a night's results, whose answers should not wait. */
#define REST_FACTOR 20

struct findings_updater {
    struct interruption interruption; /* first, so that it leads to its updater */
    uv_timer_t timer;
    struct workers *worker;
    struct store *store;
    struct kept_findings *kept;
    const struct activity *activity;
    struct api api; /* for the warm-up, which holds its settings */
    bool working, is_starting;
    atomic_bool stopping;

    /* The worker's. */
    struct hash last_results;
    int64_t rest_until_ms;
    bool has_failed;
};

static void free_updater(uv_handle_t *timer)
{
    free(timer->data);
}

static void close_handles(struct findings_updater *updater)
{
    workers_close(updater->worker);
    uv_close((uv_handle_t *)&updater->timer, free_updater);
}

/* A wide fleet's search can take minutes, which a stop should not. */
static bool may_go_on(struct interruption *interruption, struct error *err)
{
    return !((struct findings_updater *)interruption)->stopping ||
           error_set(err, ERROR_BUSY, "the daemon is stopping");
}

/* A failure is left for the next question to meet and report. */
static void follow(struct findings_updater *updater)
{
    struct view *view = view_open_curated(updater->store);
    struct hash results = view_results_mark(view);
    int64_t started_ms = clock_monotonic_ms();
    bool has_paused = hash_equal(results, updater->last_results) && !updater->has_failed;
    if (view_ok(view, &(struct error){0}) && (has_paused || started_ms >= updater->rest_until_ms)) {
        bool is_history;
        updater->has_failed =
            !kept_findings_update(updater->kept, view, &is_history, &(struct error){0});
        if (is_history || updater->has_failed)
            updater->rest_until_ms = started_ms + REST_FACTOR * (clock_monotonic_ms() - started_ms);
    }
    updater->last_results = results;
    view_close(view);
}

/* A question reads the host index to its end, so that is read first, where a stop can end it. */
static void start(struct findings_updater *updater)
{
    struct view *view = view_open(updater->store);
    bool is_due = warm_up_is_due(view);
    view_close(view);
    if (is_due)
        follow(updater);
    if (is_due && !updater->stopping)
        warm_up(&updater->api);
}

static void work(void *context)
{
    struct findings_updater *updater = context;
    interruption_set(&updater->interruption);
    if (updater->is_starting)
        start(updater);
    else
        follow(updater);
    interruption_set(NULL);
}

static void after_work(void *context)
{
    struct findings_updater *updater = context;
    updater->working = updater->is_starting = false;
    settings_release(updater->api.settings);
    updater->api.settings = NULL;
    if (updater->stopping)
        close_handles(updater);
}

static void on_timer(uv_timer_t *timer)
{
    struct findings_updater *updater = timer->data;
    if (updater->working || updater->activity->measuring || !kept_findings_in_use(updater->kept))
        return;
    updater->working = true;
    workers_submit(updater->worker, work, after_work, updater);
}

struct findings_updater *findings_updater_start(uv_loop_t *loop, const struct api *api,
                                                bool warms_up)
{
    struct findings_updater *updater = memory_new(1, sizeof *updater);
    *updater = (struct findings_updater){{may_go_on},
                                         .worker = workers_new(loop, 1),
                                         .store = api->store,
                                         .kept = api->analysis.kept,
                                         .activity = api->activity};
    if (warms_up) {
        updater->api = *api;
        settings_hold(api->settings);
        updater->working = updater->is_starting = true;
        workers_submit(updater->worker, work, after_work, updater);
    }
    uv_timer_init(loop, &updater->timer);
    updater->timer.data = updater;
    uv_timer_start(&updater->timer, on_timer, PERIOD_MS, PERIOD_MS);
    return updater;
}

void findings_updater_stop(struct findings_updater *updater)
{
    updater->stopping = true;
    uv_timer_stop(&updater->timer);
    if (!updater->working)
        close_handles(updater);
}
