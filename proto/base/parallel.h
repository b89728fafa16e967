#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

/* One call on a thread of its own. A zeroed task is idle. Only its owner's thread may use it. */
struct task {
    void (*work)(void *);
    void *context;
    pthread_t thread;
    bool has_thread;
    atomic_bool is_working;
    cpu_set_t processors; /* those that its owner may use */
};

/* Waits for the call before. If no thread can be had, the work is done at once. */
void task_start(struct task *, void (*work)(void *), void *context);
void task_wait(struct task *);

/* A thread that serves all of its owner's calls of work_on_both() between partner_begin() and
 * partner_end(). For steps of a millisecond, starting one for each would undo much of the gain. It
 * is started by the first call. */
struct partner {
    _Alignas(128) atomic_int state;
    void (*work)(void *);
    void *context;
    struct task task;
    struct partner *outer;
};

void partner_begin(struct partner *);
/* Optional: lets the thread end while its owner tidies up. */
void partner_dismiss(struct partner *);
void partner_end(struct partner *);

/* Calls `work` for both, and waits. The second is left to another thread, unless none has taken it
 * by the time that the first is done. */
void work_on_both(void (*work)(void *), void *first, void *second);
