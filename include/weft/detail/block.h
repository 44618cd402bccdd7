/* The inline half of every blocking call.
 *
 * A return through a frame that was entered before a switch is mispredicted. So the library starts
 * the operation and returns the execution context to run next, or NULL if the operation is
 * complete, and the switch happens here, in the caller's own frame. */
#ifndef WEFT_DETAIL_BLOCK_H
#define WEFT_DETAIL_BLOCK_H

#include <weft/context.h>
#include <weft/detail/link.h>
#include <weft/detail/worker.h>

WEFT_BEGIN_DECLS

/* An operation's entry in a wait queue. */
typedef struct {
    weft_link link;
    struct weft_op *op;
    void *data;
    bool queued; /* cleared only by the waker that claims the task */
} weft_waiter;

/* One blocking call, in its caller's frame. */
typedef struct weft_op {
    /* Continues the operation after the wake-up, or is NULL. */
    weft_execution_context *(*resume)(struct weft_op *op);
    /* Removes the operation from every wait queue. */
    void (*dequeue)(struct weft_op *op);
    struct weft_fiber *task;
    int status;
    WEFT_HOSTED_ONLY(unsigned char wait_reason;) /* a weft_wait_reason */
    union {
        void *object;         /* what the operation waits for */
        void (*commit)(void); /* weft_suspend's callback, without its type */
    };
    union {
        struct weft_sched *foreign_sched; /* join, wait: another scheduler that it has retained */
        size_t case_count;                /* select */
        unsigned wake_count;              /* mutex: how often it has queued */
        unsigned requested_share;         /* read-write lock */
        unsigned barrier_generation;      /* barrier */
        int fd;                           /* I/O */
    };
    union {
        weft_waiter waiter;
#if WEFT_FIRMWARE
        int64_t timer[2]; /* a sleep's weft_timer, which does not fit in a fiber here */
#endif
    };
} weft_op;

WEFT_API weft_execution_context *weft_detail_resume(weft_op *op);

/* Must be the first action after a switch between fibers. Publishes that the previous fiber's
 * context is saved, and returns the running one. */
WEFT_DETAIL weft_execution_context *weft_detail_finish_switch(void)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
#if !WEFT_FIRMWARE
    if (WEFT_UNLIKELY(thread->previous)) {
        __atomic_store_n(&thread->previous->on_cpu, false, __ATOMIC_RELEASE);
        thread->previous = NULL;
    }
#endif
    return thread->running;
}

WEFT_DETAIL void weft_detail_switch_fibers(weft_thread_state *thread, weft_execution_context *self,
                                           weft_execution_context *next)
{
#if WEFT_FIRMWARE
    weft_detail_check_canary(&self->stack);
#else
    /* The middle test makes the default mode cost one comparison, shared with the one below. */
    if (WEFT_DETAIL_NEEDS_SLOW_SWITCH(thread, self->callbacks, thread->tasks.newest) ||
        (WEFT_UNLIKELY(thread->switch_mode != WEFT_DETAIL_SWITCH_FP_MODES) &&
         thread->switch_mode == WEFT_DETAIL_SWITCH_INSTRUMENTED)) {
        weft_detail_switch_slow(&self->context, &next->context, self->callbacks, next);
        return;
    }
#endif
    thread->running = next;
    if (WEFT_ARCH_FP_MODES && WEFT_LIKELY(thread->switch_mode == WEFT_DETAIL_SWITCH_FP_MODES)) {
        weft_arch_save_modes(&self->modes);
        self = (weft_execution_context *)weft_detail_transfer_preserving(&self->context,
                                                                         &next->context, 1);
        weft_arch_load_modes(&self->modes);
    } else {
        weft_detail_transfer_preserving(&self->context, &next->context, 0);
    }
}

/* Switches to `next` until `op` is complete, and returns its status. */
WEFT_DETAIL int weft_detail_block_here(weft_op *op, weft_execution_context *next)
{
    while (WEFT_LIKELY(next)) {
        weft_thread_state *thread = weft_arch_get_thread_state();
        if (WEFT_LIKELY(next != thread->running))
            weft_detail_switch_fibers(thread, thread->running, next);
        const weft_execution_context *self = weft_detail_finish_switch();
        if (WEFT_LIKELY(!((uintptr_t)op->resume | self->interrupt_reason)))
            break;
        next = weft_detail_resume(op);
    }
    return op->status;
}

/* A microcontroller has no return predictor and little flash, so there it is out of line. */
#if WEFT_FIRMWARE
WEFT_API int weft_detail_block(weft_op *op, weft_execution_context *next);
#else
#define weft_detail_block weft_detail_block_here
#endif

WEFT_END_DECLS

#endif
