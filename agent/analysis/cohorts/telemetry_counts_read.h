/* How much raw telemetry each host has. A daemon counts it once, in spans of time. From then on it
 * adds what arrives, and counts the oldest spans again when retention has taken from them. Blocks.
 */
#pragma once

#include "agent/analysis/cohorts/host_counts_read.h"
#include "agent/analysis/cohorts/view_relay.h"
#include "storage/journal.h"

/* A zeroed one has read nothing. */
struct telemetry_counts {
    uint64_t span_records; /* about as many as a span has; 0 for the usual number */
    uint64_t counted;      /* all the records that it has looked up in the store by their time */

    bool is_read;
    struct cursor cursor;
    uint64_t revision, store_records;
    ARRAY(struct labels) groups; /* by host and hardware */
    struct hash_map positions;
    ARRAY(struct counted_span) spans; /* by time; the first starts at 0 */
    struct arena arena;
};

bool telemetry_counts_update(struct telemetry_counts *, struct view_relay *,
                             const struct value *shapes, struct error *);
/* The groups that have records, with `records` and `last_ms` in `all`. They are in the arena. */
group_list telemetry_counts_list(const struct telemetry_counts *, struct arena *);
void telemetry_counts_clear(struct telemetry_counts *);

/* That list, from the configuration's `kept`. */
bool telemetry_counts_read(struct view *, const struct analysis_config *, struct arena *,
                           group_list *, struct error *);
