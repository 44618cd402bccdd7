/* A reactor is an epoll set, the only source of readiness, and for a worker also a queue of
 * requests for its thread's ring.
 *
 * Each worker has its own reactor. Non-worker threads, and a worker that an external event loop
 * drives, use one shared reactor that a service thread polls. Each direction of a handle is
 * registered with the reactor of the task that last waited on it, so a wake-up rarely crosses
 * threads and a busy worker does not delay another's I/O.
 *
 * Any thread may deregister a handle or dispatch events, each under that handle's lock. Only the
 * reactor's thread waits in it and uses the ring.
 *
 * Lock order: a handle, then its dependents or its descriptor's cached handle, then a reactor's
 * `lock`. */
#ifndef WEFT_IO_REACTOR_REACTOR_H
#define WEFT_IO_REACTOR_REACTOR_H

#include "io/handle.h"
#include "io/uring/ring.h"
#include "sched/multi_thread/reactor_ops.h"

/* One poll's events, which then fill one submission of the ring. */
constexpr int WEFT_MAX_EVENTS = 256;

/* The tokens of a reactor's own descriptors, which no handle's can equal. */
constexpr uint64_t WEFT_WAKEUP_TOKEN = UINT64_MAX;
constexpr uint64_t WEFT_RING_TOKEN = UINT64_MAX - 1;

typedef struct weft_io_reactor {
    weft_reactor base;

    /* Constant. */
    weft_worker *worker; /* null for the shared reactor */
    unsigned fork_generation;
    int epoll_fd;
    int wakeup_fd; /* an eventfd that is never read: the set reports its edges */

    /* Owned by the reactor's thread. */
    weft_ring *ring; /* null until it is needed, and after a detach */
    bool is_ring_unavailable;
    bool is_ring_in_set;
    unsigned last_wake_count;  /* the events and completions of the last poll that had any */
    unsigned epoll_skip_count; /* consecutive polls that only served the ring */
    weft_list queued_requests;
    int pending_count; /* if positive, the number of `events` that await dispatch */
    struct epoll_event events[WEFT_MAX_EVENTS];

    weft_spinlock lock;
    weft_list migratable_requests; /* queued, and cancelled if the worker stalls */
    unsigned cancelled_count;      /* that the worker's `request_count` still includes */
    weft_list registered_handles[WEFT_DIRECTION_COUNT];
} weft_io_reactor;

[[gnu::visibility("hidden")]] extern const weft_reactor_ops weft_event_loop_ops; /* event_loop.c */

#define weft_assert_on_reactor_thread(reactor) \
    WEFT_ASSERT((reactor)->worker == weft_get_current_worker())

/* Reports an invalid or unavailable WEFT_IO when a handle is created, before its first wait. */
int weft_check_reactor_backend(void);

/* Gets the calling thread's reactor, and creates it if necessary. */
int weft_open_current_reactor(weft_io_reactor **out);

int weft_open_shared_reactor(weft_io_reactor **out);

/* The calling fiber's worker's reactor, with its ring open. Null if there can be no ring. */
weft_io_reactor *weft_open_reactor_with_ring(void);

/* The calling worker's reactor, or null. */
static inline weft_io_reactor *weft_get_worker_reactor(void)
{
    weft_worker *worker = weft_get_current_worker();
    return worker ? (weft_io_reactor *)worker->io.reactor : nullptr;
}

#endif
