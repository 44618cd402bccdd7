#include "io/uring/ring.h"

#include "io/iovec.h"

#include <liburing.h>
#include <pthread.h>

constexpr unsigned SQ_ENTRY_COUNT = 256;
constexpr unsigned CQ_ENTRY_COUNT = 1024; /* the kernel keeps any surplus in a list */

struct weft_ring {
    struct io_uring ring;
    unsigned fork_generation;
};

static pthread_key_t ring_key;
static int ring_key_error;

/* A forked child has no mapping of its parent's ring, and may have reused the descriptor. */
static void destroy_ring(void *arg)
{
    weft_ring *ring = arg;
    weft_order_for_tsan();
    if (ring->fork_generation == weft_fork_generation)
        io_uring_queue_exit(&ring->ring);
    weft_os_free(ring);
}

/* Not on first use, where a hooked pthread_once could park the holder of a handle's lock. */
__attribute__((constructor(101))) static void create_ring_key(void)
{
    ring_key_error = -pthread_key_create(&ring_key, destroy_ring);
}

/* These flags need Linux 6.1, which has every other feature that this file uses. With them the
 * kernel completes a request only inside io_uring_enter, so a completion interrupts no other call.
 */
static int init_ring(struct io_uring *ring)
{
    struct io_uring_params params = {
        .cq_entries = CQ_ENTRY_COUNT,
        .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL |
                 IORING_SETUP_CQSIZE,
    };
    int error = io_uring_queue_init_params(SQ_ENTRY_COUNT, ring, &params);
    if (error)
        return error;
    weft_order_for_tsan(); /* another thread's ring may have been at this address */
    int fd = ring->enter_ring_fd = ring->ring_fd = weft_os_move_above_stdio(ring->ring_fd);
    if (fd < 0) {
        io_uring_queue_exit(ring);
        return fd;
    }
    io_uring_ring_dontfork(ring);
    io_uring_register_ring_fd(ring);
    weft_os_expect_kernel_threads();
    return 0;
}

static int get_ring_by_key(weft_ring **out)
{
    if (ring_key_error)
        return ring_key_error;
    weft_ring *ring = pthread_getspecific(ring_key);
    if (ring && ring->fork_generation == weft_fork_generation) {
        *out = ring;
        return 0;
    }
    if (!ring && (!(ring = weft_os_alloc_zeroed(sizeof *ring)) ||
                  pthread_setspecific(ring_key, ring) != 0)) {
        weft_os_free(ring);
        return -ENOMEM;
    }
    *ring = (weft_ring){.fork_generation = weft_fork_generation};
    int error = init_ring(&ring->ring);
    if (error) {
        pthread_setspecific(ring_key, nullptr);
        weft_os_free(ring);
    } else {
        *out = ring;
    }
    return error;
}

static void *call_get_ring_by_key(void *out)
{
    return (void *)(intptr_t)get_ring_by_key(out);
}

int weft_get_thread_ring(weft_ring **out)
{
    return (int)(intptr_t)weft_detail_call_on_carrier(call_get_ring_by_key, out);
}

int weft_ring_get_fd(const weft_ring *ring)
{
    return ring->ring.ring_fd;
}

static void prepare_socket_transfer(struct io_uring_sqe *sqe, const weft_ring_request *request)
{
    const struct iovec *iov = request->message->msg_iov;
    bool is_send = request->opcode == WEFT_RING_SEND;
    if (WEFT_LIKELY(weft_message_is_single_buffer(request->message)))
        io_uring_prep_rw(is_send ? IORING_OP_SEND : IORING_OP_RECV, sqe, request->io->fd,
                         iov->iov_base, (unsigned)WEFT_MIN(iov->iov_len, INT_MAX), 0);
    else
        io_uring_prep_rw(is_send ? IORING_OP_SENDMSG : IORING_OP_RECVMSG, sqe, request->io->fd,
                         request->message, 1, 0);
    sqe->msg_flags = MSG_DONTWAIT | (is_send ? MSG_NOSIGNAL : 0);
}

static void prepare_file_transfer(struct io_uring_sqe *sqe, const weft_ring_request *request)
{
    const struct iovec *iov = request->message->msg_iov;
    unsigned count = (unsigned)request->message->msg_iovlen;
    bool is_write = request->opcode == WEFT_RING_WRITE;
    if (count == 1 && iov->iov_len <= INT_MAX)
        io_uring_prep_rw(is_write ? IORING_OP_WRITE : IORING_OP_READ, sqe, request->io->fd,
                         iov->iov_base, (unsigned)iov->iov_len, (uint64_t)request->offset);
    else
        io_uring_prep_rw(is_write ? IORING_OP_WRITEV : IORING_OP_READV, sqe, request->io->fd, iov,
                         count, (uint64_t)request->offset);
    if (request->io->flags & WEFT_HANDLE_DIRECT)
        sqe->rw_flags = RWF_NOWAIT; /* it still waits for the device, but for nothing else */
}

static void prepare_entry(struct io_uring_sqe *sqe, weft_ring_request *request)
{
    if (request->opcode == WEFT_RING_RECEIVE || request->opcode == WEFT_RING_SEND)
        prepare_socket_transfer(sqe, request);
    else
        prepare_file_transfer(sqe, request);
    io_uring_sqe_set_data(sqe, request);
}

static int pin_handle(weft_io *io)
{
    weft_io_relock(io);
    int error = io->terminal_error;
    if (WEFT_LIKELY(!error))
        weft_io_pin(io);
    weft_spin_unlock(&io->source.lock);
    return error;
}

static void release_pin(weft_ring_request *request)
{
    if (!request->has_pin)
        return;
    request->has_pin = false;
    weft_io_relock(request->io);
    weft_io_unpin(request->io);
    weft_io_unlock(request->io);
}

static weft_ring_request *get_request(uint64_t user_data)
{
    return (weft_ring_request *)(uintptr_t)user_data;
}

static void complete_request(uint64_t user_data, int result)
{
    release_pin(get_request(user_data));
    weft_wake_requester(get_request(user_data), result);
}

/* For the entries from `start` on that the kernel has just consumed. */
static void unpin_started_reads(const struct io_uring_sq *queue, unsigned start)
{
    for (unsigned i = start; i != *queue->khead; i++) {
        const struct io_uring_sqe *sqe = &queue->sqes[i % SQ_ENTRY_COUNT];
        if (sqe->opcode == IORING_OP_READ || sqe->opcode == IORING_OP_READV)
            release_pin(get_request(sqe->user_data));
    }
}

/* Returns the number of requests that failed instead, because their handle has been closed. */
static unsigned fill_submission_queue(struct io_uring *ring, weft_list *queue)
{
    unsigned failed_count = 0;
    for (unsigned entry_count = 0; queue->first && entry_count < SQ_ENTRY_COUNT;) {
        weft_ring_request *request =
            WEFT_CONTAINER_OF(weft_list_pop(queue), weft_ring_request, link);
        int error = pin_handle(request->io);
        if (WEFT_LIKELY(!error)) {
            request->has_pin = true;
            prepare_entry(io_uring_get_sqe(ring), request);
            entry_count++;
        } else {
            weft_wake_requester(request, error);
            failed_count++;
        }
    }
    return failed_count;
}

/* Takes back the entries that the kernel did not consume, and returns their number. */
static unsigned cancel_unconsumed_entries(struct io_uring_sq *queue)
{
    unsigned head = *queue->khead;
    unsigned count = queue->sqe_tail - head;
    for (unsigned i = 0; i < count; i++)
        complete_request(queue->sqes[(head + i) % SQ_ENTRY_COUNT].user_data, WEFT_RING_UNAVAILABLE);
    *queue->ktail = queue->sqe_head = queue->sqe_tail = head;
    return count;
}

static unsigned reap_completions(struct io_uring *ring)
{
    constexpr unsigned PREFETCH_DISTANCE = 4; /* the submission has evicted the requests */
    const struct io_uring_cqe *cqes = ring->cq.cqes;
    unsigned count = io_uring_cq_ready(ring);
    for (unsigned i = 0, head = *ring->cq.khead; i < count; i++, head++) {
        uint64_t later_request = cqes[(head + PREFETCH_DISTANCE) % CQ_ENTRY_COUNT].user_data;
        __builtin_prefetch(get_request(later_request), 1); /* it may be stale */
        complete_request(cqes[head % CQ_ENTRY_COUNT].user_data, cqes[head % CQ_ENTRY_COUNT].res);
    }
    io_uring_cq_advance(ring, count);
    return count;
}

unsigned weft_ring_process(weft_ring *state, weft_list *queue, bool must_wait, bool *is_denied)
{
    struct io_uring *ring = &state->ring;
    unsigned completed_count = 0;
    do {
        unsigned start = ring->sq.sqe_tail;
        completed_count += fill_submission_queue(ring, queue);
        int result =
            must_wait ? io_uring_submit_and_wait(ring, 1) : io_uring_submit_and_get_events(ring);
        *is_denied |= result == -EPERM || result == -EACCES || result == -ENOSYS;
        unpin_started_reads(&ring->sq, start);
        completed_count += reap_completions(ring);
        if (WEFT_UNLIKELY(io_uring_sq_ready(ring)))
            completed_count += cancel_unconsumed_entries(&ring->sq);
    } while (queue->first);
    return completed_count;
}
