/* Fibers and their stacks, from the arena. Fibers form an array at its top and never move, so that
 * a stale waker can read one. A fiber has its stack from its spawn, so starting it cannot fail. */
#ifndef WEFT_SCHED_SINGLE_THREAD_FIBER_ARENA_H
#define WEFT_SCHED_SINGLE_THREAD_FIBER_ARENA_H

#include "context/context.h"
#include "sched/scheduler.h"
#include "stack/stack_pool.h"

/* Null when the arena is full. */
[[nodiscard]] weft_fiber *weft_alloc_fiber(void);

/* Also frees its cold data. */
void weft_free_fiber(weft_fiber *fiber);

/* Makes an UNSTARTED fiber ACTIVE, and ready to be switched to. */
void weft_start_fiber(weft_fiber *fiber);

static inline void weft_release_stack(weft_fiber *fiber)
{
    if (!weft_has_user_stack(fiber))
        weft_stack_pool_put(fiber->execution.stack);
}

#endif
