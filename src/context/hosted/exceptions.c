/* The slow path of a switch, which saves C++ exception state and tasks, and runs a runtime's
 * callbacks. */
#include "context/context.h"
#include "context/task_nesting.h"

static bool has_exceptions(weft_exceptions exceptions)
{
    return exceptions.caught || exceptions.uncaught;
}

/* This and restore_exceptions are not inline, to keep the thread-local address of the exception
 * state out of the suspended frame, where it would stop the fiber from migrating. */
WEFT_NOINLINE weft_exceptions weft_take_exceptions(void)
{
    weft_ensure_thread_state(); /* so that later switches can take the fast path */
    weft_exceptions *thread_exceptions = weft_get_thread_exceptions();
    weft_exceptions previous = *thread_exceptions;
    if (has_exceptions(previous))
        *thread_exceptions = (weft_exceptions){};
    return previous;
}

WEFT_NOINLINE static void restore_exceptions(weft_exceptions exceptions)
{
    if (has_exceptions(exceptions))
        *weft_get_thread_exceptions() = exceptions;
}

void weft_detail_switch_slow(weft_context *from, weft_context *to, const weft_callbacks *callbacks,
                             weft_execution_context *next)
{
    weft_run_leave_callback(callbacks);
    weft_exceptions exceptions = weft_take_exceptions();
    weft_task_list tasks = {};
    if (next) {
        if (weft_get_newest_task())
            tasks = weft_arch_get_thread_state()->fiber_ops->suspend_tasks();
        weft_arch_get_thread_state()->fiber_ops->before_slow_switch(next);
        weft_arch_get_thread_state()->running = next;
    }
    weft_detail_transfer_with_modes(from, to);
    if (tasks.newest)
        weft_arch_get_thread_state()->fiber_ops->resume_tasks(tasks);
    restore_exceptions(exceptions);
    weft_run_enter_callback(callbacks);
}
