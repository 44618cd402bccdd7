#include "sched/multi_thread/activity.h"

WEFT_NO_SANITIZE uintptr_t weft_count_switches(const weft_worker *worker)
{
    const weft_worker_counters *counters = &worker->counters;
    uintptr_t finish_count =
        (weft_load(&counters->finish_count, RELAXED) - weft_get_first_fiber_id(worker->index)) /
        counters->id_stride;
    return finish_count + weft_load(&counters->park_count, RELAXED) +
           *(const volatile uintptr_t *)&worker->head.yield_count;
}

size_t weft_count_runnable_fibers(weft_worker *worker)
{
    unsigned receive_count = weft_load(&worker->counters.receive_count, RELAXED);
    int remote_count = (int)(weft_load(&worker->activity.send_count, RELAXED) - receive_count);
    return weft_count_queued_fibers(worker, weft_count_used_levels(worker->sched)) +
           (size_t)WEFT_MAX(remote_count, 0);
}

void weft_start_delay_sample(weft_worker *worker, int64_t now)
{
    weft_activity_state *activity = &worker->activity;
    if (!(weft_load_busy_word(worker) & 1) || weft_load(&activity->sample_time, ACQUIRE))
        return;
    weft_store(&activity->sample_target,
               weft_count_switches(worker) + weft_count_runnable_fibers(worker) + 1, RELAXED);
    weft_store(&activity->sample_time, now, RELEASE);
    weft_notify_worker(worker);
}

static void end_delay_sample(weft_activity_state *activity, int64_t now)
{
    int64_t delay = WEFT_MAX(now - weft_load(&activity->sample_time, RELAXED), 0);
    unsigned index = 0;
    while (index < WEFT_DELAY_BUCKET_COUNT - 1 && delay > WEFT_DELAY_BUCKET_LIMIT(index))
        index++;
    weft_add_single_writer(&activity->delay_counts[index], 1, RELAXED);
    weft_add_single_writer(&activity->total_delay, delay, RELAXED);
    weft_store(&activity->sample_time, 0, RELEASE);
}

void weft_update_delay_sample_slow(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    intptr_t remaining_count = (intptr_t)(weft_load(&worker->activity.sample_target, RELAXED) -
                                          weft_count_switches(worker));
    if (remaining_count <= 0) {
        end_delay_sample(&worker->activity, weft_os_get_real_time());
    } else if (remaining_count <= worker->head.thread.budget) {
        worker->head.thread.budget = (int)remaining_count - 1;
    }
}

void weft_mark_busy(weft_worker *worker)
{
    WEFT_ASSERT(!(weft_load_busy_word(worker) & 1));
    weft_add_single_writer(&worker->activity.busy_word, 1 - 2 * weft_os_get_real_time(), RELAXED);
    weft_arch_fence();
    unsigned *status = &worker->sched->monitor.status;
    unsigned expected = WEFT_MONITOR_ASLEEP;
    if (weft_load(status, RELAXED) == expected &&
        weft_cas(status, &expected, WEFT_MONITOR_AWAKE, RELAXED))
        weft_os_futex_wake(status);
}

void weft_mark_idle(weft_worker *worker)
{
    WEFT_ASSERT(weft_load_busy_word(worker) & 1);
    int64_t now = weft_os_get_real_time();
    weft_add_single_writer(&worker->activity.busy_word, 2 * now - 1, RELAXED);
    if (weft_load(&worker->activity.sample_time, ACQUIRE))
        end_delay_sample(&worker->activity, now);
}
