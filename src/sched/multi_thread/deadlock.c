/* Only a running thread, a signal handler or a timer can wake a fiber. So the scheduler must be
 * quiescent both before and after the threads are counted: a thread that woke a fiber and exited
 * too early to be counted has left an entry in a remote queue, or changed the idle list's
 * `removal_count`. */
#include "sched/multi_thread/deadlock.h"

#include "sched/scheduler.h"

unsigned weft_get_idle_removal_count(weft_sched *sched)
{
    weft_spin_lock(&sched->idle_list.lock);
    unsigned removal_count = sched->idle_list.removal_count;
    weft_spin_unlock(&sched->idle_list.lock);
    return removal_count;
}

/* Worker 0 is the caller. A dismissed worker is parked, but not on the idle list. */
static bool is_worker_quiescent(const weft_worker *worker)
{
    if (weft_is_spare(worker) && weft_load(&worker->spare.status, RELAXED) != WEFT_SPARE_DISMISSED)
        return weft_load(&worker->spare.status, RELAXED) != WEFT_SPARE_IN_SERVICE;
    return weft_load(&worker->head.remote_queue.word, ACQUIRE) ==
               (worker->index ? WEFT_REMOTE_PARKED : 0) &&
           weft_timer_wheel_is_empty(&worker->timer_wheel);
}

static bool is_quiescent(weft_sched *sched, unsigned removal_count)
{
    weft_idle_list *idle_list = &sched->idle_list;
    uintptr_t external_wait_count = 0;
    weft_spin_lock(&idle_list->lock);
    bool are_all_idle = idle_list->removal_count == removal_count &&
                        weft_load(&idle_list->counts, RELAXED) == sched->config.workers;
    for (unsigned i = 0; are_all_idle && i < weft_get_worker_count(sched); i++) {
        weft_worker *worker = &sched->workers[i];
        are_all_idle = is_worker_quiescent(worker);
        external_wait_count += weft_load(&worker->counters.external_wait_count, RELAXED);
    }
    weft_spin_unlock(&idle_list->lock);
    return are_all_idle && external_wait_count == 0;
}

bool weft_is_deadlocked(weft_sched *sched, unsigned removal_count)
{
    return is_quiescent(sched, removal_count) &&
           weft_os_has_active_thread_count(
               sched->config.workers + weft_load(&sched->monitor.spare_thread_count, RELAXED)) &&
           !weft_os_has_asynchronous_signal_handler() && is_quiescent(sched, removal_count) &&
           !weft_have_all_fibers_finished(sched);
}

/* A spawn is counted before its fiber can finish, and the finishes are read first. */
bool weft_have_all_fibers_finished(weft_sched *sched)
{
    uintptr_t unfinished_count = 0;
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        unfinished_count -= weft_load(&sched->workers[i].counters.finish_count, ACQUIRE);
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        unfinished_count += weft_load(&sched->workers[i].counters.spawn_count, RELAXED);
    return unfinished_count + weft_load(&sched->external_spawn_count, RELAXED) == 0;
}
