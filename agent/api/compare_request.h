/* What `compare` and `summary` share. */
#pragma once

#include "agent/analysis/compare/comparison_read.h"
#include "agent/api/api.h"

/* Fills in a zeroed query from "base", "new", "ignore", "threshold" and the filters. */
bool compare_request_read(struct call *, struct comparison_query *, struct error *);
/* Writes "base", "new", "ignored" and "unmatched_hardware". */
void compare_request_emit_sides(struct emitter *, struct arena *, const struct comparison_query *);
void compare_request_emit_unmatched(struct emitter *, const unmatched_list *);
