/* Continuous readings of a host's GPUs, or of its CPU where it has none, as ordinary records.
 * Loop thread only. */
#pragma once

#include "agent/devices/devices.h"
#include "proto/batch.h"

/* The row for the settings of `benchd agent`. */
// clang-format off
#define TELEMETRY_SETTINGS                                                                         \
    {"telemetry", SETTING_DURATION, "DURATION",                                                    \
     "Store clocks, power and temperature this often (default: never)", devices_check_period}
// clang-format on

struct telemetry;

/* Returns NULL if the setting is absent. About once a minute `deliver` gets a batch of finished
 * records. It takes the batch over: it copies the struct and calls batch_free() when it is done. */
struct telemetry *telemetry_start(struct devices *, const struct settings *, const char *host,
                                  void (*deliver)(void *context, struct batch *), void *context);
/* Delivers what is left before it returns. Accepts NULL. */
void telemetry_stop(struct telemetry *);
