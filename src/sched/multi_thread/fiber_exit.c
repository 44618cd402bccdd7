/* A fiber's first frame and its exit. */
#include "sched/multi_thread/fiber_exit.h"

#include "fiber/cancel.h"
#include "fiber/lazy_task.h"
#include "sched/multi_thread/dispatch.h"
#include "sched/multi_thread/fork_policy.h"
#include "sched/multi_thread/stack_binding.h"

/* The user, the pool or a waiting fiber can have a stack only once its fiber has left it. */
static weft_fiber *finish_exit_off_stack(weft_worker *worker, weft_fiber *self)
{
    weft_unbind_stack(self);
    weft_retry_stack_allocation(worker);
    return weft_publish_and_count_exit(worker, self, self->execution.value, false);
}

WEFT_HOT_INLINE WEFT_NORETURN void jump_to_next(weft_worker *worker, weft_execution_context *next)
{
    WEFT_GROWABLE_ONLY(weft_segmented_stack_release(worker->segment_cache);)
    worker->head.thread.running = next;
    weft_detail_jump(&next->context, worker->head.thread.switch_mode);
}

/* Returns what to run next instead of jumping there, which keeps the return predictor balanced. */
WEFT_NOINLINE static weft_execution_context *exit_slow(weft_fiber *self, void *result,
                                                       int exit_error)
{
    weft_run_exit_destructors(self);
    weft_run_leave_callback(self->execution.callbacks);
    weft_worker *worker = weft_fiber_get_worker(self);
    if (WEFT_UNLIKELY(!worker))
        weft_exit_forked_child();
    self->execution.value = result;
    self->exit_error = exit_error;

    weft_stack stack = self->execution.stack;
    bool is_segmented = weft_has_segmented_stack(&self->execution);
    if (is_segmented)
        self->execution.stack.base = nullptr; /* jump_to_next releases it */
    weft_stack_bin *bin =
        is_segmented || WEFT_UNLIKELY(weft_has_user_stack(self))
            ? nullptr
            : weft_stack_cache_find_accepting_bin(&worker->stack_cache, stack.size);
    if (WEFT_UNLIKELY((!is_segmented && !bin) || worker->stack_wait_queue.head))
        return weft_run_after_switch(worker, self, finish_exit_off_stack);

    weft_fiber *joiner = weft_publish_and_count_exit(worker, self, result, false);
    weft_execution_context *next =
        joiner ? weft_switch_directly(worker, joiner) : weft_pick_next(worker);
    if (bin)
        weft_stack_bin_push(bin, stack); /* after the pick, which must not bind it */
    return next;
}

static void notify_observer(weft_worker *worker, weft_execution_context *next)
{
    if (worker->instrumentation_flags & ~WEFT_VIRTUAL_THREADS)
        weft_observer.before_switch(worker, next);
}

WEFT_HOT_INLINE WEFT_NORETURN void exit_fiber(weft_fiber *self, void *result, int exit_error)
{
    weft_execution_context *next = exit_slow(self, result, exit_error);
    weft_worker *worker = weft_thread_to_worker(weft_arch_get_thread_state());
    if (WEFT_UNLIKELY(worker->instrumentation_flags)) {
        notify_observer(worker, next);
        if (weft_uses_virtual_threads(worker))
            weft_exit_virtual_thread(worker, next);
    }
    jump_to_next(worker, next);
}

/* If true, the fiber is locked and meets the conditions of weft_publish_exit's `is_fast`. */
WEFT_INLINE_IF_OPTIMIZED bool try_begin_fast_exit(weft_worker *worker, weft_fiber *self)
{
    if (WEFT_UNLIKELY(!self->is_direct_join_target || self->has_options || self->has_blocked ||
                      self->is_in_load_count || worker->instrumentation_flags ||
                      (uintptr_t)self->execution.handlers |
                          (uintptr_t)worker->head.thread.tasks.newest))
        return false;
    if (WEFT_UNLIKELY(weft_load(&self->joiner->task->worker, RELAXED) != worker ||
                      !weft_consume_budget(&worker->head) || !weft_spin_trylock(&self->lock)))
        return false;
    if (WEFT_LIKELY(self->reference_flags == (WEFT_REFERENCE_RUNNING | WEFT_REFERENCE_HANDLE) &&
                    !self->cancel_reason && !self->exit_waiters.first))
        return true;
    weft_spin_unlock(&self->lock);
    return false;
}

void weft_fiber_main(void *fiber)
{
    weft_fiber *self = fiber;
    weft_end_frame_chain();
#ifdef WEFT_GROWABLE
    if (weft_has_segmented_stack(&self->execution))
        weft_segmented_stack_enter(self->execution.stack);
#endif
    weft_detail_finish_switch();
    weft_assert_state(self, WEFT_FIBER_ACTIVE);
    weft_fn entry = self->entry;
    if (WEFT_UNLIKELY(weft_load(&weft_fiber_get_scheduler(self)->flags.is_cancelled, RELAXED)))
        weft_cancel_if_root(self);
    weft_run_enter_callback(self->execution.callbacks);
    void *result = entry(self->execution.value);

    weft_worker *worker = weft_fiber_get_worker(self);
    if (WEFT_LIKELY(try_begin_fast_exit(worker, self))) {
        if (!weft_has_segmented_stack(&self->execution)) {
            WEFT_ASSERT(self->joiner->object == weft_get_cache_entry(self->execution.stack));
            weft_stack_bin_push_entry(&worker->stack_cache.bins[0], self->joiner->object);
        }
        jump_to_next(worker, &weft_publish_and_count_exit(worker, self, result, true)->execution);
    }
    exit_fiber(self, result, 0);
}

static void exit_with_error(int error)
{
    weft_fiber *self = weft_self();
    WEFT_GROWABLE_ONLY(weft_segmented_stack_reattach(&self->execution);)
    exit_fiber(self, nullptr, error);
}

static void prepare_slow_switch(weft_execution_context *next)
{
    weft_worker *worker = weft_thread_to_worker(weft_arch_get_thread_state());
    notify_observer(worker, next);
    if (weft_uses_virtual_threads(worker))
        weft_switch_virtual_thread(worker, next);
}

const weft_fiber_ops weft_scheduler_fiber_ops = {
    weft_poll_cancellation, exit_with_error,          weft_discard_newest_task, weft_suspend_tasks,
    weft_resume_tasks,      weft_wait_for_task_thief, prepare_slow_switch};
