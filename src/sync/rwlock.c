/* The wait queue's value is the sum of the holders' shares: the number of readers, or WRITER_SHARE.
 * Requests are granted in FIFO order. */
#include "sync/wait_queue.h"

#include <limits.h>

constexpr unsigned READER_SHARE = 1;
constexpr unsigned WRITER_SHARE = UINT_MAX;

static bool can_grant(const weft_wait_queue *queue, unsigned share)
{
    weft_assert_locked(&queue->lock);
    return share == WRITER_SHARE ? queue->value == 0 : queue->value < WRITER_SHARE - 1;
}

static unsigned get_requested_share(weft_link *link)
{
    return weft_link_to_waiter(link)->op->requested_share;
}

static void grant_waiters_and_unlock(weft_wait_queue *queue)
{
    weft_list claimed = {};
    while (queue->waiters.first && can_grant(queue, get_requested_share(queue->waiters.first))) {
        weft_waiter *waiter = weft_wait_queue_grant_or_evict(queue);
        if (waiter) {
            queue->value += waiter->op->requested_share;
            weft_list_push_back(&claimed, &waiter->link);
        }
    }
    weft_wait_queue_unlock(queue);
    weft_unpark_all(&claimed);
}

/* A cancelled writer may have been all that blocked the readers queued after it. */
static void dequeue_waiter(weft_op *op)
{
    weft_wait_queue *queue = weft_wait_queue_lock_and_remove(op);
    if (!op->waiter.queued)
        queue->value -= op->requested_share;
    grant_waiters_and_unlock(queue);
}

[[nodiscard]] static bool acquire_share_locked(weft_wait_queue *queue, unsigned share)
{
    if (queue->waiters.first || !can_grant(queue, share))
        return false;
    queue->value += share;
    return true;
}

[[nodiscard]] static weft_execution_context *acquire_share(weft_op *op, weft_rwlock *lock,
                                                           unsigned share)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    weft_wait_queue *queue = weft_wait_queue_lock(lock);
    op->requested_share = share;
    weft_set_wait_reason(op, WEFT_WAIT_RWLOCK);
    return acquire_share_locked(queue, share)
               ? weft_wait_queue_end_with_grant(queue, op, dequeue_waiter)
               : weft_wait_queue_park(queue, op, dequeue_waiter);
}

[[nodiscard]] static bool try_acquire_share(weft_rwlock *lock, unsigned share)
{
    weft_wait_queue *queue = weft_wait_queue_lock(lock);
    bool is_acquired = acquire_share_locked(queue, share);
    weft_wait_queue_unlock(queue);
    return is_acquired;
}

weft_execution_context *weft_detail_read_lock(weft_op *op, weft_rwlock *lock)
{
    return acquire_share(op, lock, READER_SHARE);
}

weft_execution_context *weft_detail_write_lock(weft_op *op, weft_rwlock *lock)
{
    return acquire_share(op, lock, WRITER_SHARE);
}

bool weft_rwlock_try_read_lock(weft_rwlock *lock)
{
    return try_acquire_share(lock, READER_SHARE);
}

bool weft_rwlock_try_write_lock(weft_rwlock *lock)
{
    return try_acquire_share(lock, WRITER_SHARE);
}

void weft_rwlock_read_unlock(weft_rwlock *lock)
{
    weft_wait_queue *queue = weft_wait_queue_lock(lock);
    if (!queue->value || queue->value == WRITER_SHARE)
        weft_fatal_object("weft_rwlock_read_unlock", "rwlock", lock, "is not read-locked");
    queue->value -= READER_SHARE;
    grant_waiters_and_unlock(queue);
}

void weft_rwlock_write_unlock(weft_rwlock *lock)
{
    weft_wait_queue *queue = weft_wait_queue_lock(lock);
    if (queue->value != WRITER_SHARE)
        weft_fatal_object("weft_rwlock_write_unlock", "rwlock", lock, "is not write-locked");
    queue->value = 0;
    grant_waiters_and_unlock(queue);
}
