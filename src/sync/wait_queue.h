/* The base of every lock type but the mutex: a value and a FIFO queue of waiters, under a spin
 * lock. Each type gives `value` its own meaning.
 *
 * Every change takes the lock, and a waker grants the waiter's request before unparking it. So a
 * new caller never overtakes a queued one, and no waker accesses the memory after a wait can have
 * returned.
 *
 * A task holds a grant from then until its call returns. If its scheduler is freed meanwhile, its
 * `dequeue` callback runs with `waiter.queued` false, and must pass the grant on. */
#ifndef WEFT_SYNC_WAIT_QUEUE_H
#define WEFT_SYNC_WAIT_QUEUE_H

#include "fiber/wait.h"

#include <weft/sync.h>

typedef struct __attribute__((may_alias)) {
    weft_spinlock lock;
    unsigned value;
    weft_list waiters;
} weft_wait_queue;

static_assert(sizeof(weft_wait_queue) <= sizeof(weft_sem),
              "weft_wait_queue must fit in the public lock types");

/* `object` is a public lock type. */
[[nodiscard]] static inline weft_wait_queue *weft_wait_queue_lock(void *object)
{
    weft_wait_queue *queue = object;
    weft_spin_lock_irq(&queue->lock);
    return queue;
}

/* Locks the queue that `op` waits in, and removes `op` from it unless `op` holds a grant. */
[[nodiscard]] weft_wait_queue *weft_wait_queue_lock_and_remove(weft_op *op);

/* The `dequeue` callback of a wait whose cancellation changes no other state. */
void weft_wait_queue_dequeue(weft_op *op);

/* Needs the lock. Claims the first waiter of a non-empty queue, which then holds a grant. If that
 * waiter is stale, evicts it and returns null. */
[[nodiscard]] weft_waiter *weft_wait_queue_grant_or_evict(weft_wait_queue *queue);

/* Repeats that until it succeeds. Returns null once the queue is empty. */
[[nodiscard]] static inline weft_waiter *weft_wait_queue_grant_next(weft_wait_queue *queue)
{
    weft_waiter *waiter = nullptr;
    while (!waiter && queue->waiters.first)
        waiter = weft_wait_queue_grant_or_evict(queue);
    return waiter;
}

/* The remaining functions need the lock, and release it. */

static inline void weft_wait_queue_unlock(weft_wait_queue *queue)
{
    weft_spin_unlock_irq(&queue->lock);
}

/* Completes `op` without waiting. */
[[nodiscard]] static inline weft_execution_context *weft_wait_queue_end_op(weft_wait_queue *queue,
                                                                           weft_op *op)
{
    weft_wait_queue_unlock(queue);
    return weft_op_end(op);
}

/* The same, for an `op` that has taken a grant. */
[[nodiscard]] weft_execution_context *
weft_wait_queue_end_with_grant(weft_wait_queue *queue, weft_op *op, void (*dequeue)(weft_op *op));

/* The caller must then park `op`. */
void weft_wait_queue_enqueue(weft_wait_queue *queue, weft_op *op, void (*dequeue)(weft_op *op));

[[nodiscard]] static inline weft_execution_context *
weft_wait_queue_park(weft_wait_queue *queue, weft_op *op, void (*dequeue)(weft_op *op))
{
    weft_wait_queue_enqueue(queue, op, dequeue);
    return weft_park(op);
}

/* `claimed` is a waiter that the caller has claimed and removed, or null. */
void weft_wait_queue_wake_one(weft_wait_queue *queue, weft_waiter *claimed);

void weft_wait_queue_wake_all(weft_wait_queue *queue);

#endif
