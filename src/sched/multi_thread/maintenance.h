/* What a worker does between fibers: remote wake-ups, timers, I/O, aging and scavenging. Only its
 * own thread calls these. */
#ifndef WEFT_SCHED_MULTI_THREAD_MAINTENANCE_H
#define WEFT_SCHED_MULTI_THREAD_MAINTENANCE_H

#include "fiber/scheduler_interface.h"

/* Drains the remote queue. If the budget is exhausted, also does the rest and renews it, and
 * returns true. */
bool weft_run_maintenance(weft_worker *worker);

/* Counts a yield that is not inline, and makes runnable whatever is due. */
void weft_run_yield_maintenance(weft_worker *worker);

/* Drains the remote queue and does whatever is due by `now`, regardless of the budget. */
void weft_process_events(weft_worker *worker, int64_t now);

/* When weft_process_events next has something to do, apart from wake-ups and I/O. */
int64_t weft_get_next_event_time(weft_worker *worker);

/* Carries out a weft_sched_cancel that no other thread has. The monitor may call this one too. */
void weft_run_pending_cancel(weft_sched *sched);

#endif
