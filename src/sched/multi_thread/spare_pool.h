/* How many spare workers the monitor keeps in service. spare_worker.h gives their life cycle.
 *
 * A worker that is blocked uses no CPU, so a spare one replaces it. Workers that compute are not
 * replaced: a spare one is added only once they have left none that switches. */
#ifndef WEFT_SCHED_MULTI_THREAD_SPARE_POOL_H
#define WEFT_SCHED_MULTI_THREAD_SPARE_POOL_H

#include "sched/multi_thread/stall_recovery.h"

/* The monitor's own. It begins zeroed. */
typedef struct {
    unsigned in_service_count;
    int64_t last_needed_time;
    int64_t next_start_time;
} weft_spare_pool;

/* Adds at most one spare worker, and returns true if it did. */
bool weft_adjust_spare_pool(weft_spare_pool *pool, weft_sched *sched,
                            const weft_stall_report *report, int64_t now);

/* For a stopped scheduler, once the monitor has exited. */
void weft_join_spare_threads(weft_sched *sched);

#endif
