/* Execution contexts, thread state, and the one switch that every inline call uses. */
#ifndef WEFT_DETAIL_SWITCH_H
#define WEFT_DETAIL_SWITCH_H

#include <weft/detail/arch.h>
#include <weft/detail/split_stack.h>

WEFT_BEGIN_DECLS

/* The contents of a weft_task: see src/fiber/lazy_task.h. */
typedef struct __attribute__((may_alias)) weft_lazy_task {
    struct weft_lazy_task *older;
    weft_fn fn;
    void *arg;
    uintptr_t status;             /* atomic */
    struct weft_lazy_task *newer; /* the next indexed one */
    union {
        struct weft_scope *scope; /* the innermost that covers it */
        struct weft_fiber *fiber; /* once it is promoted */
    };
} weft_lazy_task;

typedef struct {
    weft_lazy_task *newest;         /* atomic */
    weft_lazy_task *oldest_pending; /* among the indexed ones */
} weft_task_list;

/* WEFT_BIASED in src/sched/multi_thread/biased_lock.h. */
#define WEFT_DETAIL_BIASED 1

/* A fiber or a non-worker thread, together with the coroutines that it has resumed. */
typedef struct weft_execution_context {
    weft_context context;                /* until a fiber starts, `pc` is its spawn site */
    struct weft_execution_context *next; /* in a singly linked queue or free list */
    WEFT_HOSTED_ONLY(const weft_callbacks *callbacks;) /* of the innermost stack */
    bool is_fiber;
    bool can_yield_inline;          /* a yield needs only the local queue */
    WEFT_HOSTED_ONLY(bool on_cpu;)  /* others can find it, but its context is not yet saved */
    bool coro_cancelled;            /* inside a cancelled coroutine, and not shielded from it */
    unsigned char interrupt_reason; /* why its wait was interrupted, until it resumes; or 0 */
    WEFT_HOSTED_ONLY(bool has_segmented_stack;) /* `stack` is then the first segment */
    WEFT_HOSTED_ONLY(unsigned short migration_disable_count;) /* saturates */
    union {
        void *value; /* a fiber's argument before it starts, and its result after it exits */
        weft_fp_modes modes; /* in between; here so that a yield need not touch the stack */
    };
    struct weft_coro *coro;                /* the innermost */
    struct weft_cleanup_handler *handlers; /* of the innermost stack */
    weft_stack stack;
    const char *name; /* NULL, or the first member of a fiber's cold data */
    uintptr_t id;
} weft_execution_context;

/* The Itanium C++ ABI's per-thread record. It is empty whenever a switch happens. */
typedef struct __attribute__((may_alias)) {
    uintptr_t caught;
    unsigned uncaught;
} weft_exceptions;

/* How a worker switches between fibers. It serves as the `reset` argument of a jump. */
/* NOLINTNEXTLINE(performance-enum-size): C11 has no fixed underlying types */
enum {
    WEFT_DETAIL_SWITCH_BARE,        /* weft_config.shared_fp_modes */
    WEFT_DETAIL_SWITCH_FP_MODES,    /* the default: each fiber keeps its own */
    WEFT_DETAIL_SWITCH_INSTRUMENTED /* out of line, for tracing or stack measurement */
};

/* Per-thread state, which only its thread writes, apart from the tasks. Each worker has one, which
 * the thread that runs the worker installs. A non-worker thread gets its own on first use. */
typedef struct weft_thread_state {
    weft_execution_context *running;
    WEFT_HOSTED_ONLY(weft_exceptions *exceptions;)
    WEFT_HOSTED_ONLY(weft_execution_context *previous;) /* whose `on_cpu` is still to be cleared */
    const struct weft_fiber_ops *fiber_ops;             /* NULL until the thread uses a scheduler */
    int budget; /* on a worker: switches and operations that may precede its next maintenance */
    uint32_t random;
    bool is_worker;
    unsigned char switch_mode;
    WEFT_HOSTED_ONLY(unsigned task_bias;) /* atomic */
    weft_task_list tasks; /* of the running code; a switch keeps them in its frame */
#ifdef WEFT_SANITIZED
    struct {
        weft_context *from; /* NULL if it has ended */
        weft_context *to;
        void *ended; /* the sanitizer's handle for a context that has ended */
    } handover;
#endif
} weft_thread_state;

/* Consumes one unit, and is false if maintenance is due. A test of the sign needs no comparison.
 * It is a macro, because at -O0 each inlined function enlarges the caller's frame. */
#define WEFT_DETAIL_CONSUME_BUDGET(thread) (--(thread)->budget >= 0)

#ifdef WEFT_SANITIZED
WEFT_API weft_context *weft_detail_transfer(weft_context *from, weft_context *to, int reset);
WEFT_API WEFT_NORETURN void weft_detail_jump(weft_context *to, int reset);
#elif !defined(WEFT_GROWABLE)
#define weft_detail_transfer weft_arch_switch
#define weft_detail_jump weft_arch_jump
#endif

WEFT_API weft_context *weft_detail_transfer_out_of_line(weft_context *from, weft_context *to,
                                                        int reset);

/* weft_detail_transfer, for a caller that may have any of the CPU's state live. */
WEFT_DETAIL weft_context *weft_detail_transfer_preserving(weft_context *from, weft_context *to,
                                                          int reset)
{
    if (weft_arch_needs_call(reset))
        return weft_detail_transfer_out_of_line(from, to, reset);
    from = weft_detail_transfer(from, to, reset);
    weft_arch_after_switch();
    return from;
}

WEFT_DETAIL void weft_detail_transfer_with_modes(weft_context *from, weft_context *to)
{
    weft_fp_modes modes;
    weft_arch_save_modes(&modes);
    weft_detail_transfer_preserving(from, to, 1);
    weft_arch_load_modes(&modes);
}

#if WEFT_FIRMWARE

WEFT_API WEFT_NORETURN void weft_detail_overflowed(void);

/* A stack's canary is its lowest word, which holds its own address. */
WEFT_DETAIL void weft_detail_check_canary(const weft_stack *stack)
{
    if (WEFT_UNLIKELY(*(void *const *)stack->base != stack->base))
        weft_detail_overflowed();
}

#define weft_detail_switch(from, to, callbacks) weft_detail_transfer_with_modes(from, to)

#else

/* One expression, so that even -O0 leaves no thread-local address on the stack. */
#define WEFT_DETAIL_NEEDS_SLOW_SWITCH(thread, callbacks, tasks)                   \
    WEFT_UNLIKELY((thread)->exceptions->caught | (thread)->exceptions->uncaught | \
                  WEFT_DETAIL_CALLBACK_BITS(callbacks) | (uintptr_t)(tasks))

/* The switch for a stack with callbacks or C++ exceptions in flight, a fiber with tasks, an
 * instrumented worker, or a thread that has no state yet. A non-null `next` becomes the running
 * execution context. */
WEFT_API void weft_detail_switch_slow(weft_context *from, weft_context *to,
                                      const weft_callbacks *callbacks,
                                      weft_execution_context *next);

WEFT_DETAIL void weft_detail_switch(weft_context *from, weft_context *to,
                                    const weft_callbacks *callbacks)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    if (WEFT_DETAIL_NEEDS_SLOW_SWITCH(thread, callbacks, 0))
        weft_detail_switch_slow(from, to, callbacks, NULL);
    else
        weft_detail_transfer_with_modes(from, to);
}

#endif

WEFT_END_DECLS

#endif
