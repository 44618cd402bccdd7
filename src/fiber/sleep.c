/* The clock, and sleeping. Any thread may fire a timer, or stop that of a sleep that it has found
 * interrupted. So a sleep prepares its wait and adds its timer under one hold of the timer lock. */
#include "fiber/sleep.h"

#include "fiber/wait.h"

int64_t weft_now(void)
{
    return weft_os_get_time();
}

int64_t weft_after(int64_t duration)
{
    int64_t deadline;
    return __builtin_add_overflow(weft_os_get_time(), duration, &deadline) ? WEFT_NEVER : deadline;
}

/* This does not touch the operation, whose status is already 0 and whose stack may have left the
 * cache. */
static void wake_sleeper(weft_timer *timer)
{
    weft_fiber *sleeper = weft_sleep_timer_to_fiber(timer);
    if (!weft_claim_task(sleeper))
        return;
    sleeper->op = nullptr;
    WEFT_HOSTED_ONLY(sleeper->has_sleep_timer = false;)
    weft_worker *worker = weft_fiber_get_worker(sleeper);
    if (!WEFT_FIRMWARE && WEFT_UNLIKELY(!weft_is_current_worker(worker))) {
        weft_enqueue_woken(sleeper, WEFT_PLACE_STEALABLE);
        return;
    }
    weft_set_state(sleeper, WEFT_FIBER_WAKING, WEFT_FIBER_ACTIVE);
    weft_enqueue_local(worker, sleeper, false);
}

/* On firmware `op->object` is the worker that has the timer, or null if there is no timer. */
static void dequeue_sleep(weft_op *op)
{
#if WEFT_FIRMWARE
    if (op->object)
        weft_stop_timer(op->object, weft_get_sleep_timer(op));
#else
    weft_stop_sleep_timer(op->task);
#endif
}

weft_execution_context *weft_detail_sleep(weft_op *op, int64_t time, bool is_relative)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    if (is_relative ? time <= 0 : weft_is_deadline_passed(time))
        return weft_detail_yield();

    int64_t deadline = is_relative ? weft_after(time) : time;
    weft_worker *worker = weft_fiber_get_worker(op->task);
    bool needs_timer = worker && deadline != WEFT_NEVER;
    if (WEFT_FIRMWARE)
        op->object = needs_timer ? worker : nullptr;
    weft_set_wait_reason(op, WEFT_WAIT_SLEEP);
    if (needs_timer) {
        weft_account_blocking(worker, op->task); /* it reads `entry`, which the timer overwrites */
        WEFT_HOSTED_ONLY(op->task->has_sleep_timer = true;)
        weft_schedule_clock_check(worker);
        weft_spin_lock(weft_get_timer_lock(worker));
        weft_add_timer(worker, weft_get_sleep_timer(op), deadline, wake_sleeper);
    }
    weft_prepare_wait(op, WEFT_FIBER_INTERRUPTIBLE, dequeue_sleep);
    if (needs_timer)
        weft_spin_unlock(weft_get_timer_lock(worker));
    return worker ? weft_park(op) : weft_park_thread(op, deadline);
}
