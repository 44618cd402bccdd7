/* Each thread's weft_thread_state, which points to the execution context that it is running. Only
 * that thread writes it. A worker's is part of the worker; a non-worker thread gets one on first
 * use.
 */
#ifndef WEFT_CONTEXT_THREAD_STATE_H
#define WEFT_CONTEXT_THREAD_STATE_H

#include "arch/arch.h"
#include "base/assert.h"
#include "context/fatal.h"
#include "os/os.h"

/* Callbacks into the fiber module, which is above this one and which a program need not link. */
typedef struct weft_fiber_ops {
    int (*poll_cancellation)(void);
    void (*exit_fiber)(int thrown_error);
    void (*discard_newest_task)(void);
    WEFT_HOSTED_ONLY(weft_task_list (*suspend_tasks)(void);)
    WEFT_HOSTED_ONLY(void (*resume_tasks)(weft_task_list list);)
    WEFT_HOSTED_ONLY(void (*wait_for_task_thief)(void);)
    WEFT_HOSTED_ONLY(void (*before_slow_switch)(weft_execution_context *next);)
} weft_fiber_ops;

/* Makes `thread` the calling thread's state, and returns the previous one. */
weft_thread_state *weft_swap_thread_state(weft_thread_state *thread);

#if WEFT_FIRMWARE

#define weft_ensure_thread_state weft_arch_get_thread_state
#define weft_install_overflow_handler() ((void)0)

#else

/* The state of every thread that has none of its own yet. It sends each inline path to the library,
 * so that none needs a null check. */
[[gnu::visibility("hidden")]] extern weft_thread_state weft_null_thread_state;

/* Read it with weft_arch_get_thread_state. */
WEFT_API extern WEFT_THREAD_LOCAL weft_thread_state *weft_detail_thread_state;

weft_thread_state *weft_create_thread_state(void);

static inline weft_thread_state *weft_ensure_thread_state(void)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    return WEFT_LIKELY(thread != &weft_null_thread_state) ? thread : weft_create_thread_state();
}

/* The calling thread's C++ exception state. */
weft_exceptions *weft_get_thread_exceptions(void);

/* Makes a stack overflow on the calling thread print a report. Returns false if there is no memory
 * for a signal stack; an overflow then still faults. */
bool weft_install_overflow_handler(void);

#endif

#endif
