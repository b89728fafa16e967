/* A round of the alerter: look for problems, remember them, and tell the webhooks. Blocks. */
#pragma once

#include "agent/alerts/episodes.h"
#include "agent/analysis/config.h"
#include "agent/runtime/activity.h"
#include "storage/journal.h"

/* What a round works with. */
struct alert_setup {
    struct store *store;
    const struct activity *activity;
    struct settings *settings; /* that the next two point into */
    struct analysis_config analysis;
    const struct alert_config *alerts;
};

/* What one round leaves for the next. A zeroed one is new. Losing it costs only time. */
struct evaluator {
    struct steady_clock clock;
    int64_t began_ms;     /* the last round */
    bool was_unreachable; /* the store failed or time jumped, so heartbeats may have been missed */
    struct webhook_cursor unsaved; /* the last that the store refused; its pointers are not valid */
    struct hash unsaved_for;       /* its webhook's name, which a reload may free */
    int64_t failing_since_ms; /* since when no round has worked, on the monotonic clock, or 0 */
    int64_t failure_stamp_ms; /* the same by the wall clock */
    struct hash_map told_of_failure; /* a set of webhooks' names */
    struct hash logged[2]; /* the failures of detection, in rounds without and with records */

    struct cursor journal; /* how far arrivals have been noticed */
    struct hash triage;    /* as of the last reading of records */
    int64_t records_ms;    /* when that began, or 0 if a reading is owed at once */
    int64_t records_cost_ms;
    int64_t stale_since_ms;       /* when results came that it has not seen, or 0 */
    const struct value *suspects; /* that it found, kept for a digest that is tried again */
    struct arena arena;           /* holds those */
};

/* Does nothing while another daemon holds the lease. A webhook's failure is not the round's. */
bool evaluate_round(struct evaluator *, const struct alert_setup *, struct error *);
void evaluator_free(struct evaluator *);
