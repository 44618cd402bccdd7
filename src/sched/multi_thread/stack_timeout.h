/* Ends the fibers of a stack wait queue for which no stack is likely to become free. */
#ifndef WEFT_SCHED_MULTI_THREAD_STACK_TIMEOUT_H
#define WEFT_SCHED_MULTI_THREAD_STACK_TIMEOUT_H

#include "fiber/fiber.h"

/* How long a queue must have started no fiber before any of its fibers fails. */
constexpr int64_t WEFT_STACK_WAIT_TIMEOUT = 2 * WEFT_SEC;

/* For a queue that has timed out. A fiber exits with -ENOMEM, without running, if a joiner, a
 * waiter or a scope receives that error, and either it is cancelled or nearly every stack belongs
 * to a fiber that waits for others to exit. True if any fiber did. */
bool weft_fail_stack_waiters(weft_worker *worker);

#endif
