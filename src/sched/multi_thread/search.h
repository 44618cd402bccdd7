/* What a worker does when it has nothing to run: it spins, searches, and then parks. */
#ifndef WEFT_SCHED_MULTI_THREAD_SEARCH_H
#define WEFT_SCHED_MULTI_THREAD_SEARCH_H

#include "fiber/scheduler_interface.h"

/* Only the caller of weft_sched_run sets `detects_termination`, and only then can the result be
 * other than WEFT_IDLE_RETRY. */
weft_idle_result weft_search_for_work(weft_worker *worker, bool detects_termination);

static inline weft_idle_result weft_wait_for_work(weft_worker *worker, bool detects_termination)
{
    return WEFT_LIKELY(!worker->instrumentation_flags)
               ? weft_search_for_work(worker, detects_termination)
               : weft_observer.wait_for_work(worker, detects_termination);
}

#endif
