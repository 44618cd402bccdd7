/* The fiber and timer structs on a hosted system. Only fiber.h includes this. */
#ifndef WEFT_FIBER_HOSTED_LAYOUT_H
#define WEFT_FIBER_HOSTED_LAYOUT_H

/* The lock of its timer wheel guards it. */
struct weft_timer {
    weft_link link; /* `next` is null unless the timer is pending */
    uint64_t tick;
    weft_timer_callback callback;
};

struct weft_fiber {
    /* Owned by the worker that runs it, or by whoever has claimed or dequeued it. */
    weft_execution_context execution;
    uintptr_t state_word; /* atomic: see fiber_state.h */
    weft_op *op;          /* the operation that may still be in a wait queue */
    weft_worker *worker;  /* atomic */
    bool is_migratable;
    unsigned char level;            /* atomic: its priority, as a weft_level */
    bool is_in_load_count : 1;      /* see placement.h for these three */
    bool has_blocked : 1;           /* has parked or yielded, except to wait for its children */
    bool is_blocking_accounted : 1; /* blocking again would change neither of the two above */

    /* In `worker`'s wheel, or fired after the sleep was interrupted. It is not a bit-field, since
     * a waker may read it while the fiber is still parking. */
    bool has_sleep_timer;

    unsigned char cancel_state; /* atomic; written under `lock` */
    unsigned char slab_index;   /* constant */
    unsigned short queue_tag; /* atomic; of the steal queue that holds it, under that lock; or 0 */

    weft_fiber *last_child;  /* atomic; a hint, which may be stale */
    weft_fiber *join_target; /* atomic; cleared under the target's lock */

    /* The lock of the steal queue or timer wheel that holds it. A sleep's timer is here because the
     * stack is more likely to have left the cache when it fires. */
    union {
        struct {
            weft_link queue_link;
            weft_fn entry;      /* until `has_blocked` */
            weft_fiber *parent; /* until it starts; may be stale */
        };
        weft_timer sleep_timer;
    };
    union {
        unsigned epoch;     /* while it is queued or deferred: see steal_queue.h */
        int exit_error;     /* once it has exited */
        unsigned wake_word; /* atomic; a non-worker thread's futex */
    };
    unsigned char lane; /* the steal queue's lock */

    /* Constant once it has started, except that the fiber may allocate its own cold data. */
    bool has_options; /* it has non-default attributes, so the fast paths do not apply */
    bool is_direct_join_target;

    bool has_open_trace_flow; /* a trace has recorded its wake-up, but not its resumption */

    /* `lock`. */
    weft_spinlock lock;
    unsigned char reference_flags;
    unsigned char cancel_reason;      /* that applies outside its own scopes, or 0 */
    unsigned char join_cancel_reason; /* why its joiner cancelled it, or 0 */
    bool is_error_received : 1;       /* by a joiner, a waiter or its parent's scope */
    bool is_lazy_task : 1;            /* it runs a promoted weft_task: see lazy_task.h */
    weft_op *joiner;
    weft_list exit_waiters;
    weft_scope_state *scope; /* the innermost that covers it: its own, or its parent's */
    int64_t inherited_deadline;
    weft_fiber *next_in_worklist; /* see cancel.c */

    /* The lock of its parent. */
    weft_link scope_link;
};

static inline weft_timer *weft_get_sleep_timer(weft_op *op)
{
    return &op->task->sleep_timer;
}

static inline weft_fiber *weft_sleep_timer_to_fiber(weft_timer *timer)
{
    return WEFT_CONTAINER_OF(timer, weft_fiber, sleep_timer);
}

#endif
