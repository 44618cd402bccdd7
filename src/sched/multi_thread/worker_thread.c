/* Whoever drives worker 0 owns the other workers' threads. They are created once and last until the
 * scheduler stops, since a started fiber keeps its thread. They run fibers only while `run_state`
 * is ENABLED, so a failure to create them all can be undone.
 *
 *      worker's thread                  driver, ending a run
 *   1. set `is_active`               1. clear ENABLED
 *   2. load `run_state`              2. read `is_active`, until it is clear
 *   3. if ENABLED, run fibers
 *   4. release `is_active`
 *
 * Both sides access `is_active` by read-modify-write, so at least one sees the other's first step.
 * worker_thread.pml models this protocol. */
#include "sched/multi_thread/worker_thread.h"

#include "sched/multi_thread/activity.h"
#include "sched/multi_thread/dispatch.h"
#include "sched/multi_thread/maintenance.h"
#include "sched/multi_thread/monitor.h"
#include "sched/multi_thread/pinning.h"
#include "sched/multi_thread/scavenger.h"
#include "sched/multi_thread/search.h"
#include "sched/multi_thread/virtual_thread.h"

static void set_run_flag(weft_sched *sched, weft_run_state_flag flag)
{
    if (!(weft_load(&sched->run_state, RELAXED) & flag)) {
        weft_fetch_or(&sched->run_state, flag, RELEASE);
        weft_os_futex_wake(&sched->run_state);
    }
}

static void clear_run_flag(weft_sched *sched, weft_run_state_flag flag)
{
    weft_fetch_and(&sched->run_state, ~(unsigned)flag, RELAXED);
}

/* False if the thread must exit instead. */
static bool wait_until_enabled(weft_sched *sched)
{
    unsigned run_state;
    while (!(run_state = weft_load(&sched->run_state, ACQUIRE)))
        weft_os_futex_wait(&sched->run_state, 0, WEFT_NEVER);
    return run_state == WEFT_RUN_ENABLED;
}

/* What a thread was running before it became a worker's. */
typedef struct {
    weft_thread_state *thread;
    WEFT_GROWABLE_ONLY(weft_segment_cache *segment_cache;)
} outer_state;

/* Makes the calling thread the worker's. It may be a fiber's, which is driving another scheduler.
 */
static outer_state attach_worker(weft_worker *worker)
{
    weft_worker *outer_worker = weft_get_current_worker();
    if (outer_worker && outer_worker->io.request_count)
        outer_worker->io.reactor->ops->complete_requests(outer_worker->io.reactor);
    weft_pin_worker(worker);
    weft_worker_thread *thread = &worker->system_thread;
    outer_state previous = {.thread = weft_swap_thread_state(&worker->head.thread)};
    weft_attach_virtual_threads(worker);
    weft_store(&thread->id, weft_os_get_thread_id(), RELAXED);
    if (!weft_install_overflow_handler()) {
        WEFT_GROWABLE_ONLY(weft_fatal("weft_sched_run", "there is no memory for a signal stack");)
    }
    WEFT_GROWABLE_ONLY(previous.segment_cache = weft_segment_cache_attach(worker->segment_cache);)
    if (thread->thread_locals_owner != weft_os_get_current_thread()) {
        thread->thread_locals_owner = weft_os_get_current_thread();
        weft_os_get_thread_local_map(&thread->thread_locals);
    }
    weft_mark_busy(worker);
    return previous;
}

static void detach_worker(outer_state previous)
{
    weft_mark_idle(weft_get_current_worker());
    weft_unpin_worker(weft_get_current_worker());
    WEFT_GROWABLE_ONLY(weft_segment_cache_attach(previous.segment_cache);)
    weft_swap_thread_state(previous.thread);
}

static void detach_reactor(weft_io_state *io)
{
    if (io->reactor)
        io->reactor->ops->detach(io->reactor);
}

static bool wait_while_paused(weft_worker *worker)
{
    weft_mark_idle(worker);
    bool is_enabled = wait_until_enabled(worker->sched);
    weft_mark_busy(worker);
    return is_enabled;
}

static void *run_worker_thread(void *arg)
{
    weft_worker *worker = arg;
    if (!wait_until_enabled(worker->sched))
        return nullptr;
    outer_state previous = attach_worker(worker);
    bool is_enabled, must_exit;
    do {
        weft_fetch_or(&worker->system_thread.is_active, 1, ACQUIRE);
        if (weft_are_workers_enabled(worker->sched))
            weft_run_fibers(worker);
        weft_store(&worker->system_thread.is_active, 0, RELEASE);
        if (!worker->is_stopping)
            weft_wait_for_work(worker, false);
        is_enabled = weft_load(&worker->sched->run_state, ACQUIRE) == WEFT_RUN_ENABLED;
        must_exit = worker->is_stopping || worker->spare.has_retired;
        if (must_exit || !is_enabled)
            detach_reactor(&worker->io);
    } while (!must_exit && (is_enabled || wait_while_paused(worker)));
    detach_worker(previous);
    return nullptr;
}

static void *run_spare_thread(void *worker)
{
    weft_os_name_thread("weft-spare");
    weft_os_enter_call_state(&((weft_worker *)worker)->sched->monitor.thread_state);
    return run_worker_thread(worker);
}

/* Only the watchdog and the metrics need the monitor of a scheduler that has one worker. */
static int start_monitor_if_needed(weft_sched *sched)
{
    if (!sched->monitor.run_spare_thread) {
        sched->monitor.run_spare_thread = run_spare_thread;
        if (sched->config.max_workers > sched->config.workers)
            weft_os_save_call_state(&sched->monitor.thread_state);
    }
    bool is_needed = sched->config.max_workers > 1 || weft_observer.get_stall_threshold();
    return is_needed ? weft_start_monitor(sched) : 0;
}

static void join_threads_below(weft_sched *sched, unsigned end_index)
{
    for (; sched->first_thread_index < end_index; sched->first_thread_index++)
        weft_os_join_thread(sched->workers[sched->first_thread_index].system_thread.handle);
}

void weft_join_worker_threads(weft_sched *sched)
{
    weft_join_monitor(sched);
    join_threads_below(sched, sched->config.workers);
}

int weft_start_workers(weft_sched *sched, unsigned first_index)
{
    int error = start_monitor_if_needed(sched);
    if (error)
        return error;
    unsigned old_first_index = sched->first_thread_index;
    for (; sched->first_thread_index > first_index; sched->first_thread_index--) {
        weft_worker *worker = &sched->workers[sched->first_thread_index - 1];
        error = weft_os_start_thread(&worker->system_thread.handle, run_worker_thread, worker);
        if (!error)
            continue;
        if (sched->first_thread_index < old_first_index) { /* then it has never been enabled */
            set_run_flag(sched, WEFT_RUN_START_FAILED);
            join_threads_below(sched, old_first_index);
            clear_run_flag(sched, WEFT_RUN_START_FAILED);
        }
        return error;
    }
    set_run_flag(sched, WEFT_RUN_ENABLED);
    return 0;
}

void weft_stop_workers(weft_sched *sched)
{
    set_run_flag(sched, WEFT_RUN_STOPPED);
    weft_stop_monitor(sched);
    weft_notify_all_workers(sched);
}

/* Waits until no other thread can start a fiber. False, with the threads enabled again, if an
 * external thread has spawned one meanwhile. */
static bool pause_worker_threads(weft_sched *sched)
{
    clear_run_flag(sched, WEFT_RUN_ENABLED);
    weft_spin_lock(&sched->idle_list.lock); /* a worker that is added later sees the change */
    unsigned worker_count = weft_get_worker_count(sched);
    weft_spin_unlock(&sched->idle_list.lock);
    for (unsigned i = 1; i < worker_count; i++) {
        while (weft_fetch_or(&sched->workers[i].system_thread.is_active, 0, ACQ_REL)) {
            if (!weft_have_all_fibers_finished(sched)) {
                set_run_flag(sched, WEFT_RUN_ENABLED);
                return false;
            }
            weft_os_yield_thread();
        }
    }
    return true;
}

int weft_run_first_worker(weft_sched *sched)
{
    weft_worker *worker = &sched->workers[0];
    outer_state previous = attach_worker(worker);
    weft_idle_result result = WEFT_IDLE_RETRY;
    while (result == WEFT_IDLE_RETRY) {
        weft_run_fibers(worker);
        if (worker->is_stopping)
            break;
        result = weft_wait_for_work(worker, true);
        if (result == WEFT_IDLE_ALL_FINISHED && !pause_worker_threads(sched))
            result = WEFT_IDLE_RETRY;
    }
    detach_reactor(&worker->io);
    detach_worker(previous);
    if (result != WEFT_IDLE_ALL_FINISHED)
        clear_run_flag(sched, WEFT_RUN_ENABLED);
    weft_remote_queue_enter_external_loop(&worker->head.remote_queue);

    if (weft_is_stopped(&sched->flags)) {
        weft_join_worker_threads(sched);
        return -ECANCELED;
    }
    if (result != WEFT_IDLE_DEADLOCKED)
        return 0;
    weft_observer.report_deadlock(sched);
    return -EDEADLK;
}

static bool has_immediate_work(weft_worker *worker)
{
    return weft_has_queued_fibers(worker) || weft_remote_queue_has_work(&worker->head.remote_queue);
}

/* One round is a yield by the scheduler context, behind the fibers of the lowest priority too. */
bool weft_poll_first_worker(weft_sched *sched)
{
    weft_worker *worker = &sched->workers[0];
    outer_state previous = attach_worker(worker);
    weft_process_events(worker, weft_os_get_time());
    bool has_low_work = weft_run_queue_may_have_work(weft_get_run_queue(worker, WEFT_LEVEL_LOW));
    worker->scheduler_context.level = has_low_work ? WEFT_LEVEL_LOW : WEFT_LEVEL_NORMAL;
    weft_requeue_at_tail(worker, &worker->scheduler_context);
    weft_run_fibers(worker);
    weft_check_idle_memory(worker);
    detach_worker(previous);
    return !weft_remote_queue_enter_external_loop(&worker->head.remote_queue) ||
           has_immediate_work(worker);
}

int64_t weft_sched_next_deadline(weft_sched *sched)
{
    weft_worker *worker = &sched->workers[0];
    return has_immediate_work(worker) ? 0 : weft_get_next_event_time(worker);
}
