#include "agent/daemon/daemon.h"

#include "agent/alerts/alerter.h"
#include "agent/daemon/findings_updater.h"
#include "agent/daemon/health_watch.h"
#include "agent/daemon/maintenance.h"
#include "agent/daemon/reload.h"
#include "agent/daemon/suites_follower.h"
#include "agent/daemon/systemd.h"
#include "agent/remote/claimer.h"
#include "agent/replicate/replicator.h"
#include "agent/runtime/workers.h"
#include "agent/scheduler/scheduler.h"
#include "agent/status/daemon_info.h"
#include "proto/base/log.h"
#include "proto/base/system.h"
#include "storage/open/open.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *const role_names[] = {"agent", "aggregator"};
static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    enum daemon_role role;
    struct settings *first_settings;
    struct daemon_config first_config, config; /* the latter lives in `api.settings` */
    struct server_options served;              /* for its certificate and key */
    struct settings *served_settings;
    struct reload reload;
    struct arena reload_arena;
    bool is_reloading, owes_reload;
    int64_t started_ms;
    uv_loop_t loop;
    uv_signal_t signals[COUNT_OF(handled_signals)];
    uv_timer_t watchdog;
    struct activity activity;
    struct api api;
    struct kept_findings *findings;

    /* Each is NULL if it is not wanted or has been told to stop. */
    struct scheduler *scheduler;
    struct suites_follower *follower;
    struct health_watch *health;
    struct server *server;
    struct replicator *replicator;
    struct claimer *claimer;
    struct maintenance *maintenance;
    struct alerter *alerter;
    struct findings_updater *updater;
};

static struct value *describe(void *context, struct arena *arena)
{
    const struct daemon *daemon = context;
    struct value *description = value_new(arena, VALUE_MAP);
    char started[TIMESTAMP_TEXT_BYTES];
    value_add_text(arena, description, "host", daemon->first_config.host);
    value_add_text(arena, description, "role", role_names[daemon->role]);
    value_add_text(arena, description, "version", BENCHD_VERSION);
    value_add_text(arena, description, "started", timestamp_format(daemon->started_ms, started));
    if (daemon->server)
        value_add_text(arena, description, "listen", server_url(daemon->server));
    const char *upstreams = NULL;
    for (const char *const *url = daemon->config.upstreams; *url; url++)
        upstreams = arena_printf(arena, "%s%s%s", upstreams ? upstreams : "", upstreams ? ", " : "",
                                 request_public_url(arena, *url));
    value_add_text(arena, description, "upstream", upstreams);
    if (daemon->scheduler)
        scheduler_describe(daemon->scheduler, arena, description);
    if (daemon->follower)
        suites_follower_describe(daemon->follower, arena, description);
    if (daemon->health)
        health_watch_describe(daemon->health, arena, description);
    return description;
}

static void on_store_changed(void *context)
{
    const struct daemon *daemon = context;
    if (daemon->replicator)
        replicator_poke(daemon->replicator);
}

static void on_described(void *context)
{
    const struct daemon *daemon = context;
    if (daemon->replicator)
        replicator_announce(daemon->replicator);
}

static void on_scheduler_changed(void *context)
{
    struct daemon *daemon = context;
    daemon->activity.measuring = daemon->scheduler && scheduler_is_measuring(daemon->scheduler);
    if (daemon->maintenance)
        maintenance_poke(daemon->maintenance);
    if (daemon->follower)
        suites_follower_poke(daemon->follower);
    if (daemon->claimer)
        claimer_poke(daemon->claimer);
    if (!daemon->activity.measuring)
        on_store_changed(daemon);
}

static void on_health_changed(void *context)
{
    maintenance_poke(((struct daemon *)context)->maintenance);
}

static void stop_parts(struct daemon *daemon)
{
    struct scheduler *scheduler = daemon->scheduler;
    daemon->activity.stopping = true;
    if (daemon->maintenance)
        maintenance_stop(daemon->maintenance);
    if (daemon->replicator)
        replicator_stop(daemon->replicator);
    if (daemon->server)
        server_stop(daemon->server);
    if (daemon->alerter)
        alerter_stop(daemon->alerter);
    if (daemon->updater)
        findings_updater_stop(daemon->updater);
    if (daemon->follower)
        suites_follower_stop(daemon->follower);
    if (daemon->claimer)
        claimer_stop(daemon->claimer);
    daemon->claimer = NULL;
    if (daemon->health)
        health_watch_stop(daemon->health);
    daemon->health = NULL;
    daemon->follower = NULL;
    daemon->alerter = NULL;
    daemon->updater = NULL;
    daemon->maintenance = NULL;
    daemon->replicator = NULL;
    daemon->server = NULL;
    daemon->scheduler = NULL;
    if (scheduler)
        scheduler_stop(scheduler);
}

/* Puts into force the part of the configuration that can change while the daemon runs. */
static void apply_config(struct daemon *daemon)
{
    const struct daemon_config *config = &daemon->config;
    daemon->api.analysis = config->analysis;
    daemon->api.analysis.kept = daemon->findings;
    daemon->api.max_future_ms = config->max_future_ms;
    daemon->api.requests = config->request_limits;
    store_set_limits(daemon->api.store, config->refuse_above_bytes, config->max_new_series);
    store_set_host_quota(daemon->api.store, config->max_host_series);
    if (daemon->server)
        server_set_limits(daemon->server, config->server_limits);
    if (*config->upstreams && !daemon->replicator)
        daemon->replicator = replicator_new(&daemon->loop, daemon->api.store, &daemon->activity);
    if (daemon->replicator) {
        replicator_set_cap(daemon->replicator, config->retention.max_bytes);
        replicator_aim(daemon->replicator, config->upstreams, config->credentials);
    }
    if (*config->upstreams && daemon->scheduler && !daemon->claimer)
        daemon->claimer = claimer_new(&daemon->loop, daemon->api.store, daemon->scheduler,
                                      daemon->first_config.host);
    if (daemon->claimer)
        claimer_aim(daemon->claimer, config->upstreams, config->credentials);
    if (daemon->follower)
        suites_follower_aim(daemon->follower, &config->suites_git);
    if (daemon->scheduler)
        scheduler_aim(daemon->scheduler, config->upstreams, config->credentials);
    if (daemon->scheduler && !daemon->health)
        daemon->health = health_watch_new(&daemon->loop, scheduler_devices(daemon->scheduler),
                                          daemon->api.store, on_health_changed, daemon);
    if (daemon->health)
        health_watch_aim(daemon->health, daemon->api.settings, config);
    maintenance_set_policy(daemon->maintenance, config->retention);
    daemon->api.alerts = config->alerts;
    const struct alert_setup setup = {daemon->api.store, &daemon->activity, daemon->api.settings,
                                      daemon->api.analysis, config->alerts};
    if (daemon->alerter)
        alerter_reload(daemon->alerter, &setup);
    else if (daemon->role == ROLE_AGGREGATOR || config->alerts->webhooks.count)
        daemon->alerter = alerter_start(&daemon->loop, &setup);
    if (!daemon->updater && (daemon->server || daemon->alerter))
        daemon->updater =
            findings_updater_start(&daemon->loop, &daemon->api, daemon->role == ROLE_AGGREGATOR);
}

static void take_up(struct daemon *daemon, struct reload *reload)
{
    if (daemon->scheduler)
        scheduler_reload(daemon->scheduler, reload->settings, &reload->suites);
    if (daemon->server && reload->renewed.credentials) {
        server_renew_certificate(daemon->server, &reload->renewed);
        daemon->served = reload->config.server;
        settings_release(daemon->served_settings);
        daemon->served_settings = settings_hold(reload->settings);
    }
    struct settings *replaced = daemon->api.settings;
    daemon->api.settings = reload->settings;
    reload->settings = NULL;
    daemon->config = reload->config;
    apply_config(daemon);
    settings_release(replaced);
    const char *fixed = daemon_config_needs_restart(&daemon->first_config, &daemon->config);
    if (fixed)
        log_warning("the change of \"%s\" takes effect only after a restart", fixed);
    log_info("reloaded");
}

static void turn_down(struct daemon *daemon, struct reload *reload)
{
    if (daemon->scheduler && reload->suites.entries.count)
        scheduler_show_bad_files(daemon->scheduler, &reload->suites);
    log_error("reload failed: %s; the earlier configuration stays in force", reload->failure.text);
}

static void settle_revision(struct daemon *daemon, struct reload *reload)
{
    suites_follower_settle(daemon->follower, &reload->failure);
    if (!reload->failure.kind)
        scheduler_reload(daemon->scheduler, daemon->api.settings, &reload->suites);
    maintenance_poke(daemon->maintenance);
}

static void reload_if_needed(struct daemon *);

/* On the worker. */
static void read_again(void *context)
{
    reload_read(&((struct daemon *)context)->reload);
}

static void after_reading(void *context)
{
    struct daemon *daemon = context;
    struct reload *reload = &daemon->reload;
    if (!daemon->activity.stopping && reload->settings_in_force) {
        settle_revision(daemon, reload);
    } else if (!daemon->activity.stopping) {
        (reload->failure.kind ? turn_down : take_up)(daemon, reload);
        systemd_notify("READY=1");
    }
    reload_free(reload);
    arena_free(&daemon->reload_arena);
    daemon->is_reloading = false;
    reload_if_needed(daemon); /* files may have changed while they were read */
}

/* SIGHUP reads everything, with the revision that is in force. A new revision reads only itself, so
 * a push never puts half an edit of this host's files into force. */
static void reload_if_needed(struct daemon *daemon)
{
    struct suites_follower *follower = daemon->follower;
    const struct suites_revision *candidate = follower ? suites_follower_candidate(follower) : NULL;
    if (daemon->is_reloading || daemon->activity.stopping || !(daemon->owes_reload || candidate))
        return;
    struct reload *reload = &daemon->reload;
    *reload = (struct reload){
        .role = daemon->role, .first_settings = daemon->first_settings, .in_force = daemon->served};
    if (follower) {
        reload->git_home = arena_text(&daemon->reload_arena, suites_follower_home(follower));
        reload->revision = suites_follower_in_force(follower);
    }
    if (daemon->owes_reload) {
        systemd_notify("RELOADING=1");
    } else {
        reload->revision = *candidate;
        reload->settings_in_force = daemon->api.settings;
    }
    daemon->owes_reload = false;
    daemon->is_reloading = true;
    struct workers *worker = workers_new(&daemon->loop, 1);
    workers_submit(worker, read_again, after_reading, daemon);
    workers_close(worker);
}

static void on_follower_changed(void *context)
{
    struct daemon *daemon = context;
    reload_if_needed(daemon);
    maintenance_poke(daemon->maintenance);
}

static bool has_jobs(void *context)
{
    return scheduler_has_jobs(((struct daemon *)context)->scheduler);
}

static void on_signal(uv_signal_t *handle, int signal)
{
    struct daemon *daemon = handle->data;
    if (daemon->activity.stopping)
        return;
    if (signal == SIGHUP) {
        daemon->owes_reload = true;
        reload_if_needed(daemon);
    } else {
        systemd_notify("STOPPING=1");
        log_info("stopping");
        stop_parts(daemon);
    }
}

static void on_watchdog(uv_timer_t *timer)
{
    (void)timer;
    systemd_notify("WATCHDOG=1");
}

/* Benchmarks would inherit the higher limit, so only a daemon that runs none raises it. */
static void allow_many_connections(void)
{
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0)
        return;
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
}

static bool start_scheduler(struct daemon *daemon, struct error *err)
{
    const struct daemon_config *config = &daemon->config;
    daemon->follower =
        suites_follower_new(&daemon->loop, config->data_dir, &daemon->activity,
                            (struct suites_follower_hooks){has_jobs, on_follower_changed, daemon});
    struct scheduler_options options = {.loop = &daemon->loop,
                                        .store = daemon->api.store,
                                        .settings = daemon->first_settings,
                                        .data_dir = config->data_dir,
                                        .host = config->host,
                                        .changed = on_scheduler_changed,
                                        .context = daemon};
    struct arena arena = {0};
    struct suites_revision last_good = suites_follower_in_force(daemon->follower);
    if (config->suites_git.url)
        options.git_files =
            suites_git_files(&arena, suites_follower_home(daemon->follower), &last_good, err);
    daemon->scheduler = scheduler_start(&options, err);
    arena_free(&arena);
    return daemon->scheduler;
}

static bool start_parts(struct daemon *daemon, struct error *err)
{
    const struct daemon_config *config = &daemon->config;
    if (daemon->role == ROLE_AGGREGATOR)
        allow_many_connections();
    if (config->server.address) {
        daemon->server = server_start(&daemon->loop, &daemon->api, &config->server, err);
        if (!daemon->server)
            return false;
    }
    if (daemon->role == ROLE_AGENT && !start_scheduler(daemon, err))
        return false;
    struct arena arena = {0};
    if (!daemon_info_write(daemon->api.store, describe(daemon, &arena), err))
        log_warning("%s", err->text); /* with a full disk it can still serve and replicate */
    arena_free(&arena);
    daemon->maintenance = maintenance_start(
        &daemon->loop, &daemon->api,
        (struct maintenance_hooks){on_store_changed, describe, on_described, daemon});
    apply_config(daemon);
    return true;
}

/* These handles do not keep the loop alive, so they work until the last part has stopped. */
static void watch_signals(struct daemon *daemon)
{
    for (size_t i = 0; i < COUNT_OF(handled_signals); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
        uv_unref((uv_handle_t *)&daemon->signals[i]);
    }
    uint64_t period_ms = systemd_watchdog_period_ms();
    uv_timer_init(&daemon->loop, &daemon->watchdog);
    if (period_ms)
        uv_timer_start(&daemon->watchdog, on_watchdog, period_ms, period_ms);
    uv_unref((uv_handle_t *)&daemon->watchdog);
}

static bool run_loop(struct daemon *daemon, struct error *err)
{
    daemon->api.settings = settings_hold(daemon->first_settings);
    uv_loop_init(&daemon->loop);
    watch_signals(daemon);
    bool started = start_parts(daemon, err);
    if (started) {
        log_info("the %s is ready%s%s", role_names[daemon->role],
                 daemon->server ? ", listening on " : "",
                 daemon->server ? server_url(daemon->server) : "");
        systemd_notify("READY=1");
    } else {
        stop_parts(daemon);
    }
    uv_run(&daemon->loop, UV_RUN_DEFAULT);

    for (size_t i = 0; i < COUNT_OF(handled_signals); i++)
        uv_close((uv_handle_t *)&daemon->signals[i], NULL);
    uv_close((uv_handle_t *)&daemon->watchdog, NULL);
    uv_run(&daemon->loop, UV_RUN_DEFAULT);
    uv_loop_close(&daemon->loop);
    settings_release(daemon->served_settings);
    settings_release(daemon->api.settings);
    return started;
}

/* Left alone, glibc gives each thread a heap and raises its thresholds with every large block that
 * is freed, so a daemon would keep the memory of its largest answers. An aggregator keeps enough
 * for a usual one, since fresh pages would take a third of its time. */
static void keep_heap_small(enum daemon_role role)
{
    int kept_bytes = role == ROLE_AGGREGATOR ? 16 * 1024 * 1024 : 128 * 1024;
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, MAX(kept_bytes / 2, 128 * 1024));
    mallopt(M_TRIM_THRESHOLD, kept_bytes);
}

static struct store *open_store(const struct daemon_config *config, struct error *err)
{
    return config->clickhouse.url
               ? clickhouse_open_for_daemon(config->clickhouse, config->data_dir, err)
               : store_open(config->data_dir, STORE_CREATE, err);
}

bool daemon_run(enum daemon_role role, struct settings *settings, struct error *err)
{
    struct daemon daemon = {
        .role = role, .first_settings = settings, .started_ms = clock_wall_ms()};
    if (!daemon_config_read(role, settings, &daemon.config, err))
        return false;
    daemon.first_config = daemon.config;
    daemon.served = daemon.config.server;
    /* A closed connection and a file that may not grow are errors to report, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    keep_heap_small(role);
    daemon.api =
        (struct api){.store = open_store(&daemon.config, err), .activity = &daemon.activity};
    int lock_fd = daemon.api.store ? daemon_lock_take(daemon.config.data_dir, err) : -1;
    if (lock_fd >= 0)
        log_set_style(systemd_logs_to_journal() ? LOG_STYLE_JOURNAL : LOG_STYLE_DAEMON);
    daemon.findings = kept_findings_new();
    bool ok = lock_fd >= 0 && run_loop(&daemon, err);
    kept_findings_free(daemon.findings);
    store_close(daemon.api.store);
    if (lock_fd >= 0)
        close(lock_fd);
    return ok;
}
