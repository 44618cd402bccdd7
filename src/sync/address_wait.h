/* Fibers that wait on an address, as threads do on a futex. libweft-hooks builds the C library's
 * locks on this, and keeps their state in the locks themselves.
 *
 * A bucket's lock guards its waiters. The first waiter on each address is in the bucket's list, and
 * the others queue behind it, so a long queue does not slow the other addresses.
 *
 *      waiter                                 waker
 *   1. lock the bucket, and enqueue        1. release the object, by an atomic read-modify-write
 *   2. fence, and try to acquire           2. load `waiter_count`, sequentially consistent
 *   3. unlock, and park                    3. if it is not 0, lock the bucket and dequeue
 *
 * So at least one sees the other's first step. A waker uses the address only as a key, unless it
 * finds a waiter, because the object may have been freed. address_wait.pml models this. */
#ifndef WEFT_SYNC_ADDRESS_WAIT_H
#define WEFT_SYNC_ADDRESS_WAIT_H

#include "base/list.h"
#include "base/spinlock.h"
#include "fiber/wait_reason.h"

#include <weft/detail/block.h>

/* Locks have their own table, so that long waits on other objects do not slow every unlock. */
typedef enum : bool { WEFT_EVENT_TABLE, WEFT_LOCK_TABLE } weft_address_table;

typedef struct weft_address_waiter {
    /* The caller sets these, and zeroes the rest. */
    const void *address;
    weft_address_table table;
    weft_wait_reason reason;
    bool is_retry;      /* it joins the front of the queue */
    bool needs_handoff; /* a waker must acquire the object for it */

    /* Optional. Runs under the bucket's lock, on any thread, and returns true to end the wait. */
    bool (*try_acquire)(struct weft_address_waiter *waiter);

    /* Undoes a handoff to a fiber whose scheduler is freed before it resumes. */
    void (*release)(struct weft_address_waiter *waiter);

    /* Optional. Runs once a wake-up can no longer be missed, and must not block. */
    void (*before_park)(struct weft_address_waiter *waiter);

    bool is_queued, is_first, has_acquired;
    weft_link bucket_link, queue_link;
    weft_op op;
} weft_address_waiter;

typedef enum : unsigned {
    WEFT_ADDRESS_ACQUIRED, /* `try_acquire` has succeeded */
    WEFT_ADDRESS_WOKEN,    /* possibly spuriously */
    WEFT_ADDRESS_TIMED_OUT,
} weft_address_wait_result;

typedef struct {
    weft_spinlock lock;
    unsigned waiter_count; /* also read atomically, without the lock */
    weft_list first_waiters;
} weft_address_bucket;

constexpr unsigned WEFT_ADDRESS_HASH_BITS = 13;

WEFT_API extern weft_address_bucket weft_detail_address_buckets[2 << WEFT_ADDRESS_HASH_BITS];

/* Fibonacci hashing. The low bits are ignored, so that an object can have several queues. */
static inline weft_address_bucket *weft_get_address_bucket(weft_address_table table,
                                                           const void *address)
{
    uint32_t hash = (uint32_t)((uintptr_t)address / 4) * 0x9e3779b1;
    return &weft_detail_address_buckets[(unsigned)table << WEFT_ADDRESS_HASH_BITS |
                                        hash >> (32 - WEFT_ADDRESS_HASH_BITS)];
}

/* The waker's step 2. */
static inline bool weft_may_have_waiters(weft_address_table table, const void *address)
{
    return weft_load(&weft_get_address_bucket(table, address)->waiter_count, SEQ_CST);
}

/* For a fiber. It ignores cancellation. */
WEFT_API weft_address_wait_result weft_detail_wait_on_address(weft_address_waiter *waiter,
                                                              int64_t deadline);

/* Wakes up to `max_count` waiters in order, and returns their number. It stops at a waiter whose
 * handoff fails. With `may_be_in_handler`, it is async-signal-safe. */
WEFT_API unsigned weft_detail_wake_address(weft_address_table table, const void *address,
                                           unsigned max_count, bool may_be_in_handler);

#endif
