/* Conversions between the C library's struct timespec and weft's deadlines. */
#ifndef WEFT_HOOKS_HOOKED_TIME_H
#define WEFT_HOOKS_HOOKED_TIME_H

#include <time.h>
#include <weft/clock.h>

static inline int64_t weft_timespec_to_nanoseconds(const struct timespec *time)
{
    return time->tv_sec * WEFT_SEC + time->tv_nsec;
}

static inline struct timespec weft_nanoseconds_to_timespec(int64_t nanoseconds)
{
    return (struct timespec){nanoseconds / WEFT_SEC, nanoseconds % WEFT_SEC};
}

static inline int64_t weft_read_libc_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return weft_timespec_to_nanoseconds(&now);
}

static inline bool weft_is_valid_duration(const struct timespec *duration)
{
    return duration->tv_sec >= 0 && duration->tv_nsec >= 0 && duration->tv_nsec < WEFT_SEC;
}

/* Whether the timed pthread calls accept `time` on `clock`. */
static inline bool weft_is_valid_absolute_time(clockid_t clock, const struct timespec *time)
{
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && time->tv_nsec >= 0 &&
           time->tv_nsec < WEFT_SEC;
}

/* WEFT_NEVER if `duration` is nullptr or too long to represent. */
static inline int64_t weft_duration_to_deadline(const struct timespec *duration)
{
    if (!duration || duration->tv_sec >= WEFT_NEVER / WEFT_SEC)
        return WEFT_NEVER;
    return weft_after(weft_timespec_to_nanoseconds(duration));
}

/* 0 if `time` is negative, and WEFT_NEVER if it is null or too late to represent. */
static inline int64_t weft_absolute_time_to_deadline(clockid_t clock, const struct timespec *time)
{
    if (!time || time->tv_sec >= WEFT_NEVER / WEFT_SEC)
        return WEFT_NEVER;
    if (time->tv_sec < 0)
        return 0;
    return weft_after(weft_timespec_to_nanoseconds(time) - weft_read_libc_clock(clock));
}

/* Zero once `deadline` has passed. */
static inline struct timespec weft_get_remaining_time(int64_t deadline)
{
    int64_t remaining = deadline - weft_now();
    return weft_nanoseconds_to_timespec(remaining > 0 ? remaining : 0);
}

#endif
