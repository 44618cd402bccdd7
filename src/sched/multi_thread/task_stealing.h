/* Taking a lazy task from the fiber that another worker is running: see fiber/lazy_task.h.
 *
 * The lock in a worker's `task_stealing` guards its list. While `task_bias` is BIASED, the owner
 * pushes and pops without that lock, and without a fence:
 *
 *      owner                                   thief, holding the lock
 *   1. release `newest`                     1. revoke the bias, as in biased_lock.h
 *   2. load `task_bias`                     2. acquire `newest`, and follow `older` from it
 *   3. unless it is BIASED, take the lock
 *
 * So a pop is either seen by the thief, or waits for the lock before its task runs or goes out of
 * scope. Nothing is asked of the owner, which may be computing or in a system call.
 *
 * Only the owner takes the bias, under the lock, and it then announces work as a producer does in
 * idle.h. A searcher revokes each bias before it parks, so a later spawn takes that path too.
 * task_stealing.pml models this protocol. */
#ifndef WEFT_SCHED_MULTI_THREAD_TASK_STEALING_H
#define WEFT_SCHED_MULTI_THREAD_TASK_STEALING_H

#include "fiber/scheduler_interface.h"

/* From any thread, for which it is a hint. */
static inline bool weft_may_have_tasks(const weft_worker *worker)
{
    return weft_load(&worker->head.thread.tasks.newest, RELAXED);
}

/* For the owner, when it stops running fibers or needs the lock. */
static inline void weft_release_task_bias(weft_worker *worker)
{
    weft_store(&worker->head.thread.task_bias, WEFT_UNBIASED, RELEASE);
}

/* Queues the oldest pending task of `victim` on the caller's worker, if it has been pending for
 * `delay`. Sets `*has_pending` if there is one. */
[[nodiscard]] bool weft_steal_task(weft_worker *victim, int64_t now, int64_t delay,
                                   bool *has_pending);

/* Exact, for a searcher that is about to park. */
bool weft_has_stealable_task(weft_worker *victim);

/* For the monitor, when `worker` is blocked in a system call. */
void weft_promote_blocked_tasks(weft_worker *worker);

#endif
