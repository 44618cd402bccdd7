/* What the monitor does for a stalled worker, so that only the fibers that are bound to its thread
 * wait: it fires the timers, polls the reactor, passes on tracked wake-ups, and has other workers
 * take the queued fibers. It acts as an external thread, under the locks that one would take.
 * stall_recovery.pml models its access to the remote queue. */
#ifndef WEFT_SCHED_MULTI_THREAD_STALL_RECOVERY_H
#define WEFT_SCHED_MULTI_THREAD_STALL_RECOVERY_H

#include "fiber/scheduler_interface.h"

typedef struct {
    /* Among the regular workers and the spare ones in service. */
    unsigned unstalled_count;
    unsigned blocked_count;
    int64_t shortest_stall;

    bool has_woken_migratable;
    /* The fibers that stalled workers hold, and that no idle worker is about to take. */
    bool has_waiting_started, has_waiting_unstarted;
} weft_stall_report;

weft_stall_report weft_serve_stalled_workers(weft_sched *sched, unsigned worker_count);

#endif
