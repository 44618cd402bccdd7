/* A pool's queue of jobs. The pool's lock guards it.
 *
 * Jobs that are likely to be slow together have the same client: a function, a host name or a
 * device. At most WEFT_POOL_THREADS of one client's jobs are admitted, which means ready or
 * running, so a client that hangs leaves threads for the others. */
#ifndef WEFT_BLOCKING_JOB_QUEUE_H
#define WEFT_BLOCKING_JOB_QUEUE_H

#include "fiber/wait.h"

#include <weft/io.h>

constexpr unsigned WEFT_MAX_POOL_SIZE = 8 * WEFT_POOL_THREADS;

typedef enum : unsigned char {
    WEFT_JOB_THROTTLED, /* not yet admitted */
    WEFT_JOB_READY,
    WEFT_JOB_RUNNING,
    WEFT_JOB_DONE,
    WEFT_JOB_SKIPPED, /* dequeued without running: it was cancelled, or the pool has no thread */
} weft_job_state;

typedef struct weft_blocking_job {
    weft_link link; /* private to the pool */
    weft_fn fn;
    void *arg;
    uint64_t client_id;
    bool is_uninterruptible; /* ignores cancellation even while it is queued */

    /* If this is set, the caller can be cancelled while the job runs, so the job must be on the
     * heap. Unless weft_run_blocking returns 0, the pool owns the job and frees it with this. */
    void (*discard)(struct weft_blocking_job *job);

    /* The outcome of `fn`. */
    void *result;
    int thrown_error;

    /* Private to the pool, and guarded by its lock. */
    weft_job_state state;
    bool is_counted;                      /* false if there was no entry left for its client */
    weft_op *op;                          /* the caller's; null once that has stopped waiting */
    const weft_os_call_state *call_state; /* null unless `fn` is the program's */
    int64_t submit_time;
} weft_blocking_job;

typedef struct {
    uint64_t id;
    unsigned admitted_count;
    weft_list throttled_jobs;
} weft_pool_client;

/* It is empty if the members before `clients` are zero. */
typedef struct {
    weft_list ready_jobs;
    size_t length; /* ready and throttled jobs */
    size_t throttled_count;
    uint64_t skip_count;
    unsigned client_count;
    weft_pool_client clients[WEFT_MAX_POOL_SIZE]; /* those with admitted jobs */
} weft_job_queue;

/* `job` becomes ready, unless its client is at its limit. */
void weft_job_queue_push(weft_job_queue *queue, weft_blocking_job *job);

/* Returns the first ready job, which stays admitted, or null. */
[[nodiscard]] weft_blocking_job *weft_job_queue_pop(weft_job_queue *queue);

/* Gives a job that has been popped its final `state`. Its client's next job may become ready. */
void weft_job_queue_retire(weft_job_queue *queue, weft_blocking_job *job, weft_job_state state);

/* Skips a job that has not been popped. At most one job becomes ready, and only instead of it. */
void weft_job_queue_remove(weft_job_queue *queue, weft_blocking_job *job);

#endif
