/* Every route of the API. To add one, define `route_NAME` in routes/NAME.c, give it a row here,
 * and describe it in docs/openapi.yaml. */
#pragma once

#include "agent/api/api.h"

// clang-format off
#define ROUTES(X) \
    X(acknowledge) \
    X(alerts) \
    X(annotate) \
    X(batches) \
    X(cancel_request) \
    X(changes) \
    X(claim) \
    X(commits) \
    X(compare) \
    X(curation) \
    X(deletions) \
    X(digest) \
    X(drain) \
    X(drains) \
    X(exclude) \
    X(export) \
    X(fabric) \
    X(facets) \
    X(health) \
    X(heartbeat) \
    X(hosts) \
    X(import) \
    X(incidents) \
    X(include) \
    X(investigations) \
    X(make_request) \
    X(metrics) \
    X(mute) \
    X(mutes) \
    X(noise) \
    X(overview) \
    X(overview_branches) \
    X(overview_changes) \
    X(overview_performance) \
    X(prometheus) \
    X(records) \
    X(rename) \
    X(report) \
    X(request) \
    X(requests) \
    X(rollups) \
    X(run) \
    X(runs) \
    X(sol) \
    X(status) \
    X(stragglers) \
    X(summary) \
    X(trends) \
    X(unacknowledge) \
    X(undo) \
    X(undrain) \
    X(unmute) \
    X(webhooks) \
    X(webhooks_test)
// clang-format on

#define DECLARE_ROUTE(name) extern const struct route route_##name;
ROUTES(DECLARE_ROUTE)
#undef DECLARE_ROUTE

/* NULL-terminated. */
extern const struct route *const all_routes[];
