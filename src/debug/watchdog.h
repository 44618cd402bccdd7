/* The thread that reports stalled workers, and writes the dumps that SIGQUIT requests. */
#ifndef WEFT_DEBUG_WATCHDOG_H
#define WEFT_DEBUG_WATCHDOG_H

#include "fiber/fiber.h"

/* Reports each fiber that stalls its worker for `threshold` nanoseconds. Returns the error from
 * starting the thread. */
[[nodiscard]] int weft_enable_watchdog(int64_t threshold);

/* The threshold, or 0 if the watchdog is disabled. */
int64_t weft_get_watchdog_threshold(void);

/* For the monitor, which must not wait for a backtrace. */
void weft_request_stall_report(weft_worker *worker, weft_fiber *fiber);

#endif
