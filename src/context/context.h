/* Creates contexts, for coroutines and fibers, and visits their garbage collection roots. */
#ifndef WEFT_CONTEXT_CONTEXT_H
#define WEFT_CONTEXT_CONTEXT_H

#include "context/sanitizer.h"
#include "context/thread_state.h"
#include "stack/segmented_stack.h"
#include "stack/stack_pool.h"

/* Makes a context whose first frame is directly below `top`, which must be aligned. */
static inline void weft_context_make_at(weft_context *context, weft_stack stack, char *top,
                                        void (*entry)(void *), void *arg)
{
    WEFT_ASSERT((uintptr_t)top % WEFT_STACK_ALIGNMENT == 0);
    weft_sanitizer_init_context(context, stack, &entry);
    weft_arch_make_context(context, top, entry, arg);
    weft_arch_set_initial_limit(context, (void **)stack.base + 1); /* above the canary */
}

#if WEFT_FIRMWARE

#define weft_end_frame_chain() ((void)0)
#define weft_run_enter_callback(callbacks) ((void)0)
#define weft_run_leave_callback(callbacks) ((void)0)
#define weft_take_exceptions() ((void)0)

#else

/* weft_context_make_at, for a `stack` whose previous context had the same `entry` and `top`. */
static inline void weft_context_remake_at(weft_context *context, weft_stack stack, char *top,
                                          void (*entry)(void *), void *arg)
{
    weft_sanitizer_init_context(context, stack, &entry);
    weft_arch_remake_context(context, top, arg);
}

/* Forces a frame record in a stack's entry function, so that a profiler that follows frame pointers
 * stops there. */
#define weft_end_frame_chain() __asm__ volatile("" : : "r"(__builtin_frame_address(0)))

static inline void weft_run_enter_callback(const weft_callbacks *callbacks)
{
    if (WEFT_UNLIKELY(WEFT_DETAIL_CALLBACK_BITS(callbacks)) && callbacks->enter)
        callbacks->enter(callbacks->arg);
}

static inline void weft_run_leave_callback(const weft_callbacks *callbacks)
{
    if (WEFT_UNLIKELY(WEFT_DETAIL_CALLBACK_BITS(callbacks)) && callbacks->leave)
        callbacks->leave(callbacks->arg);
}

/* Clears the calling thread's C++ exception state, and returns its previous value. */
weft_exceptions weft_take_exceptions(void);

#endif

/* Visits the roots on the stack of a suspended `execution` that is inside no coroutine. */
void weft_visit_suspended_stack_roots(const weft_execution_context *execution, weft_roots_fn visit,
                                      void *arg);

/* Visits the roots of `execution`, innermost coroutine first. It is suspended, or is the caller. */
void weft_visit_execution_roots(weft_execution_context *execution, weft_roots_fn visit, void *arg);

#endif
