/* Putting a fiber into a queue of any worker. */
#ifndef WEFT_SCHED_MULTI_THREAD_ENQUEUE_H
#define WEFT_SCHED_MULTI_THREAD_ENQUEUE_H

#include "fiber/scheduler_interface.h"

/* From any thread. Also wakes whichever worker may need to run it. */
void weft_post_to_steal_queue(weft_worker *worker, weft_fiber *fiber, weft_lane lane);

/* For a fiber that the caller has claimed. True if it has migrated to the caller's worker. */
bool weft_try_move_to_waker(weft_fiber *fiber);

/* The calling worker's run queue for `level`, to which it is about to add a fiber. */
static inline weft_run_queue *weft_open_run_queue(weft_worker *worker, weft_level level)
{
    if (level != WEFT_LEVEL_NORMAL)
        weft_activate_priorities(worker);
    return weft_get_run_queue(worker, level);
}

#endif
