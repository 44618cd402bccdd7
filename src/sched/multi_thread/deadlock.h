/* Detects that no fiber of a scheduler can ever run again. */
#ifndef WEFT_SCHED_MULTI_THREAD_DEADLOCK_H
#define WEFT_SCHED_MULTI_THREAD_DEADLOCK_H

#include "fiber/fiber.h"

/* Changes whenever a worker leaves the idle list. */
unsigned weft_get_idle_removal_count(weft_sched *sched);

/* For worker 0 while it is on the idle list. `removal_count` is an earlier result of the above. */
bool weft_is_deadlocked(weft_sched *sched, unsigned removal_count);

#endif
