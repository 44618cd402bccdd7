/* Returns the pages below the stack pointer of a fiber that has long been parked to the system. */
#ifndef WEFT_SCHED_MULTI_THREAD_STACK_TRIMMER_H
#define WEFT_SCHED_MULTI_THREAD_STACK_TRIMMER_H

#include "sched/multi_thread/fiber_pool.h"

/* Owned by its worker. A pass examines every slab, in several steps. */
typedef struct {
    int64_t due_time;         /* of the next step; WEFT_NEVER if there is nothing to trim */
    uintptr_t activity_count; /* the worker's, when the last pass began */
    weft_fiber_slab *slab;    /* where the pass continues; null between passes */
    unsigned fiber_index;     /* in `slab` */
    unsigned used_slab_count; /* in this pass, or the last */
    unsigned backoff_shift;   /* grows with each pass that trims nothing */
    bool has_untrimmed_fibers;
} weft_stack_trimmer;

/* For a trimmer with no `due_time`: sets one if a fiber may have parked since the last pass. */
void weft_schedule_stack_trim(weft_worker *worker);

/* Performs one step. Call it once `now` has reached the trimmer's `due_time`. */
void weft_trim_idle_stacks(weft_worker *worker, int64_t now);

#endif
