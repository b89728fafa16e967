#include "agent/alerts/lease_keeper.h"

#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *renew_until_stopped(void *context)
{
    const struct lease_keeper *keeper = context;
    struct pollfd stop = {keeper->stop_fd, POLLIN};
    while (poll(&stop, 1, (int)MIN(keeper->period_ms, INT_MAX)) <= 0)
        store_lease(keeper->store, keeper->name, keeper->duration_ms, &(bool){false},
                    &(struct error){0});
    return NULL;
}

void lease_keeper_start(struct lease_keeper *keeper)
{
    keeper->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (keeper->stop_fd >= 0 &&
        pthread_create(&keeper->thread, NULL, renew_until_stopped, keeper) != 0) {
        close(keeper->stop_fd);
        keeper->stop_fd = -1;
    }
}

void lease_keeper_stop(struct lease_keeper *keeper)
{
    if (keeper->stop_fd < 0)
        return;
    eventfd_write(keeper->stop_fd, 1);
    pthread_join(keeper->thread, NULL);
    close(keeper->stop_fd);
}
