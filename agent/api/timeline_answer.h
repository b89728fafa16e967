/* A summary over time, as the routes give it. */
#pragma once

#include "agent/analysis/summary/timeline_read.h"
#include "proto/base/emit.h"

/* In the order of an answer. */
extern const enum figure listed_figures[FIGURE_COUNT];

/* Writes "granularity" and "series". */
void timeline_answer_emit(struct emitter *, struct arena *, const struct summary_timeline *,
                          const struct grouping *);
