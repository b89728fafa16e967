#include "proto/base/parallel.h"

#include <linux/futex.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    SPIN_NS = 200 * 1000 /* a few times what it takes to wake a processor */
};

enum partner_state {
    PARTNER_IDLE,
    PARTNER_OFFERED,
    PARTNER_WORKING,
    PARTNER_DISMISSED,
};

static _Thread_local struct partner *free_partner;

static void *run_task(void *context)
{
    struct task *task = context;
    task->work(task->context);
    task->is_working = false;
    return NULL;
}

void task_start(struct task *task, void (*work)(void *), void *context)
{
    task_wait(task);
    task->work = work;
    task->context = context;
    task->is_working = true;
    task->has_thread = pthread_create(&task->thread, NULL, run_task, task) == 0;
    if (!task->has_thread)
        run_task(task);
}

void task_wait(struct task *task)
{
    if (task->has_thread)
        pthread_join(task->thread, NULL);
    task->has_thread = false;
}

static int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void wait_while(struct partner *partner, int state)
{
    int64_t until_ns = monotonic_ns() + SPIN_NS;
    while (partner->state == state)
        if (monotonic_ns() > until_ns)
            syscall(SYS_futex, &partner->state, FUTEX_WAIT_PRIVATE, state, NULL, NULL, 0);
}

static void announce(struct partner *partner, int state)
{
    partner->state = state;
    syscall(SYS_futex, &partner->state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
}

static bool take_offer(struct partner *partner, int next_state)
{
    return atomic_compare_exchange_strong(&partner->state, &(int){PARTNER_OFFERED}, next_state);
}

static void *serve(void *context)
{
    struct partner *partner = context;
    sched_setaffinity(0, sizeof partner->processors, &partner->processors);
    while (partner->state != PARTNER_DISMISSED) {
        if (take_offer(partner, PARTNER_WORKING)) {
            partner->work(partner->context);
            announce(partner, PARTNER_IDLE);
        }
        wait_while(partner, PARTNER_IDLE);
    }
    return NULL;
}

/* It starts on another processor. Linux often queues a new thread behind its maker, since the
 * thread that handed over the question is still running, and moves it only milliseconds later. A
 * sandbox may forbid the choice. */
static bool start_partner(struct partner *partner)
{
    int here = sched_getcpu();
    bool is_known = here >= 0 && sched_getaffinity(0, sizeof(cpu_set_t), &partner->processors) == 0;
    if (is_known && CPU_COUNT(&partner->processors) == 1)
        return false;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (is_known) {
        cpu_set_t others = partner->processors;
        CPU_CLR(here, &others);
        pthread_attr_setaffinity_np(&attributes, sizeof others, &others);
    }
    bool started = pthread_create(&partner->thread, &attributes, serve, partner) == 0;
    pthread_attr_destroy(&attributes);
    return started || pthread_create(&partner->thread, NULL, serve, partner) == 0;
}

void partner_begin(struct partner *partner)
{
    *partner = (struct partner){PARTNER_IDLE, .outer = free_partner};
    free_partner = partner;
}

void partner_dismiss(struct partner *partner)
{
    free_partner = partner->outer;
    if (partner->has_thread && partner->state != PARTNER_DISMISSED)
        announce(partner, PARTNER_DISMISSED);
}

void partner_end(struct partner *partner)
{
    partner_dismiss(partner);
    if (partner->has_thread)
        pthread_join(partner->thread, NULL);
}

static void share(struct partner *partner, void (*work)(void *), void *first, void *second)
{
    free_partner = NULL; /* the work may share its own */
    partner->work = work;
    partner->context = second;
    announce(partner, PARTNER_OFFERED);
    if (!partner->has_thread)
        partner->has_thread = start_partner(partner);
    work(first);
    if (take_offer(partner, PARTNER_IDLE))
        work(second);
    wait_while(partner, PARTNER_WORKING);
    free_partner = partner;
}

void work_on_both(void (*work)(void *), void *first, void *second)
{
    if (free_partner) {
        share(free_partner, work, first, second);
        return;
    }
    struct partner partner;
    partner_begin(&partner);
    share(&partner, work, first, second);
    partner_end(&partner);
}
