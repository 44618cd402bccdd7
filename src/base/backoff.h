/* The back-off of a loop that waits for another thread to finish a short critical section. */
#ifndef WEFT_BASE_BACKOFF_H
#define WEFT_BASE_BACKOFF_H

#include "base/base.h"

/* The exported name of weft_back_off, for libweft-hooks. Firmware does not define it. */
WEFT_API void weft_detail_back_off(unsigned attempt);

/* Lets the other thread run: yields the CPU while `attempt`, the number of earlier calls in this
 * loop, is small, and then sleeps. Firmware has no other thread. */
#if WEFT_FIRMWARE
#define weft_back_off(attempt) ((void)(attempt))
#else
#define weft_back_off(attempt) weft_detail_back_off(attempt)
#endif

#endif
