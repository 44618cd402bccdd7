/* The wait queue's value is the number of parties that have arrived in the current generation. */
#include "sync/wait_queue.h"

typedef struct __attribute__((may_alias)) {
    weft_wait_queue queue;
    unsigned generation; /* guarded by the queue's lock */
} barrier_state;

static_assert(sizeof(barrier_state) <= sizeof(weft_barrier),
              "barrier_state must fit in weft_barrier");

/* If the waiter's generation has completed, it counted this waiter, so the wait succeeds even
 * though it was cancelled. */
static void dequeue_party(weft_op *op)
{
    barrier_state *state = op->object;
    weft_wait_queue *queue = weft_wait_queue_lock_and_remove(op);
    if (state->generation == op->barrier_generation) {
        WEFT_ASSERT(queue->value > 0);
        queue->value--;
    } else {
        op->status = 0;
    }
    weft_wait_queue_unlock(queue);
}

weft_execution_context *weft_detail_barrier_wait(weft_op *op, weft_barrier *barrier,
                                                 unsigned parties)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    if (!parties)
        return weft_op_end_with_status(op, -EINVAL);
    barrier_state *state = (barrier_state *)barrier;
    weft_wait_queue *queue = weft_wait_queue_lock(barrier);
    weft_set_wait_reason(op, WEFT_WAIT_BARRIER);
    op->barrier_generation = state->generation;
    if (++queue->value < parties)
        return weft_wait_queue_park(queue, op, dequeue_party);
    queue->value = 0;
    state->generation++;
    weft_wait_queue_wake_all(queue);
    return weft_op_end_with_status(op, 1);
}
