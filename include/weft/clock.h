/* The monotonic clock and sleeping. Times and durations are in nanoseconds. */
#ifndef WEFT_CLOCK_H
#define WEFT_CLOCK_H

#include <weft/common.h>

WEFT_BEGIN_DECLS

#define WEFT_US INT64_C(1000)
#define WEFT_MS INT64_C(1000000)
#define WEFT_SEC INT64_C(1000000000)
#define WEFT_NEVER INT64_MAX

/* Returns the current monotonic time. */
WEFT_API int64_t weft_now(void);

/* Returns the current time plus `duration`, or WEFT_NEVER if the sum overflows. */
WEFT_API int64_t weft_after(int64_t duration);

/* Block the caller for `duration`, or until `deadline`. They return 0 only once that time has been
 * reached, and -ECANCELED or -ETIMEDOUT if the caller is cancelled or its scope expires first. If
 * the time has already been reached, they yield. */
WEFT_API int weft_sleep(int64_t duration);
WEFT_API int weft_sleep_until(int64_t deadline);

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/clock.h>
#endif

#endif
