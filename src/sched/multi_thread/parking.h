/* Blocking and waking the thread of a worker, and of a non-worker thread's task.
 *
 *      worker                                      sender
 *   1. store `parked_reactor`                   1. exchange the remote queue's word
 *   2. change an empty word to PARKED           2. if it was PARKED, acquire `parked_reactor` and
 *   3. wait in the reactor, or on the futex        wake that, or else increment and wake the futex
 *      while the word is unchanged
 *
 * If the sender's `parked_reactor` is already from a later park, its message has been read.
 * parking.pml models the futex case. */
#ifndef WEFT_SCHED_MULTI_THREAD_PARKING_H
#define WEFT_SCHED_MULTI_THREAD_PARKING_H

#include "sched/scheduler.h"

/* False if `deadline` came before any remote wake-up or I/O event. */
bool weft_park_worker(weft_worker *worker, int64_t deadline);

/* For the last park. It is a hint. */
bool weft_was_woken_from_own_cpu(const weft_worker *worker);

/* Wakes an idle worker if none is searching. */
void weft_wake_searcher(weft_sched *sched);

/* Call it after adding stealable work to a steal queue. */
static inline void weft_announce_work(weft_sched *sched)
{
    if (WEFT_UNLIKELY(weft_is_searcher_needed(&sched->idle_list)))
        weft_wake_searcher(sched);
}

/* The values of a non-worker thread's `wake_word`: see thread_task.c. */
typedef enum : unsigned {
    WEFT_THREAD_RUNNING,
    WEFT_THREAD_BLOCKED,
    WEFT_THREAD_WOKEN
} weft_wake_word;

static inline void weft_wake_thread(weft_fiber *task)
{
    if (weft_exchange(&task->wake_word, WEFT_THREAD_WOKEN, RELEASE) == WEFT_THREAD_BLOCKED)
        weft_os_futex_wake(&task->wake_word);
}

#endif
