#include "sched/multi_thread/maintenance.h"

#include "fiber/sleep.h"
#include "sched/multi_thread/activity.h"
#include "sched/multi_thread/enqueue.h"
#include "sched/multi_thread/scavenger.h"
#include "sched/multi_thread/stack_binding.h"
#include "sched/multi_thread/steal.h"

/* A poll that wakes this many fibers has taken long enough to justify reading the clock again. */
constexpr unsigned LONG_POLL_WAKE_COUNT = 8;

/* The fibers that one poll woke usually all run before the next, and so stay one batch. */
constexpr int64_t POLL_DELAY_PER_WAKE = 500;

/* Polls that wake no fiber become less frequent, since each costs 2% of a period. */
constexpr int64_t POLL_DELAY_INCREMENT = 10 * WEFT_US;
constexpr int64_t MAX_POLL_DELAY = 150 * WEFT_US;

constexpr unsigned MEMORY_CHECK_PERIOD = 8; /* in maintenance runs */

/* Taking each lock makes the fibers that are already queued visible to the scan. */
void weft_run_pending_cancel(weft_sched *sched)
{
    if (!weft_take_pending_cancel(&sched->flags))
        return;
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++) {
        for (weft_level level = 0; level < WEFT_LEVEL_COUNT; level++) {
            weft_steal_queue_lock(weft_get_steal_queue(&sched->workers[i], level));
            weft_steal_queue_unlock(weft_get_steal_queue(&sched->workers[i], level));
        }
    }
    weft_cancel_all_fibers(sched);
}

static void requeue_from_list(weft_worker *worker, weft_level level, weft_execution_context **link,
                              weft_execution_context ***tail)
{
    while (*link) {
        if (weft_select_level(worker, weft_execution_to_fiber(*link)) == level) {
            link = &(*link)->next;
            continue;
        }
        weft_add_started_count(weft_get_run_queue(worker, level), -1U);
        weft_enqueue_local_slow(worker, weft_execution_to_fiber(weft_queue_pop(link, tail)));
    }
}

/* Moves each fiber of the private queues that is in the wrong level. */
static void requeue_by_priority(weft_worker *worker)
{
    weft_activate_priorities(worker);
    for (weft_level level = 0; level < WEFT_LEVEL_COUNT; level++) {
        weft_run_queue *queue = weft_get_run_queue(worker, level);
        requeue_from_list(worker, level, &queue->local_head, &queue->local_tail);
        requeue_from_list(worker, level, &queue->deferred_head, &queue->deferred_tail);
    }
}

static void handle_requests(weft_worker *worker)
{
    worker->is_dismissed = weft_load(&worker->spare.status, RELAXED) == WEFT_SPARE_DISMISSED;
    if (!worker->is_dismissed)
        worker->spare.retire_delay = 0;
    unsigned requests =
        weft_load(&worker->requests, RELAXED) ? weft_exchange(&worker->requests, 0, ACQUIRE) : 0;
    if (requests & WEFT_REQUEST_REQUEUE)
        requeue_by_priority(worker);
    if (requests & WEFT_REQUEST_STEAL)
        weft_steal_from_stalled_workers(worker);
    weft_update_delay_sample(worker);
}

static void handle_notification(weft_worker *worker)
{
    weft_sched *sched = worker->sched;
    weft_run_queue_mark_queued_work(&worker->head.run_queue);
    for (weft_level level = 1; level < weft_count_used_levels(sched); level++) {
        if (weft_steal_queue_get_length(weft_get_steal_queue(worker, level)))
            weft_run_queue_mark_queued_work(weft_open_run_queue(worker, level));
    }
    worker->io.next_poll_time = 0;
    if (weft_is_stopped(&sched->flags)) {
        worker->is_stopping = true;
        worker->head.thread.budget = worker->priorities.budget = WEFT_BUDGET_EXHAUSTED;
    }
    handle_requests(worker);
    weft_run_pending_cancel(sched);
    weft_retry_stack_allocation(worker);
    weft_check_idle_memory(worker);
    if (!weft_timer_wheel_is_empty(&worker->timer_wheel))
        weft_schedule_clock_check(worker);
}

static void enqueue_received(weft_worker *worker, weft_fiber *fiber)
{
    weft_add_single_writer(&worker->counters.receive_count, 1, RELAXED);
    if (fiber->is_migratable)
        weft_stop_sleep_timer(fiber);
    weft_enqueue_local(worker, fiber, false);
}

static void drain_remote_queue(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    if (weft_remote_queue_is_empty(&worker->head.remote_queue))
        return;
    worker->io.was_last_work_io = false;
    if (weft_remote_queue_drain(&worker->head.remote_queue, worker, enqueue_received))
        handle_notification(worker);
}

static void poll_reactor(weft_worker *worker, int64_t now)
{
    weft_io_state *io = &worker->io;
    unsigned wake_count = io->reactor->ops->poll(io->reactor);
    if (wake_count >= LONG_POLL_WAKE_COUNT)
        now = weft_os_get_time();
    io->was_last_work_io |= wake_count > 0;
    int64_t delay =
        wake_count ? wake_count * POLL_DELAY_PER_WAKE : io->poll_delay + POLL_DELAY_INCREMENT;
    io->poll_delay =
        weft_load(&worker->sched->uses_priorities, RELAXED) ? 0 : WEFT_MIN(delay, MAX_POLL_DELAY);
    weft_defer_io_poll(worker, now + io->poll_delay);
    /* Time spent parked or in the kernel says nothing about how long fibers run. */
    weft_budget_skip_time(&worker->budget_controller, now);
}

void weft_process_events(weft_worker *worker, int64_t now)
{
    drain_remote_queue(worker);
    worker->debug.is_processing_events = true;
    if (weft_needs_io_poll(&worker->io) && now >= worker->io.next_poll_time) {
        int saved_errno = weft_os_save_errno();
        poll_reactor(worker, now);
        weft_os_restore_errno(saved_errno);
    }
    if (!weft_timer_wheel_is_empty(&worker->timer_wheel))
        weft_timer_wheel_advance(&worker->timer_wheel, now);
    worker->debug.is_processing_events = false;
    if (now >= worker->scavenger.due_time)
        weft_scavenge(worker, now);
}

void weft_poll_worker(weft_worker *worker)
{
    weft_timer_wheel *wheel = &worker->timer_wheel;
    drain_remote_queue(worker);
    if (!weft_timer_wheel_is_empty(wheel) &&
        weft_is_deadline_passed(weft_load(&wheel->min_deadline, RELAXED)) &&
        weft_is_deadline_passed(weft_timer_wheel_get_next_time(wheel)))
        weft_timer_wheel_advance(wheel, weft_os_get_time());
}

int64_t weft_get_next_event_time(weft_worker *worker)
{
    int64_t timer_time = weft_timer_wheel_get_next_time(&worker->timer_wheel);
    return WEFT_MIN(timer_time, worker->scavenger.due_time);
}

static bool needs_clock(const weft_worker *worker)
{
    return !weft_timer_wheel_is_empty(&worker->timer_wheel) || weft_needs_io_poll(&worker->io);
}

/* The readings continue while timers are added and removed again, since each first reading costs a
 * maintenance run. */
static void check_clock(weft_worker *worker)
{
    bool was_clock_required = worker->budget_controller.was_clock_required;
    worker->budget_controller.was_clock_required = false;
    if (!was_clock_required && !needs_clock(worker)) {
        weft_budget_ignore_clock(&worker->budget_controller);
        return;
    }
    int64_t now = weft_os_get_time();
    weft_budget_adapt(&worker->budget_controller, now);
    weft_process_events(worker, now);
}

WEFT_NOINLINE static void check_memory(weft_worker *worker)
{
    weft_check_idle_memory(worker);
    if (weft_is_deadline_passed(worker->scavenger.due_time))
        weft_process_events(worker, weft_os_get_time());
}

static void age_steal_queue(weft_run_queue *run_queue, weft_steal_queue *queue)
{
    weft_steal_queue_enter(queue);
    if (weft_run_queue_advance_aging(run_queue, weft_steal_queue_summarize(queue)))
        weft_steal_queue_age(queue);
    weft_steal_queue_leave(queue);
}

static void renew_budget(weft_worker *worker)
{
    weft_priority_state *priorities = &worker->priorities;
    if (WEFT_UNLIKELY(priorities->is_active))
        priorities->is_active =
            weft_may_have_priority_work(worker) ||
            weft_get_level(weft_execution_to_fiber(worker->head.thread.running));
    priorities->budget = worker->is_stopping || weft_is_deterministic(worker)
                             ? WEFT_BUDGET_EXHAUSTED
                             : worker->budget_controller.size - 1;
    worker->head.thread.budget = priorities->is_active ? WEFT_BUDGET_EXHAUSTED : priorities->budget;
    /* An inline yield cannot read the clock, so there is none while a timer or I/O is pending. */
    worker->head.run_queue.must_yield_read_clock = worker->budget_controller.last_time;
    weft_update_delay_sample(worker);
}

bool weft_run_maintenance(weft_worker *worker)
{
    drain_remote_queue(worker);
    if (worker->head.thread.budget >= 0)
        return false;
    if (WEFT_UNLIKELY(worker->priorities.is_active) && --worker->priorities.budget >= 0) {
        worker->head.thread.budget = WEFT_BUDGET_EXHAUSTED;
        if (needs_clock(worker))
            weft_process_events(worker, weft_os_get_time());
        weft_update_delay_sample(worker);
        return false;
    }
    weft_update_bias(&worker->steal_queue.bias, &worker->steal_queue.lock);
    if (worker->counters.maintenance_count % MEMORY_CHECK_PERIOD == 0)
        check_memory(worker);
    check_clock(worker);
    for (weft_level level = 0; level < weft_count_active_levels(worker); level++) {
        if (weft_get_run_queue(worker, level)->has_queued_work)
            age_steal_queue(weft_get_run_queue(worker, level), weft_get_steal_queue(worker, level));
    }
    weft_run_queue_end_maintenance(&worker->head.run_queue);
    weft_add_single_writer(&worker->counters.maintenance_count, 1, RELAXED);
    renew_budget(worker);
    return true;
}

void weft_run_yield_maintenance(weft_worker *worker)
{
    worker->head.yield_count++;
    bool has_read_clock = !weft_consume_budget(&worker->head) &&
                          (weft_run_maintenance(worker) || worker->priorities.is_active);
    if (!has_read_clock && needs_clock(worker))
        weft_process_events(worker, weft_os_get_time());
}
