#include "sched/multi_thread/spare_pool.h"

#include "sched/multi_thread/worker_init.h"

/* How long every worker must have computed. A queue of unstarted fibers is more likely to be a
 * batch of computations, to which more threads add nothing. */
constexpr int64_t MIN_STALL_FOR_STARTED = WEFT_MS;
constexpr int64_t MIN_STALL_FOR_UNSTARTED = 10 * WEFT_MS;

constexpr int64_t DISMISSAL_DELAY = 20 * WEFT_MS;
constexpr int64_t START_RETRY_INTERVAL = 20 * WEFT_MS;

static weft_spare_status get_status(const weft_worker *worker)
{
    return weft_load(&worker->spare.status, RELAXED);
}

static bool recall_dismissed_worker(weft_sched *sched)
{
    for (unsigned i = sched->config.workers; i < weft_get_worker_count(sched); i++) {
        weft_worker *worker = &sched->workers[i];
        if (!weft_is_stalled(worker) &&
            weft_cas(&worker->spare.status, &(unsigned){WEFT_SPARE_DISMISSED},
                     WEFT_SPARE_IN_SERVICE, RELAXED)) {
            weft_notify_worker(worker);
            return true;
        }
    }
    return false;
}

/* The idle list's lock orders the new count against a searcher that gives up, and against the
 * driver when it ends a run. */
static bool add_worker(weft_sched *sched, unsigned index)
{
    if (!weft_init_worker(sched, index))
        return false;
    weft_observer.add_spare_worker(&sched->workers[index]);
    weft_spin_lock(&sched->idle_list.lock);
    weft_store(&sched->worker_count, index + 1, RELEASE);
    weft_spin_unlock(&sched->idle_list.lock);
    return true;
}

static bool start_thread(weft_worker *worker)
{
    weft_monitor *monitor = &worker->sched->monitor;
    worker->is_dismissed = worker->spare.has_retired = false;
    weft_store(&worker->spare.status, WEFT_SPARE_IN_SERVICE, RELAXED);
    weft_fetch_add(&monitor->spare_thread_count, 1, RELAXED);
    if (weft_os_start_thread(&worker->system_thread.handle, monitor->run_spare_thread, worker) == 0)
        return true;
    weft_fetch_sub(&monitor->spare_thread_count, 1, RELAXED);
    weft_store(&worker->spare.status, WEFT_SPARE_NO_THREAD, RELAXED);
    return false;
}

/* If that fails, the fibers stay queued where they are. */
static bool start_spare_worker(weft_spare_pool *pool, weft_sched *sched, int64_t now)
{
    unsigned worker_count = weft_get_worker_count(sched);
    unsigned index = sched->config.workers;
    while (index < worker_count && get_status(&sched->workers[index]) != WEFT_SPARE_NO_THREAD)
        index++;
    if (index == sched->config.max_workers || now < pool->next_start_time)
        return false;
    bool has_started =
        (index < worker_count || add_worker(sched, index)) && start_thread(&sched->workers[index]);
    weft_add_single_writer(has_started ? &sched->monitor.spare_start_count
                                       : &sched->monitor.spare_failure_count,
                           1, RELAXED);
    if (!has_started)
        pool->next_start_time = now + START_RETRY_INTERVAL;
    return has_started;
}

static void dismiss_workers(weft_spare_pool *pool, weft_sched *sched, unsigned count)
{
    for (unsigned i = weft_get_worker_count(sched); count && i-- > sched->config.workers;) {
        weft_worker *worker = &sched->workers[i];
        if (get_status(worker) == WEFT_SPARE_IN_SERVICE && !weft_is_stalled(worker)) {
            weft_store(&worker->spare.status, WEFT_SPARE_DISMISSED, RELAXED);
            weft_notify_worker(worker);
            pool->in_service_count--;
            count--;
        }
    }
}

static bool needs_another_worker(const weft_spare_pool *pool, const weft_stall_report *report)
{
    if (!report->has_waiting_started && !report->has_waiting_unstarted)
        return false;
    return report->blocked_count > pool->in_service_count ||
           (!report->unstalled_count &&
            report->shortest_stall >=
                (report->has_waiting_started ? MIN_STALL_FOR_STARTED : MIN_STALL_FOR_UNSTARTED));
}

bool weft_adjust_spare_pool(weft_spare_pool *pool, weft_sched *sched,
                            const weft_stall_report *report, int64_t now)
{
    for (unsigned i = sched->config.workers; i < weft_get_worker_count(sched); i++) {
        weft_worker *worker = &sched->workers[i]; /* its thread-local destructors may block */
        if (get_status(worker) == WEFT_SPARE_RETIRED &&
            weft_os_try_join_thread(worker->system_thread.handle))
            weft_store(&worker->spare.status, WEFT_SPARE_NO_THREAD, RELAXED);
    }
    bool has_surplus =
        pool->in_service_count > report->blocked_count && report->unstalled_count > 1;
    if (!has_surplus)
        pool->last_needed_time = now;
    else if (now - pool->last_needed_time >= DISMISSAL_DELAY)
        dismiss_workers(
            pool, sched,
            WEFT_MIN(pool->in_service_count - report->blocked_count, report->unstalled_count - 1));
    bool has_added = needs_another_worker(pool, report) &&
                     (recall_dismissed_worker(sched) || start_spare_worker(pool, sched, now));
    pool->in_service_count += has_added;
    return has_added;
}

/* A thread that started after the scheduler was stopped has missed the notification. */
void weft_join_spare_threads(weft_sched *sched)
{
    for (unsigned i = sched->config.workers; i < weft_get_worker_count(sched); i++) {
        if (get_status(&sched->workers[i]) != WEFT_SPARE_NO_THREAD) {
            weft_notify_worker(&sched->workers[i]);
            weft_os_join_thread(sched->workers[i].system_thread.handle);
            weft_store(&sched->workers[i].spare.status, WEFT_SPARE_NO_THREAD, RELAXED);
        }
    }
    weft_store(&sched->monitor.spare_thread_count, 0, RELAXED);
}
