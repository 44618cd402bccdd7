#include "sched/multi_thread/spare_worker.h"

#include "fiber/scope.h"
#include "sched/multi_thread/maintenance.h"
#include "sched/multi_thread/parking.h"
#include "sched/multi_thread/virtual_thread.h"

/* The check visits every fiber, so the delay doubles after each that fails. */
constexpr int64_t FIRST_RETIRE_DELAY = 500 * WEFT_MS;

typedef struct {
    const weft_worker *worker;
    bool is_referenced;
} reference_search;

/* Only the worker itself can make a fiber its own, or open a scope that uses its timers. */
static void find_reference(weft_fiber *fiber, void *arg)
{
    reference_search *search = arg;
    if (search->is_referenced)
        return;
    weft_spin_lock(&fiber->lock);
    if (weft_is_live_state(weft_get_state(fiber))) {
        search->is_referenced = weft_fiber_get_worker(fiber) == search->worker;
        for (const weft_scope_state *scope = fiber->scope; scope && scope->owner == fiber;
             scope = scope->outer)
            search->is_referenced |= scope->timer_worker == search->worker;
    }
    weft_spin_unlock(&fiber->lock);
}

static bool try_retire(weft_worker *worker)
{
    weft_sched *sched = worker->sched;
    reference_search search = {worker, false};
    weft_for_each_fiber(sched, find_reference, &search);
    if (search.is_referenced || weft_has_queued_fibers(worker))
        return false;
    weft_stack_cache_flush(&worker->stack_cache);
    weft_stack_pool_trim();
    weft_flush_virtual_thread_cache(worker);
    if (weft_has_idle_virtual_threads(worker))
        weft_notify_worker(&sched->workers[0]); /* which then scavenges them */
    weft_fiber_cache_trim(&worker->fiber_cache, &sched->fiber_pool, 0);
    if (!weft_cas(&worker->spare.status, &(unsigned){WEFT_SPARE_DISMISSED}, WEFT_SPARE_RETIRED,
                  RELAXED))
        return false;
    weft_fetch_sub(&sched->monitor.spare_thread_count, 1, RELAXED);
    return true;
}

void weft_park_dismissed_worker(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    weft_spare_state *spare = &worker->spare;
    if (!spare->retire_delay) {
        spare->retire_delay = FIRST_RETIRE_DELAY;
        spare->retire_time = weft_os_get_time() + FIRST_RETIRE_DELAY;
    }
    weft_park_worker(worker, WEFT_MIN(weft_get_next_event_time(worker), spare->retire_time));
    weft_count_wakeup_outside_idle_list(&worker->sched->idle_list);
    int64_t now = weft_os_get_time();
    weft_process_events(worker, now);
    if (worker->is_dismissed && now >= spare->retire_time) {
        spare->has_retired = try_retire(worker);
        spare->retire_delay = spare->has_retired ? 0 : 2 * spare->retire_delay;
        spare->retire_time = now + spare->retire_delay;
    }
}
