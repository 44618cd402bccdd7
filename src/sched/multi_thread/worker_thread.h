/* The threads that run workers. */
#ifndef WEFT_SCHED_MULTI_THREAD_WORKER_THREAD_H
#define WEFT_SCHED_MULTI_THREAD_WORKER_THREAD_H

#include "sched/scheduler.h"

/* The flags of `sched->run_state`. With none set, the threads are paused. */
typedef enum : unsigned {
    WEFT_RUN_ENABLED = 1,
    WEFT_RUN_START_FAILED = 2, /* the threads just created must exit */
    WEFT_RUN_STOPPED = 4,
} weft_run_state_flag;

/* False while nothing drives the scheduler, so that its workers run no fibers. */
static inline bool weft_are_workers_enabled(const weft_sched *sched)
{
    return weft_load(&sched->run_state, RELAXED) & WEFT_RUN_ENABLED;
}

/* For a scheduler that has been stopped. */
void weft_join_worker_threads(weft_sched *sched);

#endif
