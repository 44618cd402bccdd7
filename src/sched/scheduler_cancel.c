/* Cancelling a whole scheduler. The caller may be a signal handler, so it only sets flags, and a
 * worker or the monitor does the cancelling. A fiber that is queued too late for that sees
 * `is_cancelled` when it starts. */
#include "fiber/cancel.h"
#include "sched/scheduler.h"

void weft_sched_cancel(weft_sched *sched)
{
    weft_begin_external_call(sched);
    if (!weft_exchange(&sched->flags.is_cancelled, 1, RELAXED)) {
        weft_store(&sched->flags.has_pending_cancel, 1, RELEASE);
        weft_notify_all_workers(sched);
    }
    weft_end_external_call(sched);
}

static void cancel_visited_fiber(weft_fiber *fiber, void *)
{
    weft_cancel_if_root(fiber);
}

void weft_cancel_all_fibers(weft_sched *sched)
{
    weft_for_each_fiber(sched, cancel_visited_fiber, nullptr);
}
