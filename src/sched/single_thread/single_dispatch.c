/* Applies the policy of run_queue.h to the one worker. */
#include "sched/single_thread/fiber_arena.h"

WEFT_LINK_ON_USE(weft_cancel_all_fibers);
WEFT_LINK_ON_USE(weft_yield_with_tasks);

static void handle_notification(weft_worker *worker)
{
    weft_sched *sched = &weft_global_scheduler;
    if (weft_is_stopped(&sched->flags)) {
        worker->is_stopping = true;
        worker->head.thread.budget = WEFT_BUDGET_EXHAUSTED;
    }
    weft_run_queue_mark_queued_work(&worker->head.run_queue);
    if (weft_take_pending_cancel(&sched->flags))
        weft_cancel_all_fibers(sched);
    weft_os_run_periodic_hook();
    if (worker->timers.first)
        weft_schedule_clock_check(worker);
}

static void enqueue_woken(weft_worker *worker, weft_fiber *fiber)
{
    weft_enqueue_local(worker, fiber, false);
}

void weft_detail_drain_remote_queue(void)
{
    weft_worker *worker = weft_get_only_worker();
    if (!weft_remote_queue_is_empty(&worker->head.remote_queue) &&
        weft_remote_queue_drain(&worker->head.remote_queue, worker, enqueue_woken))
        handle_notification(worker);
}

void weft_process_events(weft_worker *worker, int64_t now)
{
    weft_detail_drain_remote_queue();
    weft_timer_list_fire_due(&worker->timers, now);
}

void weft_poll_worker(weft_worker *worker)
{
    weft_process_events(worker, worker->timers.first ? weft_os_get_time() : 0);
}

static void run_maintenance(weft_worker *worker)
{
    weft_run_queue *run_queue = &worker->head.run_queue;
    weft_detail_drain_remote_queue();
    if (worker->head.thread.budget >= 0)
        return;
    weft_os_run_periodic_hook();
    if (worker->timers.first) {
        int64_t now = weft_os_get_time();
        weft_budget_adapt(&worker->budget_controller, now);
        weft_process_events(worker, now);
    } else {
        weft_budget_ignore_clock(&worker->budget_controller);
    }
    unsigned length = worker->spawn_queue.length;
    if (run_queue->has_queued_work &&
        weft_run_queue_advance_aging(
            run_queue, (weft_steal_queue_summary){.length = length, .has_nested = length}))
        weft_spawn_queue_age(&worker->spawn_queue);
    weft_run_queue_end_maintenance(run_queue);
    worker->head.thread.budget =
        worker->is_stopping ? WEFT_BUDGET_EXHAUSTED : worker->budget_controller.size - 1;
}

weft_execution_context *weft_pick_next_slow(weft_worker *worker, bool is_maintenance_due)
{
    weft_run_queue *run_queue = &worker->head.run_queue;
    weft_spawn_queue *spawn_queue = &worker->spawn_queue;
    if (is_maintenance_due)
        run_maintenance(worker);
    if (worker->is_stopping)
        return &worker->scheduler_context.execution;
    if (weft_run_queue_is_steal_queue_next(run_queue)) {
        weft_fiber *fiber = weft_spawn_queue_pop(spawn_queue);
        run_queue->was_just_aged = false;
        weft_run_queue_release_deferred(run_queue, weft_spawn_queue_get_oldest_epoch(spawn_queue));
        weft_run_queue_record_take(run_queue, !weft_spawn_queue_is_empty(spawn_queue), false);
        if (fiber) {
            weft_start_fiber(fiber);
            return &fiber->execution;
        }
    }
    weft_execution_context *next = weft_run_queue_pick_local(run_queue);
    return next ? next : &worker->scheduler_context.execution;
}

void weft_requeue_at_tail(weft_worker *worker, weft_fiber *self)
{
    weft_run_queue *run_queue = &worker->head.run_queue;
    if (run_queue->has_queued_work)
        weft_run_queue_push_deferred(run_queue, self, weft_spawn_queue_age(&worker->spawn_queue));
    else
        weft_enqueue_local(worker, self, false);
}

static weft_execution_context *switch_directly(weft_worker *worker, weft_fiber *fiber)
{
    if (weft_consume_budget(&worker->head))
        return &fiber->execution;
    run_maintenance(worker);
    switch (
        weft_run_queue_decide_direct_switch(&worker->head.run_queue, true, worker->is_stopping)) {
    case WEFT_SWITCH_DIRECTLY:
        return &fiber->execution;
    case WEFT_ENQUEUE_LOCALLY:
        weft_enqueue_local(worker, fiber, false);
        break;
    case WEFT_REQUEUE_AT_TAIL:
        weft_requeue_at_tail(worker, fiber);
        break;
    }
    return weft_pick_next_slow(worker, false);
}

weft_execution_context *weft_yield_if_budget_exhausted(weft_worker *worker)
{
    weft_execution_context *running = worker->head.thread.running;
    if (!running->is_fiber)
        return nullptr;
    bool is_monopolized = weft_run_queue_is_monopolized(&worker->head.run_queue);
    run_maintenance(worker);
    if (!worker->is_stopping && !(is_monopolized && weft_has_runnable_fibers(worker)))
        return nullptr;
    weft_enqueue_local(worker, weft_execution_to_fiber(running), false);
    return weft_pick_next(worker);
}

weft_execution_context *weft_detail_yield(void)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    weft_execution_context *running = thread->running;
    if (!running->is_fiber) {
        if (thread->is_worker)
            weft_fatal("weft_yield", "a commit callback cannot yield");
        return nullptr;
    }
    weft_worker *worker = weft_thread_to_worker(thread);
    if (thread->tasks.newest)
        return weft_yield_with_tasks();
    if (!weft_consume_budget(&worker->head))
        run_maintenance(worker);
    else
        weft_poll_worker(worker);
    if (!weft_has_runnable_fibers(worker) && !worker->is_stopping)
        return nullptr;
    weft_requeue_at_tail(worker, weft_execution_to_fiber(running));
    weft_execution_context *next = weft_pick_next_slow(worker, false);
    return next != running ? next : nullptr;
}

void weft_run_fibers(weft_worker *worker)
{
    weft_execution_context *self = &worker->scheduler_context.execution;
    for (weft_fiber *fiber = nullptr;;) {
        weft_execution_context *next =
            fiber ? switch_directly(worker, fiber) : weft_pick_next(worker);
        if (next == self)
            return;
        weft_detail_switch_fibers(&worker->head.thread, self, next);
        weft_post_switch_callback callback = worker->post_switch_callback;
        if (!callback)
            return;
        worker->post_switch_callback = nullptr;
        fiber = callback(worker, worker->post_switch_fiber);
    }
}
