/* A handle (weft_io): a descriptor, its readiness, and the tasks that wait for it.
 *
 * The handle's lock guards every mutable field. A call holds that lock except while it is in the
 * kernel or parked:
 *
 * 1. weft_io_begin_call takes the lock and a reference, and checks for cancellation.
 * 2. The call reads its direction's `event_count`, pins the descriptor, unlocks, and makes a
 *    non-blocking system call.
 * 3. It locks and unpins. After EAGAIN with an unchanged `event_count`, it registers with a
 *    reactor, enqueues itself and parks.
 * 4. The reactor, under the lock, increments `event_count` and claims the waiters. A wake-up is
 *    only a hint, so each returns to step 2.
 * 5. weft_io_end_call drops the reference and the lock.
 *
 * No cancellable wait leaves the caller's memory with the kernel, so cancelling only dequeues.
 *
 * A reference keeps the memory valid, and a pin keeps the descriptor open. weft_close waits for the
 * pins, so a fiber that is switched out never owns one: its scheduler might never run it again. */
#ifndef WEFT_IO_HANDLE_H
#define WEFT_IO_HANDLE_H

#include "context/cleanup_chain.h"
#include "fiber/wait.h"
#include "io/io_util.h"
#include "os/fork.h"
#include "sync/source.h"

#include <weft/io.h>

typedef enum : unsigned { WEFT_IO_READ, WEFT_IO_WRITE, WEFT_DIRECTION_COUNT } weft_direction;

/* A handle's `flags`. */
enum : unsigned {
    WEFT_HANDLE_SOCKET = 1 << 0,
    WEFT_HANDLE_DATAGRAM = 1 << 1,
    WEFT_HANDLE_FILE = 1 << 2,
    WEFT_HANDLE_TCP = 1 << 3,
    WEFT_HANDLE_EXCLUSIVE = 1 << 4, /* a socket that weft created, as opposed to an adopted one */
    WEFT_HANDLE_BLOCKING = 1 << 5,  /* lacks O_NONBLOCK */
    WEFT_HANDLE_PIPE = 1 << 6,
    WEFT_HANDLE_WRITABLE_FILE = 1 << 7,
    WEFT_HANDLE_DIRECT = 1 << 8,         /* O_DIRECT */
    WEFT_HANDLE_UNOWNED = 1 << 9,        /* weft_close leaves the descriptor open */
    WEFT_HANDLE_SYNCHRONOUS = 1 << 10,   /* O_SYNC or O_DSYNC */
    WEFT_HANDLE_APPEND = 1 << 11,        /* O_APPEND */
    WEFT_HANDLE_VIRTUAL_FILE = 1 << 12,  /* it has no device and no blocks, as in /proc */
    WEFT_HANDLE_AWAITS_WRITER = 1 << 13, /* a FIFO whose stream starts with its first writer */
    WEFT_HANDLE_DEVICE = 1 << 14,        /* a character device, such as a terminal */
    WEFT_HANDLE_CACHED = 1 << 15,        /* see unowned_handle.c */
};

typedef struct {
    struct weft_io_reactor *reactor; /* that it is registered with, or null */
    unsigned event_count;
    bool is_drained;                  /* a system call would return EAGAIN until the next event */
    unsigned char file_mode;          /* atomic: a weft_file_mode */
    unsigned char partial_wake_count; /* see post_readiness */
    bool has_completed_call;          /* since one last got EAGAIN */
} weft_direction_state;

/* Most calls touch only the first two cache lines. */
struct weft_io {
    /* These stay valid while the handle is free: see handle_table.h. */
    WEFT_CACHE_ALIGNED weft_source source; /* the lock, and the waiters for WEFT_IO_READ */
    unsigned generation;                   /* incremented by weft_close */
    unsigned fork_generation;              /* atomic; of the process that the rest belongs to */
    const char *task_hint, *frame_hint;    /* atomic; of the last waiter, and possibly dangling */
    unsigned index;                        /* constant */

    int terminal_error;        /* the result of every call after an abort or a close */
    weft_list claimed_waiters; /* unparked when the lock is released */
    unsigned reference_count, pin_count;
    int fd;
    unsigned short flags;          /* constant */
    unsigned char pending_error;   /* a socket's errno value, consumed but not yet returned */
    bool has_hung_up;              /* a short read then no longer implies `is_drained` */
    bool was_last_read_large;      /* see batch.h for these two */
    unsigned char unbatched_count; /* wraps */
    int public_fd;                 /* constant; what weft_fd returns: see adopt_shared_descriptor */
    weft_direction_state directions[WEFT_DIRECTION_COUNT];
    weft_list write_waiters;

    /* See unowned_handle.c. The call that uses the handle may read the last two without the lock.
     */
    bool is_in_use;
    bool has_waited;  /* in the current call */
    bool is_one_shot; /* its epoll entry has EPOLLONESHOT */

    weft_list close_waiters;
    weft_list dependents; /* weft_io_dependent */

    /* Each is guarded by the lock of its direction's reactor. The free list uses the first. */
    weft_link reactor_links[WEFT_DIRECTION_COUNT];

    struct {
        int64_t timeout; /* 0 if weft_close does not linger */
        int trailer_size;
    } linger;

    /* Constant once the handle has been returned to the program. */
    uint64_t device, inode;        /* of a file */
    void (*on_close)(weft_io *io); /* runs just before `fd` is closed */
    void *on_close_arg;
};

/* Another handle that a call waits on in this one's stead, and that is aborted with it. */
typedef struct {
    weft_link link;
    weft_io *io;
} weft_io_dependent;

#define weft_io_assert_locked(io) weft_assert_locked(&(io)->source.lock)

/* Calls that take the lock themselves, or need none */

/* Creates a handle that owns `fd`. On failure `fd` stays open. */
int weft_io_create(weft_io **out, int fd, unsigned flags);

/* The same for the result of the system call that created the descriptor. Failure closes it. */
int weft_io_create_or_close(weft_io **out, ssize_t fd_or_error, unsigned flags);

/* Closes a descriptor whose number the program may know. */
int weft_close_public_descriptor(int fd);

/* Runs `on_close` and closes the descriptor, which must have no pins. */
int weft_io_close_descriptor(weft_io *io);

void weft_io_destroy(weft_io *io);

/* Drops a reference, unless `io` is null. The parameter's type is that of a teardown handler. */
void weft_io_release(void *io);

/* These hold a reference across several steps that are one call to the program. */
void weft_io_retain_with_teardown(weft_io *io, weft_teardown_handler *teardown);
void weft_io_release_with_teardown(const weft_teardown_handler *teardown);

/* weft_detail_block for a call that holds a reference to `io`. */
WEFT_HOT_INLINE int weft_io_block(weft_io *io, weft_op *op, weft_execution_context *next)
{
    weft_teardown_handler teardown;
    weft_push_teardown_handler(&teardown, weft_io_release, io);
    int status = weft_detail_block(op, next);
    weft_pop_teardown_handler(&teardown);
    return status;
}

void weft_io_reset_after_fork(weft_io *io);

/* For a caller that has locked `io` before, or has found it through this process's reactor. */
static inline void weft_io_relock(weft_io *io)
{
    weft_spin_lock(&io->source.lock);
}

static inline void weft_io_lock(weft_io *io)
{
    if (WEFT_UNLIKELY(weft_load(&io->fork_generation, ACQUIRE) != weft_fork_generation))
        weft_io_reset_after_fork(io);
    weft_io_relock(io);
}

/* Calls that need the lock */

WEFT_HOT_INLINE void weft_io_unlock(weft_io *io)
{
    weft_list claimed = io->claimed_waiters;
    io->claimed_waiters.first = nullptr;
    weft_spin_unlock(&io->source.lock);
    if (claimed.first)
        weft_unpark_all(&claimed);
}

/* For a caller that may have dropped the last reference. */
WEFT_HOT_INLINE void weft_io_unlock_or_destroy(weft_io *io)
{
    bool is_unreferenced = !io->reference_count;
    weft_io_unlock(io);
    if (WEFT_UNLIKELY(is_unreferenced))
        weft_io_destroy(io);
}

static inline void weft_io_add_reference(weft_io *io)
{
    weft_io_assert_locked(io);
    WEFT_ASSERT(io->reference_count > 0);
    io->reference_count++;
}

/* The caller must unlock with weft_io_unlock_or_destroy, unless it owns another reference. */
static inline void weft_io_drop_reference(weft_io *io)
{
    weft_io_assert_locked(io);
    WEFT_ASSERT(io->reference_count > 0);
    io->reference_count--;
}

static inline void weft_io_pin(weft_io *io)
{
    weft_io_assert_locked(io);
    WEFT_ASSERT(io->fd >= 0);
    io->pin_count++;
}

static inline void weft_io_unpin(weft_io *io)
{
    weft_io_assert_locked(io);
    WEFT_ASSERT(io->pin_count > 0);
    if (--io->pin_count == 0 && WEFT_UNLIKELY(io->terminal_error))
        weft_claim_all_waiters(&io->close_waiters, &io->claimed_waiters);
}

static inline weft_list *weft_io_get_waiters(weft_io *io, weft_direction direction)
{
    return direction == WEFT_IO_READ ? &io->source.waiters : &io->write_waiters;
}

/* Records that `direction` may be ready, and claims up to `max_count` of its waiters. */
static inline void weft_io_post_event(weft_io *io, weft_direction direction, size_t max_count)
{
    weft_io_assert_locked(io);
    io->directions[direction].event_count++;
    io->directions[direction].is_drained = false;
    if (weft_io_get_waiters(io, direction)->first) /* saves the call */
        weft_drain_waiters(weft_io_get_waiters(io, direction), &io->claimed_waiters, max_count);
}

int weft_io_check_call_slow(weft_io *io);

/* Yields, without the lock, if the cooperative budget is exhausted. Returns 0, the scope's error or
 * `terminal_error`. */
WEFT_HOT_INLINE int weft_io_check_call(weft_io *io)
{
    weft_io_assert_locked(io);
    weft_thread_state *thread = weft_arch_get_thread_state();
    weft_execution_context *running = thread->running;
    if (WEFT_UNLIKELY(!running->is_fiber ||
                      weft_may_be_cancelled(weft_execution_to_fiber(running)) ||
                      !WEFT_DETAIL_CONSUME_BUDGET(thread)))
        return weft_io_check_call_slow(io);
    return io->terminal_error;
}

/* These two bracket a call. The first takes the lock and a reference even if it returns an error,
 * and the second releases both and returns `result`. */
[[nodiscard]] WEFT_HOT_INLINE int weft_io_begin_call(weft_io *io)
{
    weft_io_lock(io);
    weft_io_add_reference(io);
    return weft_io_check_call(io);
}

WEFT_HOT_INLINE ssize_t weft_io_end_call(weft_io *io, ssize_t result)
{
    weft_io_drop_reference(io);
    weft_io_unlock_or_destroy(io);
    return result;
}

#endif
