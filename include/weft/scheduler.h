/* Schedulers: sets of worker threads that run fibers. A process may have several. */
#ifndef WEFT_SCHEDULER_H
#define WEFT_SCHEDULER_H

#include <weft/common.h>

WEFT_BEGIN_DECLS

#define WEFT_WORKERS_MAX (WEFT_FIRMWARE ? 1 : 1024)
#define WEFT_SPARE_WORKERS_DEFAULT 256
#define WEFT_NAME_MAX (WEFT_FIRMWARE ? 15 : 63) /* maximum bytes in a fiber's name */

typedef struct weft_sched weft_sched;
typedef struct weft_fiber weft_fiber;

/* Scheduler options. A zero-initialized struct, or NULL, selects the defaults. */
typedef struct {
    unsigned workers;     /* 0: WEFT_WORKERS if set, else the CPUs that affinity and quota allow */
    size_t stack_size;    /* of fixed stacks; 0: WEFT_STACK_DEFAULT or its _WITH_HOOKS variant */
    bool migrate;         /* started fibers may move between workers */
    bool shared_fp_modes; /* switches do not save floating-point modes, which must not change */
    void *arena;          /* firmware only, see <weft/firmware.h>; -ENOTSUP on Linux */
    size_t arena_size;
    /* Notifies an external event loop that it should call weft_sched_poll. It can run on any
     * thread, or in a signal handler that stops or cancels the scheduler. It must not call weft. */
    void (*on_wake)(void *), *on_wake_arg;
    size_t stack_limit;  /* of growable stacks; 0: WEFT_STACK_LIMIT_DEFAULT */
    bool measure_stacks; /* clears each stack before use, for weft_fiber_stack_used; slow */
    /* Regular plus spare workers. 0: WEFT_SPARE_WORKERS_DEFAULT spare ones if `workers` is 0 and
     * either `migrate` is set or fibers are virtual threads, and otherwise none. */
    unsigned max_workers;
    /* Binds each regular worker to one of the CPUs that the creating thread may use, distinct cores
     * first, and makes it steal from workers that share a cache or NUMA node first. weft_sched_new
     * fails, usually with -EPERM, if the system forbids that. It has no effect on firmware. */
    bool pin_workers;
    /* Under the hooks, a worker's fibers share its thread-locals, and are not virtual threads. */
    bool shared_thread_locals;
} weft_config;

/* Creates a scheduler, spawns `fn(arg)` as a fiber pinned to the calling thread, runs until every
 * fiber has exited, and frees the scheduler. Stores the value of `fn` in `*result`, unless `result`
 * is NULL. Returns the error that `fn` threw, or the result of weft_sched_new or weft_sched_run. */
WEFT_API int weft_run(const weft_config *config, weft_fn fn, void *arg, void **result);

/* Creates a scheduler without starting any thread. Returns -EINVAL for an invalid worker count or
 * stack size, or a `max_workers` below `workers`; -ENOTSUP for an option that the platform does not
 * support; or -ENOMEM. */
WEFT_API int weft_sched_new(weft_sched **out, const weft_config *config);

/* Runs the scheduler, with the calling thread as worker 0. Returns 0 once every fiber has exited,
 * -ECANCELED if the scheduler was stopped, -EDEADLK if the remaining fibers are deadlocked, or
 * -EAGAIN if a thread cannot be created. It may be called again after any result but -ECANCELED.
 * It returns -EBUSY, and runs nothing, if worker 0 last ran on another thread and still has a
 * started fiber that is bound to that thread: one that is pinned, whose stack holds a thread-local
 * address, or that has an unfinished coroutine or has started a weft_context. */
WEFT_API int weft_sched_run(weft_sched *sched);

/* Runs the scheduler on background threads until it is stopped. Returns -EAGAIN if a thread cannot
 * be created, or -EBUSY as weft_sched_run does. */
WEFT_API int weft_sched_start(weft_sched *sched);

/* Runs each runnable fiber of worker 0 once, on the calling thread, and never blocks. Returns 1 if
 * fibers remain, 0 if none do, -ECANCELED if the scheduler was stopped, or -EAGAIN or -EBUSY as
 * weft_sched_run does. */
WEFT_API int weft_sched_poll(weft_sched *sched);

/* Returns the time at which to call weft_sched_poll again. That is a time in the past if a fiber is
 * runnable, or WEFT_NEVER if the caller only needs to wait for `on_wake`. */
WEFT_API int64_t weft_sched_next_deadline(weft_sched *sched);

/* Starts a graceful shutdown by cancelling every current and future fiber. It is
 * async-signal-safe. */
WEFT_API void weft_sched_cancel(weft_sched *sched);

/* Makes each worker stop permanently at its next context switch, and returns without waiting. Any
 * thread, fiber or signal handler may call it. */
WEFT_API void weft_sched_stop(weft_sched *sched);

/* Stops the scheduler, joins its threads, and frees every remaining fiber, which invalidates their
 * handles. It runs no user code, except the thread-local destructors of its threads and virtual
 * threads. Joiners outside the scheduler get -ECANCELED. NULL is ignored. */
WEFT_API void weft_sched_free(weft_sched *sched);

/* Returns the calling fiber's scheduler, or NULL on a non-worker thread. */
WEFT_API weft_sched *weft_sched_self(void);

/* Returns the number of regular workers. */
WEFT_API unsigned weft_sched_workers(const weft_sched *sched);

/* Returns the number of regular workers, plus the maximum number of spare ones. */
WEFT_API unsigned weft_sched_get_max_workers(const weft_sched *sched);

/* Returns the index of the calling worker, which is below weft_sched_get_max_workers, or -1 on a
 * non-worker thread. The indexes of spare workers follow those of regular ones. */
WEFT_API int weft_worker_id(void);

typedef struct {
    weft_fiber *fiber; /* valid only while the caller can guarantee that the fiber exists */
    uintptr_t id;
    char name[WEFT_NAME_MAX + 1];
    bool started;
    bool parked; /* blocked, as opposed to running or runnable */
    unsigned worker;
} weft_fiber_info;

/* Calls `visit` for each fiber that has not exited. Any thread may call it. Fibers that start or
 * exit during the call may be omitted. `visit` must not block or throw. */
WEFT_API void weft_sched_each_fiber(weft_sched *sched,
                                    void (*visit)(const weft_fiber_info *info, void *arg),
                                    void *arg);

WEFT_END_DECLS

#endif
