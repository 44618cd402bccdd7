/* weft_suspend: the wait primitive, with the wait queue left to the user. A weft_waker holds the
 * fiber's state word, ticket included.
 *
 * The wait is UNINTERRUPTIBLE while `commit` runs, so that a commit which finds its condition met
 * is never overridden by a cancellation. */
#include "fiber/wait.h"

typedef bool (*commit_fn)(weft_waker waker, void *arg);

static void dequeue_suspension(weft_op *op)
{
    weft_add_external_wait_count(weft_fiber_get_worker(op->task), -1);
}

static weft_execution_context *resume_suspension(weft_op *op)
{
    dequeue_suspension(op);
    return nullptr;
}

static weft_fiber *run_commit(weft_worker *, weft_fiber *fiber)
{
    weft_op *op = fiber->op;
    uintptr_t word = weft_load(&fiber->state_word, RELAXED);
    WEFT_ASSERT(weft_word_to_state(word) == WEFT_FIBER_UNINTERRUPTIBLE);
    if (((commit_fn)op->commit)((weft_waker){fiber, word}, op->waiter.data)) {
        if (weft_try_set_state(fiber, &word, WEFT_FIBER_INTERRUPTIBLE, RELEASE)) {
            weft_arch_fence();
            weft_interrupt_if_cancelled(fiber);
        }
        return nullptr;
    }
    if (!weft_claim_task(fiber))
        return nullptr;
    weft_set_state(fiber, WEFT_FIBER_WAKING, WEFT_FIBER_ACTIVE);
    return fiber;
}

weft_execution_context *weft_detail_suspend(weft_op *op, commit_fn commit, void *arg)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    weft_worker *worker = op->task->execution.is_fiber ? weft_fiber_get_worker(op->task) : nullptr;
    if (!worker && weft_get_current_worker())
        weft_fatal("weft_suspend", "a commit callback cannot block");
    if (!commit || !worker)
        return weft_op_end_with_status(op, commit ? -EPERM : -EINVAL);
    op->commit = (void (*)(void))commit;
    op->waiter.data = arg;
    op->resume = resume_suspension;
    weft_add_external_wait_count(worker, 1);
    weft_set_wait_reason(op, WEFT_WAIT_SUSPEND);
    weft_prepare_wait(op, WEFT_FIBER_UNINTERRUPTIBLE, dequeue_suspension);
    weft_account_blocking(worker, op->task);
    weft_count_park(worker);
    return weft_run_after_switch(worker, op->task, run_commit);
}

bool weft_wake(weft_waker waker)
{
    weft_fiber *fiber = waker.fiber;
    if (!fiber)
        return false;
    uintptr_t word = weft_load(&fiber->state_word, RELAXED);
    while (word == waker.ticket ||
           word == weft_replace_state(waker.ticket, WEFT_FIBER_INTERRUPTIBLE)) {
        if (weft_try_set_state(fiber, &word, WEFT_FIBER_WAKING, ACQUIRE)) {
            weft_unpark(fiber->op);
            return true;
        }
    }
    return false;
}
