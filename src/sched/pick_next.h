/* The pick's fast path, which both schedulers share so that they run fibers in the same order.
 * Include it after the definition of weft_worker. */
#ifndef WEFT_SCHED_PICK_NEXT_H
#define WEFT_SCHED_PICK_NEXT_H

#include "sched/run_queue.h"

WEFT_HOT_INLINE weft_execution_context *weft_pick_next(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    bool is_maintenance_due = !weft_consume_budget(&worker->head);
    if (WEFT_UNLIKELY(!weft_run_queue_begin_pick(&worker->head.run_queue) || is_maintenance_due))
        return weft_pick_next_slow(worker, is_maintenance_due);
    return weft_run_queue_pop_local(&worker->head.run_queue);
}

#endif
