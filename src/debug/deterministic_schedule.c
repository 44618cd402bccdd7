#include "debug/deterministic_schedule.h"

#include "sched/multi_thread/maintenance.h"
#include "sched/multi_thread/stack_binding.h"

/* A pick is among this many fibers of each queue, so that it takes constant time. */
constexpr unsigned WINDOW_SIZE = 64;

/* splitmix64 */
static uint64_t get_next_random(weft_debug_state *state)
{
    uint64_t bits = state->random_state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Some bugs need fine interleaving, and others need one fiber far ahead. So seeds differ in how
 * likely the fiber that ran last is to continue. */
void weft_seed_worker(weft_worker *worker, uint64_t seed)
{
    static const unsigned char percentages[] = {0, 50, 80, 95};
    weft_debug_state *state = &worker->debug;
    state->random_state = seed;
    state->repeat_percentage = percentages[get_next_random(state) % WEFT_ARRAY_LENGTH(percentages)];
    worker->head.thread.random = (uint32_t)get_next_random(state) | 1;
}

static weft_fiber *take_unstarted(weft_worker *worker, unsigned index)
{
    weft_steal_queue *queue = &worker->steal_queue;
    weft_steal_queue_enter(queue);
    weft_fiber *fiber = weft_steal_queue_remove_at(queue, index);
    weft_run_queue_record_take(&worker->head.run_queue, weft_steal_queue_get_length(queue), true);
    weft_steal_queue_leave(queue);
    return fiber;
}

weft_execution_context *weft_pick_at_random(weft_worker *worker)
{
    weft_run_queue *run_queue = &worker->head.run_queue;
    for (;;) {
        unsigned local_count = weft_run_queue_count_local(run_queue, WINDOW_SIZE);
        unsigned unstarted_count = weft_steal_queue_get_length(&worker->steal_queue);
        unstarted_count = WEFT_MIN(unstarted_count, WINDOW_SIZE);
        if (!local_count && !unstarted_count)
            return &worker->scheduler_context.execution;
        if (local_count && get_next_random(&worker->debug) % 100 < worker->debug.repeat_percentage)
            return weft_run_queue_remove_local_at(run_queue, local_count - 1);
        unsigned index =
            (unsigned)(get_next_random(&worker->debug) % (local_count + unstarted_count));
        if (index < local_count)
            return weft_run_queue_remove_local_at(run_queue, index);
        weft_fiber *fiber = take_unstarted(worker, index - local_count);
        if (weft_bind_stack(worker, fiber, false))
            return &fiber->execution;
    }
}

bool weft_skip_to_next_timer(weft_worker *worker)
{
    int64_t timer_time = weft_timer_wheel_get_next_time(&worker->timer_wheel);
    if (timer_time == WEFT_NEVER || weft_run_queue_has_started_fibers(&worker->head.run_queue) ||
        weft_steal_queue_get_length(&worker->steal_queue) ||
        weft_load(&worker->counters.external_wait_count, RELAXED) ||
        !weft_remote_queue_is_empty(&worker->head.remote_queue))
        return false;
    weft_os_advance_virtual_clock(timer_time);
    weft_process_events(worker, weft_os_get_time());
    return true;
}
