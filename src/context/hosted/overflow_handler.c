/* Reports stack overflows. This runs in a signal handler or during a failed stack split, so it
 * neither allocates nor takes a lock. */
#include "context/coroutine.h"
#include "context/thread_state.h"
#include "stack/segmented_stack.h"

static void report_overflow(bool is_coroutine_stack, size_t size, const char *advice)
{
    weft_log_line line = {};
    weft_log_append(&line, "weft: stack overflow in ");
    if (is_coroutine_stack)
        weft_log_append(&line, "a coroutine of ");
    weft_log_append_execution_context(&line, weft_arch_get_thread_state()->running);
    weft_log_append(&line, ": its stack is ");
    weft_log_append_number(&line, size);
    weft_log_append(&line, " bytes (");
    weft_log_append_number(&line, size >> 10);
    weft_log_append(&line, " KiB); ");
    weft_log_append(&line, advice);
    weft_log_end_line(&line);
    weft_os_write_log(&line);
}

#ifdef WEFT_GROWABLE
static void report_segment_overflow(size_t size, const char *advice)
{
    report_overflow(false, size, advice);
}
#endif

static bool is_in_guard(weft_stack stack, uintptr_t address)
{
    return stack.base && (uintptr_t)stack.base - address - 1 < WEFT_GUARD_SIZE;
}

/* Reports an overflow and returns true if `address` is in the guard of a stack that the running
 * execution context is using. */
static bool handle_fault(uintptr_t address)
{
#ifdef WEFT_GROWABLE
    size_t segment_size = weft_get_overflowed_segment_size(address);
    if (segment_size) {
        report_segment_overflow(segment_size,
                                "alloca and non-split code cannot grow it, so set stack_size");
        return true;
    }
#endif
    const weft_execution_context *execution = weft_arch_get_thread_state()->running;
    const weft_coro *coro = execution->coro;
    while (coro && !is_in_guard(coro->stack, address))
        coro = coro->outer;
    weft_stack stack = coro ? coro->stack : execution->stack;
    if (!is_in_guard(stack, address))
        return false;
    report_overflow(coro != nullptr, stack.size, "raise stack_size");
    return true;
}

bool weft_install_overflow_handler(void)
{
    WEFT_GROWABLE_ONLY(weft_set_segment_overflow_callback(report_segment_overflow);)
    return weft_os_install_fault_handler(handle_fault) == 0;
}
