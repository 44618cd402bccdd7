/* weft_join: a direct join if the target is unstarted and in the joiner's steal queue. */
#include "fiber/join.h"
#include "sched/multi_thread/stack_binding.h"

/* Needs the queue entered, and leaves it. Entering is the fence of step 2 in cancel.c. `is_fast`
 * accepts only the common target: the next unassigned fiber, with no options. */
WEFT_HOT_INLINE bool take_target(weft_worker *worker, weft_steal_queue *queue, weft_fiber *target,
                                 const bool is_fast)
{
    weft_steal_queue_fence_after_enter(queue);
    weft_list *independent_lane = &queue->lanes[WEFT_LANE_INDEPENDENT];
    if (is_fast &&
        WEFT_LIKELY(queue->lifo_queue.first == &target->queue_link && !target->has_options)) {
        weft_steal_queue_unlink(queue, &queue->lifo_queue, WEFT_LANE_NESTED, target);
    } else if (is_fast && independent_lane->first == &target->queue_link && !target->has_options) {
        weft_steal_queue_unlink(queue, independent_lane, WEFT_LANE_INDEPENDENT, target);
    } else if (!is_fast && weft_steal_queue_contains(queue, target) &&
               target->lane != WEFT_LANE_MIGRATABLE) {
        weft_steal_queue_remove(queue, target);
    } else {
        weft_steal_queue_leave(queue);
        return false;
    }
    queue->last_assigned_index = worker->index;
    weft_steal_queue_leave(queue);
    return true;
}

/* For a target that has been taken. A target that is already in the load count replaces its joiner
 * there; with `is_fast` it cannot be. `op->object` is for the fast exit, which caches a fixed
 * stack. */
WEFT_HOT_INLINE weft_execution_context *start_target(weft_worker *worker, weft_op *op,
                                                     weft_fiber *self, weft_fiber *target,
                                                     const bool is_fast)
{
    if (is_fast)
        op->object = worker->stack_cache.bins[0].top;
    bool has_stack = weft_bind_stack(worker, target, is_fast);
    weft_op_init(op, self);
    if (WEFT_UNLIKELY(!has_stack))
        return weft_join_by_waiting(op, target);
    if (!is_fast)
        op->object = weft_get_cache_entry(target->execution.stack);
    if (!is_fast && target->is_in_load_count)
        weft_remove_from_load_count(self);
    return weft_may_be_cancelled(self) ? weft_join_directly_slow(op, target)
                                       : weft_join_directly(op, self, target);
}

WEFT_NOINLINE static weft_execution_context *join_slow(weft_op *op, weft_fiber *target)
{
    if (!weft_begin_join(op, target))
        return weft_op_end(op);
    weft_worker *worker = weft_fiber_get_worker(op->task);
    if (weft_fiber_get_worker(target) != worker || weft_get_state(target) != WEFT_FIBER_UNSTARTED ||
        weft_is_deterministic(worker))
        return weft_join_by_waiting(op, target);
    weft_steal_queue *queue = weft_get_steal_queue(worker, weft_get_level(target));
    weft_steal_queue_enter(queue);
    return take_target(worker, queue, target, false)
               ? start_target(worker, op, op->task, target, false)
               : weft_join_by_waiting(op, target);
}

/* As in weft_spawn, every rare case is a tail call. */
weft_execution_context *weft_detail_join(weft_op *op, weft_fiber *target, void **result)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    op->waiter.data = result;
    if (WEFT_UNLIKELY(!thread->running->is_fiber))
        return join_slow(op, target);
    weft_worker *worker = weft_thread_to_worker(thread);
    if (WEFT_UNLIKELY(
            worker->instrumentation_flags || !target ||
            !(weft_has_segmented_stack(&target->execution) || worker->stack_cache.bins[0].top)))
        return join_slow(op, target);
    weft_fiber *self = weft_execution_to_fiber(thread->running);
    weft_store(&self->join_target, target, RELEASE);
    if (WEFT_UNLIKELY(!weft_steal_queue_try_enter(&worker->steal_queue) ||
                      !take_target(worker, &worker->steal_queue, target, true)))
        return join_slow(op, target);
    return start_target(worker, op, self, target, true);
}
