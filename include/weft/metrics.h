/* Counters and gauges for monitoring. Any thread may read them, and each call takes constant time
 * for each worker, however many fibers there are. This header declares nothing on firmware. */
#ifndef WEFT_METRICS_H
#define WEFT_METRICS_H

#include <weft/scheduler.h>

#if !WEFT_FIRMWARE

WEFT_BEGIN_DECLS

/* Bucket `index` of a delay histogram counts the samples of at most WEFT_DELAY_BUCKET_LIMIT(index)
 * nanoseconds that no earlier bucket counts. The last bucket has no limit. */
#define WEFT_DELAY_BUCKET_COUNT 12
#define WEFT_DELAY_BUCKET_LIMIT(index) ((int64_t)1000 << 2 * (index))

/* A count is a total since the scheduler was created. On a 32-bit CPU it may wrap. */
typedef struct {
    uint64_t switch_count; /* times that a fiber parked, yielded or exited */
    uint64_t steal_count;  /* fibers that this worker took from others */
    uint64_t stall_count;  /* times that the monitor found one fiber holding it for 1 ms or more */
    int64_t busy_time; /* wall-clock nanoseconds, apart from searching for work and being idle */
    size_t run_queue_length; /* runnable fibers, apart from the one that is running */
    size_t timer_count;      /* pending sleeps and deadlines */
    bool is_stalled;
    /* Every 10 ms while the worker is busy, a sample of how long it takes to give a turn to each
     * runnable fiber; and the sum of the samples. */
    uint64_t delay_counts[WEFT_DELAY_BUCKET_COUNT];
    int64_t total_delay;
} weft_worker_metrics;

/* Returns -EINVAL unless `worker` is below weft_sched_get_max_workers. Delays are sampled only from
 * the first call on. So are the stalls of a scheduler with one worker, which then gains a thread.
 */
WEFT_API int weft_sched_get_worker_metrics(weft_sched *sched, unsigned worker,
                                           weft_worker_metrics *out);

typedef struct {
    uint64_t spawn_count;
    size_t fiber_count;           /* spawned, and not yet exited */
    unsigned spare_worker_count;  /* that have a thread now */
    uint64_t spare_start_count;   /* threads started for spare workers */
    uint64_t spare_failure_count; /* times that such a thread could not be created */
} weft_sched_metrics;

/* Returns -EINVAL if an argument is NULL. */
WEFT_API int weft_sched_get_metrics(weft_sched *sched, weft_sched_metrics *out);

/* The thread pools, which all the schedulers of a process share. */
/* NOLINTNEXTLINE(performance-enum-size): C11 has no fixed underlying types */
typedef enum {
    WEFT_USER_POOL,     /* weft_blocking, and transfers on devices that cannot be polled */
    WEFT_FILE_POOL,     /* file operations that do not go through io_uring */
    WEFT_RESOLVER_POOL, /* name look-ups */
    WEFT_DRAIN_POOL,    /* calls that wait for a peer: closes, hooked accepts and terminal writes */
    WEFT_POOL_COUNT
} weft_pool_id;

/* One consistent snapshot. Totals start at 0 in each process, even in the child of a fork. A job
 * that a non-worker thread runs by itself is not counted. Times are wall-clock nanoseconds. */
typedef struct {
    size_t queue_length;    /* jobs that have not started */
    size_t throttled_count; /* those of them that are queued because of WEFT_POOL_THREADS */
    unsigned thread_count;
    unsigned busy_thread_count;    /* threads that are running a job */
    uint64_t completion_count;     /* jobs that have run */
    uint64_t skip_count;           /* jobs cancelled while queued, or failed for lack of a thread */
    uint64_t thread_start_count;   /* threads started */
    uint64_t thread_failure_count; /* times that a thread could not be created */
    int64_t total_delay;           /* that the started jobs spent in the queue */
    int64_t busy_time;             /* that the completed jobs ran for */
} weft_pool_metrics;

/* Takes constant time. Returns -EINVAL for an invalid `pool_id` or a NULL `out`. */
WEFT_API int weft_get_pool_metrics(weft_pool_id pool_id, weft_pool_metrics *out);

WEFT_END_DECLS

#endif

#endif
