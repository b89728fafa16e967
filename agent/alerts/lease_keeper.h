/* Renews a lease from a thread of its own, while its holder is in one long call. */
#pragma once

#include "storage/store.h"

#include <pthread.h>

/* Fill in the first part. */
struct lease_keeper {
    struct store *store;
    const char *name;
    int64_t duration_ms, period_ms;

    pthread_t thread;
    int stop_fd; /* -1 if there is no thread */
};

/* A renewal may fail, so ask for the lease again afterwards. */
void lease_keeper_start(struct lease_keeper *);
void lease_keeper_stop(struct lease_keeper *);
