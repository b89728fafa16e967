/* One run, from taking its devices to its report. For runs.c and probing.c. Blocks. */
#pragma once

#include "agent/collect/source.h"
#include "agent/devices/android.h"

/* What the turns of a job share. */
struct round {
    struct runner *runner;
    struct omission *omission;
    struct device_list devices;
    int64_t listed_ms;
    bool is_stopped;
};

/* One run in the making. */
struct turn {
    struct round *round;
    struct runner *runner;
    struct arena arena;
    struct checkout *checkout;
    struct device_group group; /* empty if no device can be named */
    const char *device_ids;
    struct device_plan plan;
    struct android_cases found;
    bool is_probing;           /* the devices are held already */
    const struct labels *only; /* or NULL; see probing_run() */
};

/* Keeps a listing that is under a second old. False if the job was stopped. */
bool round_list_devices(struct round *);

bool turn_is_for(const struct turn *, const struct ledger_run *);
/* Whether the job made this run before it was interrupted. */
bool turn_has_ended(const struct turn *);
/* For `skip_measured`. If true, the round's omission says why. */
bool turn_skips_commit(struct turn *);
/* Waits for the devices' locks, then looks again. */
void turn_hold_devices(struct turn *, struct outcome *obstacle);
/* A wait may have been long enough for a driver to change or a device to go. */
void turn_look_again(struct turn *, struct outcome *obstacle);
/* Makes the run. Unless the obstacle is ok, that is all that the run holds. */
void turn_take(struct turn *, struct outcome obstacle);
