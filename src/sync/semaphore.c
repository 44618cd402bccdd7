/* The wait queue's value is the number of permits. A post gives its permit directly to the first
 * waiter, if there is one. */
#include "sync/wait_queue.h"

#include <limits.h>

void weft_sem_init(weft_sem *sem, unsigned permits)
{
    *(weft_wait_queue *)sem = (weft_wait_queue){.value = permits};
}

[[nodiscard]] static bool try_acquire_permit(weft_wait_queue *queue)
{
    weft_assert_locked(&queue->lock);
    if (!queue->value)
        return false;
    queue->value--;
    return true;
}

static void dequeue_waiter(weft_op *op)
{
    if (op->waiter.queued)
        weft_wait_queue_dequeue(op);
    else
        weft_sem_post(op->object);
}

weft_execution_context *weft_detail_sem_wait(weft_op *op, weft_sem *sem)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    weft_set_wait_reason(op, WEFT_WAIT_SEMAPHORE);
    weft_wait_queue *queue = weft_wait_queue_lock(sem);
    return try_acquire_permit(queue) ? weft_wait_queue_end_with_grant(queue, op, dequeue_waiter)
                                     : weft_wait_queue_park(queue, op, dequeue_waiter);
}

bool weft_sem_try_wait(weft_sem *sem)
{
    weft_wait_queue *queue = weft_wait_queue_lock(sem);
    bool is_acquired = try_acquire_permit(queue);
    weft_wait_queue_unlock(queue);
    return is_acquired;
}

int weft_sem_post(weft_sem *sem)
{
    weft_wait_queue *queue = weft_wait_queue_lock(sem);
    weft_waiter *waiter = weft_wait_queue_grant_next(queue);
    WEFT_ASSERT(!waiter || queue->value == 0);
    bool is_full = queue->value == UINT_MAX;
    if (!waiter && !is_full)
        queue->value++;
    weft_wait_queue_wake_one(queue, waiter);
    return is_full ? -EOVERFLOW : 0;
}
