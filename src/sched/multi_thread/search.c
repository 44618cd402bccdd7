#include "sched/multi_thread/search.h"

#include "sched/multi_thread/activity.h"
#include "sched/multi_thread/deadlock.h"
#include "sched/multi_thread/maintenance.h"
#include "sched/multi_thread/parking.h"
#include "sched/multi_thread/scavenger.h"
#include "sched/multi_thread/spare_worker.h"
#include "sched/multi_thread/steal.h"

/* A reply from another CPU often arrives within this many pauses, before a search would pay. */
constexpr unsigned PAUSES_BEFORE_SEARCH = 48;
constexpr unsigned PAUSES_PER_CLOCK_READ = 8;

/* A search lasts about as long as a wake-up takes, or longer while that has been finding work. */
constexpr int64_t MIN_SEARCH_DURATION = 6 * WEFT_US;
constexpr int64_t MAX_SEARCH_DURATION = 60 * WEFT_US;
constexpr int64_t FIRST_STEAL_INTERVAL = WEFT_US;

/* While other workers create work and finish it before it becomes stealable, one searcher checks at
 * this interval. That costs them less than waking an idle worker for each spawn. */
constexpr int64_t LAST_SEARCHER_INTERVAL = 200 * WEFT_US;

constexpr int64_t MAX_YIELD_DURATION = 200 * WEFT_US;
constexpr int64_t SLOW_YIELD_PENALTY = 32;

constexpr int64_t MIN_DEADLOCK_CHECK_INTERVAL = 20 * WEFT_MS;
constexpr int64_t MAX_DEADLOCK_CHECK_INTERVAL = 250 * WEFT_MS;

static bool spin_for_remote_work(const weft_remote_queue *queue, unsigned pause_count)
{
    while (weft_remote_queue_is_empty(queue)) {
        if (!pause_count--)
            return false;
        weft_arch_relax();
    }
    return true;
}

/* A yield reaches a waker on the same CPU several times faster than a park does. But if a busy
 * process is there too, it costs the rest of a time slice, and is then not tried for a while. */
static bool yield_for_remote_work(weft_worker *worker)
{
    int64_t start_time = weft_os_get_real_time();
    if (start_time < worker->idle.next_yield_time)
        return false;
    weft_os_yield_thread();
    int64_t duration = weft_os_get_real_time() - start_time;
    if (duration > MAX_YIELD_DURATION)
        worker->idle.next_yield_time = start_time + SLOW_YIELD_PENALTY * duration;
    return !weft_remote_queue_is_empty(&worker->head.remote_queue);
}

/* Such a worker does not spin, which would only burn the time between packets. */
static bool is_io_bound(const weft_io_state *io)
{
    return weft_needs_io_poll(io) && io->was_last_work_io;
}

/* A check that finds no deadlock examines no queue, so it cannot hide a lost wake-up. */
static weft_idle_result park_and_detect_deadlock(weft_worker *worker, int64_t deadline)
{
    for (int64_t interval = MIN_DEADLOCK_CHECK_INTERVAL;;
         interval = WEFT_MIN(2 * interval, MAX_DEADLOCK_CHECK_INTERVAL)) {
        unsigned removal_count = weft_get_idle_removal_count(worker->sched);
        int64_t check_time = weft_os_get_time() + interval;
        if (weft_park_worker(worker, WEFT_MIN(deadline, check_time)) || deadline <= check_time)
            return WEFT_IDLE_RETRY;
        if (weft_is_deadlocked(worker->sched, removal_count))
            return WEFT_IDLE_DEADLOCKED;
    }
}

static void notify_driver_if_all_finished(weft_sched *sched)
{
    if (weft_have_all_fibers_finished(sched) &&
        weft_load(&sched->flags.driver, RELAXED) != WEFT_DRIVER_THREAD)
        weft_notify_worker(&sched->workers[0]);
}

static weft_idle_result park_on_idle_list(weft_worker *worker, bool detects_termination)
{
    weft_sched *sched = worker->sched;
    if (!detects_termination)
        notify_driver_if_all_finished(sched);
    else if (weft_have_all_fibers_finished(sched))
        return WEFT_IDLE_ALL_FINISHED;
    int64_t deadline = weft_get_next_event_time(worker);
    if (detects_termination && weft_timer_wheel_is_empty(&worker->timer_wheel))
        return park_and_detect_deadlock(worker, deadline);
    weft_park_worker(worker, deadline);
    return WEFT_IDLE_RETRY;
}

/* The searcher's three steps in idle.h. */
static weft_idle_result stop_searching_and_park(weft_worker *worker, bool detects_termination,
                                                int64_t now)
{
    weft_idle_list *idle_list = &worker->sched->idle_list;
    weft_idle_state *idle = &worker->idle;
    weft_add_idle_worker(idle_list, idle);
    if (weft_have_others_stealable_work(worker) && weft_count_searchers(idle_list) == 0) {
        weft_remove_idle_worker(idle_list, idle);
        weft_begin_search(idle_list, idle);
        worker->io.was_last_work_io = false;
        return WEFT_IDLE_RETRY;
    }
    weft_idle_result result = park_on_idle_list(worker, detects_termination);
    weft_remove_idle_worker(idle_list, idle);
    bool was_woken_soon = !weft_remote_queue_is_empty(&worker->head.remote_queue) &&
                          weft_os_get_time() - now < 3 * MAX_SEARCH_DURATION;
    bool is_same_cpu = was_woken_soon && weft_was_woken_from_own_cpu(worker);
    idle->same_cpu_wake_count = is_same_cpu ? idle->same_cpu_wake_count + 1 : 0;
    idle->search_duration = was_woken_soon && !worker->sched->is_oversubscribed
                                ? MAX_SEARCH_DURATION
                                : idle->search_duration / 2;
    return result;
}

static bool has_own_work(weft_worker *worker)
{
    return weft_has_queued_fibers(worker) || worker->is_stopping || worker->is_dismissed;
}

typedef enum : unsigned { FOUND_WORK, OTHERS_ACTIVE, OTHERS_IDLE } search_result;

/* Each steal attempt costs its victim a cache miss, so the interval between attempts grows. */
static search_result search_for_duration(weft_worker *worker, int64_t duration)
{
    int64_t now = weft_os_get_time();
    int64_t end_time = is_io_bound(&worker->io) || weft_shares_cpu(&worker->idle)
                           ? now
                           : now + WEFT_MAX(duration, MIN_SEARCH_DURATION);
    bool are_others_active = false;
    for (int64_t interval = FIRST_STEAL_INTERVAL;; interval *= 2) {
        weft_process_events(worker, now);
        if (has_own_work(worker) || weft_steal_work(worker, now, &are_others_active))
            return FOUND_WORK;
        if (now >= end_time)
            return are_others_active ? OTHERS_ACTIVE : OTHERS_IDLE;
        int64_t next_attempt_time = WEFT_MIN(now + interval, end_time);
        while (!spin_for_remote_work(&worker->head.remote_queue, PAUSES_PER_CLOCK_READ) &&
               (now = weft_os_get_time()) < next_attempt_time)
            continue;
        worker->io.next_poll_time = 0;
    }
}

static weft_idle_result search_and_park(weft_worker *worker, bool detects_termination)
{
    weft_idle_list *idle_list = &worker->sched->idle_list;
    weft_idle_result result = WEFT_IDLE_RETRY;
    int64_t duration = worker->idle.search_duration;
    weft_begin_search(idle_list, &worker->idle);
    while (worker->idle.is_searching && result == WEFT_IDLE_RETRY) {
        search_result outcome = search_for_duration(worker, duration);
        if (outcome == FOUND_WORK)
            break;
        int64_t now = weft_os_get_time();
        if (outcome == OTHERS_ACTIVE && weft_count_searchers(idle_list) == 1) {
            int64_t event_time = weft_get_next_event_time(worker);
            weft_park_worker(worker, WEFT_MIN(now + LAST_SEARCHER_INTERVAL, event_time));
            duration = 0;
        } else {
            result = stop_searching_and_park(worker, detects_termination, now);
            duration = worker->idle.search_duration;
        }
    }
    if (weft_end_search(idle_list, &worker->idle))
        weft_announce_work(worker->sched);
    return result;
}

/* The idle list's lock orders this worker's finishes against those of any other that parks. */
static void wait_while_dismissed(weft_worker *worker)
{
    if (weft_has_queued_fibers(worker))
        return;
    weft_count_wakeup_outside_idle_list(&worker->sched->idle_list);
    notify_driver_if_all_finished(worker->sched);
    weft_check_idle_memory(worker);
    weft_mark_idle(worker);
    weft_park_dismissed_worker(worker);
    weft_mark_busy(worker);
}

weft_idle_result weft_search_for_work(weft_worker *worker, bool detects_termination)
{
    weft_assert_on_worker(worker);
    if (worker->io.has_queued_requests) {
        worker->io.next_poll_time = 0;
        weft_process_events(worker, weft_os_get_time());
        return WEFT_IDLE_RETRY;
    }
    if (WEFT_UNLIKELY(worker->is_dismissed)) {
        wait_while_dismissed(worker);
        return WEFT_IDLE_RETRY;
    }
    if (!is_io_bound(&worker->io)) {
        worker->io.next_poll_time = 0;
        bool is_terminating = detects_termination && worker->is_only_worker &&
                              weft_have_all_fibers_finished(worker->sched);
        if (weft_shares_cpu(&worker->idle)
                ? yield_for_remote_work(worker)
                : spin_for_remote_work(&worker->head.remote_queue,
                                       is_terminating ? 0 : PAUSES_BEFORE_SEARCH))
            return WEFT_IDLE_RETRY;
    } else if (worker->is_only_worker &&
               weft_load(&worker->counters.external_wait_count, RELAXED)) {
        /* With one worker and an external wait, skip stealing and deadlock detection. */
        weft_check_idle_memory(worker);
        weft_mark_idle(worker);
        weft_park_worker(worker, weft_get_next_event_time(worker));
        weft_mark_busy(worker);
        weft_process_events(worker, weft_os_get_time());
        return WEFT_IDLE_RETRY;
    }
    if (detects_termination && weft_have_all_fibers_finished(worker->sched))
        return WEFT_IDLE_ALL_FINISHED;
    weft_check_idle_memory(worker);
    weft_mark_idle(worker);
    weft_idle_result result = search_and_park(worker, detects_termination);
    weft_mark_busy(worker);
    weft_process_events(worker, weft_os_get_time());
    return result;
}
