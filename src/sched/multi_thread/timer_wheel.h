/* A hierarchical timer wheel, one for each worker, with constant-time insertion and removal.
 *
 * `lock` guards all of it, because a fiber may remove its timer from another worker. The worker,
 * or the monitor while that is stalled, fires timers under the lock, so a timer's memory is free
 * once it has been removed. */
#ifndef WEFT_SCHED_MULTI_THREAD_TIMER_WHEEL_H
#define WEFT_SCHED_MULTI_THREAD_TIMER_WHEEL_H

#include "fiber/fiber.h"

constexpr unsigned WEFT_WHEEL_TICK_BITS = 13; /* 8 microseconds */
constexpr unsigned WEFT_WHEEL_SLOT_BITS = 6;
constexpr unsigned WEFT_WHEEL_SLOT_COUNT = 1 << WEFT_WHEEL_SLOT_BITS;
constexpr unsigned WEFT_WHEEL_LEVEL_COUNT = 9; /* covers every int64_t */

typedef struct {
    weft_spinlock lock;
    unsigned pending_count; /* atomic, so that the worker can skip an empty wheel */
    int64_t min_deadline;   /* atomic; a lower bound, for a check without the lock */
    uint64_t tick;          /* every timer before it has fired */
    uint64_t occupied_masks[WEFT_WHEEL_LEVEL_COUNT];
    weft_list slots[WEFT_WHEEL_LEVEL_COUNT * WEFT_WHEEL_SLOT_COUNT];
} weft_timer_wheel;

static inline bool weft_timer_wheel_is_empty(const weft_timer_wheel *wheel)
{
    return weft_load(&wheel->pending_count, RELAXED) == 0;
}

/* These two take the lock. */

/* Fires the timers that are due, earliest tick first. */
void weft_timer_wheel_advance(weft_timer_wheel *wheel, int64_t now);

/* When to advance next, which is never after the first timer's tick. WEFT_NEVER if it is empty. */
int64_t weft_timer_wheel_get_next_time(weft_timer_wheel *wheel);

/* These two need the lock. Removing a timer that is not pending does nothing. */
void weft_timer_wheel_insert(weft_timer_wheel *wheel, weft_timer *timer, int64_t deadline,
                             weft_timer_callback callback);
void weft_timer_wheel_remove(weft_timer_wheel *wheel, weft_timer *timer);

#endif
