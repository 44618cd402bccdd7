/* Joining, waiting and detaching.
 *
 * A task that waits for a fiber of another scheduler retains that scheduler, so the target's memory
 * stays mapped until the task has resumed. */
#include "fiber/join.h"

#include "fiber/cancel.h"

static void set_target(weft_op *op, weft_fiber *target)
{
    op->object = target;
    op->foreign_sched = weft_retain_foreign_scheduler(target);
}

static weft_execution_context *release_target_scheduler(weft_op *op)
{
    if (op->foreign_sched) {
        /* A canceller that holds this task's lock may still be accessing the target. */
        weft_spin_lock(&op->task->lock);
        weft_spin_unlock(&op->task->lock);
        weft_release_foreign_scheduler(op->foreign_sched);
    }
    return nullptr;
}

static void unlock_target(weft_fiber *target, unsigned reference_flags)
{
    weft_unlock_and_release_fiber(weft_get_current_worker_in(weft_fiber_get_scheduler(target)),
                                  target, reference_flags, false);
}

static void check_handle(const weft_fiber *fiber, const char *call)
{
    weft_assert_locked(&fiber->lock);
    if (fiber->joiner || !(fiber->reference_flags & WEFT_REFERENCE_HANDLE) ||
        weft_get_state(fiber) == WEFT_FIBER_FREE)
        weft_fatal_fiber(call, &fiber->execution, "has already been joined or detached");
}

weft_execution_context *weft_resume_join(weft_op *op)
{
    if (op->status == -ECANCELED || op->status == -ETIMEDOUT)
        weft_record_cancellation(op->task);
    return release_target_scheduler(op);
}

/* Runs only when the joiner's own scheduler is being freed, and releases the handle. A completed
 * join has cleared `join_target` and released it already, so its target may have been reused. */
static void dequeue_join(weft_op *op)
{
    weft_fiber *target = weft_load(&op->task->join_target, RELAXED);
    if (target) {
        weft_spin_lock(&target->lock);
        WEFT_ASSERT(target->joiner == op);
        target->joiner = nullptr;
        weft_store(&op->task->join_target, nullptr, RELAXED);
        unlock_target(target, WEFT_REFERENCE_HANDLE);
    }
    release_target_scheduler(op);
}

static inline void cancel_target_if_cancelled(weft_fiber *self)
{
    unsigned reason = weft_get_cancel_reason(self);
    if (WEFT_UNLIKELY(reason))
        weft_cancel_join_target(self, reason);
}

weft_execution_context *weft_join_by_waiting(weft_op *op, weft_fiber *target)
{
    op->waiter.op = op;
    set_target(op, target);
    weft_spin_lock(&target->lock);
    check_handle(target, "weft_join");
    if (weft_has_terminated(target)) {
        weft_complete_join(target, op, target->execution.value, false);
        unlock_target(target, WEFT_REFERENCE_HANDLE);
        return op->resume ? weft_detail_resume(op) : release_target_scheduler(op);
    }
    if (op->foreign_sched)
        op->resume = weft_resume_join;
    target->joiner = op;
    weft_set_wait_reason(op, WEFT_WAIT_JOIN);
    weft_prepare_wait(op, WEFT_FIBER_UNINTERRUPTIBLE, dequeue_join);
    weft_arch_fence_after_lock(); /* step 2 in cancel.c */
    weft_spin_unlock(&target->lock);
    cancel_target_if_cancelled(op->task);
    return weft_park_for_children(op);
}

weft_execution_context *weft_join_directly_slow(weft_op *op, weft_fiber *target)
{
    cancel_target_if_cancelled(op->task);
    return weft_join_directly(op, op->task, target);
}

void weft_remove_exit_waiter(weft_fiber *target, weft_waiter *waiter, weft_sched *foreign_sched)
{
    if (waiter->queued) { /* a queued waiter keeps `target` allocated */
        weft_spin_lock(&target->lock);
        weft_list_remove(&target->exit_waiters, &waiter->link);
        unlock_target(target, 0);
    }
    if (foreign_sched)
        weft_release_foreign_scheduler(foreign_sched);
}

static void dequeue_wait(weft_op *op)
{
    weft_remove_exit_waiter(op->object, &op->waiter, op->foreign_sched);
}

static void complete_wait(weft_fiber *target, weft_op *op)
{
    weft_store_result(op, target->execution.value);
    op->status = weft_take_exit_error(target);
}

weft_execution_context *weft_detail_wait(weft_op *op, weft_fiber *target, void **result)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    if (!target || target == op->task)
        return weft_op_end_with_status(op, target ? -EDEADLK : -EINVAL);
    op->waiter.data = result;
    set_target(op, target);
    weft_spin_lock(&target->lock);
    if (weft_has_terminated(target)) {
        complete_wait(target, op);
        weft_spin_unlock(&target->lock);
        release_target_scheduler(op);
        return weft_op_end(op);
    }
    if (op->foreign_sched)
        op->resume = release_target_scheduler;
    weft_set_wait_reason(op, WEFT_WAIT_FIBER_EXIT);
    weft_prepare_wait(op, WEFT_FIBER_INTERRUPTIBLE, dequeue_wait);
    weft_enqueue_waiter(&target->exit_waiters, &op->waiter, op, result);
    weft_spin_unlock(&target->lock);
    return weft_park(op);
}

/* A direct joiner has prepared no wait, and needs no claim. */
bool weft_claim_joiner(weft_fiber *target)
{
    if (!target->is_direct_join_target && !weft_claim_task(target->joiner->task))
        return false;
    weft_complete_join(target, target->joiner, target->execution.value, false);
    return true;
}

void weft_claim_exit_waiters(weft_fiber *target, weft_list *claimed)
{
    weft_assert_locked(&target->lock);
    weft_claim_all_waiters(&target->exit_waiters, claimed);
    WEFT_LIST_FOR_EACH (link, claimed)
        complete_wait(target, weft_link_to_waiter(link)->op);
}

bool weft_done(const weft_fiber *fiber)
{
    return weft_get_state(fiber) == WEFT_FIBER_FINISHED;
}

void weft_detach(weft_fiber *fiber)
{
    if (!fiber)
        return;
    weft_sched *call = weft_begin_call(weft_fiber_get_scheduler(fiber));
    weft_spin_lock(&fiber->lock);
    check_handle(fiber, "weft_detach");
    if (weft_get_state(fiber) == WEFT_FIBER_FINISHED)
        weft_check_error_received(fiber);
    unlock_target(fiber, WEFT_REFERENCE_HANDLE);
    weft_end_call(call);
}
