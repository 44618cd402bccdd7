/* A condition variable is a wait queue whose value is unused. */
#include "sync/wait_queue.h"

static void dequeue_waiter(weft_op *op)
{
    if (op->waiter.queued)
        weft_wait_queue_dequeue(op);
    else
        weft_cond_signal(op->object);
}

/* Every path unlocks the mutex. Otherwise a loop that ignores cancellation would never release
 * it. */
weft_execution_context *weft_detail_cond_wait(weft_op *op, weft_cond *cond, weft_mutex *mutex)
{
    weft_set_wait_reason(op, WEFT_WAIT_COND);
    bool may_wait = weft_op_begin(op);
    if (may_wait)
        weft_wait_queue_enqueue(weft_wait_queue_lock(cond), op, dequeue_waiter);
    weft_mutex_unlock(mutex);
    return may_wait ? weft_park(op) : weft_op_end(op);
}

void weft_cond_signal(weft_cond *cond)
{
    weft_wait_queue *queue = weft_wait_queue_lock(cond);
    weft_wait_queue_wake_one(queue, weft_wait_queue_grant_next(queue));
}

void weft_cond_broadcast(weft_cond *cond)
{
    weft_wait_queue_wake_all(weft_wait_queue_lock(cond));
}
