/* A spare worker's life cycle, and its own part in it.
 *
 *               monitor             monitor            worker           monitor
 *    NO_THREAD ────────▶ IN_SERVICE ◀──────▶ DISMISSED ───────▶ RETIRED ────────▶ NO_THREAD
 *
 * In service, it is like any other worker. Once dismissed, it steals nothing, and sends each fiber
 * that may move to a regular worker. It retires when it has been idle and no fiber belongs to it,
 * so a fiber that is bound to its thread never loses that.
 *
 * Both ways out of DISMISSED are a compare-and-swap of `status`, so only one is taken. The status
 * orders nothing: a notification follows each of the monitor's changes, and the monitor joins a
 * thread before it starts the next. spare_worker.pml models this. */
#ifndef WEFT_SCHED_MULTI_THREAD_SPARE_WORKER_H
#define WEFT_SCHED_MULTI_THREAD_SPARE_WORKER_H

#include "fiber/scheduler_interface.h"

/* For a dismissed worker that is idle. Parks it once, and may then set `has_retired`. */
void weft_park_dismissed_worker(weft_worker *worker);

#endif
