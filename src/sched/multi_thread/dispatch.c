#include "sched/multi_thread/dispatch.h"

#include "fiber/lazy_task.h"
#include "sched/multi_thread/enqueue.h"
#include "sched/multi_thread/maintenance.h"
#include "sched/multi_thread/placement.h"
#include "sched/multi_thread/stack_binding.h"
#include "sched/multi_thread/task_stealing.h"

/* A fiber that is still switching out may be storing its stack pointer, which is only a hint. */
WEFT_NO_SANITIZE static inline void prefetch_next_migratable(const weft_steal_queue *queue)
{
    const weft_link *link = queue->lanes[WEFT_LANE_MIGRATABLE].first;
    if (!link)
        return;
    weft_prefetch_stack(&WEFT_CONTAINER_OF(link, const weft_fiber, queue_link)->execution);
    __builtin_prefetch(WEFT_CONTAINER_OF(link->next, const weft_fiber, queue_link), 1);
}

/* Needs the level's steal queue entered, and leaves it. Null if it is empty, or if its next fiber
 * went to another worker or has no stack. `is_fast` asserts that it holds just one fiber, which is
 * migratable, and that the other queues are empty. */
WEFT_HOT_INLINE weft_fiber *take_queued_fiber(weft_worker *worker, weft_run_queue *run_queue,
                                              weft_steal_queue *queue, const bool is_fast)
{
    weft_fiber *fiber = is_fast
                            ? weft_steal_queue_pop_from(queue, &queue->lanes[WEFT_LANE_MIGRATABLE],
                                                        WEFT_LANE_MIGRATABLE)
                            : weft_steal_queue_pop(queue, run_queue);
    bool is_unstarted = !is_fast && fiber && fiber->lane != WEFT_LANE_MIGRATABLE;
    weft_worker *destination = !is_fast && WEFT_UNLIKELY(worker->is_dismissed) && fiber
                                   ? weft_move_to_regular_worker(queue, worker, fiber)
                                   : worker;
    if (is_unstarted && destination == worker && weft_needs_assignment(worker, fiber)) {
        if (weft_is_unassigned_lane(fiber->lane))
            destination = weft_select_worker(queue, worker, fiber->entry);
        weft_assign_worker(queue, fiber, destination);
        fiber->lane = WEFT_LANE_ASSIGNED;
    }
    if (!is_fast)
        prefetch_next_migratable(queue);
    if (!is_fast && run_queue->deferred_head)
        weft_run_queue_release_deferred(run_queue, weft_steal_queue_get_oldest_epoch(queue));
    weft_run_queue_record_take(run_queue, is_fast ? 0 : weft_steal_queue_get_length(queue),
                               is_fast);
    weft_steal_queue_leave(queue);

    if (destination != worker) {
        weft_post_to_steal_queue(destination, fiber, fiber->lane);
        return nullptr;
    }
    return !is_unstarted || weft_bind_stack(worker, fiber, false) ? fiber : nullptr;
}

/* The level of the next pick, or WEFT_LEVEL_COUNT if none has work. */
static weft_level select_next_level(weft_worker *worker)
{
    unsigned char *skip_counts = worker->priorities.skip_counts;
    weft_level selected = WEFT_LEVEL_COUNT;
    for (unsigned rank = 0; rank < WEFT_LEVEL_COUNT; rank++) {
        weft_level level = weft_swap_level_and_rank(rank);
        if (!weft_run_queue_may_have_work(weft_get_run_queue(worker, level)))
            skip_counts[level] = 0;
        else if (selected == WEFT_LEVEL_COUNT || skip_counts[level]++ >= WEFT_MAX_SKIP_COUNT)
            selected = level;
    }
    if (selected != WEFT_LEVEL_COUNT)
        skip_counts[selected] = 0;
    return selected;
}

static bool has_higher_work(weft_worker *worker, const weft_fiber *fiber)
{
    for (unsigned rank = 0; rank < weft_swap_level_and_rank(weft_get_level(fiber)); rank++) {
        if (weft_run_queue_may_have_work(
                weft_get_run_queue(worker, weft_swap_level_and_rank(rank))))
            return true;
    }
    return false;
}

/* Null only if the level is left with no work. */
WEFT_HOT_INLINE weft_execution_context *pick_from_level(weft_worker *worker, weft_level level)
{
    weft_run_queue *run_queue = weft_get_run_queue(worker, level);
    weft_steal_queue *queue = weft_get_steal_queue(worker, level);
    while (weft_run_queue_is_steal_queue_next(run_queue)) {
        weft_steal_queue_enter(queue);
        weft_fiber *fiber = take_queued_fiber(worker, run_queue, queue, false);
        if (fiber)
            return &fiber->execution;
    }
    return weft_run_queue_pick_local(run_queue);
}

WEFT_NOINLINE static weft_execution_context *pick_by_priority(weft_worker *worker)
{
    weft_execution_context *next = nullptr;
    for (weft_level level; !next && (level = select_next_level(worker)) != WEFT_LEVEL_COUNT;)
        next = pick_from_level(worker, level);
    return next;
}

WEFT_NOINLINE static weft_execution_context *pick_from_any_queue(weft_worker *worker,
                                                                 bool is_maintenance_due)
{
    if (WEFT_UNLIKELY(weft_may_have_tasks(worker))) /* the switch would be too late for this pick */
        weft_promote_own_tasks();
    if (is_maintenance_due)
        weft_run_maintenance(worker);
    if (WEFT_UNLIKELY(worker->is_stopping))
        return &worker->scheduler_context.execution;
    if (weft_is_deterministic(worker))
        return weft_observer.pick_next(worker);
    weft_execution_context *next = WEFT_UNLIKELY(worker->priorities.is_active)
                                       ? pick_by_priority(worker)
                                       : pick_from_level(worker, WEFT_LEVEL_NORMAL);
    return next ? next : &worker->scheduler_context.execution;
}

/* The common case is two migratable fibers that exchange messages, of which one is queued. */
weft_execution_context *weft_pick_next_slow(weft_worker *worker, bool is_maintenance_due)
{
    weft_assert_on_worker(worker);
    weft_steal_queue *queue = &worker->steal_queue;
    if (is_maintenance_due || weft_run_queue_has_started_fibers(&worker->head.run_queue) ||
        worker->is_stopping || worker->is_dismissed || worker->priorities.is_active ||
        weft_steal_queue_get_length(queue) != 1 || !weft_steal_queue_try_enter(queue))
        return pick_from_any_queue(worker, is_maintenance_due);
    if (weft_steal_queue_get_length(queue) == 1 && queue->lanes[WEFT_LANE_MIGRATABLE].first)
        return &take_queued_fiber(worker, &worker->head.run_queue, queue, true)->execution;
    weft_steal_queue_leave(queue);
    return pick_from_any_queue(worker, false);
}

void weft_requeue_at_tail(weft_worker *worker, weft_fiber *self)
{
    weft_level level = weft_select_level(worker, self);
    weft_run_queue *run_queue = weft_open_run_queue(worker, level);
    self->execution.can_yield_inline &= level == WEFT_LEVEL_NORMAL;
    if ((!self->is_migratable && !run_queue->has_queued_work) || weft_is_deterministic(worker)) {
        weft_run_queue_push_local(run_queue, &self->execution);
        return;
    }
    weft_steal_queue *queue = weft_get_steal_queue(worker, level);
    weft_steal_queue_enter(queue);
    const weft_fiber *child = weft_load(&self->last_child, RELAXED);
    bool should_age = weft_run_queue_should_yield_age(
        run_queue, self, child && weft_steal_queue_contains(queue, child) && child->parent == self);
    unsigned epoch = should_age ? weft_steal_queue_age(queue) : 0;
    weft_steal_queue_leave(queue);
    if (self->is_migratable || !should_age)
        weft_enqueue_local_slow(worker, self);
    else
        weft_run_queue_push_deferred(run_queue, self, epoch);
}

static weft_direct_switch_decision decide_direct_switch(weft_worker *worker, weft_fiber *fiber,
                                                        bool was_budget_exhausted)
{
    if (weft_is_deterministic(worker))
        return WEFT_REQUEUE_AT_TAIL;
    bool must_enqueue = worker->is_stopping;
    if (WEFT_UNLIKELY(worker->priorities.is_active)) {
        must_enqueue |= was_budget_exhausted || has_higher_work(worker, fiber);
        if (!must_enqueue)
            return WEFT_SWITCH_DIRECTLY;
    }
    return weft_run_queue_decide_direct_switch(weft_get_run_queue(worker, weft_get_level(fiber)),
                                               !fiber->has_blocked, must_enqueue);
}

weft_execution_context *weft_switch_directly_slow(weft_worker *worker, weft_fiber *fiber)
{
    weft_direct_switch_decision decision =
        decide_direct_switch(worker, fiber, weft_run_maintenance(worker));
    if (decision == WEFT_SWITCH_DIRECTLY)
        return &fiber->execution;
    if (decision == WEFT_REQUEUE_AT_TAIL)
        weft_requeue_at_tail(worker, fiber);
    else
        weft_enqueue_local(worker, fiber, false);
    return weft_pick_next_slow(worker, false);
}

weft_execution_context *weft_yield_if_budget_exhausted(weft_worker *worker)
{
    weft_fiber *self = weft_execution_to_fiber(worker->head.thread.running);
    bool should_yield =
        weft_run_queue_is_monopolized(&worker->head.run_queue) || weft_is_deterministic(worker);
    should_yield &= weft_run_maintenance(worker);
    should_yield |= WEFT_UNLIKELY(worker->priorities.is_active) && has_higher_work(worker, self);
    if (!worker->is_stopping && !(should_yield && weft_has_runnable_fibers(worker)))
        return nullptr;
    weft_mark_on_cpu(self);
    weft_account_blocking(worker, self);
    worker->head.yield_count++;
    weft_enqueue_local(worker, self, false);
    return weft_pick_next(worker);
}

weft_execution_context *weft_detail_yield(void)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    if (WEFT_UNLIKELY(!thread->running->is_fiber)) {
        if (thread->is_worker)
            weft_fatal("weft_yield", "a commit callback cannot yield");
        weft_os_yield_thread();
        return nullptr;
    }
    weft_worker *worker = weft_thread_to_worker(thread);
    weft_fiber *self = weft_execution_to_fiber(thread->running);
    if (WEFT_UNLIKELY(weft_may_have_tasks(worker)))
        weft_promote_own_tasks();
    weft_account_blocking(worker, self);
    weft_run_yield_maintenance(worker);
    bool must_move = WEFT_UNLIKELY(worker->is_dismissed) && self->is_migratable;
    if (!weft_has_runnable_fibers(worker) && !worker->is_stopping && !must_move)
        return nullptr;

    weft_mark_on_cpu(self);
    weft_requeue_at_tail(worker, self);
    if (must_move) /* which it can do only once it is off the CPU */
        return &worker->scheduler_context.execution;
    weft_execution_context *next = weft_pick_next_slow(worker, false);
    if (next != &self->execution)
        return next;
    weft_detail_finish_switch();
    return nullptr;
}

void weft_run_fibers(weft_worker *worker)
{
    /* A fiber that saved one of the caller's thread-local addresses could never migrate. */
    weft_arch_clear_inherited_registers();
    weft_execution_context *self = &worker->scheduler_context.execution;
    for (weft_execution_context *next = weft_pick_next(worker); next != self;) {
        weft_detail_switch_fibers(&worker->head.thread, self, next);
        weft_post_switch_callback callback = worker->post_switch_callback;
        worker->post_switch_callback = nullptr;
        /* The callback's fiber keeps `on_cpu` until it returns, and so cannot migrate. */
        weft_fiber *fiber = callback ? callback(worker, worker->post_switch_fiber) : nullptr;
        weft_detail_finish_switch();
        if (!callback)
            break;
        next = fiber ? weft_switch_directly(worker, fiber) : weft_pick_next(worker);
    }
    weft_release_bias(&worker->steal_queue.bias);
    weft_release_task_bias(worker);
}
