/* Runs of whatever a checkout is moved to, all on one group of devices, which no other run gets in
 * between. On the job's thread; blocks. */
#pragma once

#include "agent/collect/source.h"

struct probing;

/* Chooses the first group that the suite accepts; `id`, unless NULL, stands for its `requires.id`.
 * NULL if there is none, or a stop is requested. */
struct probing *probing_new(struct runner *, struct checkout *, const char *id, struct error *);
/* Waits for the devices. They are held in the runner's locks. */
bool probing_hold(struct probing *, struct error *);
const char *probing_devices(const struct probing *);
/* Makes a run; with `only`, of just the case that gave a record these labels. Returns NULL, and
 * why, if the devices are gone or a stop is requested. */
const struct ledger_run *probing_run(struct probing *, const struct labels *only,
                                     const char **obstacle);
/* Accepts NULL. */
void probing_free(struct probing *);
