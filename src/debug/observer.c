/* The table through which the scheduler calls this module. */
#include "debug/deterministic_schedule.h"
#include "debug/dump.h"
#include "debug/registry.h"
#include "debug/settings.h"
#include "debug/stats.h"
#include "debug/trace.h"
#include "debug/watchdog.h"
#include "sched/multi_thread/search.h"
#include "sched/scheduler.h"

static void add_scheduler(weft_sched *sched)
{
    if (weft_is_deterministic(sched->workers))
        weft_seed_worker(sched->workers, weft_get_seed());
    weft_spin_lock(&weft_registry_lock);
    if (sched->workers[0].instrumentation_flags & WEFT_TRACING)
        weft_trace_create_tracks(sched);
    weft_register_scheduler(sched);
    weft_spin_unlock(&weft_registry_lock);
}

static void add_spare_worker(weft_worker *worker)
{
    if (worker->instrumentation_flags & WEFT_TRACING)
        weft_trace_create_spare_track(worker);
}

static void remove_scheduler(weft_sched *sched)
{
    weft_spin_lock(&weft_registry_lock);
    weft_unregister_scheduler(sched);
    weft_trace_destroy_tracks(sched);
    weft_spin_unlock(&weft_registry_lock);
}

static void before_switch(weft_worker *worker, weft_execution_context *next)
{
    if (worker->instrumentation_flags & WEFT_MEASURING_STACKS &&
        next->context.pc == weft_arch_start && !weft_has_segmented_stack(next))
        weft_clear_stack(weft_execution_to_fiber(next));
    if (worker->instrumentation_flags & WEFT_TRACING)
        weft_trace_record_switch(worker, next);
}

/* Under a deterministic schedule the virtual clock runs only while something external is awaited.
 */
static weft_idle_result wait_for_work(weft_worker *worker, bool detects_termination)
{
    if (weft_is_deterministic(worker) && weft_skip_to_next_timer(worker))
        return WEFT_IDLE_RETRY;
    if (worker->instrumentation_flags & WEFT_TRACING)
        weft_trace_flush(worker);
    if (!weft_is_deterministic(worker))
        return weft_search_for_work(worker, detects_termination);
    if (detects_termination && weft_have_all_fibers_finished(worker->sched))
        return WEFT_IDLE_ALL_FINISHED;
    weft_os_set_virtual_clock_running(true);
    weft_idle_result result = weft_search_for_work(worker, detects_termination);
    weft_os_set_virtual_clock_running(false);
    return result;
}

const weft_observer_ops weft_observer = {
    .read_settings = weft_read_debug_settings,
    .add_scheduler = add_scheduler,
    .remove_scheduler = remove_scheduler,
    .report_deadlock = weft_report_deadlock,
    .get_stall_threshold = weft_get_watchdog_threshold,
    .add_spare_worker = add_spare_worker,
    .report_stall = weft_request_stall_report,
    .before_switch = before_switch,
    .on_wake = weft_trace_record_wake,
    .pick_next = weft_pick_at_random,
    .wait_for_work = wait_for_work,
};
