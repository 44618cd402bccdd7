/* What a fiber's exit shares with those that wait for it.
 *
 * Whoever ends a join also stores the result and releases the handle, so a woken joiner does not
 * touch the target again.
 *
 * In a direct join the target has not started and is queued on the joiner's worker. The joiner
 * switches to it without preparing a wait, and the target's exit switches back. */
#ifndef WEFT_FIBER_JOIN_H
#define WEFT_FIBER_JOIN_H

#include "fiber/wait.h"

/* The functions from here to weft_check_error_received need the target's lock. */

static inline bool weft_has_terminated(const weft_fiber *target)
{
    weft_fiber_state state = weft_get_state(target);
    return state == WEFT_FIBER_FINISHED || state == WEFT_FIBER_ABANDONED;
}

static inline int weft_take_exit_error(weft_fiber *target)
{
    weft_assert_locked(&target->lock);
    target->is_error_received = true;
    return target->exit_error;
}

static inline void weft_store_result(weft_op *op, void *result)
{
    if (WEFT_LIKELY(op->waiter.data))
        *(void **)op->waiter.data = result;
}

[[nodiscard]] weft_execution_context *weft_resume_join(weft_op *op);

/* `is_fast` asserts that the target returned normally and was not cancelled. A lazy task's joiner
 * must tell a cancellation from a throw, so it gets the reason as a positive status. */
WEFT_HOT_INLINE void weft_complete_join(weft_fiber *target, weft_op *op, void *result,
                                        const bool is_fast)
{
    weft_assert_locked(&target->lock);
    target->joiner = nullptr;
    weft_store(&op->task->join_target, nullptr, RELAXED);
    weft_store_result(op, result);
    if (is_fast)
        return;
    op->status = weft_take_exit_error(target);
    if (WEFT_UNLIKELY(target->join_cancel_reason) && !op->status) {
        op->status =
            target->is_lazy_task ? target->join_cancel_reason : -target->join_cancel_reason;
        op->resume = weft_resume_join;
        if (target->is_direct_join_target)
            op->foreign_sched = nullptr; /* a direct join has not initialised it */
    }
}

/* Claims `target->joiner` and completes its join. False if it had been claimed already. */
[[nodiscard]] bool weft_claim_joiner(weft_fiber *target);

/* Claims the tasks in `exit_waiters` and gives them the result. The caller unparks them. */
void weft_claim_exit_waiters(weft_fiber *target, weft_list *claimed);

/* For a finished fiber with no handle: aborts if nothing has received the error that it threw. */
static inline void weft_check_error_received(const weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(fiber->exit_error) && !fiber->is_error_received)
        weft_fatal_uncaught(fiber->exit_error, ", and the fiber is detached", &fiber->execution);
}

/* Removes `waiter` from `target->exit_waiters` if it is still there, and releases `foreign_sched`,
 * which is the result of weft_retain_foreign_scheduler. */
void weft_remove_exit_waiter(weft_fiber *target, weft_waiter *waiter, weft_sched *foreign_sched);

/* The steps of weft_detail_join, which each scheduler defines. `op->waiter.data` must be set. */

/* Initialises `op` and stores `join_target`. False, with `op->status` set, for an invalid target.
 */
[[nodiscard]] static inline bool weft_begin_join(weft_op *op, weft_fiber *target)
{
    weft_fiber *self = weft_op_begin_uninterruptible(op);
    bool is_valid = target && target != self;
    weft_store(&self->join_target, is_valid ? target : nullptr, RELEASE);
    if (!is_valid)
        op->status = target ? -EDEADLK : -EINVAL;
    return is_valid;
}

[[nodiscard]] weft_execution_context *weft_join_by_waiting(weft_op *op, weft_fiber *target);

[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *
weft_join_directly(weft_op *op, weft_fiber *self, weft_fiber *target)
{
    weft_assert_state(target, WEFT_FIBER_ACTIVE);
    target->joiner = op;
    target->is_direct_join_target = true;
    weft_mark_on_cpu(self);
    return &target->execution;
}

/* The same, first cancelling the target if the joiner is cancelled. */
[[nodiscard]] weft_execution_context *weft_join_directly_slow(weft_op *op, weft_fiber *target);

#endif
