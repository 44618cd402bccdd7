/* Fibers: spawning, joining, yielding, suspending and waking. */
#ifndef WEFT_FIBER_H
#define WEFT_FIBER_H

#include <weft/scheduler.h>

WEFT_BEGIN_DECLS

/* A scope's storage, allocated on the stack of the fiber or thread that opens it. See
 * <weft/scope.h>. */
typedef struct weft_scope {
#if UINTPTR_MAX > UINT32_MAX
    void *opaque[16];
#else
    uint64_t opaque[11];
#endif
} weft_scope;

/* A worker runs the fibers of a higher priority first, but still gives a lower one a share of its
 * picks. WEFT_PRIORITY_INHERIT is the calling fiber's priority, or else WEFT_PRIORITY_NORMAL.
 * Firmware has only the normal priority, and returns -ENOTSUP for the other two. */
/* NOLINTNEXTLINE(performance-enum-size): C11 has no fixed underlying types */
typedef enum {
    WEFT_PRIORITY_INHERIT,
    WEFT_PRIORITY_LOW,
    WEFT_PRIORITY_NORMAL,
    WEFT_PRIORITY_HIGH
} weft_priority;

/* Spawn options. A zero-initialized struct, or NULL, selects the defaults. */
typedef struct {
    const char *name;  /* copied, and truncated to WEFT_NAME_MAX bytes */
    size_t stack_size; /* 0: growable if weft-cc compiled `fn`, else the scheduler's default */
    weft_stack stack;  /* caller-provided stack, which can be reused after the join */
    weft_sched *sched; /* required on a non-worker thread, unless `scope` is set */
    weft_scope *scope; /* makes the fiber a child of this scope */
    bool migrate;      /* the fiber may move between workers after it starts */
    bool pinned;       /* the fiber runs only on `worker`, as OpenGL and GUI code requires */
    unsigned worker;
    weft_callbacks callbacks;
    size_t stack_limit; /* limit of a growable stack; 0: the scheduler's limit */
    weft_priority priority;
} weft_attr;

/* Create and enqueue a fiber that runs `fn(arg)`, without switching to it. If `out` is NULL, the
 * fiber is detached. Otherwise its handle must be released by one weft_join or weft_detach. They
 * return -EINVAL if `fn` is NULL, the stack, worker or priority is invalid, or there is no
 * scheduler; -ENOMEM if memory or stacks are exhausted; or -ECANCELED if the scheduler has been
 * stopped. */
WEFT_API int weft_spawn(weft_fiber **out, weft_fn fn, void *arg);
WEFT_API int weft_spawn_with(weft_fiber **out, const weft_attr *attr, weft_fn fn, void *arg);

/* Waits for `fiber` to exit, stores its return value in `*result`, and releases the handle.
 * `result` may be NULL. If the caller is cancelled or its scope expires, the join cancels `fiber`
 * and continues to wait. Returns the error that `fiber` threw; otherwise -ECANCELED or -ETIMEDOUT
 * if the join cancelled `fiber`; otherwise 0. A fiber that joins itself gets -EDEADLK, and the
 * handle remains valid. If stacks are exhausted and none is being freed, `fiber` may exit without
 * running, as if it had thrown -ENOMEM. */
WEFT_API int weft_join(weft_fiber *fiber, void **result);

/* Waits for `fiber` to exit without releasing the handle, so any number of callers may wait.
 * Returns 0 or the error that `fiber` threw. If the caller is cancelled or its scope expires, it
 * returns -ECANCELED or -ETIMEDOUT and does not cancel `fiber`. */
WEFT_API int weft_wait(weft_fiber *fiber, void **result);

/* Returns true if the fiber has exited. */
WEFT_API bool weft_done(const weft_fiber *fiber);

/* Releases the handle. The fiber continues to run. */
WEFT_API void weft_detach(weft_fiber *fiber);

/* Makes the fiber's pending and future cancellable calls return -ECANCELED. A fiber that has not
 * started still runs its function. */
WEFT_API void weft_cancel(weft_fiber *fiber);

/* Changes the fiber's priority, but not that of the fibers that it has spawned. Returns -EINVAL for
 * NULL or an invalid priority, or -ECANCELED in a forked child. */
WEFT_API int weft_fiber_set_priority(weft_fiber *fiber, weft_priority priority);

/* Never returns WEFT_PRIORITY_INHERIT. */
WEFT_API weft_priority weft_fiber_get_priority(const weft_fiber *fiber);

/* Requeues the calling fiber behind the runnable fibers of its worker. On a non-worker thread, it
 * yields the CPU. */
WEFT_API void weft_yield(void);

/* Returns the calling fiber, or NULL outside a fiber. */
WEFT_API weft_fiber *weft_self(void);

/* Returns an ID that is unique within the fiber's scheduler and is never 0. */
WEFT_API uintptr_t weft_fiber_id(const weft_fiber *fiber);

/* Returns the fiber's name, or "" if it has none. */
WEFT_API const char *weft_fiber_name(const weft_fiber *fiber);

/* Calls `visit` for the garbage collection roots of `fiber` and of the coroutines that it is
 * currently running. `fiber` must be the caller, or must not run during the call. */
WEFT_API void weft_fiber_roots(weft_fiber *fiber, weft_roots_fn visit, void *arg);

typedef struct {
    void *fiber;
    uintptr_t ticket;
} weft_waker;

/* Parks the calling fiber and then calls `commit`, which should publish `waker` and recheck the
 * awaited condition. If `commit` returns false, the fiber resumes immediately. The fiber resumes
 * exactly once, and never before `commit` returns. `commit` must not block or throw. After
 * -ECANCELED or -ETIMEDOUT the waker is stale, and the caller should unpublish it. Returns -EINVAL
 * if `commit` is NULL, or -EPERM outside a fiber. */
WEFT_API int weft_suspend(bool (*commit)(weft_waker waker, void *arg), void *arg);

/* Resumes a suspended fiber. Any fiber or thread may call it, but a signal handler may not. Among
 * concurrent calls with the same waker, exactly one returns true. A stale waker returns false, and
 * is safe to use as long as its scheduler exists. */
WEFT_API bool weft_wake(weft_waker waker);

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/fiber.h>
#endif

#endif
