#include "agent/daemon/warm_up.h"

#include "proto/base/log.h"
#include "proto/base/system.h"
#include "storage/interruption.h"

enum {
    LEAST_SERIES = 100000
};

/* The quickest first. The first two also keep what the facets and Health need. */
static const char *const paths[] = {
    API_PREFIX "hosts",
    API_PREFIX "overview",
    API_PREFIX "overview/changes",
    API_PREFIX "overview/performance",
    API_PREFIX "incidents",
    API_PREFIX "stragglers",
};

bool warm_up_is_due(struct view *view)
{
    return view_totals(view).series >= LEAST_SERIES;
}

void warm_up(struct api *api)
{
    int64_t started_ms = clock_monotonic_ms();
    size_t answered = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct call call = {.api = api, .now_ms = clock_wall_ms()};
        if (call_route(&call, "GET", paths[i]))
            call_answer(&call);
        answered += call.status == 200;
        call_free(&call);
        if (!interruption_check(&(struct error){0}))
            return;
    }
    log_info("prepared %zu of the dashboard's %zu answers in %.0f s", answered, COUNT_OF(paths),
             (double)(clock_monotonic_ms() - started_ms) / SECOND_MS);
}
