/* Helpers of the I/O layer that depend on no handle. */
#ifndef WEFT_IO_IO_UTIL_H
#define WEFT_IO_IO_UTIL_H

#include "base/atomic.h"
#include "os/os.h"
#include "os/syscall.h"

/* Returns which of `events`, and of the conditions that poll(2) always reports, hold for `fd`. */
int weft_get_ready_events(int fd, int events);

/* The cancellation point of a call that has no handle. Yields if the cooperative budget is
 * exhausted, and returns 0 or the scope's error. */
int weft_check_cancellation_and_yield(void);

/* Sleeps for the retry interval that follows `*interval`, which starts as 0 and is updated. Returns
 * 0 or the scope's error. */
int weft_sleep_before_retry(int64_t *interval);

static inline bool weft_is_descriptor_limit_error(int error)
{
    return error == -EMFILE || error == -ENFILE;
}

/* Orders this call after earlier ones in the same translation unit, for TSan only. TSan cannot see
 * that a ring's send precedes the peer's read, or that liburing has unmapped a ring. */
static inline void weft_order_for_tsan(void)
{
#ifdef WEFT_TSAN
    static unsigned call_count;
    weft_fetch_add(&call_count, 1, ACQ_REL);
#endif
}

#endif
