/* weft_poll. The descriptors go into a temporary epoll set, and the call waits on a handle for that
 * set. No reactor therefore holds a descriptor number that the program may close and reuse. */
#include "io/io_request.h"

typedef struct {
    weft_io_request base;
    struct pollfd *fds;
    size_t count;
} poll_request;

static ssize_t poll_descriptors(weft_io_request *base)
{
    const poll_request *request = (poll_request *)base;
    int result = weft_sys_try_poll(request->fds, request->count);
    return result ? result : -EAGAIN;
}

/* poll and epoll use the same event bits. epoll rejects a regular file with EPERM; its readiness
 * never changes, so it is skipped. A repeated descriptor gets the events of every entry so far,
 * which takes no search. An event that it did not ask for only causes another poll. */
static int add_to_epoll_set(int epoll_fd, const struct pollfd *entry, uint32_t *all_events)
{
    if (entry->fd < 0)
        return 0;
    struct epoll_event event = {.events = (unsigned short)entry->events};
    *all_events |= event.events;
    int error = (int)weft_os_convert_result(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, entry->fd, &event));
    if (error != -EEXIST)
        return error == -EPERM ? 0 : error;
    event.events = *all_events;
    return (int)weft_os_convert_result(epoll_ctl(epoll_fd, EPOLL_CTL_MOD, entry->fd, &event));
}

int weft_poll(struct pollfd *fds, size_t count)
{
    if ((!fds && count) || count > INT_MAX)
        return -EINVAL;
    poll_request request = {{.perform = poll_descriptors}, fds, count};
    int error = weft_check_cancellation_and_yield();
    ssize_t result = error ? error : poll_descriptors(&request.base);
    if (result != -EAGAIN && result != -EINTR)
        return (int)result;
    int epoll_fd = weft_os_move_above_stdio(weft_os_convert_result(epoll_create1(EPOLL_CLOEXEC)));
    if ((error = weft_io_create_or_close(&request.base.io, epoll_fd, 0)))
        return error;
    uint32_t all_events = 0;
    for (size_t i = 0; i < count; i++) {
        if ((error = add_to_epoll_set(epoll_fd, &fds[i], &all_events))) {
            weft_close(request.base.io);
            return error;
        }
    }
    return (int)weft_request_run_and_close(&request.base);
}
