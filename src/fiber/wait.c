#include "fiber/wait.h"

#include "context/task_nesting.h"

WEFT_LINK_ON_USE(weft_record_cancellation);
WEFT_LINK_ON_USE(weft_report_cancellation);

bool weft_op_begin_slow(weft_op *op)
{
    weft_fiber *self = weft_op_begin_uninterruptible(op);
#if WEFT_FIRMWARE
    if (!weft_report_cancellation) { /* not linked, so only a coroutine can have been cancelled */
        op->status = weft_arch_get_thread_state()->running->coro_cancelled ? -ECANCELED : 0;
        return op->status == 0;
    }
#endif
    op->status = weft_report_cancellation(self);
    return op->status == 0;
}

weft_execution_context *weft_detail_resume(weft_op *op)
{
    weft_fiber *self = op->task;
    weft_assert_state(self, WEFT_FIBER_ACTIVE);
    auto resume = op->resume;
    op->resume = nullptr;
    self->op = nullptr;
    if (!self->execution.interrupt_reason)
        return resume ? resume(op) : nullptr;
    op->status = -(int)self->execution.interrupt_reason;
    self->execution.interrupt_reason = 0;
    op->dequeue(op);
    if (op->status < 0)
        weft_record_cancellation(self);
    return nullptr;
}

#if WEFT_FIRMWARE
WEFT_LINK_ON_USE(weft_block_with_tasks);

int weft_detail_block(weft_op *op, weft_execution_context *next)
{
    if (next && weft_get_newest_task())
        return weft_block_with_tasks(op, next);
    return weft_detail_block_here(op, next);
}
#endif

WEFT_HOT_INLINE weft_execution_context *park_task(weft_op *op, const bool waits_for_children)
{
    weft_worker *worker = weft_fiber_get_worker(op->task);
    if (!worker)
        return weft_park_thread(op, WEFT_NEVER);
    weft_require_blocking_context();
    if (waits_for_children)
        weft_remove_from_load_count(op->task);
    else
        weft_account_blocking(worker, op->task);
    weft_count_park(worker);
    return weft_pick_next(worker);
}

weft_execution_context *weft_park_uninterruptible(weft_op *op)
{
    return park_task(op, false);
}

weft_execution_context *weft_park_for_children(weft_op *op)
{
    return park_task(op, true);
}

weft_execution_context *weft_park_slow(weft_op *op)
{
    weft_interrupt_if_cancelled(op->task);
    return weft_park_uninterruptible(op);
}

weft_execution_context *weft_unpark_and_end_slow(weft_op *op, weft_op *woken)
{
    weft_unpark(woken);
    return weft_op_end(op);
}

void weft_claim_all_waiters(weft_list *queue, weft_list *claimed)
{
    for (weft_link *link = queue->first, *next; link; link = next) {
        next = weft_list_get_next(queue, link);
        if (weft_claim_waiter(weft_link_to_waiter(link))) {
            weft_list_remove(queue, link);
            weft_list_push_back(claimed, link);
        }
    }
}

void weft_drain_waiters(weft_list *queue, weft_list *claimed, size_t max_count)
{
    for (; queue->first && max_count; max_count--) {
        weft_waiter *waiter = weft_claim_or_evict(queue, false);
        if (waiter)
            weft_list_push_back(claimed, &waiter->link);
    }
}

void weft_unpark_all(weft_list *claimed)
{
    for (weft_link *link; (link = weft_list_pop(claimed));) {
        weft_waiter *waiter = weft_link_to_waiter(link);
        waiter->queued = false;
        weft_unpark_on_worker(weft_fiber_get_worker(waiter->op->task), waiter->op,
                              WEFT_PLACE_STEALABLE, false);
    }
}

/* The operation is on a stack that may have left the cache, so the task updates it on resuming. */
void weft_interrupt_wait(weft_fiber *task, unsigned reason)
{
    if (!weft_claim_from_state(task, WEFT_FIBER_INTERRUPTIBLE))
        return;
    task->execution.interrupt_reason = (unsigned char)reason;
    weft_enqueue_woken(task, WEFT_PLACE_REMOTE);
}
