/* The wait queue's value is a once_state. It is atomic, so that a call on a completed once only
 * reads it: the release store of ONCE_COMPLETE pairs with that acquire load. The last access by the
 * caller that ran the function is its unlock, so the memory may be reused only after that caller
 * has returned too. */
#include "context/cleanup_chain.h"
#include "sync/wait_queue.h"

#include <weft/error.h>

typedef enum : unsigned { ONCE_INCOMPLETE, ONCE_RUNNING, ONCE_COMPLETE } once_state;

/* The status of a caller that must run its function. */
constexpr int STATUS_RUN_FUNCTION = 1;

/* For a run that will not complete. The next waiter takes it over, and the others stay parked. */
static void abandon_run(void *once)
{
    weft_wait_queue *queue = weft_wait_queue_lock(once);
    WEFT_ASSERT(queue->value == ONCE_RUNNING);
    weft_waiter *waiter = weft_wait_queue_grant_next(queue);
    if (waiter)
        waiter->op->status = STATUS_RUN_FUNCTION;
    else
        weft_store(&queue->value, ONCE_INCOMPLETE, RELAXED);
    weft_wait_queue_wake_one(queue, waiter);
}

static void complete_run(weft_once *once)
{
    weft_wait_queue *queue = weft_wait_queue_lock(once);
    WEFT_ASSERT(queue->value == ONCE_RUNNING);
    weft_store(&queue->value, ONCE_COMPLETE, RELEASE);
    weft_wait_queue_wake_all(queue);
}

static void dequeue_waiter(weft_op *op)
{
    if (op->waiter.queued)
        weft_wait_queue_dequeue(op);
    else
        abandon_run(op->object);
}

[[nodiscard]] static weft_execution_context *begin_or_wait(weft_op *op, weft_once *once)
{
    if (!weft_op_begin(op) ||
        weft_load(&((weft_wait_queue *)once)->value, ACQUIRE) == ONCE_COMPLETE)
        return weft_op_end(op);
    weft_wait_queue *queue = weft_wait_queue_lock(once);
    weft_set_wait_reason(op, WEFT_WAIT_ONCE);
    if (queue->value == ONCE_RUNNING)
        return weft_wait_queue_park(queue, op, dequeue_waiter);
    if (queue->value == ONCE_COMPLETE)
        return weft_wait_queue_end_op(queue, op);
    weft_store(&queue->value, ONCE_RUNNING, RELAXED);
    op->status = STATUS_RUN_FUNCTION;
    return weft_wait_queue_end_with_grant(queue, op, dequeue_waiter);
}

int weft_once_call(weft_once *once, void (*fn)(void *), void *arg)
{
    weft_op op;
    int status = fn ? weft_detail_block(&op, begin_or_wait(&op, once)) : -EINVAL;
    if (status != STATUS_RUN_FUNCTION)
        return status;
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, abandon_run, once);
    fn(arg);
    weft_cleanup_pop((weft_cleanup *)&teardown.handler, false); /* `fn` may have pushed others */
    complete_run(once);
    return 0;
}
