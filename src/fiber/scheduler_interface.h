/* Everything that waiting, cancellation, scopes and the synchronisation primitives need from a
 * scheduler. sched/multi_thread implements it for hosted systems, and sched/single_thread for
 * firmware. A function that takes a `worker` must be called on that worker's thread, unless its
 * comment says otherwise.
 *
 * The choice is made at compile time, so that the fast paths are inline. Each implementation also
 * defines the public weft_spawn and weft_spawn_with. */
#ifndef WEFT_FIBER_SCHEDULER_INTERFACE_H
#define WEFT_FIBER_SCHEDULER_INTERFACE_H

#include "fiber/fiber.h"

/* Workers and schedulers */

/* Null for a non-worker thread's task. Any thread may call these two. */
static inline weft_worker *weft_fiber_get_worker(const weft_fiber *task);
static inline weft_sched *weft_worker_get_scheduler(const weft_worker *worker);

/* `thread` must belong to a worker. */
static inline weft_worker *weft_thread_to_worker(weft_thread_state *thread)
{
    WEFT_ASSERT(thread->is_worker);
    return (weft_worker *)weft_detail_thread_to_worker(thread);
}

/* Null on a non-worker thread. */
static inline weft_worker *weft_get_current_worker(void)
{
    weft_thread_state *thread = weft_arch_get_thread_state();
    return thread->is_worker ? weft_thread_to_worker(thread) : nullptr;
}

/* Any thread may call it, and `worker` may be null. */
static inline bool weft_is_current_worker(const weft_worker *worker)
{
    return (const void *)worker == weft_detail_thread_to_worker(weft_arch_get_thread_state());
}

#define weft_assert_on_worker(worker) WEFT_ASSERT(weft_is_current_worker(worker))

static inline weft_sched *weft_fiber_get_scheduler(const weft_fiber *fiber)
{
    return weft_worker_get_scheduler(weft_fiber_get_worker(fiber));
}

/* Null if the caller is external to `sched`: a non-worker thread, or another scheduler's worker. */
static inline weft_worker *weft_get_current_worker_in(const weft_sched *sched);

/* As soon as an external thread has woken a fiber, the run may end and `sched` be freed. So the
 * thread brackets its call with these, and weft_sched_free waits for it. The first does nothing on
 * the scheduler's own workers; the second takes its result. */
static inline weft_sched *weft_begin_call(weft_sched *sched);
static inline void weft_end_call(weft_sched *token);

/* Keeps the memory of `target`'s scheduler if the caller is external to it. Returns that scheduler,
 * or null, for the second call. */
static inline weft_sched *weft_retain_foreign_scheduler(weft_fiber *target);
static inline void weft_release_foreign_scheduler(weft_sched *sched);

/* Makes `worker` check its queues, its timers and its scheduler's flags. Any thread or signal
 * handler may call it. */
static inline void weft_notify_worker(weft_worker *worker);

/* Choosing the next fiber. Each execution context that these return is already off every queue, and
 * is the worker's scheduler context if no fiber is runnable. */

[[nodiscard]] WEFT_HOT_INLINE weft_execution_context *weft_pick_next(weft_worker *worker);
[[nodiscard]] weft_execution_context *weft_pick_next_slow(weft_worker *worker,
                                                          bool is_maintenance_due);

/* False only if no other fiber can run on `worker` without a wake-up. */
static inline bool weft_has_runnable_fibers(const weft_worker *worker);

/* For a fiber whose operations have used up the budget without blocking. Runs maintenance, and
 * returns null if the fiber may continue. */
[[nodiscard]] weft_execution_context *weft_yield_if_budget_exhausted(weft_worker *worker);

/* Returns null if the caller may continue. */
[[nodiscard]] WEFT_API weft_execution_context *weft_detail_yield(void);

/* Starts weft_join: see join.h. */
[[nodiscard]] WEFT_API weft_execution_context *weft_detail_join(weft_op *op, weft_fiber *target,
                                                                void **result);

/* The first function on every fiber's stack. It runs the entry, exits, and picks the next fiber. */
void weft_fiber_main(void *fiber);

/* Runs on the scheduler context once `fiber` is off its stack. Returns a fiber to switch to
 * directly, or null. */
typedef weft_fiber *(*weft_post_switch_callback)(weft_worker *worker, weft_fiber *fiber);

[[nodiscard]] static inline weft_execution_context *
weft_run_after_switch(weft_worker *worker, weft_fiber *fiber, weft_post_switch_callback callback);

/* Handles remote wake-ups and due timers, for a fiber that polls without switching. */
void weft_poll_worker(weft_worker *worker);

/* Parking */

/* Must precede any store that lets another thread find `self`, which is about to switch out. */
WEFT_HOT_INLINE void weft_mark_on_cpu(weft_fiber *self);

/* Orders earlier stores before later loads, as far as a canceller can observe. `worker` may be
 * null. */
static inline void weft_fence_before_park(const weft_worker *worker);

/* Load accounting, for a fiber that blocks, and for one that waits for other fibers to exit. The
 * first is true if the second would do nothing; it is false for a non-worker thread. */
static inline bool weft_is_blocking_accounted(const weft_fiber *task);
static inline void weft_account_blocking(weft_worker *worker, weft_fiber *self);
static inline void weft_remove_from_load_count(weft_fiber *fiber);

WEFT_HOT_INLINE void weft_count_park(weft_worker *worker);

/* Counts the waits that something other than a fiber may end, which rule out a deadlock. `worker`
 * may be null. */
static inline void weft_add_external_wait_count(weft_worker *worker, int delta);

/* Whether the calling task should spin briefly before it parks: for a channel's peer, only if its
 * thread has nothing else to do; for a lock, if the holder may be running on another CPU. */
static inline bool weft_can_spin_for_peer(const weft_fiber *self);
static inline bool weft_can_spin_on_lock(const weft_fiber *self);

/* Aborts if the caller is not a fiber and the scheduler can block only fibers. */
static inline void weft_require_blocking_context(void);

/* Waking */

/* Where a woken fiber goes if it is migratable. */
typedef enum : unsigned {
    WEFT_PLACE_WITH_WAKER, /* whose cache holds the data that it waited for */
    WEFT_PLACE_STEALABLE,  /* its own worker's steal queue, so that a broadcast stays spread out */
    WEFT_PLACE_REMOTE,     /* its own worker's remote queue, since its timer may still be pending */
} weft_wake_placement;

/* From any thread: makes a WAKING task ACTIVE, and queues it or wakes its thread. */
void weft_enqueue_woken(weft_fiber *task, weft_wake_placement placement);

/* From any thread: whether the caller may use `worker`'s run queue. `worker` may be null. */
static inline bool weft_can_wake_locally(const weft_worker *worker);

/* From any thread: whether `worker`'s scheduler has stopped. `worker` may be null. */
static inline bool weft_is_worker_stopped(const weft_worker *worker);

/* Whether weft_enqueue_local may be called with `is_fast`. */
static inline bool weft_can_enqueue_fast(const weft_worker *worker, const weft_fiber *fiber);

/* Queues one of `worker`'s own ACTIVE fibers. */
WEFT_HOT_INLINE void weft_enqueue_local(weft_worker *worker, weft_fiber *fiber, bool is_fast);

/* Tells a trace that the running fiber is waking `fiber`, which the caller owns. */
static inline void weft_trace_wake(weft_worker *worker, weft_fiber *fiber);

/* If the first returns true, no canceller can claim a fiber of `worker` until the second. See
 * biased_lock.h. */
[[nodiscard]] static inline bool weft_begin_biased_section(weft_worker *worker);
static inline void weft_end_biased_section(weft_worker *worker);

/* For a canceller on any thread, between its fence and its claim of `fiber`. */
static inline void weft_exclude_biased_sections(const weft_fiber *fiber);

/* From any thread: whether the task's worker is known to be stalled, and it is bound to that. */
static inline bool weft_is_task_stalled(const weft_fiber *task);

/* For a wake-up that other waiters depend on. The waker calls the first between its claim and its
 * unpark, and the task calls the second when it resumes. If the task's worker stalls in between,
 * another thread calls `op->dequeue` to pass the wake-up on. `op->waiter.data` must be null. */
static inline void weft_track_wakeup(weft_op *op);
static inline void weft_untrack_wakeup(weft_op *op);

/* Non-worker threads */

weft_fiber *weft_get_thread_task(void);

/* Blocks the thread until it is woken or until `wake_time`, and completes `op`. Returns null. */
[[nodiscard]] static inline weft_execution_context *weft_park_thread(weft_op *op,
                                                                     int64_t wake_time);

/* Makes a parked thread read its cancel state and deadline again. Needs the task's lock. */
static inline void weft_notify_thread(weft_fiber *task);

/* Timers. Any thread may call the first three; the second and third need the first's lock. Once a
 * timer has been removed, its callback is not running. */

static inline weft_spinlock *weft_get_timer_lock(weft_worker *worker);
static inline void weft_add_timer(weft_worker *worker, weft_timer *timer, int64_t deadline,
                                  weft_timer_callback callback);
static inline void weft_remove_timer(weft_worker *worker, weft_timer *timer); /* if it is pending */

/* Call it after adding a timer, or a registration to the reactor. */
static inline void weft_schedule_clock_check(weft_worker *worker);

/* Lazy tasks */

/* These bracket the spawner's own access to its list, and exclude thieves. The first returns the
 * calling thread's state. The second makes sure that a pending task can be found. */
weft_thread_state *weft_lock_task_list(void);
void weft_unlock_task_list(weft_thread_state *thread);

/* From any thread: spawns `task->fiber`, at the priority of `spawner`. See weft_promote_task. */
int weft_spawn_for_task(weft_lazy_task *task, const weft_fiber *spawner, weft_attr *attr,
                        bool is_stolen);

#if WEFT_FIRMWARE
/* weft_detail_block and weft_detail_yield for a fiber that has tasks, since there is no slow
 * switch. */
int weft_block_with_tasks(weft_op *op, weft_execution_context *next);
weft_execution_context *weft_yield_with_tasks(void);
#endif

/* Fiber memory */

/* weft_spawn_with, recording the return address of the calling public function as the spawn site.
 */
#define weft_spawn_from_caller(out, attr, entry, arg) \
    weft_spawn_at(out, attr, entry, arg, __builtin_return_address(0))
static inline int weft_spawn_at(weft_fiber **out, const weft_attr *attr, weft_fn entry, void *arg,
                                void *site);

/* From any thread: clears `reference_flags`, releases the fiber's lock, and frees the fiber if
 * nothing else refers to it. `worker` is weft_get_current_worker_in of its scheduler. `is_fast`
 * is for weft_publish_exit. */
WEFT_HOT_INLINE void weft_unlock_and_release_fiber(weft_worker *worker, weft_fiber *fiber,
                                                   unsigned reference_flags, bool is_fast);

/* These bracket code that locks a fiber which may have just been freed, so that its memory is not
 * discarded meanwhile. */
static inline unsigned weft_pin_fiber_memory(void);
static inline void weft_unpin_fiber_memory(unsigned token);

#if WEFT_FIRMWARE
#include "sched/single_thread/single_thread_interface.h"
#else
#include "sched/multi_thread/multi_thread_interface.h"
#endif

#endif
