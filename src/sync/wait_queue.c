#include "sync/wait_queue.h"

weft_wait_queue *weft_wait_queue_lock_and_remove(weft_op *op)
{
    weft_wait_queue *queue = weft_wait_queue_lock(op->object);
    if (op->waiter.queued)
        weft_remove_waiter(&queue->waiters, &op->waiter);
    return queue;
}

void weft_wait_queue_dequeue(weft_op *op)
{
    weft_wait_queue_unlock(weft_wait_queue_lock_and_remove(op));
}

/* While an operation has a `resume`, weft_sched_free runs its `dequeue`. */
static weft_execution_context *accept_grant(weft_op *)
{
    return nullptr;
}

weft_waiter *weft_wait_queue_grant_or_evict(weft_wait_queue *queue)
{
    weft_assert_locked(&queue->lock);
    weft_waiter *waiter = weft_claim_or_evict(&queue->waiters, false);
    if (waiter)
        waiter->op->resume = accept_grant;
    return waiter;
}

weft_execution_context *weft_wait_queue_end_with_grant(weft_wait_queue *queue, weft_op *op,
                                                       void (*dequeue)(weft_op *op))
{
    weft_execution_context *next = weft_wait_queue_end_op(queue, op);
    if (WEFT_UNLIKELY(next)) { /* the budget is exhausted, so the task yields before it returns */
        op->object = queue;
        op->waiter.queued = false;
        op->dequeue = dequeue;
        op->resume = accept_grant;
        op->task->op = op;
    }
    return next;
}

void weft_wait_queue_enqueue(weft_wait_queue *queue, weft_op *op, void (*dequeue)(weft_op *op))
{
    weft_assert_locked(&queue->lock);
    op->object = queue;
    weft_prepare_wait(op, WEFT_FIBER_INTERRUPTIBLE, dequeue);
    weft_enqueue_waiter(&queue->waiters, &op->waiter, op, nullptr);
    weft_wait_queue_unlock(queue);
}

void weft_wait_queue_wake_one(weft_wait_queue *queue, weft_waiter *claimed)
{
    WEFT_ASSERT(!claimed || (!claimed->queued && claimed->op->object == queue));
    weft_wait_queue_unlock(queue);
    if (claimed)
        weft_unpark(claimed->op);
}

void weft_wait_queue_wake_all(weft_wait_queue *queue)
{
    weft_assert_locked(&queue->lock);
    weft_list claimed = {};
    weft_drain_waiters(&queue->waiters, &claimed, SIZE_MAX);
    weft_wait_queue_unlock(queue);
    weft_unpark_all(&claimed);
}
