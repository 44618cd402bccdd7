/* Blocks a thread on a 32-bit word. Each call preserves errno, and none parks a fiber. */
#ifndef WEFT_OS_FUTEX_H
#define WEFT_OS_FUTEX_H

#include "base/base.h"

/* Blocks until woken if `*word == expected`, and may return spuriously. Returns false once
 * `deadline`, a time of weft_os_get_time, has passed. */
bool weft_os_futex_wait(unsigned *word, unsigned expected, int64_t deadline);

/* The same for a time of weft_os_get_real_time. It leaves a virtual clock alone. */
bool weft_os_futex_wait_in_real_time(unsigned *word, unsigned expected, int64_t deadline);

/* Wakes every waiter. It is async-signal-safe, and `word` may have been freed. */
void weft_os_futex_wake(unsigned *word);

#endif
