/* Firmware's definitions for fiber/scheduler_interface.h, which alone includes this. With one
 * worker there is no load to balance, no bias, no trace, and no thread to block. An interrupt can
 * always arrive, so no deadlock is detected. */
#ifndef WEFT_SCHED_SINGLE_THREAD_SINGLE_THREAD_INTERFACE_H
#define WEFT_SCHED_SINGLE_THREAD_SINGLE_THREAD_INTERFACE_H

#include "sched/single_thread/single_worker.h"

/* After single_worker.h, which defines weft_worker. */
#include "sched/pick_next.h"

/* The out-of-line parts. */
void weft_send_to_worker(weft_worker *worker, weft_fiber *fiber);
void weft_release_fiber(weft_fiber *fiber, unsigned reference_flags);
void weft_require_fiber(void);
WEFT_API int weft_spawn_with(weft_fiber **out, const weft_attr *attr, weft_fn fn, void *arg);

/* Also declared in their own headers. */
extern weft_sched weft_global_scheduler;
WEFT_API void weft_detail_drain_remote_queue(void);
void weft_timer_list_insert(weft_timer_list *list, weft_timer *timer, int64_t deadline,
                            weft_timer_callback callback);
void weft_timer_list_remove(weft_timer_list *list, weft_timer *timer);

/* Not null even for code outside any fiber, which aborts if it would have to wait. */
static inline weft_worker *weft_fiber_get_worker(const weft_fiber *)
{
    return weft_get_only_worker();
}

static inline weft_sched *weft_worker_get_scheduler(const weft_worker *)
{
    return &weft_global_scheduler;
}

static inline weft_worker *weft_get_current_worker_in(const weft_sched *)
{
    return weft_get_current_worker();
}

static inline weft_sched *weft_begin_call(weft_sched *)
{
    return nullptr;
}

static inline weft_sched *weft_retain_foreign_scheduler(weft_fiber *)
{
    return nullptr;
}

static inline void weft_notify_worker(weft_worker *worker)
{
    weft_send_to_worker(worker, nullptr);
}

static inline bool weft_has_runnable_fibers(const weft_worker *worker)
{
    return weft_run_queue_may_have_work(&worker->head.run_queue);
}

static inline weft_execution_context *weft_run_after_switch(weft_worker *worker, weft_fiber *fiber,
                                                            weft_post_switch_callback callback)
{
    worker->post_switch_callback = callback;
    worker->post_switch_fiber = fiber;
    return &worker->scheduler_context.execution;
}

static inline void weft_fence_before_park(const weft_worker *)
{
    weft_arch_fence();
}

static inline bool weft_is_blocking_accounted(const weft_fiber *)
{
    return false;
}

static inline bool weft_can_spin_for_peer(const weft_fiber *)
{
    return false;
}

static inline bool weft_can_spin_on_lock(const weft_fiber *)
{
    return false;
}

static inline void weft_require_blocking_context(void)
{
    weft_require_fiber();
}

/* The caller may be an interrupt handler. */
static inline bool weft_can_wake_locally(const weft_worker *)
{
    return false;
}

static inline bool weft_is_worker_stopped(const weft_worker *worker)
{
    return worker && weft_is_stopped(&weft_worker_get_scheduler(worker)->flags);
}

static inline bool weft_can_enqueue_fast(const weft_worker *, const weft_fiber *)
{
    return false;
}

static inline void weft_enqueue_local(weft_worker *worker, weft_fiber *fiber, bool)
{
    weft_run_queue_push_local(&worker->head.run_queue, &fiber->execution);
}

static inline bool weft_begin_biased_section(weft_worker *)
{
    return false;
}

static inline weft_execution_context *weft_park_thread(weft_op *, int64_t)
{
    return nullptr;
}

static inline weft_spinlock *weft_get_timer_lock(weft_worker *worker)
{
    return &worker->timers.lock;
}

static inline void weft_add_timer(weft_worker *worker, weft_timer *timer, int64_t deadline,
                                  weft_timer_callback callback)
{
    weft_timer_list_insert(&worker->timers, timer, deadline, callback);
}

static inline void weft_remove_timer(weft_worker *worker, weft_timer *timer)
{
    weft_timer_list_remove(&worker->timers, timer);
}

static inline void weft_schedule_clock_check(weft_worker *worker)
{
    weft_budget_require_clock(&worker->budget_controller, &worker->head);
}

static inline int weft_spawn_at(weft_fiber **out, const weft_attr *attr, weft_fn entry, void *arg,
                                void *)
{
    return weft_spawn_with(out, attr, entry, arg);
}

static inline void weft_unlock_and_release_fiber(weft_worker *, weft_fiber *fiber,
                                                 unsigned reference_flags, bool)
{
    weft_release_fiber(fiber, reference_flags);
}

static inline unsigned weft_pin_fiber_memory(void)
{
    return 0;
}

static inline bool weft_is_task_stalled(const weft_fiber *)
{
    return false;
}

static inline void weft_track_wakeup(weft_op *) {}
static inline void weft_untrack_wakeup(weft_op *) {}
static inline void weft_unpin_fiber_memory(unsigned) {}
static inline void weft_end_call(weft_sched *) {}
static inline void weft_release_foreign_scheduler(weft_sched *) {}
static inline void weft_mark_on_cpu(weft_fiber *) {}
static inline void weft_account_blocking(weft_worker *, weft_fiber *) {}
static inline void weft_remove_from_load_count(weft_fiber *) {}
WEFT_HOT_INLINE void weft_count_park(weft_worker *) {}
static inline void weft_add_external_wait_count(weft_worker *, int) {}
static inline void weft_trace_wake(weft_worker *, weft_fiber *) {}
static inline void weft_end_biased_section(weft_worker *) {}
static inline void weft_exclude_biased_sections(const weft_fiber *) {}
static inline void weft_notify_thread(weft_fiber *) {}

#endif
