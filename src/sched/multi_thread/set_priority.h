/* Converts a public priority to a level. */
#ifndef WEFT_SCHED_MULTI_THREAD_SET_PRIORITY_H
#define WEFT_SCHED_MULTI_THREAD_SET_PRIORITY_H

#include "fiber/scheduler_interface.h"

/* For a valid `priority` that a fiber of `sched` is about to get. */
weft_level weft_resolve_priority(weft_sched *sched, weft_priority priority);

#endif
