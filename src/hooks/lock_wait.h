/* The hooks' use of sync/address_wait.h. Only fibers wait there. A thread waits in the C library or
 * the kernel, so each release calls the real function and then wakes the fibers. */
#ifndef WEFT_HOOKS_LOCK_WAIT_H
#define WEFT_HOOKS_LOCK_WAIT_H

#include "hooks/hook.h"
#include "sync/address_wait.h"

#include <limits.h>

/* Preserves errno, and keeps a fiber that shares its worker's descriptor on that worker. */
weft_address_wait_result weft_park_on_address(weft_address_waiter *waiter, int64_t deadline);

/* Parks until `waiter->try_acquire` has succeeded, or returns false at `deadline`. A waiter that
 * has lost to new callers several times gets a handoff, if it has a `release`. */
[[nodiscard]] bool weft_park_until_acquired(weft_address_waiter *waiter, int64_t deadline);

unsigned weft_wake_fibers_slow(weft_address_table table, const void *address, unsigned max_count);

/* Returns the number of fibers that it woke. It is async-signal-safe, and preserves errno. */
static inline unsigned weft_wake_fibers(weft_address_table table, const void *address,
                                        unsigned max_count)
{
    return WEFT_UNLIKELY(weft_may_have_waiters(table, address))
               ? weft_wake_fibers_slow(table, address, max_count)
               : 0;
}

/* A futex that is private to the process. The wait may return spuriously. */
void weft_wait_on_word(unsigned *word, unsigned expected, weft_wait_reason reason);
void weft_wake_word(unsigned *word);

/* The fiber's half of that wait. WEFT_ADDRESS_ACQUIRED means that `*word` is not `expected`. */
weft_address_wait_result weft_park_on_word(const unsigned *word, unsigned expected,
                                           weft_wait_reason reason, int64_t deadline);

/* The id that the C library records as the owner of the caller's locks. */
int weft_get_lock_owner_id(void);

#endif
