/* Brings the kept findings up to date as results arrive, once somebody has asked for them. */
#pragma once

#include "agent/analysis/cohorts/kept_findings.h"
#include "agent/api/api.h"

#include <uv.h>

/* It borrows the loop, and the API's store, kept findings and activity, until the loop has ended.
 * With `warms_up` it asks first itself, if the store is large. */
struct findings_updater *findings_updater_start(uv_loop_t *, const struct api *, bool warms_up);
/* It frees itself once its worker is done. */
void findings_updater_stop(struct findings_updater *);
