/* Creating, running and destroying the one scheduler. */
#include "context/coroutine.h"
#include "fiber/teardown.h"
#include "sched/single_thread/fiber_arena.h"

int weft_sched_new(weft_sched **out, const weft_config *config)
{
    weft_sched *sched = &weft_global_scheduler;
    if (!out)
        return -EINVAL;
    if (sched->config.workers)
        return -EBUSY;
    __builtin_memset(sched, 0, sizeof *sched);
    weft_config *resolved = &sched->config;
    if (config)
        *resolved = *config;
    resolved->stack_size = weft_stack_round_size(resolved->stack_size);
    int error = !resolved->stack_size || resolved->workers > 1 || resolved->max_workers > 1
                    ? -EINVAL
                : resolved->arena ? weft_arena_use(resolved->arena, resolved->arena_size)
                                  : 0;
    resolved->workers = resolved->max_workers = !error;
    if (error)
        return error;
    weft_worker *worker = sched->workers;
    weft_init_worker_head(&worker->head, &worker->scheduler_context, resolved);
    worker->head.remote_queue.word = WEFT_REMOTE_IN_EXTERNAL_LOOP;
    /* The scheduler context's stack is not weft's, so its canary check reads this word. */
    void **canary = &worker->scheduler_context.execution.stack.base;
    *canary = canary;
    *out = sched;
    return 0;
}

int weft_start_workers(weft_sched *, unsigned)
{
    return 0;
}

void weft_stop_workers(weft_sched *sched)
{
    weft_notify_worker(sched->workers);
}

bool weft_have_all_fibers_finished(weft_sched *sched)
{
    return sched->workers->finish_count == sched->workers->spawn_count;
}

/* Interrupts stay masked from the check into the wait, so one that arrives between them is still
 * pending and ends the wait. Under an RTOS, `on_wake` ends it. */
static void wait_for_interrupt(weft_worker *worker)
{
    uintptr_t saved_mask = weft_board_mask();
    if (!worker->head.remote_queue.word) {
        worker->head.remote_queue.word = WEFT_REMOTE_IN_EXTERNAL_LOOP;
        weft_board_idle(weft_timer_list_get_next_deadline(&worker->timers));
    }
    weft_board_unmask(saved_mask);
}

int weft_run_first_worker(weft_sched *sched)
{
    weft_worker *worker = sched->workers;
    weft_thread_state *previous = weft_swap_thread_state(&worker->head.thread);
    for (;;) {
        weft_run_fibers(worker);
        if (worker->is_stopping || weft_have_all_fibers_finished(sched))
            break;
        wait_for_interrupt(worker);
        weft_process_events(worker, weft_os_get_time());
    }
    weft_swap_thread_state(previous);
    weft_remote_queue_enter_external_loop(&worker->head.remote_queue);
    return weft_is_stopped(&sched->flags) ? -ECANCELED : 0;
}

static bool has_immediate_work(const weft_worker *worker)
{
    return weft_run_queue_has_started_fibers(&worker->head.run_queue) ||
           !weft_spawn_queue_is_empty(&worker->spawn_queue) ||
           weft_remote_queue_has_work(&worker->head.remote_queue);
}

/* One round is a yield by the scheduler context. */
bool weft_poll_first_worker(weft_sched *sched)
{
    weft_worker *worker = sched->workers;
    weft_thread_state *previous = weft_swap_thread_state(&worker->head.thread);
    weft_process_events(worker, weft_os_get_time());
    weft_requeue_at_tail(worker, &worker->scheduler_context);
    weft_run_fibers(worker);
    weft_os_run_periodic_hook();
    weft_swap_thread_state(previous);
    return !weft_remote_queue_enter_external_loop(&worker->head.remote_queue) ||
           has_immediate_work(worker);
}

int64_t weft_sched_next_deadline(weft_sched *sched)
{
    const weft_worker *worker = sched->workers;
    return has_immediate_work(worker) ? 0 : weft_timer_list_get_next_deadline(&worker->timers);
}

static void release_fiber_memory(weft_fiber *fiber, void *)
{
    weft_fiber_state state = weft_get_state(fiber);
    if (weft_is_started_state(state))
        weft_abandon_execution_context(&fiber->execution);
    if (weft_is_live_state(state))
        weft_release_stack(fiber);
    weft_free_cold_data(weft_get_cold_data(fiber));
}

void weft_destroy_scheduler(weft_sched *sched)
{
    weft_for_each_fiber(sched, weft_claim_for_teardown, nullptr);
    weft_for_each_fiber(sched, weft_dequeue_for_teardown, nullptr);
    weft_for_each_fiber(sched, release_fiber_memory, nullptr);
    weft_global_arena.permanent_start = weft_global_arena.end;
    sched->config.workers = 0;
}
