/* Reads the workers' counters, which are atomic, without stopping them. */
#include "sched/multi_thread/activity.h"
#include "sched/multi_thread/monitor.h"

#include <weft/metrics.h>

/* The worker reads the clock before it publishes the end of a busy period, so a reader in between
 * counts too much. The result must never decrease. */
static int64_t get_busy_time(weft_worker *worker)
{
    int64_t now = weft_os_get_real_time();
    int64_t busy_word = weft_load_busy_word(worker);
    int64_t busy_time = (busy_word >> 1) + (busy_word & 1 ? now : 0);
    int64_t *reported = &worker->activity.reported_busy_time;
    int64_t last_time = weft_load(reported, RELAXED);
    while (last_time < busy_time && !weft_cas(reported, &last_time, busy_time, RELAXED))
        continue;
    return WEFT_MAX(busy_time, last_time);
}

/* If the monitor cannot be started, the next call tries again. */
static void enable_sampling(weft_sched *sched)
{
    if (weft_is_inherited(sched))
        return;
    if (!weft_load(&sched->monitor.is_sampling_delays, RELAXED))
        weft_store(&sched->monitor.is_sampling_delays, true, RELAXED);
    weft_start_monitor(sched);
}

int weft_sched_get_worker_metrics(weft_sched *sched, unsigned worker, weft_worker_metrics *out)
{
    if (!sched || !out || worker >= sched->config.max_workers)
        return -EINVAL;
    enable_sampling(sched);
    *out = (weft_worker_metrics){};
    if (worker >= weft_get_worker_count(sched))
        return 0;
    weft_worker *source = &sched->workers[worker];
    out->switch_count = weft_count_switches(source);
    out->steal_count = weft_load(&source->counters.steal_count, RELAXED);
    out->stall_count = weft_load(&source->stall.stall_count, RELAXED);
    out->busy_time = get_busy_time(source);
    out->run_queue_length = weft_count_runnable_fibers(source);
    out->timer_count = weft_load(&source->timer_wheel.pending_count, RELAXED);
    out->is_stalled = weft_is_stalled(source);
    for (size_t i = 0; i < WEFT_DELAY_BUCKET_COUNT; i++)
        out->delay_counts[i] = weft_load(&source->activity.delay_counts[i], RELAXED);
    out->total_delay = weft_load(&source->activity.total_delay, RELAXED);
    return 0;
}

/* As in weft_have_all_fibers_finished, the finishes are read first. */
int weft_sched_get_metrics(weft_sched *sched, weft_sched_metrics *out)
{
    if (!sched || !out)
        return -EINVAL;
    uintptr_t stride = sched->workers[0].counters.id_stride;
    uintptr_t finish_total = 0;
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        finish_total += weft_load(&sched->workers[i].counters.finish_count, ACQUIRE) -
                        weft_get_first_fiber_id(i);
    uintptr_t spawn_total = weft_load(&sched->external_spawn_count, RELAXED);
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        spawn_total += weft_load(&sched->workers[i].counters.spawn_count, RELAXED) -
                       weft_get_first_fiber_id(i);
    *out = (weft_sched_metrics){
        .spawn_count = spawn_total / stride,
        .fiber_count = (spawn_total - finish_total) / stride,
        .spare_worker_count = weft_load(&sched->monitor.spare_thread_count, RELAXED),
        .spare_start_count = weft_load(&sched->monitor.spare_start_count, RELAXED),
        .spare_failure_count = weft_load(&sched->monitor.spare_failure_count, RELAXED),
    };
    return 0;
}
