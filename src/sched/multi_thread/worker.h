/* A worker and a scheduler, as compositions of their modules' state.
 *
 * The thread that runs a worker owns its fields, except where a comment says otherwise. Other
 * threads reach it through its remote queue, its steal queue and its timer wheel. */
#ifndef WEFT_SCHED_MULTI_THREAD_WORKER_H
#define WEFT_SCHED_MULTI_THREAD_WORKER_H

#include "context/sanitizer.h"
#include "sched/budget.h"
#include "sched/multi_thread/fiber_pool.h"
#include "sched/multi_thread/idle.h"
#include "sched/multi_thread/monitor_state.h"
#include "sched/multi_thread/priority.h"
#include "sched/multi_thread/reactor_ops.h"
#include "sched/multi_thread/stack_cache.h"
#include "sched/multi_thread/stack_trimmer.h"
#include "sched/multi_thread/steal_queue.h"
#include "sched/multi_thread/timer_wheel.h"
#include "sched/multi_thread/virtual_thread_state.h"
#include "sched/observer_interface.h"
#include "sched/remote_queue.h"
#include "sched/scheduler_flags.h"

/* Atomic, and written only by the worker. */
typedef struct {
    /* Each worker, and the external threads, draw fiber ids from their own series. Both counts
     * advance by `id_stride`, which is constant, and `spawn_count` is the next id. */
    uintptr_t spawn_count, finish_count, id_stride;
    uintptr_t park_count, steal_count;
    uintptr_t external_wait_count; /* only the sum over all workers is meaningful */
    unsigned maintenance_count;
    unsigned receive_count; /* of fibers from the remote queue */
} weft_worker_counters;

static inline uintptr_t weft_get_first_fiber_id(unsigned worker_index)
{
    return worker_index + 2;
}

/* Unstarted fibers that could get no stack: see stack_binding.h. */
typedef struct {
    weft_execution_context *head, **tail;
    int64_t progress_time; /* when it became non-empty, or last started a fiber */
    bool suppresses_deadlock_detection;
} weft_stack_wait_queue;

/* See scavenger.h. */
typedef struct {
    int64_t due_time;     /* the earliest of the two below and the trimmer's */
    int64_t release_time; /* for cached memory, and for the stack wait queue */
    int64_t virtual_thread_time;
    int64_t stack_retry_delay;
    weft_stack_trimmer trimmer;
} weft_scavenger;

/* See steal.c. */
typedef struct {
    int64_t long_queue_steal_interval, last_long_queue_steal_time;
    unsigned last_push_count; /* the sum over the other workers */
} weft_steal_state;

/* See task_stealing.h. */
typedef struct {
    WEFT_CACHE_ALIGNED weft_spinlock lock;
    unsigned announce_count; /* atomic */
    int64_t sample_time, retry_time;
} weft_task_stealing_state;

/* Atomic: see placement.h. */
typedef struct {
    WEFT_CACHE_ALIGNED unsigned count;
    WEFT_CACHE_ALIGNED weft_fn nonblocking_entry_cache[16];
} weft_load_state;

/* The system thread that runs the worker: see worker_thread.c. */
typedef struct {
    weft_os_thread handle; /* owned by the driver; set only if weft created the thread */
    unsigned id;           /* atomic; as a debugger knows it */
    unsigned is_active;    /* atomic; it may be running fibers */
    weft_os_thread thread_locals_owner;
    weft_thread_local_map thread_locals; /* written before the worker runs any fiber */
} weft_worker_thread;

/* The debug module's. */
typedef struct {
    bool is_processing_events; /* wake-ups then come from timers or I/O, not the running fiber */
    unsigned char repeat_percentage;
    uint64_t random_state;
    struct weft_trace_track *trace_track;
    weft_fiber *stalled_fiber; /* atomic; until the watchdog has reported it */
} weft_debug_state;

/* What a notification can ask of a worker, besides checking its queues and timers. */
typedef enum : unsigned {
    WEFT_REQUEST_REQUEUE = 1, /* a queued or running fiber has a new priority */
    WEFT_REQUEST_STEAL = 2,   /* a stalled worker has fibers to take */
} weft_worker_request;

struct weft_worker {
    weft_worker_head head;

    /* Constant. */
    WEFT_CACHE_ALIGNED weft_sched *sched;
    unsigned index;
    bool is_only_worker;
    unsigned char instrumentation_flags;

    WEFT_CACHE_ALIGNED bool is_stopping;
    bool is_dismissed; /* see spare_worker.h */
    weft_worker_counters counters;
    weft_fiber_cache fiber_cache;
    weft_stack_wait_queue stack_wait_queue;
    weft_stack_cache stack_cache;
    WEFT_GROWABLE_ONLY(weft_segment_cache *segment_cache;)
    weft_post_switch_callback post_switch_callback;
    weft_fiber *post_switch_fiber;
    weft_budget_controller budget_controller;
    weft_scavenger scavenger;
    weft_io_state io;
    weft_steal_state steal;
    weft_debug_state debug;
    weft_virtual_thread_state virtual_threads;

    /* Shared, as each type says. */
    weft_idle_state idle;
    weft_stall_state stall;
    weft_activity_state activity;
    weft_spare_state spare;
    unsigned requests; /* atomic: a mask of weft_worker_request */
    weft_worker_thread system_thread;
    weft_steal_queue steal_queue; /* of the normal priority */
    weft_task_stealing_state task_stealing;
    weft_priority_state priorities;
    weft_load_state load;
    WEFT_CACHE_ALIGNED weft_timer_wheel timer_wheel;

    /* The thread's original stack, which runs when no fiber does. */
    WEFT_CACHE_ALIGNED weft_fiber scheduler_context;
};

struct weft_sched {
    /* Constant. */
    weft_config config;           /* with the defaults filled in */
    weft_worker *workers;         /* the regular ones, and then the spare ones */
    struct weft_pinning *pinning; /* null without `pin_workers` */
    unsigned
        pinnable_worker_count; /* as configured, though a deterministic schedule runs only one */
    unsigned fork_generation;
    unsigned instrumentation_flags; /* that each worker starts with */
    bool is_oversubscribed;         /* a spinning worker may keep a busy one off its CPU */

    weft_sched *next;            /* the lock of the debug module's registry */
    unsigned first_thread_index; /* the driver's: workers from here on have a thread of their own */

    /* Atomic, and rarely written. */
    weft_scheduler_flags flags;
    unsigned worker_count; /* initialised so far; grows only under the idle list's lock */
    bool uses_priorities;
    unsigned run_state; /* see worker_thread.c */
    unsigned has_reported_memory_limit;
    bool is_scavenge_requested;

    /* Atomic, and written by external threads. */
    WEFT_CACHE_ALIGNED unsigned external_call_count;
    unsigned reference_count; /* the program's, and one for each external joiner */
    uintptr_t external_spawn_count;

    WEFT_CACHE_ALIGNED weft_monitor monitor;
    WEFT_CACHE_ALIGNED weft_idle_list idle_list;
    WEFT_CACHE_ALIGNED weft_fiber_pool fiber_pool;
    WEFT_CACHE_ALIGNED weft_virtual_thread_pool virtual_thread_pool;
};

static inline unsigned weft_worker_get_index(const weft_worker *worker)
{
    return worker->index;
}

/* The regular workers, and the spare ones that have ever had a thread. */
static inline unsigned weft_get_worker_count(const weft_sched *sched)
{
    return weft_load(&sched->worker_count, ACQUIRE);
}

static inline bool weft_is_spare(const weft_worker *worker)
{
    return worker->index >= worker->sched->config.workers;
}

/* From any thread. It lags by up to one period of the monitor. */
static inline bool weft_is_stalled(const weft_worker *worker)
{
    return weft_load(&worker->stall.is_stalled, RELAXED);
}

/* For placement, which a brief stall would unbalance permanently. */
static inline bool weft_is_stall_confirmed(const weft_worker *worker)
{
    return weft_load(&worker->stall.is_stall_confirmed, RELAXED);
}

/* Levels */

static inline weft_run_queue *weft_get_run_queue(weft_worker *worker, weft_level level)
{
    return level == WEFT_LEVEL_NORMAL ? &worker->head.run_queue
                                      : &worker->priorities.run_queues[level - 1];
}

static inline weft_steal_queue *weft_get_steal_queue(weft_worker *worker, weft_level level)
{
    return level == WEFT_LEVEL_NORMAL ? &worker->steal_queue
                                      : &worker->priorities.steal_queues[level - 1];
}

static inline unsigned short weft_make_queue_tag(unsigned worker_index, weft_level level)
{
    return (unsigned short)(worker_index * WEFT_LEVEL_COUNT + level + 1);
}

static inline weft_level weft_tag_to_level(unsigned tag)
{
    return (tag - 1) % WEFT_LEVEL_COUNT;
}

/* How many levels, from the first, can hold a fiber: on any worker, and on the caller's own. */

static inline unsigned weft_count_used_levels(const weft_sched *sched)
{
    return weft_load(&sched->uses_priorities, RELAXED) ? WEFT_LEVEL_COUNT : 1;
}

static inline unsigned weft_count_active_levels(const weft_worker *worker)
{
    return worker->priorities.is_active ? WEFT_LEVEL_COUNT : 1;
}

/* Call it when a level other than the normal one may have gained a fiber. */
static inline void weft_activate_priorities(weft_worker *worker)
{
    if (!worker->priorities.is_active)
        worker->priorities.budget = worker->head.thread.budget;
    worker->priorities.is_active = true;
    worker->head.thread.budget = WEFT_BUDGET_EXHAUSTED;
}

static inline bool weft_may_have_priority_work(const weft_worker *worker)
{
    return weft_run_queue_may_have_work(&worker->priorities.run_queues[0]) ||
           weft_run_queue_may_have_work(&worker->priorities.run_queues[1]);
}

/* From any thread, for which it is a hint. It leaves out the remote queue. `started_count` is
 * not atomic, because that would cost every wake-up four instructions. */
WEFT_NO_SANITIZE static inline size_t weft_count_queued_fibers(weft_worker *worker,
                                                               unsigned level_count)
{
    size_t count = 0;
    for (weft_level level = 0; level < level_count; level++) {
        int steal_count = (int)weft_steal_queue_get_length(weft_get_steal_queue(worker, level));
        count += (size_t)WEFT_MAX(steal_count, 0) +
                 *(volatile unsigned *)&weft_get_run_queue(worker, level)->started_count;
    }
    return count;
}

static inline bool weft_has_queued_fibers(weft_worker *worker)
{
    return weft_count_queued_fibers(worker, weft_count_active_levels(worker));
}

/* Calls `visit`, with no lock held, on each fiber that is not FREE. */
static inline void weft_for_each_fiber(weft_sched *sched,
                                       void (*visit)(weft_fiber *fiber, void *arg), void *arg)
{
    weft_fiber_pool_for_each(&sched->fiber_pool, visit, arg);
}

/* Whether `sched` belongs to an ancestor of this process: see fork_policy.c. */
static inline bool weft_is_inherited(const weft_sched *sched)
{
    return sched->fork_generation != weft_fork_generation;
}

static inline bool weft_is_deterministic(const weft_worker *worker)
{
    return WEFT_UNLIKELY(worker->instrumentation_flags & WEFT_DETERMINISTIC);
}

/* The level that `worker` queues `fiber` in. A deterministic schedule ignores priorities. */
static inline weft_level weft_select_level(const weft_worker *worker, const weft_fiber *fiber)
{
    return weft_is_deterministic(worker) ? WEFT_LEVEL_NORMAL : weft_get_level(fiber);
}

/* Whether an external event loop drives `worker` through weft_sched_poll. */
static inline bool weft_is_driven_by_external_loop(const weft_worker *worker)
{
    return !worker->index && weft_load(&worker->sched->flags.driver, RELAXED) == WEFT_DRIVER_POLL;
}

/* Unless it runs out of fibers first, the worker next polls its reactor a full period after `now`.
 */
static inline void weft_defer_io_poll(weft_worker *worker, int64_t now)
{
    worker->io.next_poll_time = now + WEFT_MAINTENANCE_PERIOD;
}

/* weft_begin_call and weft_end_call, for any thread and for signal handlers. The release pairs with
 * the acquire in weft_destroy_scheduler. */

static inline void weft_begin_external_call(weft_sched *sched)
{
    weft_fetch_add(&sched->external_call_count, 1, ACQ_REL);
}

static inline void weft_end_external_call(weft_sched *sched)
{
    unsigned old_count = weft_fetch_sub(&sched->external_call_count, 1, RELEASE);
    WEFT_ASSERT(old_count > 0);
}

#endif
