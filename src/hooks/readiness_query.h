/* The loop behind poll, select and epoll_wait. The real call, with a zero timeout, produces every
 * result, and the fiber parks between calls until a descriptor may be ready. */
#ifndef WEFT_HOOKS_READINESS_QUERY_H
#define WEFT_HOOKS_READINESS_QUERY_H

#include "hooks/hooked_time.h"

#include <poll.h>
#include <signal.h>

typedef struct weft_readiness_query {
    int (*check)(const struct weft_readiness_query *query); /* the real call */
    struct pollfd *fds;                                     /* to wait on between checks */
    size_t count;
    const sigset_t *signal_mask;
} weft_readiness_query;

/* False if the real call returns immediately, because `timeout` is zero or invalid. */
static inline bool weft_timeout_allows_wait(const struct timespec *timeout)
{
    return !timeout || (weft_is_valid_duration(timeout) && (timeout->tv_sec || timeout->tv_nsec));
}

/* Repeats `query->check` until its result is not 0, or until `timeout` unless that is nullptr.
 * Returns that result, or -1 with the scope's error in errno. */
int weft_run_readiness_query(const weft_readiness_query *query, const struct timespec *timeout);

#endif
