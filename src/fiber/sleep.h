/* Starting and stopping a timer, for a caller that does not hold the timer lock. */
#ifndef WEFT_FIBER_SLEEP_H
#define WEFT_FIBER_SLEEP_H

#include "fiber/scheduler_interface.h"

static inline void weft_start_timer(weft_worker *worker, weft_timer *timer, int64_t deadline,
                                    weft_timer_callback callback)
{
    weft_spin_lock(weft_get_timer_lock(worker));
    weft_add_timer(worker, timer, deadline, callback);
    weft_spin_unlock(weft_get_timer_lock(worker));
    weft_schedule_clock_check(worker);
}

/* From any thread, since the timer's fiber may have migrated. */
static inline void weft_stop_timer(weft_worker *worker, weft_timer *timer)
{
    weft_spin_lock(weft_get_timer_lock(worker));
    weft_remove_timer(worker, timer);
    weft_spin_unlock(weft_get_timer_lock(worker));
}

#if !WEFT_FIRMWARE
/* For a fiber that the caller owns. The timer of an interrupted sleep shares memory with
 * `queue_link`, so this must precede its joining a steal queue. It does not touch the stack. */
static inline void weft_stop_sleep_timer(weft_fiber *fiber)
{
    if (!fiber->has_sleep_timer)
        return;
    fiber->has_sleep_timer = false;
    weft_stop_timer(weft_fiber_get_worker(fiber), &fiber->sleep_timer);
}
#endif

#endif
