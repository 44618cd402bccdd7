/* pthread read-write locks. A fiber takes a private one with the real trylocks. A writer's unlock
 * hands it to the parked readers, and otherwise an unlock wakes a writer. As among threads, a new
 * reader overtakes a waiting writer unless the lock prefers writers. glibc must then know of the
 * writer, so its proxy thread waits for it.
 *
 * The fiber's proxy thread owns a lock that is shared between processes. */
#include "hooks/hooked_time.h"
#include "hooks/lock_wait.h"
#include "hooks/proxy_thread.h"

#include <pthread.h>

HOOK_FILE(rwlock);
DECLARE_REAL(pthread_rwlock_rdlock)
DECLARE_REAL(pthread_rwlock_wrlock)
DECLARE_REAL(pthread_rwlock_tryrdlock)
DECLARE_REAL(pthread_rwlock_trywrlock)
DECLARE_REAL(pthread_rwlock_clockrdlock)
DECLARE_REAL(pthread_rwlock_clockwrlock)
DECLARE_REAL(pthread_rwlock_unlock)

typedef enum : bool { READ_LOCK, WRITE_LOCK } lock_mode;

/* The two queues are in one bucket. */
static const void *get_queue(const pthread_rwlock_t *lock, lock_mode mode)
{
    return (const char *)lock + mode;
}

/* The fiber that has the write lock, in an unused word. Fibers may share the owner id. */
static weft_execution_context **get_writer_slot(pthread_rwlock_t *lock)
{
    return (weft_execution_context **)&lock->__data.__pad2;
}

static bool prefers_writers(const pthread_rwlock_t *lock)
{
    return lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP;
}

static int call_real_trylock(pthread_rwlock_t *lock, lock_mode mode)
{
    return mode == WRITE_LOCK ? REAL(pthread_rwlock_trywrlock)(lock)
                              : REAL(pthread_rwlock_tryrdlock)(lock);
}

static int call_real_lock(pthread_rwlock_t *lock, lock_mode mode, clockid_t clock,
                          const struct timespec *time)
{
    if (time)
        return mode == WRITE_LOCK ? REAL(pthread_rwlock_clockwrlock)(lock, clock, time)
                                  : REAL(pthread_rwlock_clockrdlock)(lock, clock, time);
    return mode == WRITE_LOCK ? REAL(pthread_rwlock_wrlock)(lock)
                              : REAL(pthread_rwlock_rdlock)(lock);
}

static long run_lock(weft_proxy_call *call)
{
    return call_real_lock(call->objects[0], call->values[0], call->clock,
                          weft_get_proxy_timeout(call));
}

static long run_trylock(weft_proxy_call *call)
{
    return call_real_trylock(call->objects[0], call->values[0]);
}

static long run_unlock(weft_proxy_call *call)
{
    return REAL(pthread_rwlock_unlock)(call->objects[0]);
}

static void undo_lock(weft_proxy_call *call, long result)
{
    if (result == 0)
        pthread_rwlock_unlock(call->objects[0]);
}

static int lock_on_proxy(pthread_rwlock_t *lock, lock_mode mode, clockid_t clock,
                         const struct timespec *time)
{
    weft_proxy_call call = {
        run_lock, undo_lock, {lock}, {mode}, .lock_count_change = lock->__data.__shared != 0};
    weft_set_proxy_timeout(&call, clock, time);
    return (int)weft_run_on_proxy_thread(&call);
}

static void hand_off(const pthread_rwlock_t *lock, bool was_writer)
{
    if (was_writer && weft_wake_fibers(WEFT_LOCK_TABLE, get_queue(lock, READ_LOCK), UINT_MAX))
        return;
    if (!weft_wake_fibers(WEFT_LOCK_TABLE, get_queue(lock, WRITE_LOCK), 1))
        weft_wake_fibers(WEFT_LOCK_TABLE, get_queue(lock, READ_LOCK), UINT_MAX);
}

typedef struct {
    weft_address_waiter base;
    pthread_rwlock_t *lock;
    lock_mode mode;
    int owner_id;
} rwlock_waiter;

static bool try_acquire_for_waiter(weft_address_waiter *base)
{
    const rwlock_waiter *waiter = (rwlock_waiter *)base;
    pthread_rwlock_t *lock = waiter->lock;
    if (call_real_trylock(lock, waiter->mode) != 0)
        return false;
    if (waiter->mode == WRITE_LOCK)
        weft_store(&lock->__data.__cur_writer, waiter->owner_id, RELAXED);
    return true;
}

static void release_for_waiter(weft_address_waiter *base)
{
    const rwlock_waiter *waiter = (rwlock_waiter *)base;
    if (waiter->mode == WRITE_LOCK)
        weft_store(&waiter->lock->__data.__cur_writer, weft_get_lock_owner_id(), RELAXED);
    pthread_rwlock_unlock(waiter->lock);
}

/* An owner id is valid only under its descriptor, so a fiber that shares one must not migrate. */
static void record_acquisition(pthread_rwlock_t *lock, lock_mode mode)
{
    if (mode == WRITE_LOCK) {
        weft_store(get_writer_slot(lock), weft_hook_get_running_context(), RELAXED);
        weft_disable_migration(weft_hook_get_running_context());
    }
}

static int try_lock_private(pthread_rwlock_t *lock, lock_mode mode)
{
    int error = call_real_trylock(lock, mode);
    if (!error)
        record_acquisition(lock, mode);
    return error;
}

static int park_until_locked(pthread_rwlock_t *lock, lock_mode mode, int64_t deadline)
{
    rwlock_waiter waiter = {{.address = get_queue(lock, mode),
                             .table = WEFT_LOCK_TABLE,
                             .reason = WEFT_WAIT_RWLOCK,
                             .needs_handoff = mode == READ_LOCK,
                             .try_acquire = try_acquire_for_waiter,
                             .release = release_for_waiter},
                            lock,
                            mode,
                            weft_get_lock_owner_id()};
    if (!weft_park_until_acquired(&waiter.base, deadline))
        return ETIMEDOUT;
    record_acquisition(lock, mode);
    return 0;
}

static int lock_in_fiber(pthread_rwlock_t *lock, lock_mode mode, clockid_t clock,
                         const struct timespec *time)
{
    if (time && !weft_is_valid_absolute_time(clock, time))
        return EINVAL;
    if (lock->__data.__shared)
        return lock_on_proxy(lock, mode, clock, time);
    int error = try_lock_private(lock, mode);
    if (error != EBUSY)
        return error;
    if (weft_load(get_writer_slot(lock), RELAXED) == weft_hook_get_running_context())
        return EDEADLK;
    if (mode == READ_LOCK || !prefers_writers(lock))
        return park_until_locked(lock, mode, weft_absolute_time_to_deadline(clock, time));
    if ((error = lock_on_proxy(lock, mode, clock, time)))
        return error;
    weft_store(&lock->__data.__cur_writer, weft_get_lock_owner_id(), RELAXED);
    record_acquisition(lock, mode);
    return 0;
}

/* A writer that times out may have been holding back readers. */
static int lock_rwlock(pthread_rwlock_t *lock, lock_mode mode, clockid_t clock,
                       const struct timespec *time)
{
    int error = weft_hook_is_in_fiber() && weft_hook_can_park()
                    ? lock_in_fiber(lock, mode, clock, time)
                    : call_real_lock(lock, mode, clock, time);
    if (WEFT_UNLIKELY(error == ETIMEDOUT))
        hand_off(lock, false);
    return error;
}

static int try_lock_rwlock(pthread_rwlock_t *lock, lock_mode mode)
{
    if (!weft_hook_is_in_fiber() || !weft_hook_can_park())
        return call_real_trylock(lock, mode);
    if (!lock->__data.__shared)
        return try_lock_private(lock, mode);
    return (int)weft_run_on_proxy_thread(
        &(weft_proxy_call){run_trylock, undo_lock, {lock}, {mode}, .lock_count_change = 1});
}

#define RWLOCK_HOOKS(infix, mode)                                                           \
    WEFT_API int pthread_rwlock_##infix##lock(pthread_rwlock_t *lock)                       \
    {                                                                                       \
        return lock_rwlock(lock, mode, CLOCK_REALTIME, nullptr);                            \
    }                                                                                       \
    WEFT_API int pthread_rwlock_try##infix##lock(pthread_rwlock_t *lock)                    \
    {                                                                                       \
        return try_lock_rwlock(lock, mode);                                                 \
    }                                                                                       \
    WEFT_API int pthread_rwlock_timed##infix##lock(pthread_rwlock_t *lock,                  \
                                                   const struct timespec *time)             \
    {                                                                                       \
        return lock_rwlock(lock, mode, CLOCK_REALTIME, time);                               \
    }                                                                                       \
    WEFT_API int pthread_rwlock_clock##infix##lock(pthread_rwlock_t *lock, clockid_t clock, \
                                                   const struct timespec *time)             \
    {                                                                                       \
        return lock_rwlock(lock, mode, clock, time);                                        \
    }

RWLOCK_HOOKS(rd, READ_LOCK)
RWLOCK_HOOKS(wr, WRITE_LOCK)

WEFT_API int pthread_rwlock_unlock(pthread_rwlock_t *lock)
{
    if (WEFT_UNLIKELY(lock->__data.__shared) && weft_hook_can_park())
        return (int)weft_run_on_proxy_thread(
            &(weft_proxy_call){run_unlock, nullptr, {lock}, .lock_count_change = -1});
    bool was_writer = weft_load(&lock->__data.__cur_writer, RELAXED);
    weft_execution_context *writer = weft_load(get_writer_slot(lock), RELAXED);
    if (writer) {
        weft_store(get_writer_slot(lock), nullptr, RELAXED);
        if (writer == weft_hook_get_running_context() && writer->migration_disable_count)
            weft_enable_migration(writer);
    }
    int error = REAL(pthread_rwlock_unlock)(lock);
    if (WEFT_UNLIKELY(weft_may_have_waiters(WEFT_LOCK_TABLE, lock)))
        hand_off(lock, was_writer);
    return error;
}
