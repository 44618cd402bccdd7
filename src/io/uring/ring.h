/* A thread's io_uring. It runs non-blocking transfers, which are complete when their submission
 * returns, and the disk transfers that the kernel performs without a thread. No request in it ever
 * waits for a socket, a pipe or a terminal. To start a thread the kernel interrupts the submitter,
 * and another fiber's blocking write would then return short.
 *
 * Only its thread uses it. It lasts until that thread exits, because closing a ring makes the
 * kernel interrupt the thread some milliseconds later, and an unrelated call would then fail with
 * EINTR. */
#ifndef WEFT_IO_URING_RING_H
#define WEFT_IO_URING_RING_H

#include "io/handle.h"

typedef enum : unsigned char {
    WEFT_RING_RECEIVE,
    WEFT_RING_SEND,
    WEFT_RING_READ,
    WEFT_RING_WRITE,
} weft_ring_opcode;

/* The result of a request that was not submitted, and that the caller must perform another way. */
constexpr int WEFT_RING_UNAVAILABLE = -ERESTART;

/* It is in its fiber's frame. `io` is pinned only from the submission on, so a close does not wait
 * for a worker that has yet to submit. The pin lasts until the completion, except for a read of a
 * file, which the kernel holds. */
typedef struct {
    weft_link link;
    weft_op *op;
    weft_io *io;
    weft_ring_opcode opcode;
    bool has_pin;
    int result;
    struct msghdr *message;
    int64_t offset;
} weft_ring_request;

/* Nothing else can end this wait, so the claim needs no compare-and-swap. */
static inline void weft_wake_requester(weft_ring_request *request, int result)
{
    request->result = result;
    weft_set_state(request->op->task, WEFT_FIBER_UNINTERRUPTIBLE, WEFT_FIBER_WAKING);
    weft_unpark(request->op);
}

typedef struct weft_ring weft_ring;

#ifdef WEFT_URING

constexpr bool WEFT_HAS_RING = true;

/* Gets the calling thread's ring, and creates it if necessary. */
int weft_get_thread_ring(weft_ring **out);

/* The descriptor is readable while there are completions to process. */
int weft_ring_get_fd(const weft_ring *ring);

/* Submits and removes every request in `queue`, and unparks the fibers whose requests are complete.
 * Returns their number. With `must_wait`, it blocks until a request in flight completes. Sets
 * `*is_denied` if a sandbox refuses the submission. */
unsigned weft_ring_process(weft_ring *state, weft_list *queue, bool must_wait, bool *is_denied);

#else

constexpr bool WEFT_HAS_RING = false;

#define weft_get_thread_ring(out) ((void)(out), -ENOSYS)
#define weft_ring_get_fd(ring) ((void)(ring), -1)
#define weft_ring_process(ring, queue, must_wait, is_denied) ((void)(must_wait), 0U)

#endif

#endif
