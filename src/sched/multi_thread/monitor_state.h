/* What the monitor shares with the workers. monitor.h, activity.h, stall_recovery.h and
 * spare_worker.h give the protocols. */
#ifndef WEFT_SCHED_MULTI_THREAD_MONITOR_STATE_H
#define WEFT_SCHED_MULTI_THREAD_MONITOR_STATE_H

#include "fiber/fiber.h"

#include <weft/metrics.h>

/* One for each worker. */
typedef struct {
    /* Atomic, and written only by the monitor. */
    WEFT_CACHE_ALIGNED bool is_stalled;
    bool is_stall_confirmed; /* too long to be only a wait for a CPU */
    uintptr_t stall_count;

    weft_spinlock wakeup_lock;
    weft_list tracked_wakeups; /* see weft_track_wakeup */

    /* The monitor's own. */
    WEFT_CACHE_ALIGNED uintptr_t progress_hash;
    int64_t progress_time;
    int64_t duration;           /* of the stall, at the last sample */
    int64_t next_blocked_check; /* as a `duration` */
    bool is_blocked;            /* in a system call, as opposed to computing */
} weft_stall_state;

/* One for each worker. Every field is atomic. */
typedef struct {
    /* Twice the busy time. While the worker is busy: twice that less the current time, plus 1. */
    WEFT_CACHE_ALIGNED int64_t busy_word;
    int64_t reported_busy_time; /* the largest that any reader has computed */

    /* The monitor starts a sample by releasing its time. The worker ends it by releasing 0, once
     * its switch count has reached the target. delay_sample.pml models this. */
    int64_t sample_time;
    uintptr_t sample_target;
    uintptr_t delay_counts[WEFT_DELAY_BUCKET_COUNT];
    int64_t total_delay;

    /* Of fibers to the remote queue, incremented before each is added. The worker polls that
     * queue's cache line, so a second write to it would transfer it twice. */
    WEFT_CACHE_ALIGNED unsigned send_count;
} weft_activity_state;

typedef enum : unsigned {
    WEFT_SPARE_NO_THREAD, /* a regular worker too */
    WEFT_SPARE_IN_SERVICE,
    WEFT_SPARE_DISMISSED,
    WEFT_SPARE_RETIRED, /* its thread is exiting, and must be joined */
} weft_spare_status;

/* One for each worker. */
typedef struct {
    unsigned status; /* atomic */

    /* The worker's own. */
    bool has_retired;
    int64_t retire_time, retire_delay;
} weft_spare_state;

typedef enum : unsigned {
    WEFT_MONITOR_AWAKE,
    WEFT_MONITOR_ASLEEP,
    WEFT_MONITOR_STOPPED,
} weft_monitor_status;

/* One for each scheduler. */
typedef struct {
    /* Atomic. */
    unsigned status; /* a futex */
    bool has_thread; /* changes under the global lock */
    bool is_sampling_delays;
    unsigned spare_thread_count;
    uintptr_t spare_start_count, spare_failure_count;

    weft_os_thread thread;

    /* Written by the first driver, before the thread starts. */
    weft_fn run_spare_thread;
    weft_os_call_state thread_state; /* the driver's, for spare threads */
} weft_monitor;

#endif
