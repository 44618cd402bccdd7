/* The sleep calls, and sched_yield. */
#include "hooks/caller_kind.h"
#include "hooks/hooked_time.h"
#include "hooks/hooked_wait.h"
#include "hooks/thread_state_hooks.h"

#include <sched.h>
#include <unistd.h>

HOOK_FILE(sleep);
DECLARE_REAL(sched_yield)

/* A wall clock may be set during a sleep, so it is read again at least this often. */
constexpr int64_t WALL_CLOCK_CHECK_INTERVAL = WEFT_SEC;

static int sleep_until_absolute_time(clockid_t clock, const struct timespec *time)
{
    for (;;) {
        struct timespec now;
        clock_gettime(clock, &now);
        int64_t seconds = WEFT_MIN(time->tv_sec - now.tv_sec, INT32_MAX);
        int64_t remaining = seconds * WEFT_SEC + time->tv_nsec - now.tv_nsec;
        if (remaining <= 0)
            return 0;
        if (clock != CLOCK_MONOTONIC)
            remaining = WEFT_MIN(remaining, WALL_CLOCK_CHECK_INTERVAL);
        int error = weft_hook_sleep_until(weft_after(remaining));
        if (error)
            return error;
    }
}

HOOK(int, clock_nanosleep,
     (clockid_t clock, int flags, const struct timespec *time, struct timespec *remaining),
     (clock, flags, time, remaining))
{
    bool is_elapsed_time_clock = clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC ||
                                 clock == CLOCK_BOOTTIME || clock == CLOCK_TAI;
    if (!is_elapsed_time_clock || !time || !weft_is_valid_duration(time))
        return REAL(clock_nanosleep)(clock, flags, time, remaining);
    if (flags & TIMER_ABSTIME)
        return -sleep_until_absolute_time(clock, time);
    int64_t deadline = weft_duration_to_deadline(time);
    int error = weft_hook_sleep_until(deadline);
    if (error && remaining)
        *remaining = weft_get_remaining_time(deadline);
    return -error;
}

HOOK(int, nanosleep, (const struct timespec *duration, struct timespec *remaining),
     (duration, remaining))
{
    return (int)weft_to_libc_result(
        -clock_nanosleep_in_fiber(CLOCK_MONOTONIC, 0, duration, remaining));
}

HOOK(int, usleep, (useconds_t microseconds), (microseconds))
{
    struct timespec duration = weft_nanoseconds_to_timespec(microseconds * WEFT_US);
    return nanosleep_in_fiber(&duration, nullptr);
}

/* Returns 0 even if it is cancelled: a caller that sleeps for the remainder would loop forever. */
HOOK(unsigned, sleep, (unsigned seconds), (seconds))
{
    nanosleep_in_fiber(&(struct timespec){seconds, 0}, nullptr);
    return 0;
}

/* The caller may be spinning for a fiber or for a thread, so it yields to both. */
WEFT_API int sched_yield(void)
{
    if (weft_get_running_virtual_thread() &&
        weft_classify_caller(__builtin_return_address(0)) < WEFT_CALLER_MAY_BE_ALLOCATOR)
        weft_yield();
    return REAL(sched_yield)();
}
