#include "io/io_request.h"

#include "blocking/thread_pool.h"

/* The pool thread owns the pin, so that weft_close need not wait for the caller to be scheduled. */
static void *run_request_job(void *arg)
{
    weft_io_request *request = arg;
    weft_io *io = request->io;
    weft_io_relock(io);
    ssize_t result =
        io->terminal_error ? io->terminal_error : weft_request_try_on_current_thread(request);
    weft_io_unlock(io);
    return (void *)result;
}

ssize_t weft_request_try_on_pool_thread(weft_io_request *request)
{
    weft_io *io = request->io;
    bool is_file = io->flags & WEFT_HANDLE_FILE;
    weft_blocking_job job = {
        .fn = run_request_job, .arg = request, .client_id = is_file ? io->device : (uintptr_t)io};
    weft_teardown_handler teardown;
    request->may_block = true;
    weft_io_unlock(io);
    weft_push_teardown_handler(&teardown, weft_io_release, io);
    int error = weft_run_blocking(is_file ? WEFT_FILE_POOL : WEFT_USER_POOL, &job);
    weft_pop_teardown_handler(&teardown);
    weft_io_relock(io);
    request->may_block = false;
    if (error)
        return error == -EAGAIN ? -ENOMEM : error; /* -EAGAIN would mean "wait for an event" */
    return (ssize_t)job.result;
}

ssize_t weft_request_run_locked(weft_io_request *request, weft_direction direction)
{
    return weft_request_retry_until_ready(request, direction, weft_request_try);
}

ssize_t weft_request_run(weft_io_request *request, weft_direction direction)
{
    if (!request->io)
        return -EINVAL;
    int error = weft_io_begin_call(request->io);
    return weft_io_end_call(request->io,
                            error ? error : weft_request_run_locked(request, direction));
}

static void close_handle(void *io)
{
    weft_close(io);
}

ssize_t weft_request_run_and_close(weft_io_request *request)
{
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, close_handle, request->io);
    ssize_t result = weft_request_run(request, WEFT_IO_READ);
    weft_pop_teardown_handler(&teardown);
    weft_close(request->io);
    return result;
}

/* SIGPIPE is directed at the writing thread, and may accompany a short count as well as EPIPE. */
ssize_t weft_request_write_without_sigpipe(weft_io_request *request, weft_io_request_fn write_fn,
                                           size_t size)
{
    sigset_t saved_mask;
    weft_os_block_sigpipe(&saved_mask);
    ssize_t result = write_fn(request);
    weft_os_unblock_sigpipe(&saved_mask,
                            result == -EPIPE || (result >= 0 && (size_t)result < size));
    return result;
}
