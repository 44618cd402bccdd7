#include "io/handle_wait.h"

#include "io/reactor/registration.h"

#include <weft/scope.h>

static void dequeue_waiter(weft_op *op)
{
    weft_io *io = op->object;
    weft_io_relock(io);
    weft_remove_waiter(op->waiter.data, &op->waiter);
    weft_io_unlock(io);
}

WEFT_HOT_INLINE int wait_in_queue(weft_io *io, weft_op *op, weft_list *queue,
                                  weft_fiber_state state)
{
    weft_io_assert_locked(io);
    weft_fiber *self = weft_op_begin_uninterruptible(op);
    op->object = io;
    op->fd = io->public_fd;
    weft_add_external_wait_count(weft_fiber_get_worker(self), 1);
    weft_set_wait_reason(op, queue == &io->close_waiters   ? WEFT_WAIT_FD_CLOSE
                             : queue == &io->write_waiters ? WEFT_WAIT_FD_WRITE
                                                           : WEFT_WAIT_FD_READ);
    weft_prepare_wait(op, state, dequeue_waiter);
    weft_enqueue_waiter(queue, &op->waiter, op, queue);
    weft_io_unlock(io);
    int status = weft_io_block(io, op, weft_park(op));
    weft_add_external_wait_count(weft_fiber_get_worker(self), -1);
    weft_io_relock(io);
    return status;
}

int weft_io_wait_for_event(weft_io *io, weft_direction direction)
{
    int error = weft_io_register(io, direction);
    if (WEFT_LIKELY(!error)) {
        weft_op op = {}; /* a stale thread-local address in it would prevent migration */
        weft_io_set_prefetch_hints(io, &op);
        return wait_in_queue(io, &op, weft_io_get_waiters(io, direction), WEFT_FIBER_INTERRUPTIBLE);
    }
    io->directions[direction].is_drained = false;
    if (!weft_is_descriptor_limit_error(error))
        return error;
    return weft_io_sleep(io, direction, WEFT_NO_DESCRIPTOR_RETRY_INTERVAL);
}

void weft_io_wait_until_unpinned(weft_io *io)
{
    WEFT_ASSERT(io->terminal_error);
    while (io->pin_count)
        wait_in_queue(io, &(weft_op){}, &io->close_waiters, WEFT_FIBER_UNINTERRUPTIBLE);
}

/* Without the lock. A `terminal_error` ends every wait except that of weft_close. */
static int sleep_in_queue(weft_io *io, weft_list *queue, int64_t duration)
{
    weft_scope scope;
    weft_scope_open_for(&scope, duration);
    weft_io_relock(io);
    if (!io->terminal_error || queue == &io->close_waiters)
        wait_in_queue(io, &(weft_op){}, queue, WEFT_FIBER_INTERRUPTIBLE);
    weft_io_unlock(io);
    weft_detail_close_childless_scope(&scope);
    return weft_cancelled();
}

int weft_io_sleep(weft_io *io, weft_direction direction, int64_t duration)
{
    weft_io_unlock(io);
    int error = sleep_in_queue(io, weft_io_get_waiters(io, direction), duration);
    weft_io_relock(io);
    return error;
}

int weft_io_sleep_in_close(weft_io *io, int64_t duration)
{
    return sleep_in_queue(io, &io->close_waiters, duration);
}
