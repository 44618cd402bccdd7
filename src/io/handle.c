/* The lifetime of a handle's memory and descriptor. The reactor depends on this file, so whatever
 * needs a reactor is in handle_create.c, handle_wait.c and handle_close.c. */
#include "io/handle.h"

#include "io/handle_table.h"

#include <weft/detail/io.h>

int weft_fd(const weft_io *io)
{
    return io ? io->public_fd : -EINVAL;
}

/* This is deliberately the C library's close. A hooked call may be waiting on `fd`, and the hook
 * for close moves it to a duplicate before the number can be reused. That hook never parks.
 *
 * Linux releases the number even when close fails with EINTR. */
int weft_close_public_descriptor(int fd)
{
    int error = (int)weft_os_convert_result(close(fd));
    return error == -EINTR ? 0 : error;
}

int weft_io_close_descriptor(weft_io *io)
{
    WEFT_ASSERT(io->fd >= 0 && io->pin_count == 0);
    if (io->on_close)
        io->on_close(io);
    int error = io->flags & WEFT_HANDLE_UNOWNED ? 0 : weft_close_public_descriptor(io->fd);
    io->fd = -1;
    return error;
}

void weft_io_destroy(weft_io *io)
{
    WEFT_ASSERT(io->reference_count == 0);
    if (io->fd >= 0) /* a scheduler was freed while its fiber was in weft_close */
        weft_io_close_descriptor(io);
    weft_free_handle(io);
}

/* The references of the parent's calls are never dropped, so the memory is then not reused. The
 * parent lingers, and may still read the input. */
WEFT_COLD void weft_io_reset_after_fork(weft_io *io)
{
    weft_os_acquire_global_lock();
    if (weft_load(&io->fork_generation, RELAXED) != weft_fork_generation) {
        io->source.lock = (weft_spinlock){};
        io->source.waiters = io->write_waiters = io->close_waiters = (weft_list){};
        io->claimed_waiters = io->dependents = (weft_list){};
        io->pin_count = 0;
        io->linger.timeout = 0;
        for (size_t i = 0; i < WEFT_DIRECTION_COUNT; i++) {
            io->directions[i].reactor = nullptr;
            io->directions[i].is_drained = false;
        }
        weft_store(&io->fork_generation, weft_fork_generation, RELEASE);
    }
    weft_os_release_global_lock();
}

void weft_io_release(void *io)
{
    if (!io)
        return;
    weft_io_lock(io);
    weft_io_end_call(io, 0);
}

void weft_detail_io_retain(weft_io *io)
{
    weft_io_lock(io);
    weft_io_add_reference(io);
    weft_io_unlock(io);
}

void weft_detail_io_release(weft_io *io)
{
    weft_io_release(io);
}

void weft_io_retain_with_teardown(weft_io *io, weft_teardown_handler *teardown)
{
    weft_detail_io_retain(io);
    weft_push_teardown_handler(teardown, weft_io_release, io);
}

void weft_io_release_with_teardown(const weft_teardown_handler *teardown)
{
    weft_pop_teardown_handler(teardown);
    weft_io_release(teardown->arg);
}

int weft_io_check_call_slow(weft_io *io)
{
    weft_teardown_handler teardown;
    weft_io_unlock(io);
    weft_push_teardown_handler(&teardown, weft_io_release, io);
    int error = weft_check_cancellation_and_yield();
    weft_pop_teardown_handler(&teardown);
    weft_io_lock(io);
    return error ? error : io->terminal_error;
}
