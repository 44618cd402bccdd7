/* poll and epoll_wait: see readiness_query.h. */
#include "hooks/hook.h"
#include "hooks/readiness_query.h"

#include <sys/epoll.h>

HOOK_FILE(poll);

static const struct timespec zero_timeout;

/* Returns `out`, or nullptr for a negative `milliseconds`, which means no timeout. */
static const struct timespec *convert_timeout(struct timespec *out, int milliseconds)
{
    *out = (struct timespec){milliseconds / 1000, milliseconds % 1000 * WEFT_MS};
    return milliseconds < 0 ? nullptr : out;
}

static int check_poll(const weft_readiness_query *query);

HOOK(int, ppoll,
     (struct pollfd * fds, nfds_t count, const struct timespec *timeout, const sigset_t *mask),
     (fds, count, timeout, mask))
{
    if (!weft_timeout_allows_wait(timeout))
        return REAL(ppoll)(fds, count, timeout, mask);
    return weft_run_readiness_query(&(weft_readiness_query){check_poll, fds, count, mask}, timeout);
}

static int check_poll(const weft_readiness_query *query)
{
    return REAL(ppoll)(query->fds, query->count, &zero_timeout, query->signal_mask);
}

HOOK(int, poll, (struct pollfd * fds, nfds_t count, int timeout), (fds, count, timeout))
{
    return ppoll_in_fiber(fds, count, convert_timeout(&(struct timespec){}, timeout), nullptr);
}

WEFT_API int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t buffer_size)
{
    weft_check_buffer_size(count, buffer_size / sizeof *fds);
    return poll(fds, count, timeout);
}

WEFT_API int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
                         const sigset_t *mask, size_t buffer_size)
{
    weft_check_buffer_size(count, buffer_size / sizeof *fds);
    return ppoll(fds, count, timeout, mask);
}

typedef struct {
    weft_readiness_query base;
    struct epoll_event *events;
    int capacity;
} epoll_query;

static int check_epoll(const weft_readiness_query *base);

HOOK(int, epoll_pwait,
     (int epoll_fd, struct epoll_event *events, int capacity, int milliseconds,
      const sigset_t *mask),
     (epoll_fd, events, capacity, milliseconds, mask))
{
    const struct timespec *timeout = convert_timeout(&(struct timespec){}, milliseconds);
    epoll_query query = {
        {check_epoll, &(struct pollfd){epoll_fd, POLLIN, 0}, 1, mask}, events, capacity};
    return weft_timeout_allows_wait(timeout) ? weft_run_readiness_query(&query.base, timeout)
                                             : check_epoll(&query.base);
}

static int check_epoll(const weft_readiness_query *base)
{
    const epoll_query *query = (const epoll_query *)base;
    const sigset_t *mask = base->signal_mask;
    int count = REAL(epoll_pwait)(base->fds->fd, query->events, query->capacity, 0, mask);
    /* With a zero timeout, epoll_pwait delivers no signal. */
    return count || !mask ? count : REAL(ppoll)(nullptr, 0, &zero_timeout, mask);
}

HOOK(int, epoll_wait, (int epoll_fd, struct epoll_event *events, int capacity, int timeout),
     (epoll_fd, events, capacity, timeout))
{
    return epoll_pwait_in_fiber(epoll_fd, events, capacity, timeout, nullptr);
}
