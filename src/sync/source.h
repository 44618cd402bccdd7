/* An event source: an object of a higher layer, such as an I/O handle, that a select can wait for.
 *
 * `lock` guards `waiters` and whatever state the source's operations read. A select holds the lock
 * of every case at once, so it does everything slow for a source beforehand:
 *
 * 1. Holding no lock, the select calls `prepare`, which tests readiness, registers interest and
 *    returns the source's event count.
 * 2. The select takes every case's lock, and runs a ready case if there is one.
 * 3. Otherwise it calls `is_armed`. If that returns false, it unlocks and returns to step 1.
 * 4. It enqueues itself in `waiters`, unlocks and parks.
 * 5. Once woken, it returns to step 1, since a wake-up only means that the source may be ready.
 *
 * On each event the source's owner, under `lock`, increments the event count and claims every
 * waiter. No wake-up is lost: steps 3 and 4 are one critical section, so an event after step 1
 * either precedes it and changes the count, or follows it and finds the waiter. */
#ifndef WEFT_SYNC_SOURCE_H
#define WEFT_SYNC_SOURCE_H

#include "base/list.h"
#include "base/spinlock.h"

#include <weft/chan.h>

typedef struct weft_source weft_source;

typedef struct {
    /* Called with no lock held, so it may make system calls and allocate, but it must not switch.
     * Returns the case's status, or -EAGAIN if the source is not ready. With `will_wait`, -EAGAIN
     * means that interest is registered. `*event_count` must miss every event that the readiness
     * test missed. */
    int (*prepare)(weft_source *source, bool will_wait, unsigned *event_count);

    /* Called under every case's lock, so it only reads memory. Returns whether the event count
     * still equals `event_count` and interest is still registered. */
    bool (*is_armed)(weft_source *source, unsigned event_count);

    /* Called under `lock`. The source's memory stays valid from the first to the second. */
    void (*retain)(weft_source *source);
    void (*release_and_unlock)(weft_source *source);
} weft_source_ops;

struct weft_source {
    weft_spinlock lock;
    weft_list waiters;
    const weft_source_ops *ops;
};

/* With NULL, the case is never ready. */
weft_case weft_case_source(weft_source *source);

#endif
