/* Virtual threads. Under the hooks, a fiber that is not pinned is bound to one from its first run
 * until its exit, and every switch installs the thread pointer of the next fiber.
 *
 * A bound virtual thread belongs to whoever owns its fiber. The thread that leaves a fiber changes
 * its thread pointer before it releases `on_cpu`, so no two threads ever share one. An idle virtual
 * thread is in a worker's private cache, or in the scheduler's pool under its lock. */
#ifndef WEFT_SCHED_MULTI_THREAD_VIRTUAL_THREAD_H
#define WEFT_SCHED_MULTI_THREAD_VIRTUAL_THREAD_H

#include "fiber/scheduler_interface.h"

/* One that stays idle for a whole period is destroyed. */
constexpr int64_t WEFT_VIRTUAL_THREAD_PERIOD = WEFT_SEC;

static inline bool weft_uses_virtual_threads(const weft_worker *worker)
{
    return WEFT_UNLIKELY(worker->instrumentation_flags & WEFT_VIRTUAL_THREADS);
}

/* For a started fiber. */
static inline bool weft_is_virtual_thread(const weft_fiber *fiber)
{
    return weft_fiber_get_scheduler(fiber)->instrumentation_flags & WEFT_VIRTUAL_THREADS &&
           *weft_get_virtual_thread_slot(fiber);
}

/* Applies the defaults that the hooks change. Returns WEFT_VIRTUAL_THREADS, 0 or -ENOTSUP. */
int weft_configure_for_hooks(weft_config *config);

/* Records the calling thread's descriptor as `worker`'s base. */
void weft_attach_virtual_threads(weft_worker *worker);

/* For an unstarted fiber. False if there is no idle virtual thread and none can be created. */
[[nodiscard]] bool weft_bind_virtual_thread(weft_worker *worker, weft_fiber *fiber);

/* For a bound fiber that will not run. */
void weft_unbind_virtual_thread(weft_worker *worker, weft_fiber *fiber);

/* These precede a switch to `next`. The second is for a fiber that has exited. */
void weft_switch_virtual_thread(weft_worker *worker, weft_execution_context *next);
void weft_exit_virtual_thread(weft_worker *worker, weft_execution_context *next);

void weft_flush_virtual_thread_cache(weft_worker *worker);

/* A hint, for the pool. */
bool weft_has_idle_virtual_threads(const weft_worker *worker);

/* Call it once for each period. Destructors may block, so they run on another thread. */
void weft_scavenge_virtual_threads(weft_worker *worker, int64_t now);

/* Destroys the idle ones, and waits for their destructors. No worker may be running. */
void weft_destroy_virtual_threads(weft_sched *sched);

#endif
