/* A channel's lifetime, and its send and receive operations. channel.h states the protocol. */
#include "sync/channel.h"

#if WEFT_FIRMWARE
static_assert(WEFT_ARENA_BLOCK(sizeof(weft_chan)) <= WEFT_ARENA_CHAN(0, 0),
              "WEFT_ARENA_CHAN must cover sizeof(weft_chan)");
#endif

/* Long enough for a parked peer to be woken and to reply. */
constexpr unsigned SPIN_SLOT_MAX_SPINS = 80;

int weft_chan_new(weft_chan **out, size_t item_size, size_t capacity)
{
    size_t buffer_size;
    if (!out || item_size > PTRDIFF_MAX ||
        __builtin_mul_overflow(item_size, capacity, &buffer_size) ||
        buffer_size > PTRDIFF_MAX - 2 * sizeof(weft_chan))
        return -EINVAL;
    weft_chan *chan = weft_os_alloc_aligned(sizeof *chan + buffer_size);
    if (!chan)
        return -ENOMEM;
    char *buffer = (char *)(chan + 1);
    *chan = (weft_chan){.item_size = item_size,
                        .is_unbuffered = !capacity,
                        .free_count = capacity,
                        .read_cursor = buffer,
                        .write_cursor = buffer,
                        .buffer = buffer,
                        .buffer_end = buffer + buffer_size};
    *out = chan;
    return 0;
}

static void unlock_and_free_if_unused(weft_chan *chan)
{
    bool is_unused =
        chan->is_freed && !chan->senders.first && !chan->receivers.first && !chan->evicted_count;
    weft_spin_unlock_irq(&chan->lock);
    if (is_unused)
        weft_os_free(chan);
}

void weft_chan_close(weft_chan *chan)
{
    weft_list claimed = {};
    weft_spin_lock_irq(&chan->lock);
    if (weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_SENDER) ||
        weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_RECEIVER))
        weft_store(&chan->spin_slot, WEFT_SPIN_SLOT_CLOSED, RELEASE);
    if (!chan->is_closed) {
        weft_claim_all_waiters(&chan->receivers, &claimed);
        weft_claim_all_waiters(&chan->senders, &claimed);
    }
    chan->is_closed = true;
    weft_spin_unlock_irq(&chan->lock);
    WEFT_LIST_FOR_EACH (link, &claimed)
        weft_link_to_waiter(link)->op->status = -EPIPE;
    weft_unpark_all(&claimed);
}

void weft_chan_free(weft_chan *chan)
{
    if (!chan)
        return;
    weft_chan_close(chan);
    /* An occupant of the spin slot is running on another thread, and is about to empty it. */
    for (unsigned attempt = 0; !weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_EMPTY);)
        weft_back_off(attempt++);
    weft_spin_lock_irq(&chan->lock);
    chan->is_freed = true;
    unlock_and_free_if_unused(chan);
}

void weft_chan_evict_stale_peers(weft_chan *chan, bool is_send)
{
    weft_assert_locked(&chan->lock);
    for (weft_list *queue = is_send ? &chan->receivers : &chan->senders; queue->first;) {
        const weft_fiber *task = weft_link_to_waiter(queue->first)->op->task;
        if (weft_is_waiting_state(weft_get_state(task)) &&
            !(is_send && weft_is_worker_stopped(weft_fiber_get_worker(task))))
            return;
        weft_evict_first_waiter(queue);
        chan->evicted_count++;
    }
}

void weft_chan_dequeue_waiter(weft_chan *chan, weft_list *queue, weft_waiter *waiter)
{
    weft_spin_lock_irq(&chan->lock);
    WEFT_ASSERT(queue == &chan->senders || queue == &chan->receivers);
    if (!weft_remove_waiter(queue, waiter))
        chan->evicted_count--;
    unlock_and_free_if_unused(chan);
}

static void dequeue_sender(weft_op *op)
{
    weft_chan *chan = op->object;
    weft_chan_dequeue_waiter(chan, &chan->senders, &op->waiter);
}

static void dequeue_receiver(weft_op *op)
{
    weft_chan *chan = op->object;
    weft_chan_dequeue_waiter(chan, &chan->receivers, &op->waiter);
}

WEFT_HOT_INLINE void enqueue_and_unlock(weft_op *op, weft_chan *chan, void *item, bool is_send,
                                        bool at_head)
{
    weft_assert_locked(&chan->lock);
    WEFT_ASSERT(!chan->is_closed && (is_send ? chan->free_count : chan->item_count) == 0);
    weft_list *queue = is_send ? &chan->senders : &chan->receivers;
    op->object = chan;
    WEFT_HOSTED_ONLY(chan->last_parked_task = (uintptr_t)op->task;)
    weft_set_wait_reason(op, is_send ? WEFT_WAIT_CHAN_SEND : WEFT_WAIT_CHAN_RECV);
    weft_prepare_wait(op, WEFT_FIBER_INTERRUPTIBLE, is_send ? dequeue_sender : dequeue_receiver);
    weft_enqueue_waiter(queue, &op->waiter, op, item);
    if (at_head)
        queue->first = &op->waiter.link;
    weft_spin_unlock_irq(&chan->lock);
}

/* Waits in the spin slot, and parks if the slot is unavailable or no peer arrives in time. Releases
 * the lock. */
[[nodiscard]] WEFT_NOINLINE static weft_execution_context *
spin_or_park(weft_op *op, weft_chan *chan, void *item, bool is_send)
{
    weft_assert_locked(&chan->lock);
    weft_spin_slot_state role = is_send ? WEFT_SPIN_SLOT_SENDER : WEFT_SPIN_SLOT_RECEIVER;
    bool is_inline = chan->item_size <= sizeof chan->inline_item;
    if (!weft_can_spin_for_peer(op->task) || !chan->is_unbuffered ||
        (is_send ? chan->senders : chan->receivers).first ||
        !weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_EMPTY)) {
        enqueue_and_unlock(op, chan, item, is_send, false);
        return weft_park(op);
    }
    chan->spin_slot_item = is_inline ? chan->inline_item : item;
    if (is_inline && is_send)
        weft_chan_copy_item(chan->inline_item, item, chan->item_size);
    weft_store(&chan->spin_slot, role, RELAXED);
    weft_spin_unlock_irq(&chan->lock);

    for (unsigned spins_left = SPIN_SLOT_MAX_SPINS; weft_chan_is_spin_slot(chan, role);
         weft_arch_relax()) {
        if (spins_left-- && weft_can_spin_for_peer(op->task))
            continue;
        weft_spin_lock_irq(&chan->lock);
        if (weft_chan_is_spin_slot(chan, role)) {
            weft_store(&chan->spin_slot, WEFT_SPIN_SLOT_EMPTY, RELAXED);
            enqueue_and_unlock(op, chan, item, is_send, true);
            return weft_park(op);
        }
        weft_spin_unlock_irq(&chan->lock);
    }
    bool is_matched = weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_MATCHED);
    WEFT_ASSERT(is_matched || weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_CLOSED));
    if (is_matched && is_inline && !is_send)
        weft_chan_copy_item(item, chan->inline_item, chan->item_size);
    weft_store(&chan->spin_slot, WEFT_SPIN_SLOT_EMPTY, RELEASE);
    return weft_op_end_with_status(op, is_matched ? 0 : -EPIPE);
}

/* The body of a send or a receive. The operation has begun and the lock is held.
 *
 * `is_fast` is a constant. If it is true, `size` is a constant too, the caller is the fiber `self`
 * on `worker`, and the only calls are tail calls. Otherwise `worker` and `self` are unused. */
[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *
transfer_or_wait(weft_op *op, weft_chan *chan, void *item, size_t size, bool is_send, bool is_fast,
                 weft_worker *worker, weft_fiber *self)
{
    weft_waiter *peer;
    int status = weft_chan_transfer_locked(chan, item, size, is_send, &peer);
    if (status != -EAGAIN) {
        weft_spin_unlock_irq(&chan->lock);
        op->status = status;
        if (is_fast)
            return peer ? weft_unpark_and_end(worker, op, peer->op) : weft_op_end_on_worker(worker);
        if (peer)
            weft_unpark(peer->op);
        return weft_op_end(op);
    }
    if (!is_fast || WEFT_UNLIKELY(!weft_has_runnable_fibers(worker)))
        return spin_or_park(op, chan, item, is_send);
    enqueue_and_unlock(op, chan, item, is_send, false);
    return weft_park_on_worker(worker, self, op);
}

[[nodiscard]] WEFT_NOINLINE static weft_execution_context *
transfer_slow(weft_op *op, weft_chan *chan, void *item, bool is_send)
{
    if (!weft_op_begin(op))
        return weft_op_end(op);
    weft_spin_lock_irq(&chan->lock);
    return transfer_or_wait(op, chan, item, chan->item_size, is_send, false, nullptr, nullptr);
}

/* For a constant `size`. Falls back unless the caller is a fiber with no deadline or pending
 * cancellation, and the lock is uncontended. */
[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *
transfer_fast(weft_op *op, weft_chan *chan, void *item, size_t size, bool is_send)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    weft_fiber *self = weft_execution_to_fiber(thread->running);
    if (WEFT_UNLIKELY(!thread->running->is_fiber || weft_may_be_cancelled(self) ||
                      !weft_spin_trylock_irq(&chan->lock)))
        return transfer_slow(op, chan, item, is_send);
    weft_op_init(op, self);
    return transfer_or_wait(op, chan, item, size, is_send, true, weft_thread_to_worker(thread),
                            self);
}

[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *transfer_item(weft_op *op, weft_chan *chan,
                                                                    void *item, bool is_send)
{
    if (!WEFT_FIRMWARE && WEFT_LIKELY(chan->item_size == 8))
        return transfer_fast(op, chan, item, 8, is_send);
    if (!WEFT_FIRMWARE && chan->item_size == 4)
        return transfer_fast(op, chan, item, 4, is_send);
    return transfer_slow(op, chan, item, is_send);
}

weft_execution_context *weft_detail_send(weft_op *op, weft_chan *chan, const void *item)
{
    return transfer_item(op, chan, (void *)item, true);
}

weft_execution_context *weft_detail_recv(weft_op *op, weft_chan *chan, void *item)
{
    return transfer_item(op, chan, item, false);
}

static int try_transfer(weft_chan *chan, void *item, bool is_send)
{
    weft_waiter *peer;
    weft_spin_lock_irq(&chan->lock);
    int status = weft_chan_transfer_locked(chan, item, chan->item_size, is_send, &peer);
    weft_spin_unlock_irq(&chan->lock);
    if (peer)
        weft_unpark(peer->op);
    return status;
}

int weft_chan_try_send(weft_chan *chan, const void *item)
{
    return try_transfer(chan, (void *)item, true);
}

int weft_chan_try_recv(weft_chan *chan, void *item)
{
    return try_transfer(chan, item, false);
}
