/* The bookkeeping that precedes each switch into or out of a coroutine. The switch itself is
 * inline, in <weft/detail/coro.h>. */
#include "context/context.h"
#include "context/coroutine_port.h"
#include "context/task_nesting.h"

WEFT_LINK_ON_USE(weft_enter_coroutine_task_levels);
WEFT_LINK_ON_USE(weft_leave_coroutine_task_levels);

/* `execution` holds the callbacks and cleanup handlers of the stack that is running, and `coro`
 * those of the other side. */
static void swap_stack_state(weft_coro *coro, weft_execution_context *execution)
{
    weft_coro_swap_callbacks(coro, execution);
    struct weft_cleanup_handler *handlers = execution->handlers;
    execution->handlers = coro->handlers;
    coro->handlers = handlers;
}

void weft_detail_coro_enter(weft_coro *coro, void *const *value)
{
    WEFT_ASSERT(!coro->head.done);
    weft_execution_context *execution = weft_ensure_thread_state()->running;
    if (WEFT_UNLIKELY(coro->is_running))
        weft_fatal_object("weft_coro_resume", "coroutine", coro, "is already running");
    weft_coro_track_resumer(coro, execution);
    coro->is_running = true;
    coro->head.value = value ? *value : nullptr;
    coro->outer = execution->coro;
    weft_store(&execution->coro, coro, RELEASE); /* for the thief of a task */
    coro->was_resumer_cancelled = execution->coro_cancelled;
    execution->coro_cancelled |= coro->is_cancelled;
    swap_stack_state(coro, execution);
    if (WEFT_UNLIKELY(weft_get_newest_task()))
        weft_enter_coroutine_task_levels(execution->handlers);
}

weft_coro_head *weft_detail_coro_leave(void *value)
{
    weft_execution_context *execution = weft_arch_get_thread_state()->running;
    weft_coro *coro = execution->coro;
    if (WEFT_UNLIKELY(!coro))
        weft_fatal("weft_coro_yield", "no coroutine is running");
    if (WEFT_UNLIKELY(coro->open_scope_count))
        weft_fatal_object("weft_coro_yield", "coroutine", coro, "cannot yield with a scope open");
    WEFT_ASSERT(coro->is_running);
    weft_coro_check_stack(coro);
    coro->is_running = false;
    coro->head.value = value;
    weft_store(&execution->coro, coro->outer, RELEASE);
    execution->coro_cancelled = coro->was_resumer_cancelled;
    swap_stack_state(coro, execution);
    if (WEFT_UNLIKELY(weft_get_newest_task()))
        weft_leave_coroutine_task_levels(coro->handlers);
    return &coro->head;
}

void weft_coro_exit(void *result, int error)
{
    weft_execution_context *execution = weft_arch_get_thread_state()->running;
    WEFT_ASSERT(execution->coro && !execution->handlers);
    weft_run_leave_callback(execution->callbacks);
    execution->coro->thrown_error = error;
    weft_coro_head *head = weft_detail_coro_leave(result);
    head->done = true;
    weft_context_exit(&head->resumer);
}
