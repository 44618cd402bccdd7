#include "sched/multi_thread/enqueue.h"

#include "sched/multi_thread/migration.h"
#include "sched/multi_thread/parking.h"
#include "sched/multi_thread/placement.h"

/* A fiber that joined a waker's steal queue of this length would only be stolen back. */
constexpr unsigned LONG_QUEUE_LENGTH = 16;

WEFT_HOT_INLINE void append_as_owner(weft_worker *worker, weft_fiber *fiber, weft_lane lane,
                                     weft_level level)
{
    weft_steal_queue *queue = weft_get_steal_queue(worker, level);
    weft_steal_queue_enter(queue);
    weft_steal_queue_append(queue, fiber, lane);
    weft_steal_queue_leave(queue);
    weft_run_queue_mark_queued_work(weft_open_run_queue(worker, level));
}

WEFT_HOT_INLINE void enqueue_in_level(weft_worker *worker, weft_fiber *fiber, weft_level level)
{
    if (fiber->is_migratable) {
        append_as_owner(worker, fiber, WEFT_LANE_MIGRATABLE, level);
        weft_announce_work(worker->sched);
    } else {
        weft_run_queue_push_local(weft_open_run_queue(worker, level), &fiber->execution);
    }
}

void weft_enqueue_local_slow(weft_worker *worker, weft_fiber *fiber)
{
    if (WEFT_LIKELY(weft_get_level(fiber) == WEFT_LEVEL_NORMAL)) {
        enqueue_in_level(worker, fiber, WEFT_LEVEL_NORMAL);
        return;
    }
    fiber->execution.can_yield_inline = false;
    enqueue_in_level(worker, fiber, weft_select_level(worker, fiber));
}

void weft_post_to_steal_queue(weft_worker *worker, weft_fiber *fiber, weft_lane lane)
{
    WEFT_ASSERT(weft_fiber_get_worker(fiber) == worker);
    weft_level level = weft_select_level(worker, fiber);
    if (weft_is_current_worker(worker)) {
        append_as_owner(worker, fiber, lane, level);
    } else {
        weft_steal_queue *queue = weft_get_steal_queue(worker, level);
        weft_steal_queue_lock(queue);
        weft_steal_queue_append(queue, fiber, lane);
        weft_steal_queue_unlock(queue);
        weft_notify_worker(worker);
    }
    if (lane != WEFT_LANE_PINNED)
        weft_announce_work(worker->sched);
}

static bool has_long_queue(const weft_worker *worker)
{
    return weft_steal_queue_get_length(&worker->steal_queue) >= LONG_QUEUE_LENGTH;
}

bool weft_try_move_to_waker(weft_fiber *fiber)
{
    weft_worker *worker = weft_fiber_get_worker(fiber);
    weft_worker *waker = weft_get_current_worker_in(worker->sched);
    if (!fiber->is_migratable || !waker || waker == worker || has_long_queue(waker) ||
        !weft_can_migrate_now(fiber))
        return false;
    weft_move_fiber(fiber, waker);
    return true;
}

void weft_unpark_from_handler(weft_fiber *fiber)
{
    weft_worker *worker = weft_fiber_get_worker(fiber);
    weft_sched *sched = worker->sched;
    weft_begin_external_call(sched);
    weft_set_state(fiber, WEFT_FIBER_WAKING, WEFT_FIBER_ACTIVE);
    weft_send_to_worker(worker, fiber);
    weft_end_external_call(sched);
}

void weft_enqueue_woken(weft_fiber *task, weft_wake_placement placement)
{
    weft_worker *worker = weft_fiber_get_worker(task);
    if (!worker) {
        weft_set_state(task, WEFT_FIBER_WAKING, WEFT_FIBER_ACTIVE);
        weft_wake_thread(task);
        return;
    }
    __builtin_prefetch(&task->execution.next, 1);
    weft_worker *waker = weft_get_current_worker();
    if (waker)
        weft_trace_wake(waker, task);
    weft_sched *external_call = weft_begin_call(worker->sched);
    weft_set_state(task, WEFT_FIBER_WAKING, WEFT_FIBER_ACTIVE);

    bool follows_waker =
        task->is_migratable && placement == WEFT_PLACE_WITH_WAKER && !external_call;
    if (!task->is_migratable || placement == WEFT_PLACE_REMOTE ||
        (follows_waker && has_long_queue(waker))) {
        if (worker == waker && !(task->is_migratable && placement == WEFT_PLACE_REMOTE))
            weft_enqueue_local(worker, task, false);
        else
            weft_send_to_worker(worker, task);
    } else {
        if (follows_waker && weft_can_migrate_now(task))
            weft_move_fiber(task, worker = waker);
        weft_post_to_steal_queue(worker, task, WEFT_LANE_MIGRATABLE);
    }
    weft_end_call(external_call);
}
