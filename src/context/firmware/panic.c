/* Implements context/fatal.h, and the report of a stack overflow, for firmware. */
#include "context/thread_state.h"

#pragma weak weft_board_panic

WEFT_NORETURN static void panic(const char *call, const char *problem, int error,
                                const weft_execution_context *execution)
{
    if (weft_board_panic)
        weft_board_panic(call, problem, error, execution->name ? execution->name : "");
    __builtin_trap();
}

void weft_fatal(const char *call, const char *problem)
{
    panic(call, problem, 0, weft_detail_thread_state->running);
}

void weft_fatal_uncaught(int error, const char *, const weft_execution_context *thrower)
{
    panic("weft_throw", "the error was not caught", error, thrower);
}

void weft_detail_overflowed(void)
{
    weft_fatal("stack overflow", "raise stack_size");
}
