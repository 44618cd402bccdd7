/* Exponential back-off, for polling a condition that the kernel has no event for. */
#ifndef WEFT_IO_RETRY_INTERVAL_H
#define WEFT_IO_RETRY_INTERVAL_H

#include "base/base.h"

#include <weft/clock.h>

/* Returns the interval that follows `interval`, which starts as 0. */
static inline int64_t weft_increase_interval(int64_t interval, int64_t min_interval,
                                             int64_t max_interval)
{
    return WEFT_MIN(2 * interval + min_interval, max_interval);
}

static inline int64_t weft_increase_retry_interval(int64_t interval)
{
    return weft_increase_interval(interval, WEFT_MS, 50 * WEFT_MS);
}

#endif
