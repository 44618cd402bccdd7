/* Which reactor a waiting task registers with. */
#include "io/handle_table.h"
#include "io/reactor/registration.h"

/* The hooks' cached handle for the same descriptor number gives way: see unowned_handle.c. */
static int add_registration(weft_io_reactor *reactor, weft_io *io, weft_direction direction)
{
    weft_io *cached = weft_find_cached_handle(io->fd);
    if (cached && !(io->flags & WEFT_HANDLE_CACHED)) {
        weft_io_lock(cached);
        weft_reactor_evict(reactor, cached, WEFT_IO_READ);
        weft_reactor_evict(reactor, cached, WEFT_IO_WRITE);
        weft_io_unlock(cached);
    }
    return weft_reactor_add(reactor, io, direction);
}

int weft_io_register(weft_io *io, weft_direction direction)
{
    weft_io_assert_locked(io);
    const weft_io_reactor *registered = io->directions[direction].reactor;
    if (WEFT_LIKELY(registered && registered == weft_get_worker_reactor()))
        return 0;
    /* Other waiters keep it where it is, as when several fibers accept on one listener. But no
     * monitor would poll it for the caller if a scheduler's only worker stalled. */
    bool is_shared = registered && weft_io_get_waiters(io, direction)->first;
    if (is_shared && !(registered->worker && registered->worker->is_only_worker))
        return 0;
    weft_io_reactor *reactor;
    int error =
        is_shared ? weft_open_shared_reactor(&reactor) : weft_open_current_reactor(&reactor);
    if (!error && registered == reactor)
        return 0;
    weft_io_deregister(io, 1U << direction);
    if (!error)
        error = add_registration(reactor, io, direction);
    /* A hooked call is waiting on the same descriptor, which a set accepts only once. */
    if (error == -EEXIST && !(io->flags & WEFT_HANDLE_UNOWNED) &&
        !(error = weft_open_shared_reactor(&reactor)))
        error = add_registration(reactor, io, direction);
    return error;
}
