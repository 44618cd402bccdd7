/* What earlier calls found out about a descriptor number. Any thread and any signal handler may
 * write a hint, so it can be stale. The flag only decides whether a send joins a batch.
 *
 * `mode_version` lets a receive wait without asking the kernel for the socket's mode and timeout. A
 * hook that changes either, on any descriptor, then increments the global version. Its release
 * pairs with the acquire that precedes the query. A change that bypasses the hooks delays one
 * receive by at most WEFT_MODE_RECHECK_INTERVAL. */
#ifndef WEFT_HOOKS_SOCKET_HINTS_H
#define WEFT_HOOKS_SOCKET_HINTS_H

#include "base/atomic.h"

#include <weft/clock.h>

constexpr int64_t WEFT_MODE_RECHECK_INTERVAL = 250 * WEFT_MS;

typedef struct {
    uint64_t mode_version;   /* atomic; at which receives blocked with no timeout, or 0 */
    bool is_blocking_socket; /* atomic */
} weft_socket_hints;

extern weft_socket_hints weft_socket_hint_table[1 << 16];
extern uint64_t weft_mode_version; /* atomic; never 0 */

/* Larger numbers share an entry with a smaller one. */
static inline weft_socket_hints *weft_get_socket_hints(int fd)
{
    return &weft_socket_hint_table[(unsigned)fd % WEFT_ARRAY_LENGTH(weft_socket_hint_table)];
}

/* Descriptors of different workers share a cache line, so an unchanged hint is not written. */
static inline void weft_update_hint(bool *hint, bool value)
{
    if (weft_load(hint, RELAXED) != value)
        weft_store(hint, value, RELAXED);
}

/* For a call that closes `fd`. */
static inline void weft_forget_socket(int fd)
{
    weft_update_hint(&weft_get_socket_hints(fd)->is_blocking_socket, false);
    if (weft_load(&weft_get_socket_hints(fd)->mode_version, RELAXED))
        weft_store(&weft_get_socket_hints(fd)->mode_version, 0, RELAXED);
}

/* For a call that may have changed the mode or the timeout of `fd`, and so of its duplicates. */
static inline void weft_record_mode_change(int fd)
{
    weft_forget_socket(fd);
    weft_fetch_add(&weft_mode_version, 1, RELEASE);
}

#endif
