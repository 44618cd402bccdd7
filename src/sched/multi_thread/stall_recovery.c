#include "sched/multi_thread/stall_recovery.h"

#include "fiber/sleep.h"
#include "sched/multi_thread/enqueue.h"
#include "sched/multi_thread/maintenance.h"
#include "sched/multi_thread/parking.h"
#include "sched/multi_thread/steal.h"
#include "sched/multi_thread/task_stealing.h"
#include "sched/multi_thread/tracked_wakeup.h"

/* A sender sets `has_migratable` after it has added its fiber, so none is overlooked. The others
 * are sent again in their order. */
static void move_remote_fibers_to_steal_queue(weft_worker *worker)
{
    weft_remote_queue *queue = &worker->head.remote_queue;
    if (!weft_load(&queue->has_migratable, RELAXED) ||
        !weft_exchange(&queue->has_migratable, false, ACQUIRE))
        return;
    uintptr_t word = weft_fetch_and(&queue->word, WEFT_REMOTE_FLAG_MASK, ACQUIRE);
    for (weft_execution_context *execution = weft_remote_word_to_fifo_list(word), *newer; execution;
         execution = newer) {
        newer = execution->next;
        weft_fiber *fiber = weft_execution_to_fiber(execution);
        weft_fetch_sub(&worker->activity.send_count, 1, RELAXED);
        if (fiber->is_migratable) {
            weft_stop_sleep_timer(fiber);
            weft_post_to_steal_queue(worker, fiber, WEFT_LANE_MIGRATABLE);
        } else {
            weft_send_to_worker(worker, fiber);
        }
    }
}

static unsigned count_pushes(weft_worker *worker)
{
    unsigned push_count = 0;
    for (weft_level level = 0; level < WEFT_LEVEL_COUNT; level++)
        push_count += weft_load(&weft_get_steal_queue(worker, level)->push_count, RELAXED);
    return push_count;
}

/* True if that added a fiber to one of its steal queues. */
static bool serve_worker(weft_worker *worker)
{
    unsigned push_count = count_pushes(worker);
    weft_run_pending_cancel(worker->sched);
    if (!weft_timer_wheel_is_empty(&worker->timer_wheel))
        weft_timer_wheel_advance(&worker->timer_wheel, weft_os_get_time());
    weft_reactor *reactor = weft_load(&worker->io.reactor, ACQUIRE);
    if (reactor)
        reactor->ops->poll_readiness(reactor);
    move_remote_fibers_to_steal_queue(worker);
    weft_relay_wakeups(worker);
    return count_pushes(worker) != push_count;
}

/* Asking the system is slow, so the interval doubles. */
static void check_if_blocked(weft_worker *worker)
{
    weft_stall_state *stall = &worker->stall;
    if (stall->is_blocked || stall->duration < stall->next_blocked_check)
        return;
    stall->next_blocked_check = 2 * stall->duration;
    stall->is_blocked = weft_os_is_thread_blocked(weft_load(&worker->system_thread.id, RELAXED));
}

/* The tasks of a worker that computes are left to idle workers, since a spare one would only
 * compete with it for a CPU. */
static void promote_tasks_if_blocked(weft_worker *worker)
{
    if (!weft_may_have_tasks(worker))
        return;
    check_if_blocked(worker);
    if (worker->stall.is_blocked)
        weft_promote_blocked_tasks(worker);
}

static bool is_in_service(const weft_worker *worker)
{
    return !weft_is_spare(worker) ||
           weft_load(&worker->spare.status, RELAXED) == WEFT_SPARE_IN_SERVICE;
}

/* A worker that has fibers of its own would otherwise never steal. */
static void ask_workers_to_steal(weft_sched *sched, unsigned worker_count)
{
    for (unsigned i = 0; i < worker_count; i++) {
        if (is_in_service(&sched->workers[i]) && !weft_is_stalled(&sched->workers[i]))
            weft_send_request(&sched->workers[i], WEFT_REQUEST_STEAL);
    }
}

weft_stall_report weft_serve_stalled_workers(weft_sched *sched, unsigned worker_count)
{
    weft_stall_report report = {.shortest_stall = WEFT_NEVER};
    weft_stealable_work work = WEFT_NO_WORK;
    for (unsigned i = 0; i < worker_count; i++) {
        weft_worker *worker = &sched->workers[i];
        if (!weft_is_stalled(worker)) {
            report.unstalled_count += is_in_service(worker);
            continue;
        }
        promote_tasks_if_blocked(worker);
        report.has_woken_migratable |= serve_worker(worker);
        weft_stealable_work own_work =
            weft_count_queued_fibers(worker, weft_count_used_levels(sched))
                ? weft_find_stealable_work(worker)
                : WEFT_NO_WORK;
        work = WEFT_MAX(work, own_work);
    }
    for (unsigned i = 0; i < worker_count; i++) {
        weft_worker *worker = &sched->workers[i];
        if (!weft_is_stalled(worker) || !is_in_service(worker))
            continue;
        if (work || report.has_woken_migratable)
            check_if_blocked(worker);
        report.blocked_count += worker->stall.is_blocked;
        report.shortest_stall = WEFT_MIN(report.shortest_stall, worker->stall.duration);
    }
    if (work && weft_load(&sched->idle_list.counts, RELAXED)) {
        weft_announce_work(sched);
    } else if (work) {
        ask_workers_to_steal(sched, worker_count);
        report.has_waiting_started = work == WEFT_STARTED_WORK;
        report.has_waiting_unstarted = work == WEFT_UNSTARTED_WORK;
    }
    return report;
}
