/* A request: a system call on a handle, with its arguments. The functions here implement steps 2
 * and 3 of handle.h. A request with more arguments embeds weft_io_request as its first member. */
#ifndef WEFT_IO_IO_REQUEST_H
#define WEFT_IO_IO_REQUEST_H

#include "io/handle_wait.h"
#include "io/iovec.h"

/* What `perform` returns in order to be called again on a pool thread, with `may_block` set. */
constexpr int WEFT_RETRY_ON_POOL_THREAD = -ERESTART;

typedef struct weft_io_request weft_io_request;

/* Returns a count or a negative errno value. */
typedef ssize_t (*weft_io_request_fn)(weft_io_request *request);

struct weft_io_request {
    weft_io *io;
    weft_io_request_fn perform; /* runs with `io` pinned and unlocked */
    bool may_block;
    bool was_nowait_refused, is_to_dirty_pages; /* see file_transfer.c */
    int64_t offset;                             /* in a file; -1 for its current position */
    struct msghdr message;                      /* the buffers, and a socket address */
};

/* Calls that need the handle's lock and a reference */

WEFT_HOT_INLINE ssize_t weft_request_try_on_current_thread(weft_io_request *request)
{
    weft_io *io = request->io;
    weft_io_pin(io);
    weft_io_unlock(io);
    ssize_t result = request->perform(request);
    weft_io_relock(io);
    weft_io_unpin(io);
    return result;
}

ssize_t weft_request_try_on_pool_thread(weft_io_request *request);

WEFT_HOT_INLINE ssize_t weft_request_try(weft_io_request *request)
{
    ssize_t result = weft_request_try_on_current_thread(request);
    if (WEFT_UNLIKELY(result == WEFT_RETRY_ON_POOL_THREAD))
        return weft_request_try_on_pool_thread(request);
    return result;
}

/* Repeats `try_once`, which runs under the lock, until it returns neither -EAGAIN nor -EINTR. After
 * -EAGAIN it waits for an event in `direction`, unless one arrived during the attempt. */
WEFT_HOT_INLINE ssize_t weft_request_retry_until_ready(weft_io_request *request,
                                                       weft_direction direction,
                                                       weft_io_request_fn try_once)
{
    weft_io *io = request->io;
    weft_direction_state *state = &io->directions[direction];
    weft_io_assert_locked(io);
    while (WEFT_LIKELY(!io->terminal_error)) {
        unsigned event_count = state->event_count;
        ssize_t result = try_once(request);
        if (result != -EAGAIN && result != -EINTR) {
            state->has_completed_call = true;
            return result;
        }
        if (state->has_completed_call)
            state->partial_wake_count = 0;
        state->has_completed_call = false;
        bool must_wait = result == -EAGAIN && event_count == state->event_count;
        int error = must_wait ? weft_io_wait_for_event(io, direction) : 0;
        if (WEFT_UNLIKELY(error))
            return error;
    }
    return io->terminal_error;
}

/* weft_request_retry_until_ready with weft_request_try. */
ssize_t weft_request_run_locked(weft_io_request *request, weft_direction direction);

/* Calls that take the lock themselves, or need none */

/* A whole call that consists of one request. */
ssize_t weft_request_run(weft_io_request *request, weft_direction direction);

/* Runs `request` in WEFT_IO_READ on a handle that was created for it, and closes that handle. */
ssize_t weft_request_run_and_close(weft_io_request *request);

/* For use inside `perform`. Calls `write_fn`, which writes up to `size` bytes and cannot pass
 * MSG_NOSIGNAL, and discards a SIGPIPE that it raises. */
ssize_t weft_request_write_without_sigpipe(weft_io_request *request, weft_io_request_fn write_fn,
                                           size_t size);

#endif
