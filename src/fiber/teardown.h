/* The steps of weft_sched_free that undo waits. Each is a visitor for every fiber of a scheduler
 * whose workers have stopped. A wait may point into any fiber's stack, so both must finish before
 * any stack is released. */
#ifndef WEFT_FIBER_TEARDOWN_H
#define WEFT_FIBER_TEARDOWN_H

#include "fiber/wait.h"

/* Afterwards no external thread can wake `fiber`. One that just has is still inside its call. */
static inline void weft_claim_for_teardown(weft_fiber *fiber, void *)
{
    for (unsigned attempt = 0;
         weft_get_state(fiber) > WEFT_FIBER_ACTIVE && !weft_claim_task(fiber);)
        weft_back_off(attempt++);
}

static inline void weft_dequeue_for_teardown(weft_fiber *fiber, void *)
{
    if (weft_is_started_state(weft_get_state(fiber)) && fiber->op)
        fiber->op->dequeue(fiber->op);
}

#endif
