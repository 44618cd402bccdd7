/* The control words of a scheduler. Each is atomic and rarely written; a writer notifies the
 * workers afterwards, which orders the store before their loads. */
#ifndef WEFT_SCHED_SCHEDULER_FLAGS_H
#define WEFT_SCHED_SCHEDULER_FLAGS_H

#include "base/base.h"

/* What is driving worker 0. */
typedef enum : unsigned {
    WEFT_DRIVER_NONE,
    WEFT_DRIVER_RUN,    /* weft_sched_run */
    WEFT_DRIVER_POLL,   /* weft_sched_poll */
    WEFT_DRIVER_THREAD, /* weft_sched_start */
} weft_driver;

/* `spawn_error_flags` is the WEFT_STOPPED bit, plus WEFT_STACKS_EXHAUSTED times the number of
 * workers that lack stacks. */
typedef enum : unsigned { WEFT_STOPPED = 1, WEFT_STACKS_EXHAUSTED = 2 } weft_spawn_error_flag;

typedef struct {
    unsigned driver;
    unsigned spawn_error_flags;
    unsigned is_cancelled;
    unsigned has_pending_cancel; /* the first worker to clear it cancels every fiber */
} weft_scheduler_flags;

static inline bool weft_is_stopped(const weft_scheduler_flags *flags)
{
    return weft_load(&flags->spawn_error_flags, RELAXED) & WEFT_STOPPED;
}

static inline bool weft_take_pending_cancel(weft_scheduler_flags *flags)
{
    return weft_load(&flags->has_pending_cancel, RELAXED) &&
           weft_exchange(&flags->has_pending_cancel, 0, ACQUIRE);
}

#endif
