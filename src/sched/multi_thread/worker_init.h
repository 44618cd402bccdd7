/* A regular worker is initialised with its scheduler, and a spare one when it is first needed. */
#ifndef WEFT_SCHED_MULTI_THREAD_WORKER_INIT_H
#define WEFT_SCHED_MULTI_THREAD_WORKER_INIT_H

#include "sched/scheduler.h"

/* False when memory has run out. The worker then owns nothing. */
bool weft_init_worker(weft_sched *sched, unsigned index);

#endif
