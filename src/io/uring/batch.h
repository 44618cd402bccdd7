/* Batching: requests of several fibers that share one system call, through their worker's ring.
 *
 * A request parks its fiber until the worker next polls. For a transfer that cannot block, that is
 * faster only if other fibers add requests meanwhile; a single fiber would only be delayed. Fibers
 * that one poll woke tend to transfer together, so they batch. Otherwise a busy handle periodically
 * starts a batch as a probe, which other fibers then join. */
#ifndef WEFT_IO_URING_BATCH_H
#define WEFT_IO_URING_BATCH_H

#include "io/io_request.h"
#include "io/reactor/reactor.h"

constexpr unsigned WEFT_BATCH_MIN_WAKE_COUNT = 3;
constexpr int WEFT_BATCH_PROBE_PERIOD = 128;

/* Returns the reactor to batch a small non-blocking transfer in, or null if it should make its own
 * system call. `*unbatched_count` times the probes. */
WEFT_HOT_INLINE weft_io_reactor *weft_select_batch_reactor(unsigned char *unbatched_count)
{
    weft_worker *worker = weft_get_current_worker();
    if (!worker)
        return nullptr;
    weft_io_reactor *reactor = (weft_io_reactor *)worker->io.reactor;
    if (reactor && reactor->is_ring_unavailable)
        return nullptr;
    if (reactor &&
        (worker->io.has_queued_requests || reactor->last_wake_count >= WEFT_BATCH_MIN_WAKE_COUNT))
        return WEFT_LIKELY(reactor->ring) ? reactor : weft_open_reactor_with_ring();
    if (!weft_has_runnable_fibers(worker) || ++*unbatched_count % WEFT_BATCH_PROBE_PERIOD)
        return nullptr;
    weft_defer_io_poll(worker, weft_os_get_time());
    return weft_open_reactor_with_ring();
}

/* Like weft_request_try, for a transfer. It may also return WEFT_RING_UNAVAILABLE. */
WEFT_HOT_INLINE ssize_t weft_request_try_in_ring(weft_io_request *transfer,
                                                 weft_io_reactor *reactor, weft_ring_opcode opcode)
{
    weft_assert_on_reactor_thread(reactor);
    weft_worker *worker = reactor->worker;
    weft_io *io = transfer->io;
    weft_io_unlock(io);
    weft_op op;
    weft_fiber *self = weft_op_begin_uninterruptible(&op);
    weft_ring_request request = {.op = &op,
                                 .io = io,
                                 .opcode = opcode,
                                 .message = &transfer->message,
                                 .offset = transfer->offset};
    weft_set_wait_reason(&op, WEFT_WAIT_IO_BATCH);
    weft_prepare_wait(&op, WEFT_FIBER_UNINTERRUPTIBLE, nullptr);
    if (WEFT_UNLIKELY(self->is_migratable)) {
        weft_spin_lock(&reactor->lock);
        weft_list_push_back(&reactor->migratable_requests, &request.link);
        weft_spin_unlock(&reactor->lock);
    } else {
        weft_list_push_back(&reactor->queued_requests, &request.link);
    }
    worker->io.request_count++;
    worker->io.has_queued_requests = true;
    weft_schedule_clock_check(worker);
    weft_add_external_wait_count(worker, 1);
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, weft_io_release, io);
    weft_detail_block(&op, weft_park_uninterruptible(&op));
    weft_pop_teardown_handler(&teardown);
    weft_add_external_wait_count(weft_fiber_get_worker(self), -1);
    weft_io_relock(io);
    return request.result == WEFT_RING_UNAVAILABLE && io->terminal_error ? io->terminal_error
                                                                         : request.result;
}

#endif
