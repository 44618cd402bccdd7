/* The multi-thread scheduler's definitions for fiber/scheduler_interface.h, which alone includes
 * this. */
#ifndef WEFT_SCHED_MULTI_THREAD_MULTI_THREAD_INTERFACE_H
#define WEFT_SCHED_MULTI_THREAD_MULTI_THREAD_INTERFACE_H

#include "sched/multi_thread/worker.h"

/* After worker.h, which defines weft_worker. */
#include "sched/pick_next.h"

/* The out-of-line parts, each with the file that defines it. */

/* parking.c: adds `fiber` to the remote queue, or with null only notifies. Safe in a signal
 * handler. */
void weft_send_to_worker(weft_worker *worker, weft_fiber *fiber);

/* enqueue.c: weft_unpark for a claimed fiber whose operation has a `resume`. Safe in a signal
 * handler. */
void weft_unpark_from_handler(weft_fiber *fiber);

void weft_enqueue_local_slow(weft_worker *worker, weft_fiber *fiber);   /* enqueue.c */
void weft_account_blocking_slow(weft_worker *worker, weft_fiber *self); /* placement.c */
void weft_free_fiber_slow(weft_sched *sched, weft_fiber *fiber);        /* scavenger.c */
void weft_release_scheduler(weft_sched *sched);                         /* scheduler_lifetime.c */
void weft_wake_thread_for_recheck(weft_fiber *task);                    /* parking.c */
[[nodiscard]] weft_execution_context *weft_block_thread(weft_op *op,
                                                        int64_t wake_time); /* thread_task.c */
int weft_spawn_slow(weft_fiber **out, const weft_attr *attr, weft_fn entry, void *arg,
                    void *site); /* spawn.c */

void weft_track_wakeup_slow(weft_worker *worker, weft_op *op); /* tracked_wakeup.c */
void weft_untrack_wakeup_slow(weft_op *op);                    /* tracked_wakeup.c */

/* Also declared in their own headers. */
void weft_revoke_bias(weft_bias *bias, weft_spinlock *lock);
unsigned weft_pin_fiber_slabs(void);
void weft_unpin_fiber_slabs(unsigned token);
void weft_timer_wheel_insert(weft_timer_wheel *wheel, weft_timer *timer, int64_t deadline,
                             weft_timer_callback callback);
void weft_timer_wheel_remove(weft_timer_wheel *wheel, weft_timer *timer);

/* The acquire pairs with the releases in placement.c. The holder of a handle may have no other
 * order with the initialisation of a spare worker that has since taken the fiber. */
static inline weft_worker *weft_fiber_get_worker(const weft_fiber *task)
{
    return weft_load(&task->worker, ACQUIRE);
}

static inline weft_sched *weft_worker_get_scheduler(const weft_worker *worker)
{
    return worker->sched;
}

static inline weft_worker *weft_get_current_worker_in(const weft_sched *sched)
{
    weft_worker *worker = weft_get_current_worker();
    return worker && worker->sched == sched ? worker : nullptr;
}

static inline weft_sched *weft_begin_call(weft_sched *sched)
{
    if (weft_get_current_worker_in(sched))
        return nullptr;
    weft_begin_external_call(sched);
    return sched;
}

static inline void weft_end_call(weft_sched *token)
{
    if (token)
        weft_end_external_call(token);
}

static inline weft_sched *weft_retain_foreign_scheduler(weft_fiber *target)
{
    weft_sched *sched = weft_fiber_get_scheduler(target);
    if (weft_get_current_worker_in(sched))
        return nullptr;
    weft_fetch_add(&sched->reference_count, 1, RELAXED);
    return sched;
}

static inline void weft_release_foreign_scheduler(weft_sched *sched)
{
    weft_release_scheduler(sched);
}

static inline void weft_notify_worker(weft_worker *worker)
{
    weft_send_to_worker(worker, nullptr);
}

static inline bool weft_has_runnable_fibers(const weft_worker *worker)
{
    return weft_run_queue_may_have_work(&worker->head.run_queue) ||
           (WEFT_UNLIKELY(worker->priorities.is_active) && weft_may_have_priority_work(worker));
}

/* From any thread. The notification's release orders the request before the worker's load.
 * requests.pml models this. */
static inline void weft_send_request(weft_worker *worker, weft_worker_request request)
{
    weft_fetch_or(&worker->requests, request, RELEASE);
    weft_notify_worker(worker);
}

static inline bool weft_uses_normal_local_queue(const weft_fiber *fiber)
{
    return !(fiber->is_migratable | weft_load(&fiber->level, RELAXED));
}

static inline weft_execution_context *weft_run_after_switch(weft_worker *worker, weft_fiber *fiber,
                                                            weft_post_switch_callback callback)
{
    weft_assert_on_worker(worker);
    WEFT_ASSERT(!worker->post_switch_callback);
    worker->post_switch_callback = callback;
    worker->post_switch_fiber = fiber;
    return &worker->scheduler_context.execution;
}

/* Only a migratable fiber could be run by another worker meanwhile. */
WEFT_HOT_INLINE void weft_mark_on_cpu(weft_fiber *self)
{
    if (WEFT_UNLIKELY(self->is_migratable)) {
        weft_store(&self->execution.on_cpu, true, RELAXED);
        weft_fiber_get_worker(self)->head.thread.previous = &self->execution;
    }
}

static inline void weft_fence_before_park(const weft_worker *worker)
{
    if (!worker || !weft_is_biased(&worker->steal_queue.bias))
        weft_arch_fence();
}

static inline bool weft_is_blocking_accounted(const weft_fiber *task)
{
    return task->is_blocking_accounted;
}

static inline void weft_account_blocking(weft_worker *worker, weft_fiber *self)
{
    if (WEFT_UNLIKELY(!self->is_blocking_accounted))
        weft_account_blocking_slow(worker, self);
}

static inline void weft_remove_from_load_count(weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(fiber->is_in_load_count)) {
        weft_fetch_sub(&weft_fiber_get_worker(fiber)->load.count, 1, RELAXED);
        fiber->is_in_load_count = fiber->is_blocking_accounted = false;
        fiber->execution.can_yield_inline = false;
    }
}

WEFT_HOT_INLINE void weft_count_park(weft_worker *worker)
{
    weft_add_single_writer(&worker->counters.park_count, 1, RELAXED);
}

static inline void weft_add_external_wait_count(weft_worker *worker, int delta)
{
    if (worker)
        weft_add_single_writer(&worker->counters.external_wait_count, (uintptr_t)delta, RELAXED);
}

/* A migratable fiber does better to park, and be moved to its waker's CPU. */
static inline bool weft_can_spin_for_peer(const weft_fiber *self)
{
    const weft_worker *worker = weft_fiber_get_worker(self);
    return !worker || (!weft_has_runnable_fibers(worker) && !self->is_migratable &&
                       weft_remote_queue_is_empty(&worker->head.remote_queue) &&
                       !worker->sched->is_oversubscribed && !weft_shares_cpu(&worker->idle) &&
                       weft_load(&worker->sched->flags.driver, RELAXED) != WEFT_DRIVER_POLL);
}

static inline bool weft_can_spin_on_lock(const weft_fiber *self)
{
    const weft_worker *worker = weft_fiber_get_worker(self);
    return !worker ||
           !(worker->is_only_worker || self->is_migratable || worker->sched->is_oversubscribed);
}

static inline void weft_require_blocking_context(void) {}

static inline bool weft_can_wake_locally(const weft_worker *worker)
{
    return weft_is_current_worker(worker);
}

static inline bool weft_is_worker_stopped(const weft_worker *worker)
{
    return worker && weft_is_stopped(&worker->sched->flags);
}

static inline bool weft_can_enqueue_fast(const weft_worker *worker, const weft_fiber *fiber)
{
    return weft_uses_normal_local_queue(fiber) && !worker->instrumentation_flags;
}

WEFT_HOT_INLINE void weft_enqueue_local(weft_worker *worker, weft_fiber *fiber, const bool is_fast)
{
    WEFT_ASSERT(weft_fiber_get_worker(fiber) == worker);
    if (is_fast || WEFT_LIKELY(weft_uses_normal_local_queue(fiber)))
        weft_run_queue_push_local(&worker->head.run_queue, &fiber->execution);
    else
        weft_enqueue_local_slow(worker, fiber);
}

static inline void weft_trace_wake(weft_worker *worker, weft_fiber *fiber)
{
    if (WEFT_UNLIKELY(worker->instrumentation_flags & WEFT_TRACING))
        weft_observer.on_wake(worker, fiber);
}

static inline bool weft_begin_biased_section(weft_worker *worker)
{
    return weft_bias_begin_section(&worker->steal_queue.bias);
}

static inline void weft_end_biased_section(weft_worker *worker)
{
    weft_bias_end_section(&worker->steal_queue.bias);
}

static inline void weft_exclude_biased_sections(const weft_fiber *fiber)
{
    weft_steal_queue *queue = &weft_fiber_get_worker(fiber)->steal_queue;
    weft_revoke_bias(&queue->bias, &queue->lock);
}

static inline bool weft_is_task_stalled(const weft_fiber *task)
{
    const weft_worker *worker = weft_fiber_get_worker(task);
    return worker && weft_is_stalled(worker) && !task->is_migratable &&
           !weft_is_current_worker(worker);
}

static inline void weft_track_wakeup(weft_op *op)
{
    weft_worker *worker = weft_fiber_get_worker(op->task);
    if (worker && !worker->is_only_worker)
        weft_track_wakeup_slow(worker, op);
}

static inline void weft_untrack_wakeup(weft_op *op)
{
    if (weft_load(&op->waiter.data, ACQUIRE))
        weft_untrack_wakeup_slow(op);
}

static inline weft_execution_context *weft_park_thread(weft_op *op, int64_t wake_time)
{
    return weft_block_thread(op, wake_time);
}

static inline void weft_notify_thread(weft_fiber *task)
{
    weft_wake_thread_for_recheck(task);
}

static inline weft_spinlock *weft_get_timer_lock(weft_worker *worker)
{
    return &worker->timer_wheel.lock;
}

static inline void weft_add_timer(weft_worker *worker, weft_timer *timer, int64_t deadline,
                                  weft_timer_callback callback)
{
    weft_timer_wheel_insert(&worker->timer_wheel, timer, deadline, callback);
}

static inline void weft_remove_timer(weft_worker *worker, weft_timer *timer)
{
    weft_timer_wheel_remove(&worker->timer_wheel, timer);
}

static inline void weft_schedule_clock_check(weft_worker *worker)
{
    weft_assert_on_worker(worker);
    weft_budget_require_clock(&worker->budget_controller, &worker->head);
}

static inline int weft_spawn_at(weft_fiber **out, const weft_attr *attr, weft_fn entry, void *arg,
                                void *site)
{
    return weft_spawn_slow(out, attr, entry, arg, site);
}

WEFT_HOT_INLINE void weft_unlock_and_release_fiber(weft_worker *worker, weft_fiber *fiber,
                                                   unsigned reference_flags, const bool is_fast)
{
    WEFT_ASSERT((fiber->reference_flags & reference_flags) == reference_flags);
    if (!is_fast) {
        fiber->reference_flags &= (unsigned char)~reference_flags;
        if (fiber->reference_flags || WEFT_UNLIKELY(fiber->exit_waiters.first)) {
            weft_spin_unlock(&fiber->lock);
            return;
        }
    }
    weft_set_state(fiber, is_fast ? WEFT_FIBER_ACTIVE : WEFT_FIBER_FINISHED, WEFT_FIBER_FREE);
    weft_reset_fiber(fiber, is_fast ? nullptr : &weft_fiber_get_scheduler(fiber)->config, is_fast);
    weft_spin_unlock(&fiber->lock);
    if (is_fast || WEFT_LIKELY(worker && !fiber->execution.name &&
                               worker->fiber_cache.count < WEFT_FIBER_CACHE_CAPACITY))
        weft_fiber_cache_push(&worker->fiber_cache, fiber);
    else
        weft_free_fiber_slow(weft_fiber_get_scheduler(fiber), fiber);
}

static inline unsigned weft_pin_fiber_memory(void)
{
    return weft_pin_fiber_slabs();
}

static inline void weft_unpin_fiber_memory(unsigned token)
{
    weft_unpin_fiber_slabs(token);
}

#endif
