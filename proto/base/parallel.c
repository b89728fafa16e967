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

static void *run_thread(void *context)
{
    struct task *task = context;
    sched_setaffinity(0, sizeof task->processors, &task->processors);
    return run_task(task);
}

/* Linux often queues a new thread behind its maker, and moves it only milliseconds later. So it
 * starts on another processor, unless there is none or a sandbox forbids the choice. */
static bool start_elsewhere(struct task *task)
{
    int here = sched_getcpu();
    if (here < 0 || sched_getaffinity(0, sizeof task->processors, &task->processors) != 0)
        return false;
    cpu_set_t others = task->processors;
    CPU_CLR(here, &others);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    bool started = CPU_COUNT(&others) &&
                   pthread_attr_setaffinity_np(&attributes, sizeof others, &others) == 0 &&
                   pthread_create(&task->thread, &attributes, run_thread, task) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

static bool start_thread(struct task *task, void (*work)(void *), void *context)
{
    task->work = work;
    task->context = context;
    task->is_working = true;
    task->has_thread =
        start_elsewhere(task) || pthread_create(&task->thread, NULL, run_task, task) == 0;
    return task->has_thread;
}

void task_start(struct task *task, void (*work)(void *), void *context)
{
    task_wait(task);
    if (!start_thread(task, work, context))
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

static void serve(void *context)
{
    struct partner *partner = context;
    while (partner->state != PARTNER_DISMISSED) {
        if (take_offer(partner, PARTNER_WORKING)) {
            partner->work(partner->context);
            announce(partner, PARTNER_IDLE);
        }
        wait_while(partner, PARTNER_IDLE);
    }
}

void partner_begin(struct partner *partner)
{
    *partner = (struct partner){PARTNER_IDLE, .outer = free_partner};
    free_partner = partner;
}

void partner_dismiss(struct partner *partner)
{
    free_partner = partner->outer;
    if (partner->task.has_thread && partner->state != PARTNER_DISMISSED)
        announce(partner, PARTNER_DISMISSED);
}

void partner_end(struct partner *partner)
{
    partner_dismiss(partner);
    task_wait(&partner->task);
}

static void share(struct partner *partner, void (*work)(void *), void *first, void *second)
{
    free_partner = NULL; /* the work may share its own */
    partner->work = work;
    partner->context = second;
    announce(partner, PARTNER_OFFERED);
    if (!partner->task.has_thread)
        start_thread(&partner->task, serve, partner);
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
