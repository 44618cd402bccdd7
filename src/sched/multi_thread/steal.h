/* Taking work from other workers' steal queues. */
#ifndef WEFT_SCHED_MULTI_THREAD_STEAL_H
#define WEFT_SCHED_MULTI_THREAD_STEAL_H

#include "fiber/fiber.h"

/* Checks each other worker once. True if the thief's queue gained a fiber. Otherwise sets
 * `*are_others_active` if they have work that may become stealable, or have had since the last
 * call. */
bool weft_steal_work(weft_worker *thief, int64_t now, bool *are_others_active);

/* For a worker that has work of its own. */
void weft_steal_from_stalled_workers(weft_worker *thief);

typedef enum : unsigned {
    WEFT_NO_WORK,
    WEFT_UNSTARTED_WORK,
    WEFT_STARTED_WORK, /* and possibly unstarted fibers too */
} weft_stealable_work;

/* From any thread. */
weft_stealable_work weft_find_stealable_work(weft_worker *worker);

/* Checks under each lock, so that it misses nothing that was queued before the call. */
bool weft_have_others_stealable_work(weft_worker *worker);

#endif
