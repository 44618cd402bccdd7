/* Locks and other synchronization primitives. Each is ready for use when zero-initialized,
 * allocates no memory, needs no destructor, is starvation-free, and works across fibers, non-worker
 * threads and schedulers. Its memory may be reused once every wait on it has returned.
 *
 * Every blocking call except weft_mutex_lock can return -ECANCELED or -ETIMEDOUT, in which case it
 * has had no effect. The non-blocking calls never switch fibers. */
#ifndef WEFT_SYNC_H
#define WEFT_SYNC_H

#include <weft/common.h>

WEFT_BEGIN_DECLS

/* A non-recursive mutex. Any fiber or thread may unlock it. Unlocking an unlocked mutex aborts. */
typedef struct {
    void *opaque[3];
} weft_mutex;

WEFT_API void weft_mutex_lock(weft_mutex *mutex);
WEFT_API bool weft_mutex_trylock(weft_mutex *mutex);
WEFT_API void weft_mutex_unlock(weft_mutex *mutex);

typedef struct {
    void *opaque[3];
} weft_cond;

/* weft_cond_wait always returns with `mutex` locked, even on an error. It has no spurious wakeups:
 * it returns 0 only after a signal or a broadcast. */
WEFT_API int weft_cond_wait(weft_cond *cond, weft_mutex *mutex);
WEFT_API void weft_cond_signal(weft_cond *cond);
WEFT_API void weft_cond_broadcast(weft_cond *cond);

/* A reader-writer lock. Waiters are served in FIFO order, so a recursive read lock can deadlock
 * behind a waiting writer. */
typedef struct {
    void *opaque[3];
} weft_rwlock;

WEFT_API int weft_rwlock_read_lock(weft_rwlock *lock);
WEFT_API bool weft_rwlock_try_read_lock(weft_rwlock *lock);
WEFT_API void weft_rwlock_read_unlock(weft_rwlock *lock);
WEFT_API int weft_rwlock_write_lock(weft_rwlock *lock);
WEFT_API bool weft_rwlock_try_write_lock(weft_rwlock *lock);
WEFT_API void weft_rwlock_write_unlock(weft_rwlock *lock);

/* A counting semaphore. A zero-initialized one has no permits. */
typedef struct {
    void *opaque[3];
} weft_sem;

WEFT_API void weft_sem_init(weft_sem *sem, unsigned permits);
WEFT_API int weft_sem_wait(weft_sem *sem);
WEFT_API bool weft_sem_try_wait(weft_sem *sem);

/* Adds a permit. Returns -EOVERFLOW if the semaphore already has UINT_MAX permits. */
WEFT_API int weft_sem_post(weft_sem *sem);

/* A manual-reset event. While it is set, waits on it do not block. */
typedef struct {
    void *opaque[3];
} weft_event;

WEFT_API void weft_event_set(weft_event *event);
WEFT_API void weft_event_reset(weft_event *event);
WEFT_API bool weft_event_is_set(weft_event *event);
WEFT_API int weft_event_wait(weft_event *event);

/* A counter whose waiters block until it is zero. The process aborts if it would go below zero or
 * above UINT_MAX. */
typedef struct {
    void *opaque[3];
} weft_waitgroup;

WEFT_API void weft_waitgroup_add(weft_waitgroup *group, int amount);
WEFT_API void weft_waitgroup_done(weft_waitgroup *group);
WEFT_API int weft_waitgroup_wait(weft_waitgroup *group);

typedef struct {
    void *opaque[sizeof(void *) == 4 ? 4 : 3];
} weft_barrier;

/* Waits until `parties` callers have reached the barrier, which then resets for reuse. Returns 1 to
 * the last caller and 0 to the others. A caller that is cancelled or times out is no longer
 * counted. Returns -EINVAL if `parties` is 0. */
WEFT_API int weft_barrier_wait(weft_barrier *barrier, unsigned parties);

typedef struct {
    void *opaque[3];
} weft_once;

/* Calls `fn(arg)` unless a call on `once` has already completed, and returns 0 once one has. `fn`
 * may block. If `fn` throws, the error propagates and the next caller runs its own `fn`. Returns
 * -EINVAL if `fn` is NULL. */
WEFT_API int weft_once_call(weft_once *once, void (*fn)(void *), void *arg);

WEFT_END_DECLS

#ifndef WEFT_NO_INLINE
#include <weft/detail/sync.h>
#endif

#endif
