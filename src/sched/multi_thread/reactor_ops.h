/* How the scheduler reaches I/O, so that a program with none links none.
 *
 * A worker's thread installs its reactor on its first I/O. While the reactor has registrations or
 * requests, the worker polls it at maintenance and parks in it. */
#ifndef WEFT_SCHED_MULTI_THREAD_REACTOR_OPS_H
#define WEFT_SCHED_MULTI_THREAD_REACTOR_OPS_H

#include "sched/budget.h"

typedef struct weft_reactor weft_reactor;

typedef struct {
    /* For the worker's thread. */

    /* Blocks until there is work for `poll`, or until `wake`. False if `deadline` came first. */
    bool (*wait)(weft_reactor *reactor, int64_t deadline);

    /* Submits the queued requests, and wakes the fibers that have events or completions, without
     * blocking. Returns the number of those. */
    unsigned (*poll)(weft_reactor *reactor);

    /* Blocks until no request is left. Only this thread can complete one, and it is about to stop
     * polling. */
    void (*complete_requests)(weft_reactor *reactor);

    /* The thread will not poll for a while, or ever. Completes every request, drops every
     * registration, and wakes the waiters. */
    void (*detach)(weft_reactor *reactor);

    /* For any thread, until `free`. */

    /* Wakes the fibers whose descriptors are ready, and the migratable ones whose requests are
     * still queued, without blocking. Returns the number of the former. */
    unsigned (*poll_readiness)(weft_reactor *reactor);

    /* Ends the current or next `wait`. A signal handler may call it. */
    void (*wake)(weft_reactor *reactor);

    void (*free)(weft_reactor *reactor);
} weft_reactor_ops;

struct weft_reactor {
    const weft_reactor_ops *ops;
};

/* Written only by the worker's thread, except for `registration_count`. */
typedef struct {
    weft_reactor *reactor;       /* null until the first I/O; other threads acquire it */
    unsigned registration_count; /* atomic; other threads only decrease it */
    unsigned request_count;      /* queued for the ring, or in flight */
    bool has_queued_requests;
    bool was_last_work_io; /* and not a remote wake-up */
    int64_t next_poll_time;
    int64_t poll_delay; /* that the last poll added to the period */
} weft_io_state;

static inline bool weft_needs_io_poll(const weft_io_state *io)
{
    return weft_load(&io->registration_count, RELAXED) | io->request_count;
}

#endif
