#include "agent/alerts/inspection.h"

#include "agent/alerts/watch.h"
#include "agent/daemon/presence.h"
#include "proto/base/text.h"

#include <fnmatch.h>

static void add_own_heartbeat(struct inspection *inspection, const struct store *store,
                              const struct value *daemon)
{
    if (!value_get(daemon, "suites") || !member_text(daemon, "host"))
        return;
    int64_t heard_ms = presence_is_held(store_dir(store)) ? inspection->hearing.now_ms
                                                          : MAX(member_time(daemon, "started"), 0);
    struct value *heartbeat = value_new(inspection->arena, VALUE_MAP);
    heartbeat->key = member_text(daemon, "host");
    value_add_number(inspection->arena, heartbeat, "received", (double)heard_ms);
    value_add_copy(inspection->arena, heartbeat, "status", daemon);
    *arena_push(inspection->arena, &inspection->heartbeats) = heartbeat;
}

struct inspection inspection_begin(struct view *view, const struct store *store,
                                   const struct analysis_config *analysis,
                                   const struct alert_config *config, int64_t now_ms,
                                   struct arena *arena)
{
    struct watch watch = watch_read(view, arena);
    const struct value *daemon = presence_read(view, arena);
    struct inspection inspection = {
        .view = view,
        .arena = arena,
        .analysis = analysis,
        .hearing = {now_ms, watch.grace_ms,
                    MAX(watch.deaf_until_ms, member_time(daemon, "started"))},
        .max_age_ms = watch.max_age_ms,
        .branches = watch.branches,
        .triage = triage_read(view, now_ms, arena),
        .episodes = episodes_read(view, config, now_ms, arena),
    };
    value_each (heartbeat, view_notes(view, HEARTBEAT_TOPIC, arena))
        *arena_push(arena, &inspection.heartbeats) = heartbeat;
    add_own_heartbeat(&inspection, store, daemon);
    return inspection;
}

bool inspection_watches(const struct inspection *inspection, const char *branch)
{
    for (const char *const *glob = inspection->branches; branch && *glob; glob++)
        if (fnmatch(*glob, branch, 0) == 0)
            return true;
    return !branch;
}

void inspection_add_suite(struct inspection *inspection, struct value *alert, bool from_records)
{
    if (!alert)
        return;
    const struct value *mute = triage_suite_mute(&inspection->triage, member_text(alert, "host"),
                                                 member_text(alert, "suite"));
    value_add_copy(inspection->arena, alert, "muted", mute);
    *arena_push(inspection->arena, &inspection->found.all) =
        (struct sighting){alert, .silenced = mute, .from_records = from_records};
}

static bool lacks_last_run(struct view *view, const struct suite_report *report)
{
    const char *id = member_text(value_get(report->suite, "last_run"), "id");
    double backlog = 0, set_aside = 0;
    value_number(value_get(report->replication, "backlog"), &backlog);
    value_number(value_get(report->replication, "set_aside"), &set_aside);
    int64_t first_ms, last_ms;
    return id && (backlog > 0 || set_aside > 0) && !view_run_span(view, id, &first_ms, &last_ms);
}

static void inspect_suite(struct inspection *inspection, struct suite_report *report,
                          const struct hash_map *open_ids)
{
    struct arena *arena = inspection->arena;
    if (inspection->found.kinds & ALERT_KIND_BIT(ALERT_FAILING))
        inspection_add_suite(inspection, judge_failing(arena, report), false);
    if (!(inspection->found.kinds & ALERT_KIND_BIT(ALERT_OVERDUE)))
        return;
    struct hearing hearing = inspection->hearing;
    const char *id = alert_id_of_suite(arena, ALERT_OVERDUE, report->host, report->name);
    if (hash_map_get(open_ids, hash_text(id), &(size_t){0}))
        hearing.since_ms = 0; /* what was overdue before a restart still is */
    report->lacks_last_run = lacks_last_run(inspection->view, report);
    inspection_add_suite(inspection, judge_overdue(arena, report, hearing), false);
}

static void inspect_heartbeats(struct inspection *inspection)
{
    struct hash_map open_ids = {0};
    for (size_t i = 0; i < inspection->episodes.all.count; i++)
        if (inspection->episodes.all.items[i].over_ms == TIME_UNKNOWN)
            hash_map_intern(&open_ids, hash_text(inspection->episodes.all.items[i].name), i);
    for (size_t i = 0; i < inspection->heartbeats.count; i++) {
        const struct value *heartbeat = inspection->heartbeats.items[i],
                           *status = value_get(heartbeat, "status");
        value_each (suite, value_get(status, "suites")) {
            struct suite_report report = {heartbeat->key, member_text(suite, "name"), suite,
                                          value_get(status, "replication"),
                                          member_ms(heartbeat, "received", 0)};
            if (report.name)
                inspect_suite(inspection, &report, &open_ids);
        }
    }
    hash_map_free(&open_ids);
}

bool inspection_run(struct inspection *inspection, unsigned kinds, bool with_records,
                    struct error *err)
{
    inspection->found = (struct sightings){.kinds = kinds, .with_records = with_records};
    unsigned in_records = with_records ? kinds : 0;
    if (in_records & ALERT_KIND_BIT(ALERT_INCIDENT) && !inspect_incidents(inspection, err))
        return false;
    if (kinds != ALERT_KIND_BIT(ALERT_INCIDENT))
        inspect_heartbeats(inspection);
    return (!(in_records & ALERT_KIND_BIT(ALERT_FAILING)) ||
            inspect_failed_records(inspection, err)) &&
           view_ok(inspection->view, err);
}
