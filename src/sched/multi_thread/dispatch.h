/* Applies the policy of run_queue.h to a worker. Fibers switch straight to one another, and only
 * the worker's own thread calls these. */
#ifndef WEFT_SCHED_MULTI_THREAD_DISPATCH_H
#define WEFT_SCHED_MULTI_THREAD_DISPATCH_H

#include "fiber/scheduler_interface.h"

/* Runs maintenance. Returns `fiber` if no other must run first; otherwise enqueues it and returns
 * the next execution context. */
[[nodiscard]] weft_execution_context *weft_switch_directly_slow(weft_worker *worker,
                                                                weft_fiber *fiber);

/* For an ACTIVE fiber that is in no queue. */
[[nodiscard]] static inline weft_execution_context *weft_switch_directly(weft_worker *worker,
                                                                         weft_fiber *fiber)
{
    return weft_consume_budget(&worker->head) ? &fiber->execution
                                              : weft_switch_directly_slow(worker, fiber);
}

/* Queues `self` behind every runnable fiber of `worker`. */
void weft_requeue_at_tail(weft_worker *worker, weft_fiber *self);

/* From the scheduler context: runs fibers until that context is picked. */
void weft_run_fibers(weft_worker *worker);

#endif
