/* Firmware's one scheduler and its one worker.
 *
 * Interrupt handlers, and on an RTOS other tasks, are its external threads. They touch only fibers'
 * state words, the remote queue, the scheduler's flags and what weft_spin_lock_irq guards, all with
 * interrupts masked. */
#ifndef WEFT_SCHED_SINGLE_THREAD_SINGLE_WORKER_H
#define WEFT_SCHED_SINGLE_THREAD_SINGLE_WORKER_H

#include "sched/budget.h"
#include "sched/remote_queue.h"
#include "sched/scheduler_flags.h"
#include "sched/single_thread/spawn_queue.h"
#include "sched/single_thread/timer_list.h"

struct weft_worker {
    weft_worker_head head;
    bool is_stopping;
    weft_post_switch_callback post_switch_callback;
    weft_fiber *post_switch_fiber;
    weft_budget_controller budget_controller;
    weft_spawn_queue spawn_queue;
    weft_timer_list timers;
    uintptr_t spawn_count, finish_count;
    weft_execution_context *free_fibers;
    weft_fiber scheduler_context; /* also the task of code outside any fiber */
};

struct weft_sched {
    weft_worker workers[1];
    weft_config config; /* `workers` is 0 while there is no scheduler */
    weft_scheduler_flags flags;
};

extern weft_sched weft_global_scheduler;

static inline weft_worker *weft_get_only_worker(void)
{
    return weft_global_scheduler.workers;
}

static inline unsigned weft_worker_get_index(const weft_worker *)
{
    return 0;
}

/* An interrupt handler returns before the code that it interrupted can free anything. */
static inline void weft_begin_external_call(weft_sched *) {}
static inline void weft_end_external_call(weft_sched *) {}

/* In fiber_arena.c. Calls `visit` on each fiber that is not FREE. */
void weft_for_each_fiber(weft_sched *sched, void (*visit)(weft_fiber *fiber, void *arg), void *arg);

/* In single_dispatch.c. */

/* From the scheduler context: runs fibers until that context is picked. */
void weft_run_fibers(weft_worker *worker);

/* Queues `self` behind every runnable fiber. */
void weft_requeue_at_tail(weft_worker *worker, weft_fiber *self);

void weft_process_events(weft_worker *worker, int64_t now);

static inline bool weft_is_inherited(const weft_sched *)
{
    return false; /* there is no fork */
}

#endif
