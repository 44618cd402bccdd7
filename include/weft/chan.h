/* Channels and select. They work across fibers, non-worker threads and schedulers. Waiters are
 * served in FIFO order, and a call that fails has transferred no item. */
#ifndef WEFT_CHAN_H
#define WEFT_CHAN_H

#include <weft/scheduler.h>

WEFT_BEGIN_DECLS

typedef struct weft_chan weft_chan;

/* Creates a channel. A `capacity` of 0 makes it unbuffered. With an `item_size` of 0, item pointers
 * may be NULL. Returns -EINVAL if the buffer size overflows, or -ENOMEM. */
WEFT_API int weft_chan_new(weft_chan **out, size_t item_size, size_t capacity);

/* Copies `item` into the channel, blocking until a receiver or a buffer slot is available. Returns
 * -EPIPE if the channel is closed, -ECANCELED or -ETIMEDOUT. */
WEFT_API int weft_chan_send(weft_chan *chan, const void *item);

/* Copies the next item to `item`, or discards it if `item` is NULL. Returns -EPIPE once the channel
 * is closed and empty, -ECANCELED or -ETIMEDOUT. */
WEFT_API int weft_chan_recv(weft_chan *chan, void *item);

/* Non-blocking send and receive. They return -EAGAIN instead of blocking, never switch fibers, and
 * ignore cancellation. */
WEFT_API int weft_chan_try_send(weft_chan *chan, const void *item);
WEFT_API int weft_chan_try_recv(weft_chan *chan, void *item);

/* Closes the channel and wakes every waiter with -EPIPE. It does not free the channel. Closing a
 * closed channel has no effect. */
WEFT_API void weft_chan_close(weft_chan *chan);

/* Closes the channel, so that any waiters get -EPIPE, and frees it along with its buffered items.
 * No call on it may start afterwards. NULL is ignored. */
WEFT_API void weft_chan_free(weft_chan *chan);

/* One case of a select. It can be reused, but not by two selects concurrently. */
typedef struct {
    int status;
    void *opaque[8];
} weft_case;

/* Create a send or a receive case. A case with a NULL `chan` is never ready. */
WEFT_API weft_case weft_case_send(weft_chan *chan, const void *item);
WEFT_API weft_case weft_case_recv(weft_chan *chan, void *item);

/* Creates a case that is ready once `fiber` has exited. Its `status` is the error that the fiber
 * threw, or 0. It does not release the handle. A case with a NULL `fiber` is never ready. */
WEFT_API weft_case weft_case_done(weft_fiber *fiber);

/* Executes exactly one case, chosen uniformly among those that are ready, and returns its index.
 * The operation's result is in that case's `status`. A channel may appear in several cases, but a
 * select's send never matches its own receive. Returns -EINVAL if `count` is 0, -ECANCELED or
 * -ETIMEDOUT. */
WEFT_API int weft_select(weft_case *cases, size_t count);

/* Non-blocking select. It returns -EAGAIN if no case is ready, never switches fibers, and ignores
 * cancellation. */
WEFT_API int weft_try_select(weft_case *cases, size_t count);

/* Declares `name` as the type of a channel of `type`. It is passed by value, and its `chan` member
 * is the weft_chan to close and free. With the macros below, an item pointer of any other type is a
 * compile error.
 *
 *     WEFT_TYPED_CHAN(job_chan, struct job);
 *     job_chan jobs;
 *     WEFT_CHAN_NEW(&jobs, 16);
 *     WEFT_CHAN_SEND(jobs, &job); */
#define WEFT_TYPED_CHAN(name, type)  \
    typedef union {                  \
        weft_chan *chan;             \
        __typeof__(type) *item_type; \
    } name

#define WEFT_CHAN_NEW(out, capacity) weft_chan_new(&(out)->chan, sizeof *(out)->item_type, capacity)
#define WEFT_CHAN_SEND(typed, item) WEFT_DETAIL_TYPED(weft_chan_send, typed, item)
#define WEFT_CHAN_RECV(typed, item) WEFT_DETAIL_TYPED(weft_chan_recv, typed, item)
#define WEFT_CHAN_TRY_SEND(typed, item) WEFT_DETAIL_TYPED(weft_chan_try_send, typed, item)
#define WEFT_CHAN_TRY_RECV(typed, item) WEFT_DETAIL_TYPED(weft_chan_try_recv, typed, item)
#define WEFT_CASE_SEND(typed, item) WEFT_DETAIL_TYPED(weft_case_send, typed, item)
#define WEFT_CASE_RECV(typed, item) WEFT_DETAIL_TYPED(weft_case_recv, typed, item)

#define WEFT_DETAIL_TYPED(call, typed, item)                                                       \
    /* In C, passing an incompatible pointer may be only a warning. Subtracting it is an error. */ \
    ((void)(__typeof__((typed).item_type - (item)))0, call((typed).chan, item))

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/chan.h>
#endif

#endif
