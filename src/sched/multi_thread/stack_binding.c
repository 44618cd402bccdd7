#include "sched/multi_thread/stack_binding.h"

#include "os/memory_checkers.h"
#include "sched/multi_thread/scavenger.h"

/* A user stack's id with the memory checkers is stored above its first frame. */
static unsigned *get_checker_id_slot(weft_stack stack)
{
    return (unsigned *)(weft_stack_get_aligned_top(stack) - WEFT_STACK_ALIGNMENT);
}

WEFT_NO_SANITIZE static char *get_first_frame_top(const weft_fiber *fiber)
{
    weft_stack stack = fiber->execution.stack;
#ifdef WEFT_GROWABLE
    if (weft_has_segmented_stack(&fiber->execution))
        return (char *)weft_get_first_segment(stack);
#endif
    return weft_has_user_stack(fiber) ? (char *)get_checker_id_slot(stack)
                                      : weft_stack_get_staggered_top(stack);
}

const void **weft_get_spawn_site_slot(const weft_fiber *fiber)
{
    return (const void **)get_first_frame_top(fiber) - 1;
}

static bool try_bind_stack_only(weft_worker *worker, weft_fiber *fiber)
{
    weft_assert_on_worker(worker);
    if (weft_has_segmented_stack(&fiber->execution))
        return weft_try_bind_segmented_stack(worker, fiber);
    weft_stack *stack = &fiber->execution.stack;
    if (!stack->base && !(stack->base = weft_stack_cache_alloc(&worker->stack_cache, stack->size)))
        return false;
    char *top = get_first_frame_top(fiber);
    weft_save_spawn_site(fiber, top);
    weft_context_make_at(&fiber->execution.context, *stack, top, weft_fiber_main, fiber);
    if (weft_has_user_stack(fiber))
        *get_checker_id_slot(*stack) = weft_checker_register_stack(*stack);
    else
        ((weft_cached_stack *)top)->base = stack->base;
    weft_set_state(fiber, WEFT_FIBER_UNSTARTED, WEFT_FIBER_ACTIVE);
    return true;
}

static bool try_bind_stack(weft_worker *worker, weft_fiber *fiber)
{
    if (!weft_uses_virtual_threads(worker))
        return try_bind_stack_only(worker, fiber);
    int saved_errno = weft_os_save_errno();
    bool has_thread = weft_bind_virtual_thread(worker, fiber);
    bool has_stack = has_thread && try_bind_stack_only(worker, fiber);
    if (has_thread && !has_stack)
        weft_unbind_virtual_thread(worker, fiber);
    weft_os_restore_errno(saved_errno);
    return has_stack;
}

void weft_unbind_stack(weft_fiber *fiber)
{
    weft_stack stack = fiber->execution.stack;
    if (!stack.base)
        return;
    if (weft_has_segmented_stack(&fiber->execution)) {
        WEFT_GROWABLE_ONLY(weft_segmented_stack_free(stack);)
    } else if (!weft_has_user_stack(fiber)) {
        weft_stack_pool_put(stack);
    } else if (weft_get_state(fiber) != WEFT_FIBER_UNSTARTED) {
        weft_checker_unregister_stack(stack, *get_checker_id_slot(stack));
        weft_checker_reset_stack(stack);
    }
}

void weft_report_memory_limit(weft_sched *sched)
{
    if (weft_exchange(&sched->has_reported_memory_limit, 1, RELAXED))
        return;
    weft_log_line line = {};
    weft_log_append(
        &line,
        "weft: out of stacks or memory, so spawns fail until some fibers end; the limit is ");
    weft_log_append(&line, weft_os_describe_mapping_limit());
    weft_log_end_line(&line);
    weft_os_write_log(&line);
}

void weft_suppress_deadlock_detection(weft_worker *worker, bool should_suppress)
{
    bool *is_suppressed = &worker->stack_wait_queue.suppresses_deadlock_detection;
    weft_add_external_wait_count(worker, should_suppress - *is_suppressed);
    *is_suppressed = should_suppress;
}

static void restart_stack_timeout(weft_worker *worker)
{
    worker->stack_wait_queue.progress_time = weft_os_get_time();
    weft_suppress_deadlock_detection(worker, true);
}

bool weft_bind_stack_slow(weft_worker *worker, weft_fiber *fiber)
{
    weft_stack_wait_queue *queue = &worker->stack_wait_queue;
    /* While other fibers wait, another system call would only fail slowly. */
    if ((fiber->execution.stack.base || !queue->head) && try_bind_stack(worker, fiber))
        return true;
    if (!queue->head) {
        weft_fetch_add(&worker->sched->flags.spawn_error_flags, WEFT_STACKS_EXHAUSTED, RELAXED);
        weft_report_memory_limit(worker->sched);
        weft_notify_all_workers(worker->sched);
        restart_stack_timeout(worker);
        worker->scavenger.stack_retry_delay = 0;
        weft_schedule_scavenge(&worker->scavenger);
    }
    weft_queue_push(&queue->tail, &fiber->execution);
    return false;
}

weft_fiber *weft_remove_stack_waiter(weft_worker *worker, weft_execution_context **link)
{
    weft_stack_wait_queue *queue = &worker->stack_wait_queue;
    weft_execution_context *waiter = *link;
    if (!(*link = waiter->next))
        queue->tail = link;
    if (!queue->head) {
        weft_fetch_sub(&worker->sched->flags.spawn_error_flags, WEFT_STACKS_EXHAUSTED, RELAXED);
        weft_suppress_deadlock_detection(worker, false);
    }
    return weft_execution_to_fiber(waiter);
}

bool weft_retry_stack_allocation(weft_worker *worker)
{
    weft_stack_wait_queue *queue = &worker->stack_wait_queue;
    while (queue->head && try_bind_stack(worker, weft_execution_to_fiber(queue->head))) {
        restart_stack_timeout(worker);
        weft_enqueue_local(worker, weft_remove_stack_waiter(worker, &queue->head), false);
    }
    return !queue->head;
}
