/* The monotonic clock. Times are in nanoseconds. */
#ifndef WEFT_OS_CLOCK_H
#define WEFT_OS_CLOCK_H

#include "base/base.h"

#if WEFT_FIRMWARE

#include <weft/firmware.h>

#define weft_os_get_time weft_board_now
#define weft_os_get_time_upper_bound() INT64_MAX

#else

/* Reads the virtual clock if that is enabled, and otherwise the system's. */
int64_t weft_os_get_time(void);

/* A cheaper reading that is never earlier than weft_os_get_time, and may be 100 ms later. */
int64_t weft_os_get_time_upper_bound(void);

/* Reads the system's clock, even if the virtual one is enabled. */
int64_t weft_os_get_real_time(void);

/* Replaces the system's clock with a virtual one, for deterministic schedules. It starts paused:
 * each reading advances it by a fixed step. While running, it advances at the real rate. */
void weft_os_enable_virtual_clock(void);
void weft_os_set_virtual_clock_running(bool is_running);

/* Moves the virtual clock forward to `time`. Does nothing if it is later already, or disabled. */
void weft_os_advance_virtual_clock(int64_t time);

#endif

#endif
