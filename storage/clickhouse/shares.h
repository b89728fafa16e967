/* Dividing the cases into shares. The tables are sorted by suite and host, so a share is some
 * hosts: any other would be a read of the whole table. */
#pragma once

#include "storage/clickhouse/commit/state.h"

void ch_plan_shares(struct view *, struct filter *, uint64_t series_a_share, struct arena *);
/* The condition on `cases` for the filter's share, if it has one. */
void ch_and_share(struct ch_query *, const struct filter *);
