/* The fiber and timer structs on firmware. Only fiber.h includes this. The fields mean what they do
 * in hosted_layout.h; those with disjoint lifetimes share memory, since WEFT_ARENA_FIBER fixes the
 * size. */
#ifndef WEFT_FIBER_BAREMETAL_LAYOUT_H
#define WEFT_FIBER_BAREMETAL_LAYOUT_H

struct __attribute__((may_alias)) weft_timer {
    int64_t deadline;
    weft_timer *next;
    weft_timer_callback callback;
};

struct weft_fiber {
    union {
        alignas(8) weft_execution_context execution; /* aligned for the remote queue's flags */
        weft_link queue_link;                        /* over the context, until it starts */
    };
    uintptr_t state_word;
    union {
        weft_fn entry; /* until it starts */
        weft_op *op;
    };
    unsigned char cancel_state, reference_flags, cancel_reason, join_cancel_reason;
    bool is_direct_join_target, is_error_received, is_lazy_task;
    weft_spinlock lock;
    weft_fiber *join_target;
    union {
        uintptr_t parent_id; /* until it starts; 0 for none */
        weft_fiber *next_in_worklist;
    };
    union {
        unsigned epoch;
        int exit_error;
    };
    weft_op *joiner;
    weft_list exit_waiters;
    weft_scope_state *scope;
    weft_link scope_link;
};

static_assert(sizeof(weft_timer) <= sizeof(((weft_op *)nullptr)->timer));

static inline weft_timer *weft_get_sleep_timer(weft_op *op)
{
    return (weft_timer *)op->timer;
}

static inline weft_fiber *weft_sleep_timer_to_fiber(weft_timer *timer)
{
    return WEFT_CONTAINER_OF(timer, weft_op, timer)->task;
}

#endif
