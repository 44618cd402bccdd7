/* A channel is a ring buffer and two queues of waiters. One spin lock guards all three.
 *
 * An unclaimed receiver is queued only while the buffer is empty, and an unclaimed sender only
 * while it is full. A waker copies the waiter's item before unparking it, so a woken task has no
 * work left, and a task that was cancelled first has transferred nothing. A sender skips the
 * receivers of a stopped scheduler, since they would never return the item.
 *
 * Waking a task on another core transfers about a dozen cache lines. So on an unbuffered channel, a
 * task whose thread has no other work first waits in the spin slot, which is on the lock's cache
 * line. The slot's occupant precedes every queued waiter.
 *
 * 1. Under the lock, the occupant sets `spin_slot` from EMPTY to SENDER or RECEIVER. It then
 *    unlocks and spins with acquire loads.
 * 2. Under the lock, a peer copies the item and stores MATCHED, or weft_chan_close stores CLOSED.
 *    Both are release stores, which pair with the loads of step 1.
 * 3. Without the lock, the occupant copies out any inline item and stores EMPTY. That release store
 *    pairs with the acquire load of the next occupant, or of weft_chan_free.
 *
 * If step 2 does not happen in time, the occupant takes the lock, empties the slot, and parks at
 * the head of its queue. channel.pml models this protocol. */
#ifndef WEFT_SYNC_CHANNEL_H
#define WEFT_SYNC_CHANNEL_H

#include "fiber/wait.h"

#include <weft/chan.h>

typedef enum : unsigned char {
    WEFT_SPIN_SLOT_EMPTY,
    WEFT_SPIN_SLOT_SENDER,
    WEFT_SPIN_SLOT_RECEIVER,
    WEFT_SPIN_SLOT_MATCHED,
    WEFT_SPIN_SLOT_CLOSED,
} weft_spin_slot_state;

struct weft_chan {
    weft_spinlock lock;
    weft_spin_slot_state spin_slot; /* atomic */
    bool is_closed;
    bool is_freed;      /* the last waiter to be dequeued frees the memory */
    bool is_unbuffered; /* immutable */
    size_t free_count;  /* capacity minus `item_count` */
    size_t item_count;
    weft_list senders, receivers;
    union {
        struct { /* if buffered */
            char *read_cursor, *write_cursor;
        };
        struct {                  /* if unbuffered */
            void *spin_slot_item; /* the occupant's item, or `inline_item` if it fits there */
            char inline_item[8];
        };
    };
    WEFT_HOSTED_ONLY(uintptr_t last_parked_task;) /* a prefetch hint, which may be stale */

    /* Immutable and read without the lock, so kept off the lock's cache line. */
    WEFT_CACHE_ALIGNED size_t item_size;
    char *buffer, *buffer_end;

    unsigned evicted_count; /* evicted waiters that have yet to be dequeued; rarely written */
};

/* Firmware has one thread, so its spin slots are always empty. */
static inline bool weft_chan_is_spin_slot(const weft_chan *chan, weft_spin_slot_state state)
{
    return WEFT_FIRMWARE ? state == WEFT_SPIN_SLOT_EMPTY
                         : WEFT_UNLIKELY(weft_load(&chan->spin_slot, ACQUIRE) == state);
}

/* In the functions below, `size` equals `chan->item_size`. It is a parameter so that a constant can
 * be folded in. */

/* Discards the item if `to` is null. */
WEFT_HOT_INLINE void weft_chan_copy_item(void *to, const void *from, size_t size)
{
#ifdef WEFT_GROWABLE
    /* A call to memcpy, which is non-split code, would switch to another stack segment. */
    constexpr size_t WORD_SIZE = 8;
    constexpr size_t MAX_WORD_COPY_SIZE = 256;
    if (!__builtin_constant_p(size) && to && size % WORD_SIZE == 0 && size <= MAX_WORD_COPY_SIZE) {
        for (size_t offset = 0; offset < size; offset += WORD_SIZE) {
            __builtin_memcpy((char *)to + offset, (const char *)from + offset, WORD_SIZE);
            weft_compiler_fence(); /* stops the compiler from turning the loop into memcpy */
        }
        return;
    }
#endif
    if (WEFT_LIKELY(to && size))
        __builtin_memcpy(to, from, size);
}

/* Returns the cursor's previous value. */
WEFT_HOT_INLINE char *weft_chan_advance_cursor(const weft_chan *chan, char **cursor, size_t size)
{
    char *slot = *cursor;
    *cursor = slot + size == chan->buffer_end ? chan->buffer : slot + size;
    return slot;
}

WEFT_HOT_INLINE void weft_chan_push_item(weft_chan *chan, const void *item, size_t size)
{
    WEFT_ASSERT(chan->free_count > 0);
    chan->free_count--;
    chan->item_count++;
    weft_chan_copy_item(weft_chan_advance_cursor(chan, &chan->write_cursor, size), item, size);
}

WEFT_HOT_INLINE void weft_chan_pop_item(weft_chan *chan, void *item, size_t size)
{
    WEFT_ASSERT(chan->item_count > 0);
    chan->free_count++;
    chan->item_count--;
    weft_chan_copy_item(item, weft_chan_advance_cursor(chan, &chan->read_cursor, size), size);
}

/* With many fibers, a waiter, its adjacent stack frames and its fiber struct have all been evicted
 * from the caches. Prefetching them together overlaps the three misses. */
[[nodiscard]] WEFT_HOT_INLINE weft_waiter *weft_chan_claim_peer(weft_chan *chan, const bool is_send)
{
    weft_list *queue = is_send ? &chan->receivers : &chan->senders;
    if (!queue->first)
        return nullptr;
#if !WEFT_FIRMWARE
#pragma GCC unroll 3
    for (ptrdiff_t line = 0; line < 3; line++) {
        __builtin_prefetch((void *)(chan->last_parked_task + line * WEFT_CACHE_LINE), 1);
        __builtin_prefetch((const char *)queue->first + (line - 1) * WEFT_CACHE_LINE, 1);
    }
#endif
    do {
        weft_waiter *peer = weft_claim_or_evict(queue, is_send);
        if (WEFT_LIKELY(peer))
            return peer;
        chan->evicted_count++;
    } while (queue->first);
    return nullptr;
}

/* The next three return 0, -EPIPE or -EAGAIN. They set `*peer` to null, or to a claimed waiter that
 * the caller must unpark after unlocking. */

[[nodiscard]] WEFT_HOT_INLINE int weft_chan_send_locked(weft_chan *chan, const void *item,
                                                        size_t size, weft_waiter **peer)
{
    *peer = nullptr;
    if (WEFT_UNLIKELY(chan->is_closed))
        return -EPIPE;
    if (weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_RECEIVER)) {
        weft_chan_copy_item(chan->spin_slot_item, item, size);
        weft_store(&chan->spin_slot, WEFT_SPIN_SLOT_MATCHED, RELEASE);
    } else if ((*peer = weft_chan_claim_peer(chan, true))) {
        WEFT_ASSERT(chan->item_count == 0);
        weft_chan_copy_item((*peer)->data, item, size);
    } else if (chan->free_count) {
        weft_chan_push_item(chan, item, size);
    } else {
        return -EAGAIN;
    }
    return 0;
}

[[nodiscard]] WEFT_HOT_INLINE int weft_chan_receive_locked(weft_chan *chan, void *item, size_t size,
                                                           weft_waiter **peer)
{
    *peer = nullptr;
    if (weft_chan_is_spin_slot(chan, WEFT_SPIN_SLOT_SENDER)) {
        weft_chan_copy_item(item, chan->spin_slot_item, size);
        weft_store(&chan->spin_slot, WEFT_SPIN_SLOT_MATCHED, RELEASE);
        return 0;
    }
    *peer = weft_chan_claim_peer(chan, false);
    WEFT_ASSERT(!*peer || chan->free_count == 0);
    if (chan->item_count) {
        weft_chan_pop_item(chan, item, size);
        if (*peer)
            weft_chan_push_item(chan, (*peer)->data, size);
    } else if (*peer) {
        weft_chan_copy_item(item, (*peer)->data, size);
    } else {
        return chan->is_closed ? -EPIPE : -EAGAIN;
    }
    return 0;
}

[[nodiscard]] WEFT_HOT_INLINE int weft_chan_transfer_locked(weft_chan *chan, void *item,
                                                            size_t size, bool is_send,
                                                            weft_waiter **peer)
{
    weft_assert_locked(&chan->lock);
    WEFT_ASSERT(size == chan->item_size);
    return is_send ? weft_chan_send_locked(chan, item, size, peer)
                   : weft_chan_receive_locked(chan, item, size, peer);
}

/* Needs the lock. Evicts the stale waiters at the head of the queue that a transfer would claim
 * from. */
void weft_chan_evict_stale_peers(weft_chan *chan, bool is_send);

/* Takes the lock and removes `waiter`, which no waker has claimed, from `queue`. If weft_chan_free
 * has been called and this was the last waiter, frees the channel. */
void weft_chan_dequeue_waiter(weft_chan *chan, weft_list *queue, weft_waiter *waiter);

#endif
