/* The monotonic clock, and the virtual clock that replaces it under WEFT_SEED. The virtual clock is
 * paused unless a worker is waiting for an external event.
 *
 * Any thread may access the two variables. They are relaxed atomics, and order nothing else. */
#include "base/atomic.h"
#include "os/linux/linux.h"

#include <time.h>
#include <weft/clock.h>

/* The coarse clock lags by one kernel tick, or by a few when the timekeeping CPU stalls. */
static constexpr int64_t MAX_COARSE_CLOCK_LAG = 100 * WEFT_MS;

static constexpr int64_t VIRTUAL_START_TIME = 1000 * WEFT_SEC;
static constexpr int64_t VIRTUAL_STEP_PER_READ = WEFT_US;

static int64_t virtual_time;   /* 0 if the virtual clock is disabled */
static int64_t virtual_offset; /* virtual minus real time, made odd; 0 while paused */

static int64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * WEFT_SEC + time.tv_nsec;
}

void weft_os_enable_virtual_clock(void)
{
    weft_store(&virtual_time, VIRTUAL_START_TIME, RELAXED);
}

void weft_os_advance_virtual_clock(int64_t time)
{
    time = WEFT_MIN(time, WEFT_NEVER - WEFT_SEC);
    for (int64_t now = weft_load(&virtual_time, RELAXED);
         now && now < time && !weft_cas(&virtual_time, &now, time, RELAXED);)
        continue;
}

WEFT_COLD static int64_t read_virtual_clock(void)
{
    int64_t offset = weft_load(&virtual_offset, RELAXED);
    weft_os_advance_virtual_clock(offset
                                      ? read_clock(CLOCK_MONOTONIC) + offset
                                      : weft_load(&virtual_time, RELAXED) + VIRTUAL_STEP_PER_READ);
    return weft_load(&virtual_time, RELAXED);
}

void weft_os_set_virtual_clock_running(bool is_running)
{
    int64_t offset = is_running ? (read_virtual_clock() - read_clock(CLOCK_MONOTONIC)) | 1 : 0;
    weft_store(&virtual_offset, offset, RELAXED);
}

int64_t weft_linux_get_real_deadline(int64_t deadline)
{
    int64_t now = weft_load(&virtual_time, RELAXED);
    if (WEFT_LIKELY(!now))
        return deadline;
    return read_clock(CLOCK_MONOTONIC) + WEFT_MIN(WEFT_MAX(deadline - now, 0), WEFT_NEVER / 2);
}

int64_t weft_os_get_real_time(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t weft_os_get_time(void)
{
    return WEFT_UNLIKELY(weft_load(&virtual_time, RELAXED)) ? read_virtual_clock()
                                                            : read_clock(CLOCK_MONOTONIC);
}

int64_t weft_os_get_time_upper_bound(void)
{
    return WEFT_UNLIKELY(weft_load(&virtual_time, RELAXED))
               ? read_virtual_clock()
               : read_clock(CLOCK_MONOTONIC_COARSE) + MAX_COARSE_CLOCK_LAG;
}
