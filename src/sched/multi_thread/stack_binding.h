/* Gives a fiber its stack, and any virtual thread, when it first runs, on its worker's thread.
 *
 * A fiber that cannot get them joins the worker's stack wait queue. While any such queue is
 * non-empty, spawns fail and the other workers return their cached stacks to the pool.
 * stack_timeout.h limits the wait. */
#ifndef WEFT_SCHED_MULTI_THREAD_STACK_BINDING_H
#define WEFT_SCHED_MULTI_THREAD_STACK_BINDING_H

#include "context/context.h"
#include "sched/multi_thread/virtual_thread.h"
#include "sched/scheduler.h"

/* `top` is where the first frame goes. The spawn site moves from the context to just below it. */
static inline void weft_save_spawn_site(const weft_fiber *fiber, void *top)
{
    ((void **)top)[-1] = fiber->execution.context.pc;
}

/* Where a started fiber's spawn site is stored. */
const void **weft_get_spawn_site_slot(const weft_fiber *fiber);

/* For a fiber that needs the default size, when the first bin is not empty. */
static inline void weft_bind_cached_stack(weft_worker *worker, weft_fiber *fiber)
{
    weft_assert_on_worker(worker);
    weft_cached_stack *cached = weft_stack_bin_pop(&worker->stack_cache.bins[0]);
    fiber->execution.stack.base = cached->base;
    weft_save_spawn_site(fiber, cached);
    weft_context_remake_at(&fiber->execution.context, fiber->execution.stack, (char *)cached,
                           weft_fiber_main, fiber);
    weft_set_state(fiber, WEFT_FIBER_UNSTARTED, WEFT_FIBER_ACTIVE);
}

[[nodiscard]] static inline bool weft_try_bind_segmented_stack([[maybe_unused]] weft_worker *worker,
                                                               [[maybe_unused]] weft_fiber *fiber)
{
#ifdef WEFT_GROWABLE
    const weft_fiber_cold_data *cold_data = weft_get_cold_data(fiber);
    size_t limit = cold_data && cold_data->stack_limit ? cold_data->stack_limit
                                                       : worker->sched->config.stack_limit;
    char *top = weft_segmented_stack_create(worker->segment_cache, &fiber->execution.stack, limit);
    if (top) {
        weft_save_spawn_site(fiber, top);
        weft_context_make_at(&fiber->execution.context, fiber->execution.stack, top,
                             weft_fiber_main, fiber);
        weft_set_state(fiber, WEFT_FIBER_UNSTARTED, WEFT_FIBER_ACTIVE);
        return true;
    }
#endif
    return false;
}

[[nodiscard]] bool weft_bind_stack_slow(weft_worker *worker, weft_fiber *fiber);

/* Makes an UNSTARTED fiber ACTIVE, and ready to be switched to. False if it has joined the stack
 * wait queue instead. `is_fast` asserts that a fixed stack has the default size and is in the
 * cache. */
[[nodiscard]] WEFT_HOT_INLINE bool weft_bind_stack(weft_worker *worker, weft_fiber *fiber,
                                                   const bool is_fast)
{
    if (!is_fast && weft_uses_virtual_threads(worker))
        return weft_bind_stack_slow(worker, fiber);
    if (weft_has_segmented_stack(&fiber->execution))
        return (!worker->stack_wait_queue.head && weft_try_bind_segmented_stack(worker, fiber)) ||
               weft_bind_stack_slow(worker, fiber);
    const weft_stack_bin *bin = &worker->stack_cache.bins[0];
    if (!is_fast && WEFT_UNLIKELY(fiber->execution.stack.base ||
                                  fiber->execution.stack.size != bin->stack_size || !bin->top))
        return weft_bind_stack_slow(worker, fiber);
    weft_bind_cached_stack(worker, fiber);
    return true;
}

/* Returns a fiber's stack, if it has one, to the pool or the user. The caller must not be on it. */
void weft_unbind_stack(weft_fiber *fiber);

/* Starts as many waiting fibers as can get a stack. True if none is left. */
bool weft_retry_stack_allocation(weft_worker *worker);

/* Unlinks and returns the fiber that `*link` points to, in the stack wait queue. */
weft_fiber *weft_remove_stack_waiter(weft_worker *worker, weft_execution_context **link);

/* A stack wait queue counts as an external wait while its timeout may still wake a joiner. */
void weft_suppress_deadlock_detection(weft_worker *worker, bool should_suppress);

/* Logs which system limit was reached, once for each scheduler. */
void weft_report_memory_limit(weft_sched *sched);

#endif
