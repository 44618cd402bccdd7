/* The calls that base/ makes and os/ implements. They are part of the contract in os/os.h. */
#ifndef WEFT_BASE_OS_INTERFACE_H
#define WEFT_BASE_OS_INTERFACE_H

#include "base/log_line.h"

#if WEFT_FIRMWARE

/* These nest. Unlike the board's calls, they need not be undone in reverse order. */
void weft_os_mask_interrupts(void);
void weft_os_unmask_interrupts(void);

typedef uintptr_t __attribute__((may_alias)) weft_masked_word;

/* Both run with interrupts masked. The first stores `(*word & keep_mask) + addend`, and returns the
 * old value. The second is a strong compare-and-swap, which stores the old value in `*expected`. */
uintptr_t weft_os_update_masked(weft_masked_word *word, uintptr_t keep_mask, uintptr_t addend);
bool weft_os_cas_masked(weft_masked_word *word, weft_masked_word *expected, uintptr_t value);

#else

/* Both are async-signal-safe, and never park the calling fiber. */
void weft_os_write_log(const weft_log_line *line);
WEFT_NORETURN void weft_os_abort(void);

void weft_os_yield_thread(void);

/* Blocks the thread for about `duration` nanoseconds. */
void weft_os_sleep_thread(int64_t duration);

#endif

#endif
