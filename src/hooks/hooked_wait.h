/* The ways in which a hooked call parks.
 *
 * A wait returns 0, WEFT_CALL_TIMED_OUT at the call's own `deadline`, or the scope's error, which
 * no library treats as a reason to retry. */
#ifndef WEFT_HOOKS_HOOKED_WAIT_H
#define WEFT_HOOKS_HOOKED_WAIT_H

#include "hooks/hook.h"

#include <poll.h>

/* The error that a socket's own timeout gives. */
constexpr int WEFT_CALL_TIMED_OUT = -EAGAIN;

/* Runs `wait_fn(arg)`, which returns a negative errno value if it is interrupted. */
int weft_hook_wait_until(int64_t deadline, int (*wait_fn)(void *), void *arg);

/* Returns `fn(arg)`, whose waits neither a scope nor cancellation interrupts. */
int weft_hook_run_shielded(int (*fn)(void *), void *arg);

/* Returns 0 or the scope's error, for a call that is about to wait and that programs repeat
 * whatever its result. A failure that closely follows another is delayed, at most until the call's
 * own `deadline`, so that such a loop does not spin. */
int weft_hook_check_scope(int64_t deadline);

/* Returns 0 or the scope's error. It cannot fail if `deadline` has passed already. */
int weft_hook_sleep_until(int64_t deadline);

/* For a condition that has no event: increases `*interval`, which starts as 0, and sleeps for it.
 */
int weft_hook_back_off(int64_t *interval, int64_t deadline);

/* Waits until any of `fds` may be ready. */
int weft_hook_wait_for_any(struct pollfd *fds, size_t count, int64_t deadline);

/* Runs `fn(arg)` on a pool thread, and returns its result or the scope's error. */
ssize_t weft_hook_run_blocking(weft_pool_id pool_id, uint64_t client_id, weft_fn fn, void *arg);

#endif
