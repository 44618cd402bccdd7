/* A hooked call's reference to one descriptor.
 *
 * A thread that is blocked on a descriptor keeps its open file when another thread closes the
 * number. A parked fiber gets the same guarantee:
 *
 * 1. Before it first parks, it adds the reference to a table that is hashed by descriptor number.
 * 2. A hook that is about to close the number replaces `fd` with a duplicate, and aborts `handle`.
 * 3. The fiber wakes, reloads `fd` and retries.
 * 4. weft_fd_ref_release unregisters the reference, and closes the duplicate.
 *
 * While the reference is registered, the bucket's lock guards writes to `fd`, `owns_fd` and
 * `handle`. The other fields belong to the calling fiber. */
#ifndef WEFT_HOOKS_FD_REF_H
#define WEFT_HOOKS_FD_REF_H

#include "hooks/hash_bucket.h"
#include "hooks/hooked_wait.h"

#include <sys/socket.h>

/* The caller sets `fd` and optionally `deadline` and the two flags for shielding, and zeroes the
 * rest. */
typedef struct {
    weft_link link;
    int fd;              /* atomic */
    int64_t deadline;    /* 0 until it is known */
    weft_bucket *bucket; /* nullptr until the call first parks */
    weft_io *handle;     /* for `fd`; nullptr until a wait or a batch needs it */
    unsigned event_count;
    bool owns_fd;                 /* `fd` is a duplicate */
    bool is_shielded;             /* no scope interrupts its waits */
    bool is_shielded_if_standard; /* likewise if it has the same file as a standard stream */
    weft_detail_teardown_handler teardown;
} weft_fd_ref;

static inline int weft_fd_ref_get_fd(const weft_fd_ref *ref)
{
    return weft_load(&ref->fd, RELAXED);
}

static inline bool weft_fd_ref_has_parked(const weft_fd_ref *ref)
{
    return ref->bucket;
}

/* Whether the descriptor is in blocking mode. If so, sets `deadline` from the socket option
 * `timeout_option`, or to WEFT_NEVER if that is 0. */
bool weft_fd_ref_is_blocking(weft_fd_ref *ref, int timeout_option);

/* Returns which of `events`, or of the conditions that poll(2) always reports, are set. */
int weft_fd_ref_poll(const weft_fd_ref *ref, int events);

/* Step 1, for a caller that parks by other means than the next three functions. */
void weft_fd_ref_register(weft_fd_ref *ref);

/* Waits until the descriptor may be ready, or until `deadline`: see hooked_wait.h. */
int weft_fd_ref_wait(weft_fd_ref *ref, bool is_write);

/* weft_hook_back_off until `deadline`, for a condition of the descriptor that has no event. */
int weft_fd_ref_back_off(weft_fd_ref *ref, int64_t *interval);

/* weft_detail_send_in_batch for the descriptor. */
ssize_t weft_fd_ref_send_in_batch(weft_fd_ref *ref, const struct msghdr *message);

void weft_fd_ref_release_slow(weft_fd_ref *ref);

/* Returns `result`. */
static inline ssize_t weft_fd_ref_release(weft_fd_ref *ref, ssize_t result)
{
    if (weft_fd_ref_has_parked(ref))
        weft_fd_ref_release_slow(ref);
    return result;
}

extern weft_bucket weft_fd_ref_table[4096];

static inline weft_bucket *weft_fd_ref_get_bucket(int fd)
{
    return &weft_fd_ref_table[(unsigned)fd % WEFT_ARRAY_LENGTH(weft_fd_ref_table)];
}

void weft_duplicate_for_waiters_slow(int fd);

/* Step 2. Any thread may call it, and so may a signal handler. */
static inline void weft_duplicate_for_waiters(int fd)
{
    if (WEFT_UNLIKELY(!weft_bucket_is_empty(weft_fd_ref_get_bucket(fd))))
        weft_duplicate_for_waiters_slow(fd);
}

#endif
