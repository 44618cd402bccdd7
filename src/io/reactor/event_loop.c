/* Waiting in a reactor, and polling it. */
#include "io/reactor/registration.h"

#include <limits.h>
#include <sys/eventfd.h>

/* A server's cycle is one epoll_wait, one batch of receives, and one batch of sends. */
constexpr unsigned MAX_EPOLL_SKIP_COUNT = 2;

/* How often a worker checks its ring if there was no memory to add that to the epoll set. */
constexpr int64_t RING_CHECK_INTERVAL = WEFT_MS;

static weft_io_reactor *get_io_reactor(weft_reactor *base)
{
    return WEFT_CONTAINER_OF(base, weft_io_reactor, base);
}

/* Returns false if `timeout_ms` expired. */
static bool collect_events(weft_io_reactor *reactor, int timeout_ms)
{
    WEFT_ASSERT(reactor->pending_count <= 0);
    reactor->epoll_skip_count = 0;
    reactor->pending_count =
        weft_sys_epoll_wait(reactor->epoll_fd, reactor->events, WEFT_MAX_EVENTS, timeout_ms);
    return reactor->pending_count != 0;
}

/* epoll_pwait2 has nanosecond timeouts, but old kernels, valgrind and qemu-user lack it. */
static bool wait_in_epoll(weft_io_reactor *reactor, int64_t deadline)
{
    if (deadline == WEFT_NEVER)
        return collect_events(reactor, -1);
    for (int64_t timeout; (timeout = deadline - weft_os_get_time()) > 0;) {
        if (timeout < WEFT_MS)
            return weft_sys_ppoll(&(struct pollfd){.fd = reactor->epoll_fd, .events = POLLIN}, 1,
                                  (struct timespec){.tv_nsec = (long)timeout}) != 0;
        if (collect_events(reactor, (int)WEFT_MIN(timeout / WEFT_MS, INT_MAX)))
            return true;
    }
    return false;
}

/* Every completion would run the set's callback, so only a ring with disk requests is added. It is
 * level-triggered, because one submission may leave completions behind. */
static void update_ring_membership(weft_io_reactor *reactor, bool is_member)
{
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = WEFT_RING_TOKEN};
    int result = epoll_ctl(reactor->epoll_fd, is_member ? EPOLL_CTL_ADD : EPOLL_CTL_DEL,
                           weft_ring_get_fd(reactor->ring), &event);
    reactor->is_ring_in_set = is_member && result == 0;
}

static unsigned get_request_count(const weft_io_reactor *reactor)
{
    return reactor->worker ? reactor->worker->io.request_count : 0;
}

static bool has_queued_requests(const weft_io_reactor *reactor)
{
    return reactor->worker && reactor->worker->io.has_queued_requests;
}

static bool wait_for_events(weft_reactor *base, int64_t deadline)
{
    weft_io_reactor *reactor = get_io_reactor(base);
    weft_assert_on_reactor_thread(reactor);
    if (reactor->pending_count > 0 || has_queued_requests(reactor))
        return true;
    if (get_request_count(reactor) && !reactor->is_ring_in_set) {
        update_ring_membership(reactor, true);
        if (!reactor->is_ring_in_set) {
            wait_in_epoll(reactor, WEFT_MIN(deadline, weft_os_get_time() + RING_CHECK_INTERVAL));
            return true;
        }
    }
    return wait_in_epoll(reactor, deadline);
}

static unsigned process_requests(weft_io_reactor *reactor, bool must_wait)
{
    weft_spin_lock(&reactor->lock);
    weft_list_splice(&reactor->queued_requests, &reactor->migratable_requests);
    unsigned count = reactor->cancelled_count;
    reactor->cancelled_count = 0;
    weft_spin_unlock(&reactor->lock);
    count += weft_ring_process(reactor->ring, &reactor->queued_requests, must_wait,
                               &reactor->is_ring_unavailable);
    reactor->worker->io.request_count -= count;
    reactor->worker->io.has_queued_requests = false;
    return count;
}

/* After a submission the worker either runs the fibers that it woke, or waits in the set anyway. */
static bool should_collect_events(weft_io_reactor *reactor, bool has_submitted)
{
    if (reactor->worker && !weft_load(&reactor->worker->io.registration_count, RELAXED))
        return false;
    return !has_submitted || reactor->epoll_skip_count++ >= MAX_EPOLL_SKIP_COUNT;
}

static unsigned poll_events(weft_reactor *base)
{
    weft_io_reactor *reactor = get_io_reactor(base);
    weft_assert_on_reactor_thread(reactor);
    bool has_submitted = has_queued_requests(reactor);
    unsigned wake_count = get_request_count(reactor) ? process_requests(reactor, false) : 0;
    if (reactor->pending_count <= 0 && should_collect_events(reactor, has_submitted))
        collect_events(reactor, 0);
    wake_count += weft_dispatch_events(reactor->events, reactor->pending_count);
    reactor->pending_count = 0;
    if (wake_count)
        reactor->last_wake_count = wake_count;
    return wake_count;
}

/* The write cannot fail, so it preserves errno for a signal handler. It is not hooked. */
static void wake_reactor(weft_reactor *base)
{
    eventfd_write(get_io_reactor(base)->wakeup_fd, 1);
}

/* Each fiber then makes its own system call, on whichever worker takes it. */
static void cancel_migratable_requests(weft_io_reactor *reactor)
{
    weft_spin_lock(&reactor->lock);
    weft_list requests = reactor->migratable_requests;
    reactor->migratable_requests.first = nullptr;
    WEFT_LIST_FOR_EACH (link, &requests)
        reactor->cancelled_count++;
    weft_spin_unlock(&reactor->lock);
    for (weft_link *link; (link = weft_list_pop(&requests));)
        weft_wake_requester(WEFT_CONTAINER_OF(link, weft_ring_request, link),
                            WEFT_RING_UNAVAILABLE);
}

/* The kernel gives each edge to one caller, so this repeats a wake-up that it takes. */
static unsigned poll_readiness(weft_reactor *base)
{
    cancel_migratable_requests(get_io_reactor(base));
    struct epoll_event events[WEFT_MAX_EVENTS];
    int count = weft_sys_epoll_wait(get_io_reactor(base)->epoll_fd, events, WEFT_MAX_EVENTS, 0);
    for (int i = 0; i < count; i++) {
        if (events[i].data.u64 == WEFT_WAKEUP_TOKEN)
            wake_reactor(base);
    }
    return weft_dispatch_events(events, count);
}

static void complete_requests(weft_reactor *base)
{
    weft_io_reactor *reactor = get_io_reactor(base);
    weft_assert_on_reactor_thread(reactor);
    for (bool must_wait = false; get_request_count(reactor); must_wait = true)
        process_requests(reactor, must_wait);
}

/* Another thread may drive the worker next, and has another ring. */
static void detach_reactor(weft_reactor *base)
{
    weft_io_reactor *reactor = get_io_reactor(base);
    complete_requests(base);
    weft_reactor_deregister_all(reactor);
    if (reactor->is_ring_in_set)
        update_ring_membership(reactor, false);
    reactor->ring = nullptr;
    reactor->last_wake_count = 0;
}

static void free_reactor(weft_reactor *base)
{
    weft_io_reactor *reactor = get_io_reactor(base);
    if (reactor->epoll_fd >= 0)
        weft_sys_close(reactor->epoll_fd);
    if (reactor->wakeup_fd >= 0)
        weft_sys_close(reactor->wakeup_fd);
    weft_os_free(reactor);
}

const weft_reactor_ops weft_event_loop_ops = {
    .wait = wait_for_events,
    .poll = poll_events,
    .complete_requests = complete_requests,
    .detach = detach_reactor,
    .poll_readiness = poll_readiness,
    .wake = wake_reactor,
    .free = free_reactor,
};
