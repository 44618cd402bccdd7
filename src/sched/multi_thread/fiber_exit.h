/* The last step of every fiber's exit. */
#ifndef WEFT_SCHED_MULTI_THREAD_FIBER_EXIT_H
#define WEFT_SCHED_MULTI_THREAD_FIBER_EXIT_H

#include "fiber/exit_steps.h"
#include "sched/multi_thread/placement.h"

/* As weft_publish_exit. The release pairs with weft_have_all_fibers_finished. */
WEFT_INLINE_IF_OPTIMIZED weft_fiber *
weft_publish_and_count_exit(weft_worker *worker, weft_fiber *self, void *result, const bool is_fast)
{
    if (!is_fast)
        weft_account_exit(worker, self);
    weft_fiber *joiner = weft_publish_exit(worker, self, result, is_fast);
    weft_add_single_writer(&worker->counters.finish_count, worker->counters.id_stride, RELEASE);
    return joiner;
}

#endif
