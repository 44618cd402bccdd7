/* Threads for calls that block. There are several pools, so that one kind of job cannot delay
 * another. Each grows to WEFT_MAX_POOL_SIZE threads, and shrinks when idle. A job of
 * WEFT_USER_POOL runs with its caller's signal mask and FP modes. */
#ifndef WEFT_BLOCKING_THREAD_POOL_H
#define WEFT_BLOCKING_THREAD_POOL_H

#include "blocking/job_queue.h"

#include <weft/metrics.h>

/* Returns 0 once `job` has run, the scope's error, or -EAGAIN if no thread can be started. A caller
 * that owns a resource meanwhile must push a teardown handler for it. */
int weft_run_blocking(weft_pool_id pool_id, weft_blocking_job *job);

#endif
