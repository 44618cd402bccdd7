#include "sched/multi_thread/scavenger.h"

#include "sched/multi_thread/stack_binding.h"
#include "sched/multi_thread/stack_timeout.h"

constexpr int64_t STEP_INTERVAL = 200 * WEFT_US;

static void limit_fiber_cache(weft_worker *worker)
{
    if (worker->fiber_cache.count > WEFT_FIBER_CACHE_CAPACITY) {
        weft_fiber_cache_trim(&worker->fiber_cache, &worker->sched->fiber_pool,
                              WEFT_FIBER_CACHE_CAPACITY / 2);
        weft_schedule_scavenge(&worker->scavenger);
    }
}

void weft_free_fiber_slow(weft_sched *sched, weft_fiber *fiber)
{
    weft_free_cold_data(weft_get_cold_data(fiber));
    fiber->execution.name = nullptr;
    fiber->execution.callbacks = WEFT_DETAIL_NO_CALLBACKS;
    weft_worker *worker = weft_get_current_worker_in(sched);
    if (worker) {
        weft_fiber_cache_push(&worker->fiber_cache, fiber);
        limit_fiber_cache(worker);
    } else if (weft_fiber_pool_put(&sched->fiber_pool, fiber)) {
        weft_store(&sched->is_scavenge_requested, true, RELAXED);
        weft_notify_worker(&sched->workers[0]);
    }
}

static bool has_surplus_stacks(const weft_worker *worker)
{
    WEFT_GROWABLE_ONLY(if (weft_segment_cache_has_surplus(worker->segment_cache)) return true;)
    return weft_stack_cache_has_surplus(&worker->stack_cache);
}

void weft_check_idle_memory(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    weft_sched *sched = worker->sched;
    if (WEFT_UNLIKELY(weft_load(&sched->flags.spawn_error_flags, RELAXED) >=
                      WEFT_STACKS_EXHAUSTED)) {
        weft_flush_virtual_thread_cache(worker);
        if (weft_stack_cache_flush(&worker->stack_cache))
            weft_notify_all_workers(sched);
    }
    limit_fiber_cache(worker);
    if (worker->scavenger.release_time == WEFT_NEVER &&
        (weft_load(&sched->is_scavenge_requested, RELAXED) || has_surplus_stacks(worker)))
        weft_schedule_scavenge(&worker->scavenger);
    if (weft_uses_virtual_threads(worker) && worker->scavenger.virtual_thread_time == WEFT_NEVER &&
        weft_has_idle_virtual_threads(worker)) {
        worker->scavenger.virtual_thread_time = weft_os_get_time() + WEFT_VIRTUAL_THREAD_PERIOD;
        weft_update_scavenge_time(&worker->scavenger);
    }
    if (worker->scavenger.trimmer.due_time == WEFT_NEVER) {
        weft_schedule_stack_trim(worker);
        weft_update_scavenge_time(&worker->scavenger);
    }
}

/* True if more is left to return. */
static bool release_idle_memory(weft_worker *worker)
{
    weft_sched *sched = worker->sched;
    bool has_more = weft_stack_cache_scavenge(&worker->stack_cache);
#ifdef WEFT_GROWABLE
    bool has_sent_segments = false;
    has_more |= weft_segment_cache_scavenge(worker->segment_cache, &has_sent_segments);
    if (has_sent_segments)
        weft_notify_all_workers(sched);
#endif
    weft_fiber_cache_trim(&worker->fiber_cache, &sched->fiber_pool, 0);
    return weft_fiber_pool_scavenge(&sched->fiber_pool) || has_more;
}

/* Another scheduler or the program may have freed what a stack needs. Returns the time of the next
 * attempt, or WEFT_NEVER. */
static int64_t serve_stack_wait_queue(weft_worker *worker, int64_t now)
{
    if (weft_retry_stack_allocation(worker))
        return WEFT_NEVER;
    int64_t *delay = &worker->scavenger.stack_retry_delay;
    *delay = WEFT_MIN(2 * *delay + WEFT_SCAVENGE_PERIOD, WEFT_SEC);
    int64_t deadline = worker->stack_wait_queue.progress_time + WEFT_STACK_WAIT_TIMEOUT;
    if (now < deadline)
        return WEFT_MIN(now + *delay, deadline);
    if (weft_fail_stack_waiters(worker))
        *delay = STEP_INTERVAL; /* a joiner may go on to join the next waiting fiber */
    return weft_os_get_time() + *delay;
}

void weft_scavenge(weft_worker *worker, int64_t now)
{
    weft_scavenger *scavenger = &worker->scavenger;
    int saved_errno = weft_os_save_errno();
    if (now >= scavenger->trimmer.due_time)
        weft_trim_idle_stacks(worker, now);
    if (now >= scavenger->virtual_thread_time) {
        weft_scavenge_virtual_threads(worker, now);
        scavenger->virtual_thread_time = WEFT_NEVER;
    }
    if (now >= scavenger->release_time) {
        weft_store(&worker->sched->is_scavenge_requested, false, RELAXED);
        int64_t step_time =
            release_idle_memory(worker) ? weft_os_get_time() + STEP_INTERVAL : WEFT_NEVER;
        int64_t retry_time = serve_stack_wait_queue(worker, now);
        scavenger->release_time = WEFT_MIN(step_time, retry_time);
    }
    weft_update_scavenge_time(scavenger);
    weft_check_idle_memory(worker);
    weft_os_restore_errno(saved_errno);
}
