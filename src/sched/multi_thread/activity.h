/* Whether a worker is busy or idle, and the figures that follow from that. The monitor sleeps while
 * every worker is idle:
 *
 *      worker                            monitor
 *   1. store an odd `busy_word`       1. change `status` to ASLEEP
 *   2. fence                          2. fence
 *   3. load `status`, and wake the    3. load every `busy_word`, and wait on `status` if none is
 *      monitor if it is ASLEEP           odd
 *
 * So at least one sees the other. activity.pml models this protocol. */
#ifndef WEFT_SCHED_MULTI_THREAD_ACTIVITY_H
#define WEFT_SCHED_MULTI_THREAD_ACTIVITY_H

#include "fiber/scheduler_interface.h"

/* These three are for any thread. */

static inline int64_t weft_load_busy_word(const weft_worker *worker)
{
    return weft_load(&worker->activity.busy_word, RELAXED);
}

uintptr_t weft_count_switches(const weft_worker *worker);

/* The fibers in every queue of `worker`, its remote queue included. */
size_t weft_count_runnable_fibers(weft_worker *worker);

/* For the monitor. Unless a sample is in progress, starts to time how long a busy worker takes to
 * give a turn to each fiber that is now runnable, and to one more. */
void weft_start_delay_sample(weft_worker *worker, int64_t now);

/* The rest are for the worker's own thread. */

/* Calls of these two alternate, starting with the first. */
void weft_mark_busy(weft_worker *worker);
void weft_mark_idle(weft_worker *worker);

void weft_update_delay_sample_slow(weft_worker *worker);

/* Ends a sample that is complete. Otherwise limits the budget, so that this is called in time. */
static inline void weft_update_delay_sample(weft_worker *worker)
{
    if (WEFT_UNLIKELY(weft_load(&worker->activity.sample_time, ACQUIRE)))
        weft_update_delay_sample_slow(worker);
}

#endif
