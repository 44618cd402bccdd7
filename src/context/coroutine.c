/* Creates, cancels and frees coroutines. */
#include "context/coroutine.h"

#include "context/cleanup_chain.h"
#include "context/context.h"
#include "context/coroutine_port.h"
#include "stack/stack_pool.h"

static void run_coroutine(void *argument)
{
    weft_coro *coro = argument;
    weft_end_frame_chain();
    weft_run_enter_callback(weft_arch_get_thread_state()->running->callbacks);
    void *result = coro->fn(coro->arg);
    if (weft_arch_get_thread_state()->running->handlers)
        weft_fatal_unbalanced_cleanup();
    weft_coro_exit(result, 0);
}

int weft_coro_new(weft_coro **out, size_t stack_size, weft_fn fn, void *arg)
{
    if (!out || !fn)
        return -EINVAL;
    weft_stack stack;
    int error = weft_stack_get(&stack, stack_size);
    if (error)
        return error;
    weft_coro *coro = weft_os_alloc_zeroed(sizeof *coro);
    if (!coro) {
        weft_stack_put(stack);
        return -ENOMEM;
    }
    coro->stack = stack;
    coro->fn = fn;
    coro->arg = arg;
    weft_context_make_at(&coro->head.context, stack, weft_stack_get_staggered_top(stack),
                         run_coroutine, coro);
    *out = coro;
    return 0;
}

static void free_coroutine_stack(weft_coro *coro)
{
    WEFT_ASSERT(!coro->is_running);
    weft_coro_untrack_resumer(coro);
    weft_stack_put(coro->stack);
    coro->stack = (weft_stack){};
}

void weft_detail_coro_finish(weft_coro *coro)
{
    WEFT_ASSERT(coro->head.done);
    int thrown_error = coro->thrown_error;
    coro->thrown_error = 0;
    free_coroutine_stack(coro);
    if (thrown_error)
        weft_throw(thrown_error);
}

void weft_coro_free(weft_coro *coro)
{
    if (!coro)
        return;
    if (coro->is_running)
        weft_fatal_object("weft_coro_free", "coroutine", coro, "is running");
    if (!coro->head.done)
        weft_sanitizer_destroy_context(&coro->head.context);
    free_coroutine_stack(coro);
    weft_os_free(coro);
}

void weft_coro_cancel(weft_coro *coro)
{
    coro->is_cancelled = true;
    weft_coro_resume(coro, nullptr);
}

int weft_cancelled(void)
{
    const weft_thread_state *thread = weft_arch_get_thread_state();
    if (thread->fiber_ops && thread->fiber_ops->poll_cancellation)
        return thread->fiber_ops->poll_cancellation();
    return thread->running->coro_cancelled ? -ECANCELED : 0;
}

void weft_abandon_execution_context(weft_execution_context *execution)
{
    if (!WEFT_FIRMWARE) /* omitted to save flash */
        weft_run_teardown_handlers(execution);
    weft_sanitizer_destroy_context(&execution->context);
    for (weft_coro *coro = execution->coro; coro; coro = coro->outer) {
        WEFT_ASSERT(coro->is_running);
        weft_sanitizer_destroy_context(&coro->head.resumer);
        coro->is_running = false;
        coro->head.done = true;
        coro->head.value = nullptr;
        weft_coro_forget_resumer(coro);
    }
}
