/* The part of a worker that inline calls use. The worker's own thread owns all of it, except for
 * `remote_queue`. */
#ifndef WEFT_DETAIL_WORKER_H
#define WEFT_DETAIL_WORKER_H

#include <weft/detail/switch.h>

WEFT_BEGIN_DECLS

/* The state of the scheduling policy: see src/sched/run_queue.h. */
typedef struct {
    weft_execution_context *local_head;
    __extension__ union {
        __extension__ struct {
            bool has_queued_work; /* false if the steal and deferred queues were last seen empty */
            bool must_yield_read_clock; /* never on firmware */
        };
        uint16_t must_yield_out_of_line; /* either of them, in one load */
    };
    bool has_overdue_work;    /* the steal queue must get a pick before the next direct switch */
    bool took_queued_last;    /* the last pick came from the steal queue */
    bool has_picked;          /* since the last maintenance */
    bool was_just_aged;       /* no aged fiber has had a pick since the last aging */
    bool is_independent_due;  /* no independent fiber has had a pick since the last maintenance */
    bool prefers_independent; /* the last spawn was of an independent fiber */
    /* Not adjacent to `local_head`, or GCC merges their stores into a slower vector store. */
    weft_execution_context **local_tail;
    WEFT_HOSTED_ONLY(unsigned started_count;) /* in the local and deferred queues */
    unsigned length_limit;                    /* of the steal queue, above which aging backs off */
    weft_execution_context *deferred_head, **deferred_tail;
    unsigned short aging_countdown, aging_interval; /* in maintenance runs */
    unsigned short deferral_age; /* maintenance runs since an aged fiber last had a pick */
    bool has_yield_aged;         /* since maintenance last did */
    bool is_aging_unchecked; /* the last aging's effect on the queue's length is not yet known */
    const weft_thread_state *owner; /* for assertions */
} weft_run_queue;

/* Wake-ups from other threads: see src/sched/remote_queue.h. Every field is atomic. */
typedef struct {
    uintptr_t word;
    WEFT_HOSTED_ONLY(unsigned has_migratable;) /* set after a migratable fiber is added */
    WEFT_HOSTED_ONLY(unsigned wake_sequence;)  /* the futex of a parked worker */
    WEFT_HOSTED_ONLY(struct weft_reactor *parked_reactor;) /* where it is parked instead, or NULL */
} weft_remote_queue;

typedef struct {
    weft_thread_state thread;                /* installed in whichever thread runs the worker */
    WEFT_HOSTED_ONLY(uintptr_t yield_count;) /* other threads read it without synchronisation */
    weft_run_queue run_queue;                /* of the normal priority */
    weft_remote_queue remote_queue WEFT_HOSTED_ONLY(__attribute__((aligned(64))));
} weft_worker_head;

/* `thread` must belong to a worker. This is the only conversion between the two types. */
WEFT_DETAIL weft_worker_head *weft_detail_thread_to_worker(weft_thread_state *thread)
{
    return (weft_worker_head *)thread;
}

/* Firmware cannot distinguish an interrupt handler from the fiber that it interrupted, so every
 * wake-up goes through the remote queue. Draining it before each pick gives the same order as on a
 * hosted system. */
#if WEFT_FIRMWARE
WEFT_API void weft_detail_drain_remote_queue(void);

WEFT_DETAIL bool weft_detail_has_remote_work(weft_worker_head *worker)
{
    if (WEFT_UNLIKELY(*(volatile uintptr_t *)&worker->remote_queue.word))
        weft_detail_drain_remote_queue();
    return false;
}
#else
WEFT_DETAIL bool weft_detail_has_remote_work(weft_worker_head *worker)
{
    return __atomic_load_n(&worker->remote_queue.word, __ATOMIC_RELAXED);
}
#endif

WEFT_END_DECLS

#endif
