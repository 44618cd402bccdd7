/* Whether a task is cancelled or past its deadline. cancel.c pushes each change down to every task
 * that it covers, so a blocking call checks one byte, `cancel_state`. A "reason" is ECANCELED or
 * ETIMEDOUT, positive. */
#ifndef WEFT_FIBER_CANCEL_STATE_H
#define WEFT_FIBER_CANCEL_STATE_H

#include "fiber/fiber.h"

/* For the calling fiber. False means that it is not cancelled and has no deadline. */
static inline bool weft_may_be_cancelled(const weft_fiber *self)
{
    return WEFT_UNLIKELY(weft_load(&self->cancel_state, RELAXED) | self->execution.coro_cancelled);
}

/* Recomputes `cancel_state` from the task's scopes. Needs its lock, unless it is not yet spawned.
 */
void weft_update_cancel_state(weft_fiber *task);

/* The rest are for the calling task. */

/* A lower bound: see scope.h. Once it has passed, weft_get_cancel_reason fails or raises it. */
int64_t weft_get_deadline(weft_fiber *self);

/* 0 if it is not cancelled. */
unsigned weft_get_cancel_reason(weft_fiber *self);

/* Records, in each scope responsible, that a call has failed because of it. */
void weft_record_cancellation(weft_fiber *self);

/* Returns the status that a call beginning now must fail with, recorded as above, or 0. */
int weft_report_cancellation(weft_fiber *self);

/* weft_cancelled, on a thread that has used a scheduler. */
int weft_poll_cancellation(void);

#endif
