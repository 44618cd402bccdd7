/* What the public scheduler calls, which both implementations share, need from each. Each also
 * defines weft_sched_new and weft_sched_next_deadline. Its worker header defines
 * weft_for_each_fiber, weft_worker_get_index, weft_begin_external_call, weft_end_external_call, and
 * a weft_sched with the fields `config`, `workers` and `flags`. */
#ifndef WEFT_SCHED_SCHEDULER_H
#define WEFT_SCHED_SCHEDULER_H

#include "fiber/scheduler_interface.h"
#include "sched/budget.h"

/* Lets the workers run fibers, starting a thread for each from `first_index` on that has none. */
int weft_start_workers(weft_sched *sched, unsigned first_index);

/* These two make the caller worker 0. The first returns as weft_sched_run does. The second gives
 * each runnable fiber one turn, and returns true if there is more to do at once. */
int weft_run_first_worker(weft_sched *sched);
bool weft_poll_first_worker(weft_sched *sched);

/* Stops the workers permanently, without waiting. Safe in a signal handler. */
void weft_stop_workers(weft_sched *sched);

/* For a stopped scheduler that nothing drives: abandons its fibers and frees it. */
void weft_destroy_scheduler(weft_sched *sched);

void weft_notify_all_workers(weft_sched *sched);

/* Never true while a fiber that was spawned before the call is unfinished. */
bool weft_have_all_fibers_finished(weft_sched *sched);

/* Cancels every root fiber that is already queued or started. In scheduler_cancel.c. */
void weft_cancel_all_fibers(weft_sched *sched);

extern const weft_fiber_ops weft_scheduler_fiber_ops;

/* For weft_sched_new. `head` must be zeroed. */
static inline void weft_init_worker_head(weft_worker_head *head, weft_fiber *scheduler_context,
                                         const weft_config *config)
{
    head->thread.running = &scheduler_context->execution;
    head->thread.fiber_ops = &weft_scheduler_fiber_ops;
    head->thread.budget = WEFT_BUDGET_EXHAUSTED;
    head->thread.is_worker = true;
    head->thread.switch_mode =
        config->shared_fp_modes ? WEFT_DETAIL_SWITCH_BARE : WEFT_DETAIL_SWITCH_FP_MODES;
    weft_run_queue_init(&head->run_queue, &head->thread);
}

#endif
