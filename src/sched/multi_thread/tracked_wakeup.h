/* A tracked wake-up is one that other waiters depend on, such as the turn to take a mutex. If its
 * worker stalls before the fiber resumes, the monitor passes it on by calling `op->dequeue`.
 *
 * While it is tracked, `op->waiter.data` is the worker whose list has `op->waiter.link`. It changes
 * under that list's lock, except in the monitor's last step:
 *
 *      fiber, on resuming                   monitor
 *   1. under the lock, unlink the        1. under the lock, unlink an operation, and store `op` in
 *      operation if it is still there       `data`
 *   2. acquire `data` until it is null   2. call `op->dequeue`, and release null to `data`
 *
 * tracked_wakeup.pml models this protocol. */
#ifndef WEFT_SCHED_MULTI_THREAD_TRACKED_WAKEUP_H
#define WEFT_SCHED_MULTI_THREAD_TRACKED_WAKEUP_H

#include "fiber/scheduler_interface.h"

/* The monitor's side. fiber/scheduler_interface.h declares the other. */
void weft_relay_wakeups(weft_worker *worker);

#endif
