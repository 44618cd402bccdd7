/* Handles for descriptors that the program owns, on which a hooked call waits or batches.
 *
 * Each descriptor number has one cached handle, which is never freed and which one call at a time
 * uses. A concurrent call creates a private one. The handle's lock guards `is_in_use`; the table
 * and its entries are published with a release, which pairs with weft_find_cached_handle.
 *
 * A cached handle keeps its epoll entry between calls, though the program can close or reuse the
 * number without notice. That is harmless:
 *
 * - An entry does not keep its file open.
 * - Each call rearms the entry before it waits. epoll identifies an entry by open file and number,
 *   so that fails if the number now refers to another file, and the call then adds a new entry.
 * - An entry that outlasts its call is one-shot, so it causes at most one spurious event.
 * - The handle leaves a set before another handle adds the same number (see reactor/interest.c),
 *   so it never modifies or removes that one's entry. */
#include "io/handle_table.h"
#include "io/reactor/registration.h"
#include "io/uring/batch.h"

#include <weft/detail/hooks.h>

/* Returns null if `fd` is out of range or memory has run out. */
static weft_io **get_cache_slot(int fd)
{
    weft_io **table = weft_load(&weft_cached_handles, ACQUIRE);
    if (WEFT_UNLIKELY(!table)) {
        weft_io **new_table = weft_os_alloc_zeroed(WEFT_CACHED_HANDLE_COUNT * sizeof(weft_io *));
        if (!weft_cas(&weft_cached_handles, &table, new_table, RELEASE))
            weft_os_free(new_table);
        table = weft_load(&weft_cached_handles, ACQUIRE);
    }
    return table && (unsigned)fd < WEFT_CACHED_HANDLE_COUNT ? &table[fd] : nullptr;
}

static weft_io *open_cached_handle(int fd)
{
    weft_io *io = weft_find_cached_handle(fd);
    if (WEFT_LIKELY(io))
        return io;
    weft_io **slot = get_cache_slot(fd);
    if (!slot || weft_io_create(&io, fd, WEFT_HANDLE_UNOWNED | WEFT_HANDLE_CACHED) != 0)
        return nullptr;
    if (!weft_cas(slot, &(weft_io *){nullptr}, io, RELEASE))
        weft_close(io);
    return weft_find_cached_handle(fd);
}

static bool try_acquire(weft_io *io)
{
    weft_io_lock(io);
    bool was_in_use = io->is_in_use;
    io->is_in_use = true;
    weft_io_unlock(io);
    return !was_in_use;
}

int weft_detail_acquire_handle(weft_io **out, int fd, bool may_cache)
{
    if (fd < 0)
        return -EBADF;
    weft_io *io = may_cache ? open_cached_handle(fd) : nullptr;
    if (!io || !try_acquire(io))
        return weft_io_create(out, fd, WEFT_HANDLE_UNOWNED);
    *out = io;
    return 0;
}

void weft_detail_release_handle(weft_io *io)
{
    if (!(io->flags & WEFT_HANDLE_CACHED)) {
        weft_close(io);
        return;
    }
    weft_io_lock(io);
    WEFT_ASSERT(io->is_in_use && (io->is_one_shot || !io->has_waited || io->terminal_error));
    io->terminal_error = 0;
    io->is_in_use = io->has_waited = false;
    weft_io_unlock(io);
}

void weft_detail_finish_waiting(weft_io *io)
{
    if (io->has_waited && !io->is_one_shot)
        weft_io_abort(io);
}

/* Most calls wait once. A later wait needs an edge-triggered entry: rearming would report at once a
 * condition that does not end the call, such as a socket's queued errors, and the call would spin.
 */
int weft_detail_wait_until_ready(weft_io *io, bool is_write, unsigned *event_count)
{
    WEFT_ASSERT(io->flags & WEFT_HANDLE_UNOWNED);
    weft_direction direction = is_write ? WEFT_IO_WRITE : WEFT_IO_READ;
    int error = weft_io_begin_call(io);
    if (!error && (!io->has_waited || io->is_one_shot)) {
        io->is_one_shot = !io->has_waited && (io->flags & WEFT_HANDLE_CACHED);
        io->has_waited = true;
        weft_io_rearm(io, direction);
        *event_count = io->directions[direction].event_count;
    }
    if (!error && *event_count == io->directions[direction].event_count)
        error = weft_io_wait_for_event(io, direction);
    *event_count = io->directions[direction].event_count;
    return (int)weft_io_end_call(io, error);
}

bool weft_detail_should_batch(unsigned char *unbatched_count)
{
    return weft_select_batch_reactor(unbatched_count);
}

ssize_t weft_detail_send_in_batch(weft_io *io, struct iovec *iov, size_t count)
{
    weft_io_request request = {.io = io, .message = {.msg_iov = iov, .msg_iovlen = count}};
    weft_io_lock(io);
    weft_io_add_reference(io);
    ssize_t result = weft_request_try_in_ring(&request, weft_get_worker_reactor(), WEFT_RING_SEND);
    return weft_io_end_call(io, result == -ESHUTDOWN ? WEFT_RING_UNAVAILABLE : result);
}
