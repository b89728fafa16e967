/* Looks through a store for the problems that are there now. Blocks. */
#pragma once

#include "agent/alerts/episodes.h"
#include "agent/alerts/rules.h"
#include "agent/alerts/triage.h"
#include "agent/analysis/health/fleet_health.h"

/* Its alerts live in the arena, and outlast the view. */
struct problem_search {
    struct view *view;
    struct arena *arena;
    const struct analysis_config *analysis;
    struct silence_window window;
    int64_t max_age_ms; /* older results raise nothing */
    bool with_old;      /* old incidents are found all the same */
    const char *const *branches;
    bool knows_default_branches;
    ARRAY(struct hash) default_branches; /* each with its suite */
    struct triage triage;
    struct episodes episodes;
    heartbeat_list heartbeats; /* an agent is among its own */
    struct active_problems found;
    footprint_list footprints; /* as stored; read only in a search of incidents for webhooks */
    struct value *suspects; /* a list of the incidents that lack only confirmation; may be NULL */
};

/* The configuration, which may be NULL, only decides which cursors are read. */
struct problem_search detect_begin(struct view *, const struct store *,
                                   const struct analysis_config *, const struct alert_config *,
                                   int64_t now_ms, struct arena *);
/* Reading heartbeats is cheap. Reading records, for incidents and for failures that no agent
 * reports, is not. */
bool detect_run(struct problem_search *, unsigned kinds, bool with_records, struct error *);
/* The same for a detector whose view is closed. Each part gets a view of its own, and one that
 * fails becomes an alert and leaves the others alone. False if any has failed. */
bool detect_run_apart(struct problem_search *, struct store *, unsigned kinds, bool with_records);

/* What the alerts of the kind health are made from. */
bool detect_fleet_health(struct problem_search *, struct fleet_health *, struct error *);

/* The parts of detect_run(). */
/* What detect_watches() needs to know. */
bool detect_default_branches(struct problem_search *, struct error *);
/* Whether results that no agent scheduled raise alerts on the branch in these labels. */
bool detect_watches(const struct problem_search *, const struct labels *);
void detect_add_suite(struct problem_search *, struct value *alert, bool from_records);
void detect_full_hosts(struct problem_search *);
bool detect_failed_records(struct problem_search *, struct error *);
bool detect_watched_gpus(struct problem_search *, struct error *);
bool detect_slow_gpus(struct problem_search *, struct error *);
bool detect_suspect_nodes(struct problem_search *, struct error *);
bool detect_budgets(struct problem_search *, struct error *);
bool detect_incidents(struct problem_search *, struct error *);
