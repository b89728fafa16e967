#include "agent/daemon/maintenance.h"

#include "agent/runtime/workers.h"
#include "agent/status/daemon_info.h"
#include "proto/base/log.h"
#include "proto/base/system.h"
#include "storage/interruption.h"

#include <stdlib.h>

#define GATHER_MS 100           /* lets a commit finish, and a burst of them count as one */
#define POLL_MS (5 * SECOND_MS) /* where the file cannot be watched */
#define QUIET_MS (2 * SECOND_MS)
#define RETENTION_PERIOD_MS HOUR_MS /* at the latest, however busy or idle the store is */

struct maintenance {
    struct interruption interruption; /* first, so that it leads to the rest */
    uv_fs_event_t watch;
    uv_timer_t gather, quiet;
    int open_handles;
    struct api *api;
    struct maintenance_hooks hooks;
    struct workers *worker;
    struct retention_policy next_policy;
    uint64_t expired_ms; /* on the loop's clock */
    bool working, poked, seal_waits, is_quiet, stopping;

    /* The worker's, while it works. */
    enum seal_urge urge;
    bool must_seal, must_expire;
    struct retention_policy policy;
    struct trusted_clock clock;
    struct arena arena;
    const struct value *description; /* NULL if the store has the current one */
    struct hash written, last_complaint;
};

static void work_if_needed(struct maintenance *);
static void on_quiet(uv_timer_t *);

static void forget_handle(uv_handle_t *handle)
{
    struct maintenance *maintenance = handle->data;
    if (--maintenance->open_handles)
        return;
    arena_free(&maintenance->arena);
    free(maintenance);
}

static void close_handles(struct maintenance *maintenance)
{
    workers_close(maintenance->worker);
    uv_close((uv_handle_t *)&maintenance->watch, forget_handle);
    uv_close((uv_handle_t *)&maintenance->gather, forget_handle);
    uv_close((uv_handle_t *)&maintenance->quiet, forget_handle);
}

/* A full disk fails every attempt in the same way, which is logged once. */
static void complain(struct maintenance *maintenance, const struct error *err)
{
    struct hash complaint = hash_text(err->text);
    if (!hash_equal(complaint, maintenance->last_complaint))
        log_warning("%s", err->text);
    maintenance->last_complaint = complaint;
}

static bool may_go_on(struct interruption *interruption, struct error *err)
{
    const struct activity *activity = ((struct maintenance *)interruption)->api->activity;
    return (!activity->stopping && !activity->measuring) ||
           error_set(err, ERROR_BUSY, "the daemon is stopping or measuring");
}

static void seal(struct maintenance *maintenance, struct error *err)
{
    struct error sealing;
    interruption_set(&maintenance->interruption);
    if (!store_seal(maintenance->api->store, maintenance->urge, &sealing) &&
        sealing.kind != ERROR_BUSY)
        *err = sealing;
    interruption_set(NULL);
}

static void work(void *context)
{
    struct maintenance *maintenance = context;
    struct store *store = maintenance->api->store;
    struct error err = {0};
    if (maintenance->description && !daemon_info_write(store, maintenance->description, &err))
        maintenance->written = (struct hash){0};
    struct clock_pair now = clock_pair_read();
    trusted_clock_update(&maintenance->clock, store, now, &err);
    uint64_t max_bytes = maintenance->policy.max_bytes;
    if (maintenance->must_expire ||
        (maintenance->must_seal && max_bytes && retention_exceeds_cap(store, max_bytes)))
        retention_policy_apply(store, &maintenance->policy, &maintenance->clock, now, &err);
    if (maintenance->must_seal)
        seal(maintenance, &err);
    if (err.kind)
        complain(maintenance, &err);
}

static void after_work(void *context)
{
    struct maintenance *maintenance = context;
    maintenance->working = false;
    if (maintenance->stopping) {
        close_handles(maintenance);
        return;
    }
    if (maintenance->description)
        maintenance->hooks.described(maintenance->hooks.context);
    maintenance->description = NULL;
    arena_free(&maintenance->arena);
    if (maintenance->clock.is_watching && !maintenance->clock.is_set) /* retention waits for it */
        uv_timer_start(&maintenance->quiet, on_quiet, QUIET_MS, RETENTION_PERIOD_MS);
    if (maintenance->poked)
        work_if_needed(maintenance);
}

static void refresh_description(struct maintenance *maintenance)
{
    struct buffer packed = {0};
    maintenance->description =
        maintenance->hooks.describe(maintenance->hooks.context, &maintenance->arena);
    value_write(maintenance->description, EMIT_MSGPACK, &packed);
    struct hash hash = hash_bytes(packed.data, packed.length);
    buffer_free(&packed);
    if (hash_equal(hash, maintenance->written)) {
        maintenance->description = NULL;
        arena_free(&maintenance->arena);
    }
    maintenance->written = hash;
}

static void work_if_needed(struct maintenance *maintenance)
{
    maintenance->poked = maintenance->working;
    if (maintenance->working || maintenance->stopping)
        return;
    refresh_description(maintenance);
    maintenance->must_seal = maintenance->seal_waits && !maintenance->api->activity->measuring;
    maintenance->seal_waits &= !maintenance->must_seal;
    maintenance->urge = maintenance->is_quiet ? SEAL_UPKEEP_IDLE : SEAL_UPKEEP_BUSY;
    maintenance->policy = maintenance->next_policy;
    uint64_t now_ms = uv_now(maintenance->quiet.loop);
    maintenance->must_expire =
        maintenance->must_seal && (maintenance->is_quiet || !maintenance->expired_ms ||
                                   now_ms - maintenance->expired_ms >= RETENTION_PERIOD_MS);
    maintenance->expired_ms = maintenance->must_expire ? now_ms : maintenance->expired_ms;
    maintenance->working = maintenance->must_seal || maintenance->description;
    if (maintenance->working)
        workers_submit(maintenance->worker, work, after_work, maintenance);
}

static void on_quiet(uv_timer_t *timer)
{
    struct maintenance *maintenance = timer->data;
    maintenance->seal_waits = maintenance->is_quiet = true;
    work_if_needed(maintenance);
}

static void on_write(uv_fs_event_t *watch, const char *name, int events, int status);

static void on_gathered(uv_timer_t *timer)
{
    struct maintenance *maintenance = timer->data;
    if (maintenance->stopping)
        return;
    if (uv_fs_event_start(&maintenance->watch, on_write, store_data_file(maintenance->api->store),
                          0) == 0)
        uv_timer_start(&maintenance->quiet, on_quiet, QUIET_MS, RETENTION_PERIOD_MS);
    else
        uv_timer_start(&maintenance->gather, on_gathered, POLL_MS, 0);
    maintenance->hooks.store_changed(maintenance->hooks.context);
    maintenance->seal_waits = true;
    work_if_needed(maintenance);
}

static void on_write(uv_fs_event_t *watch, const char *name, int events, int status)
{
    (void)name, (void)events, (void)status;
    struct maintenance *maintenance = watch->data;
    maintenance->is_quiet = false;
    uv_fs_event_stop(watch);
    uv_timer_start(&maintenance->gather, on_gathered, GATHER_MS, 0);
}

struct maintenance *maintenance_start(uv_loop_t *loop, struct api *api,
                                      struct maintenance_hooks hooks)
{
    struct maintenance *maintenance = memory_new(1, sizeof *maintenance);
    maintenance->interruption.may_go_on = may_go_on;
    maintenance->api = api;
    maintenance->hooks = hooks;
    maintenance->worker = workers_new(loop, 1);
    workers_give_way(maintenance->worker);
    uv_fs_event_init(loop, &maintenance->watch);
    uv_timer_init(loop, &maintenance->gather);
    uv_timer_init(loop, &maintenance->quiet);
    maintenance->watch.data = maintenance->gather.data = maintenance->quiet.data = maintenance;
    maintenance->open_handles = 3;
    uv_timer_start(&maintenance->gather, on_gathered, 0, 0);
    return maintenance;
}

void maintenance_set_policy(struct maintenance *maintenance, struct retention_policy policy)
{
    maintenance->next_policy = policy;
    maintenance->seal_waits = true;
    work_if_needed(maintenance);
}

void maintenance_poke(struct maintenance *maintenance)
{
    work_if_needed(maintenance);
}

void maintenance_stop(struct maintenance *maintenance)
{
    maintenance->stopping = true;
    if (!maintenance->working)
        close_handles(maintenance);
}
