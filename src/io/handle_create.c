/* Creating a handle, and the operations that make it an event source for select. */
#include "io/handle_table.h"
#include "io/reactor/registration.h"

static weft_io *get_handle(weft_source *source)
{
    return WEFT_CONTAINER_OF(source, weft_io, source);
}

/* A socket reports POLLERR for as long as its error queue has entries, though a read would block.
 * Only a receive distinguishes that from an error that a read would return, and consumes the
 * latter.
 *
 * A FIFO that was reopened after its last writer had gone reports no hang-up, but the original
 * descriptor does. */
static bool is_readable(weft_io *io)
{
    int events = io->pending_error ? POLLIN : weft_get_ready_events(io->public_fd, POLLIN);
    if (events != POLLERR || !(io->flags & WEFT_HANDLE_SOCKET))
        return events;
    ssize_t result = weft_sys_recv(io->fd, &(char){}, 1, MSG_PEEK | MSG_DONTWAIT);
    if (result < 0 && result != -EAGAIN)
        io->pending_error = (unsigned char)-result;
    return result != -EAGAIN;
}

static int prepare_source(weft_source *source, bool will_wait, unsigned *event_count)
{
    weft_io *io = get_handle(source);
    weft_io_lock(io);
    *event_count = io->directions[WEFT_IO_READ].event_count;
    int status = io->terminal_error;
    if (!status && is_readable(io)) {
        io->directions[WEFT_IO_READ].is_drained = false;
    } else if (!status) {
        int error = will_wait ? weft_io_register(io, WEFT_IO_READ) : 0;
        status = error ? error : -EAGAIN;
    }
    weft_io_unlock(io);
    return status;
}

/* Until the select is enqueued, another task may try to move the registration to its own reactor.
 * If that fails, the registration is lost without an event. */
static bool is_source_armed(weft_source *source, unsigned event_count)
{
    weft_assert_locked(&source->lock);
    const weft_direction_state *state = &get_handle(source)->directions[WEFT_IO_READ];
    return state->event_count == event_count && state->reactor;
}

static void retain_source(weft_source *source)
{
    weft_io_add_reference(get_handle(source));
}

static void release_and_unlock_source(weft_source *source)
{
    weft_io_end_call(get_handle(source), 0);
}

static const weft_source_ops source_ops = {
    .prepare = prepare_source,
    .is_armed = is_source_armed,
    .retain = retain_source,
    .release_and_unlock = release_and_unlock_source,
};

weft_case weft_case_readable(weft_io *io)
{
    return weft_case_source(io ? &io->source : nullptr);
}

int weft_io_create(weft_io **out, int fd, unsigned flags)
{
    int error = flags & WEFT_HANDLE_FILE ? 0 : weft_check_reactor_backend();
    if (error)
        return error;
    weft_io *io = weft_alloc_handle();
    if (!io)
        return -ENOMEM;
    io->source.ops = &source_ops;
    io->reference_count = 1;
    io->fd = io->public_fd = fd;
    io->flags = (unsigned short)flags;
    *out = io;
    return 0;
}

int weft_io_create_or_close(weft_io **out, ssize_t fd_or_error, unsigned flags)
{
    int fd = (int)fd_or_error;
    if (fd < 0)
        return fd;
    int error = weft_io_create(out, fd, flags);
    if (error)
        weft_sys_close(fd);
    return error;
}
