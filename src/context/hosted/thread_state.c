#include "context/thread_state.h"

/* Shared by all threads if there is no C++ runtime. It stays empty, so it is never written. */
static weft_exceptions empty_exceptions;

/* The null thread state does not know its thread's exception state, so it reports a non-empty one.
 * The slow switch then creates a real thread state. */
static weft_exceptions unknown_exceptions = {.uncaught = 1};

static weft_execution_context null_execution_context;
weft_thread_state weft_null_thread_state = {.running = &null_execution_context,
                                            .exceptions = &unknown_exceptions};

/* Only assembly reads this, so the compiler must be told that it is used. */
WEFT_API __attribute__((used)) WEFT_THREAD_LOCAL weft_thread_state *weft_detail_thread_state =
    &weft_null_thread_state;

static WEFT_THREAD_LOCAL struct {
    weft_thread_state thread;
    weft_execution_context execution;
} non_worker_state;

/* Null in a program with no C++ runtime. */
__attribute__((weak, visibility("default"))) weft_exceptions *__cxa_get_globals(void);

WEFT_NOINLINE weft_exceptions *weft_get_thread_exceptions(void)
{
    return __cxa_get_globals ? __cxa_get_globals() : &empty_exceptions;
}

WEFT_NOINLINE weft_thread_state *weft_swap_thread_state(weft_thread_state *thread)
{
    weft_thread_state *previous = weft_detail_thread_state;
    if (thread != &weft_null_thread_state)
        thread->exceptions = weft_get_thread_exceptions();
    weft_detail_thread_state = thread;
    return previous;
}

WEFT_COLD weft_thread_state *weft_create_thread_state(void)
{
    WEFT_ASSERT(weft_detail_thread_state == &weft_null_thread_state);
    WEFT_ASSERT(weft_null_thread_state.exceptions == &unknown_exceptions);
    non_worker_state.thread.running = &non_worker_state.execution;
    weft_swap_thread_state(&non_worker_state.thread);
    return &non_worker_state.thread;
}
