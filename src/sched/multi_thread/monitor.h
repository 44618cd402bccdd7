/* The monitor is one thread for each scheduler. It samples the workers, and finds those that are
 * stalled: one fiber has held the thread for a whole period, by computing or by blocking in a
 * system call. stall_recovery.c then serves such a worker, and spare_pool.c adds threads.
 *
 * It reads a worker's progress without synchronisation. A false stall costs only time, because
 * everything that it does to a worker, any external thread may do at any time. */
#ifndef WEFT_SCHED_MULTI_THREAD_MONITOR_H
#define WEFT_SCHED_MULTI_THREAD_MONITOR_H

#include "fiber/scheduler_interface.h"

/* From any thread. Does nothing if the thread exists, or the scheduler has been stopped. */
int weft_start_monitor(weft_sched *sched);

/* Does not wait. Safe in a signal handler. */
void weft_stop_monitor(weft_sched *sched);

/* After the stop. Also joins the threads of the spare workers. */
void weft_join_monitor(weft_sched *sched);

#endif
