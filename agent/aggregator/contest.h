/* What `compare` and `summary` share. */
#pragma once

#include "agent/aggregator/api.h"
#include "agent/analysis/gather/contest.h"

/* Fills in a zeroed contest from "base", "new", "ignore", "threshold" and the filters. */
bool contest_read(struct call *, struct contest *, struct error *);
/* Writes "base", "new", "ignored" and "unmatched_hardware". */
void contest_emit_sides(struct emitter *, struct arena *, const struct contest *);
