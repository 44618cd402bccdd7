#include "sched/multi_thread/tracked_wakeup.h"

#include "sched/multi_thread/enqueue.h"

void weft_track_wakeup_slow(weft_worker *worker, weft_op *op)
{
    weft_assert_state(op->task, WEFT_FIBER_WAKING);
    WEFT_ASSERT(!op->waiter.queued && !op->waiter.data);
    if (weft_try_move_to_waker(op->task)) /* so that any worker can take it from there */
        return;
    weft_spin_lock(&worker->stall.wakeup_lock);
    weft_list_push_back(&worker->stall.tracked_wakeups, &op->waiter.link);
    weft_store(&op->waiter.data, worker, RELAXED);
    weft_spin_unlock(&worker->stall.wakeup_lock);
}

void weft_untrack_wakeup_slow(weft_op *op)
{
    void *data = weft_load(&op->waiter.data, RELAXED);
    if (data && data != op) {
        weft_stall_state *stall = &((weft_worker *)data)->stall;
        weft_spin_lock(&stall->wakeup_lock);
        if (weft_load(&op->waiter.data, RELAXED) == data) {
            weft_list_remove(&stall->tracked_wakeups, &op->waiter.link);
            weft_store(&op->waiter.data, nullptr, RELAXED);
        }
        weft_spin_unlock(&stall->wakeup_lock);
    }
    for (unsigned attempt = 0; weft_load(&op->waiter.data, ACQUIRE);)
        weft_back_off(attempt++);
}

void weft_relay_wakeups(weft_worker *worker)
{
    for (;;) {
        weft_spin_lock(&worker->stall.wakeup_lock);
        weft_link *link = weft_list_pop(&worker->stall.tracked_wakeups);
        weft_op *op = link ? WEFT_CONTAINER_OF(link, weft_op, waiter.link) : nullptr;
        if (op)
            weft_store(&op->waiter.data, op, RELAXED);
        weft_spin_unlock(&worker->stall.wakeup_lock);
        if (!op)
            return;
        op->dequeue(op);
        weft_store(&op->waiter.data, nullptr, RELEASE);
    }
}
