/* weft_io_abort and weft_close. A close:
 *
 * 1. Sets `terminal_error`, deregisters both directions and wakes their waiters.
 * 2. Waits until no system call and no ring has the descriptor pinned.
 * 3. Lingers, if weft_detail_set_linger asked for that.
 * 4. Closes the descriptor, and drops the program's reference. */
#include "blocking/thread_pool.h"
#include "io/handle_wait.h"
#include "io/net/linger.h"
#include "io/reactor/registration.h"

#include <sys/ioctl.h>

static void set_terminal_error(weft_io *io, int error)
{
    weft_io_assert_locked(io);
    io->terminal_error = error;
    weft_io_deregister(io, WEFT_BOTH_DIRECTIONS);
    weft_io_post_event(io, WEFT_IO_READ, SIZE_MAX);
    weft_io_post_event(io, WEFT_IO_WRITE, SIZE_MAX);
    WEFT_LIST_FOR_EACH (link, &io->dependents)
        weft_io_abort(WEFT_CONTAINER_OF(link, weft_io_dependent, link)->io);
}

void weft_io_abort(weft_io *io)
{
    if (!io)
        return;
    weft_io_lock(io);
    if (!io->terminal_error)
        set_terminal_error(io, -ESHUTDOWN);
    weft_io_unlock(io);
}

static void *run_close_job(void *io)
{
    return (void *)(intptr_t)weft_io_close_descriptor(io);
}

/* Whether close(2) would wait for the peer, or for a serial line, in spite of O_NONBLOCK. */
static bool has_output_to_drain(const weft_io *io)
{
    struct linger option = {};
    int size = 0;
    if (io->flags & WEFT_HANDLE_TCP)
        getsockopt(io->fd, SOL_SOCKET, SO_LINGER, &option, &(socklen_t){sizeof option});
    else if ((io->flags & WEFT_HANDLE_DEVICE) && isatty(io->fd))
        ioctl(io->fd, TIOCOUTQ, &size);
    return (option.l_onoff && option.l_linger) || size;
}

/* A ring could close it too, but would report that before the file's locks had been released. */
static int close_on_pool_thread(weft_io *io, weft_pool_id pool_id, uint64_t client_id)
{
    weft_blocking_job job = {
        .fn = run_close_job, .arg = io, .client_id = client_id, .is_uninterruptible = true};
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, weft_io_release, io);
    bool has_run = weft_run_blocking(pool_id, &job) == 0;
    weft_pop_teardown_handler(&teardown);
    return has_run ? (int)(intptr_t)job.result : weft_io_close_descriptor(io);
}

/* Closing a writable file may flush it. */
static int close_descriptor(weft_io *io)
{
    if (io->flags & WEFT_HANDLE_WRITABLE_FILE)
        return close_on_pool_thread(io, WEFT_FILE_POOL, io->device);
    if (has_output_to_drain(io))
        return close_on_pool_thread(io, WEFT_DRAIN_POOL, (uintptr_t)io);
    return weft_io_close_descriptor(io);
}

int weft_close(weft_io *io)
{
    if (!io)
        return 0;
    weft_io_lock(io);
    /* A close that interrupts a write truncates the output anyway. */
    bool must_linger = io->linger.timeout && !io->write_waiters.first;
    set_terminal_error(io, -EBADF);
    io->generation++;
    if (io->pin_count)
        weft_io_wait_until_unpinned(io);
    weft_io_unlock(io);
    int linger_error = must_linger ? weft_io_linger(io) : 0;
    int error = close_descriptor(io);
    weft_io_release(io);
    return linger_error ? linger_error : error;
}
