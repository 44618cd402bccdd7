/* What events and wait groups share. A latch is a wait queue whose waits all return once `value`
 * equals a target.
 *
 * `value` is atomic, so that readers need not write to its cache line.
 *
 * 1. A writer takes the lock, stores `value` with release, and unlocks with release.
 * 2. A reader loads `value` and then the lock word, both with acquire.
 *
 * If the reader sees the new value and a free lock, the writer has made its last access, so the
 * reader may free the latch. */
#ifndef WEFT_SYNC_LATCH_H
#define WEFT_SYNC_LATCH_H

#include "sync/wait_queue.h"

/* Step 2. False is inconclusive: the caller must then check under the lock. */
static inline bool weft_latch_has_value_fast([[maybe_unused]] const weft_wait_queue *latch,
                                             [[maybe_unused]] unsigned value)
{
    return WEFT_HOSTED_AND(weft_load(&latch->value, ACQUIRE) == value &&
                           !weft_load(&latch->lock.owner, ACQUIRE));
}

[[nodiscard]] WEFT_SHARED_INLINE weft_execution_context *weft_latch_wait(weft_op *op, void *latch,
                                                                         unsigned target)
{
    if (!weft_op_begin(op) || weft_latch_has_value_fast(latch, target))
        return weft_op_end(op);
    weft_wait_queue *queue = weft_wait_queue_lock(latch);
    return queue->value == target ? weft_wait_queue_end_op(queue, op)
                                  : weft_wait_queue_park(queue, op, weft_wait_queue_dequeue);
}

#endif
