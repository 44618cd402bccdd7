/* pthread mutexes: see hooked_mutex.h. */
#include "hooks/caller_kind.h"
#include "hooks/hooked_mutex.h"
#include "hooks/hooked_time.h"
#include "hooks/proxy_thread.h"
#include "io/retry_interval.h"
#include "sched/multi_thread/virtual_thread_state.h"

HOOK_FILE(mutex);
DECLARE_REAL(pthread_mutex_lock)
DECLARE_REAL(pthread_mutex_trylock)
DECLARE_REAL(pthread_mutex_clocklock)
DECLARE_REAL(pthread_mutex_unlock)
DECLARE_REAL(pthread_mutex_consistent)

constexpr int64_t MIN_POLL_INTERVAL = 20 * WEFT_US;
constexpr int64_t MAX_POLL_INTERVAL = WEFT_MS;

/* The holder while a thread is about to release the mutex inside the C library. That wakes no
 * fiber, so they poll. It lasts until that thread returns, or until a hook locks or unlocks. */
static const weft_execution_context *const releasing_thread = (void *)1;

/* Null, `releasing_thread` or a fiber. Only the mutex's owner writes it. */
static const weft_execution_context **get_holder_slot(pthread_mutex_t *mutex)
{
    return (const weft_execution_context **)&mutex->__data.__list.__prev;
}

static const weft_execution_context *get_holder(pthread_mutex_t *mutex)
{
    return weft_load(get_holder_slot(mutex), RELAXED);
}

static void set_holder(pthread_mutex_t *mutex, const weft_execution_context *holder)
{
    weft_store(get_holder_slot(mutex), holder, RELAXED);
}

static bool is_fiber_holder(const weft_execution_context *holder)
{
    return holder && holder != releasing_thread;
}

static bool checks_owner(const pthread_mutex_t *mutex)
{
    int type = weft_get_mutex_kind(mutex) & WEFT_MUTEX_TYPE_MASK;
    return type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK;
}

static bool is_locked_recursively(const pthread_mutex_t *mutex)
{
    return weft_load(&mutex->__data.__count, RELAXED) > 1;
}

/* An owner id is valid only under its descriptor, so a fiber that shares one must not migrate. */
static void record_acquisition(pthread_mutex_t *mutex, weft_execution_context *self)
{
    set_holder(mutex, self);
    if (checks_owner(mutex))
        weft_disable_migration(self);
}

/* Mutexes that are not private */

static int call_real_lock(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
    return time ? REAL(pthread_mutex_clocklock)(mutex, clock, time)
                : REAL(pthread_mutex_lock)(mutex);
}

static long run_lock(weft_proxy_call *call)
{
    return call_real_lock(call->objects[0], call->clock, weft_get_proxy_timeout(call));
}

static void undo_lock(weft_proxy_call *call, long result)
{
    if (result == 0)
        REAL(pthread_mutex_unlock)(call->objects[0]);
}

static long run_mutex_call(weft_proxy_call *call)
{
    return ((int (*)(pthread_mutex_t *))call->objects[1])(call->objects[0]);
}

static bool needs_proxy_owner(const pthread_mutex_t *mutex)
{
    return weft_get_mutex_kind(mutex) & WEFT_MUTEX_KERNEL_FLAGS || checks_owner(mutex);
}

/* For a real function that does not block. */
WEFT_NOINLINE static int call_as_owner(int (*function)(pthread_mutex_t *), pthread_mutex_t *mutex,
                                       int lock_count_change)
{
    if (!needs_proxy_owner(mutex) || !weft_hook_can_park())
        return function(mutex);
    return (int)weft_run_on_proxy_thread(
        &(weft_proxy_call){run_mutex_call,
                           lock_count_change > 0 ? undo_lock : nullptr,
                           {mutex, (void *)function},
                           .lock_count_change = lock_count_change});
}

static int lock_on_proxy(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time)
{
    if (!needs_proxy_owner(mutex) && REAL(pthread_mutex_trylock)(mutex) == 0)
        return 0;
    weft_proxy_call call = {
        run_lock, undo_lock, {mutex}, .lock_count_change = needs_proxy_owner(mutex)};
    weft_set_proxy_timeout(&call, clock, time);
    return (int)weft_run_on_proxy_thread(&call);
}

/* Private mutexes */

WEFT_HOT_INLINE int try_lock_private(pthread_mutex_t *mutex, weft_execution_context *self)
{
    int error = REAL(pthread_mutex_trylock)(mutex);
    if (WEFT_UNLIKELY(error))
        return error;
    if (WEFT_LIKELY(!is_locked_recursively(mutex))) {
        record_acquisition(mutex, self);
    } else if (is_fiber_holder(get_holder(mutex)) && get_holder(mutex) != self) {
        REAL(pthread_mutex_unlock)(mutex);
        return EBUSY;
    }
    return 0;
}

/* For a private mutex that checks its owner. A system thread is identified only by its id. */
static bool is_owner(pthread_mutex_t *mutex, const weft_execution_context *self)
{
    const weft_execution_context *holder = get_holder(mutex);
    return holder == self ||
           (!(self->is_fiber && is_fiber_holder(holder)) &&
            weft_load(&mutex->__data.__owner, RELAXED) == weft_get_lock_owner_id());
}

/* The last step of every unlock that makes a private mutex free. */
WEFT_HOT_INLINE int release_private(pthread_mutex_t *mutex)
{
    set_holder(mutex, nullptr);
    int error = REAL(pthread_mutex_unlock)(mutex);
    weft_wake_fibers(WEFT_LOCK_TABLE, mutex, 1);
    return error;
}

/* The holder on record may be a fiber that exited with the mutex, and whose struct is in reuse. */
WEFT_NOINLINE static int unlock_slow(pthread_mutex_t *mutex)
{
    weft_execution_context *self = weft_hook_get_running_context();
    if (!weft_is_private_mutex(mutex))
        return call_as_owner(REAL(pthread_mutex_unlock), mutex, -1);
    if (get_holder(mutex) && !is_owner(mutex, self))
        return EPERM;
    if (is_locked_recursively(mutex))
        return REAL(pthread_mutex_unlock)(mutex);
    if (get_holder(mutex) == self && self->migration_disable_count)
        weft_enable_migration(self);
    return release_private(mutex);
}

typedef struct {
    weft_address_waiter base;
    const weft_execution_context *fiber;
    int owner_id;
    bool has_lock;
} mutex_waiter;

static bool try_acquire_for_waiter(weft_address_waiter *base)
{
    mutex_waiter *waiter = (mutex_waiter *)base;
    pthread_mutex_t *mutex = (pthread_mutex_t *)base->address;
    waiter->has_lock = REAL(pthread_mutex_trylock)(mutex) == 0;
    if (waiter->has_lock && is_locked_recursively(mutex)) {
        REAL(pthread_mutex_unlock)(mutex);
        waiter->has_lock = false;
    }
    if (!waiter->has_lock)
        return get_holder(mutex) == releasing_thread;
    weft_store(&mutex->__data.__owner, waiter->owner_id, RELAXED);
    set_holder(mutex, waiter->fiber);
    return true;
}

static void release_for_waiter(weft_address_waiter *waiter)
{
    pthread_mutex_t *mutex = (pthread_mutex_t *)waiter->address;
    if (!((mutex_waiter *)waiter)->has_lock) {
        weft_wake_fibers(WEFT_LOCK_TABLE, mutex, 1);
        return;
    }
    weft_take_over_mutex(mutex);
    pthread_mutex_unlock(mutex);
}

static int park_until_locked(pthread_mutex_t *mutex, weft_execution_context *self, int64_t deadline)
{
    mutex_waiter waiter = {{.address = mutex,
                            .table = WEFT_LOCK_TABLE,
                            .reason = WEFT_WAIT_PTHREAD_MUTEX,
                            .try_acquire = try_acquire_for_waiter,
                            .release = release_for_waiter},
                           self,
                           weft_get_lock_owner_id(),
                           false};
    weft_disable_migration(self);
    for (int64_t interval = 0; weft_park_until_acquired(&waiter.base, deadline) &&
                               !waiter.has_lock && weft_now() < deadline;) {
        interval = weft_increase_interval(interval, MIN_POLL_INTERVAL, MAX_POLL_INTERVAL);
        weft_park_on_address(&(weft_address_waiter){.address = mutex,
                                                    .table = WEFT_LOCK_TABLE,
                                                    .reason = WEFT_WAIT_PTHREAD_MUTEX,
                                                    .is_retry = true},
                             weft_after(interval));
    }
    weft_enable_migration(self);
    if (!waiter.has_lock) {
        weft_wake_fibers(WEFT_LOCK_TABLE, mutex, 1); /* it may have been polling for the others */
        return ETIMEDOUT;
    }
    record_acquisition(mutex, self);
    return 0;
}

/* The second load confirms that the holder did not unlock before it was suspended. */
static bool is_held_by_suspended_fiber(pthread_mutex_t *mutex)
{
    const weft_execution_context *holder = get_holder(mutex);
    return is_fiber_holder(holder) && !weft_detail_is_fiber_running(holder) &&
           weft_load(get_holder_slot(mutex), SEQ_CST) == holder &&
           !weft_detail_is_fiber_running(holder);
}

/* No fiber is suspended with an allocator's lock, so a mutex that one holds is the program's.
 * Returns EBUSY once that is known, and otherwise blocks the worker. */
static int block_unless_holder_is_suspended(pthread_mutex_t *mutex, int64_t deadline)
{
    int error = ETIMEDOUT;
    while (error == ETIMEDOUT && weft_now() < deadline) {
        if (is_held_by_suspended_fiber(mutex))
            return EBUSY;
        struct timespec next_check =
            weft_nanoseconds_to_timespec(weft_read_libc_clock(CLOCK_MONOTONIC) + MAX_POLL_INTERVAL);
        error = REAL(pthread_mutex_clocklock)(mutex, CLOCK_MONOTONIC, &next_check);
    }
    return error;
}

WEFT_NOINLINE static int lock_slow(pthread_mutex_t *mutex, clockid_t clock,
                                   const struct timespec *time, const void *caller)
{
    weft_execution_context *self = weft_hook_get_running_context();
    weft_caller_kind caller_kind = weft_classify_caller(caller);
    bool must_block = mutex == weft_detail_get_global_lock() ||
                      caller_kind == WEFT_CALLER_IS_ALLOCATOR || !weft_hook_can_park();
    if (!weft_is_private_mutex(mutex))
        return must_block ? call_real_lock(mutex, clock, time) : lock_on_proxy(mutex, clock, time);
    if (checks_owner(mutex) && get_holder(mutex) == self)
        return EDEADLK;
    if (time && !weft_is_valid_absolute_time(clock, time))
        return EINVAL;
    int64_t deadline = weft_absolute_time_to_deadline(clock, time);
    int error = EBUSY;
    if (must_block)
        error = call_real_lock(mutex, clock, time);
    else if (caller_kind == WEFT_CALLER_MAY_BE_ALLOCATOR)
        error = block_unless_holder_is_suspended(mutex, deadline);
    if (error == EBUSY)
        return park_until_locked(mutex, self, deadline);
    if (!error && !is_locked_recursively(mutex))
        record_acquisition(mutex, self);
    return error;
}

WEFT_HOT_INLINE int lock_mutex(pthread_mutex_t *mutex, clockid_t clock, const struct timespec *time,
                               const void *caller)
{
    weft_execution_context *self = weft_hook_get_running_context();
    if (!self->is_fiber)
        return call_real_lock(mutex, clock, time);
    int error = WEFT_LIKELY(weft_is_private_mutex(mutex)) ? try_lock_private(mutex, self) : EBUSY;
    return WEFT_LIKELY(error != EBUSY) ? error : lock_slow(mutex, clock, time, caller);
}

WEFT_API int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    return lock_mutex(mutex, CLOCK_REALTIME, nullptr, __builtin_return_address(0));
}

WEFT_API int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *time)
{
    return lock_mutex(mutex, CLOCK_REALTIME, time, __builtin_return_address(0));
}

WEFT_API int pthread_mutex_clocklock(pthread_mutex_t *mutex, clockid_t clock,
                                     const struct timespec *time)
{
    if (clock != CLOCK_REALTIME && clock != CLOCK_MONOTONIC)
        return EINVAL;
    return lock_mutex(mutex, clock, time, __builtin_return_address(0));
}

WEFT_API int pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    weft_execution_context *self = weft_hook_get_running_context();
    if (!self->is_fiber)
        return REAL(pthread_mutex_trylock)(mutex);
    return WEFT_LIKELY(weft_is_private_mutex(mutex))
               ? try_lock_private(mutex, self)
               : call_as_owner(REAL(pthread_mutex_trylock), mutex, 1);
}

WEFT_API int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    return WEFT_LIKELY(weft_is_private_mutex(mutex) && !checks_owner(mutex))
               ? release_private(mutex)
               : unlock_slow(mutex);
}

WEFT_API int pthread_mutex_consistent(pthread_mutex_t *mutex)
{
    return weft_is_private_mutex(mutex) ? EINVAL
                                        : call_as_owner(REAL(pthread_mutex_consistent), mutex, 0);
}

void weft_begin_unhooked_release(pthread_mutex_t *mutex)
{
    if (!weft_is_private_mutex(mutex))
        return;
    weft_store(get_holder_slot(mutex), releasing_thread, SEQ_CST);
    weft_wake_fibers(WEFT_LOCK_TABLE, mutex, 1);
}

void weft_end_unhooked_release(pthread_mutex_t *mutex)
{
    const weft_execution_context *self = weft_hook_get_running_context();
    if (weft_is_private_mutex(mutex))
        set_holder(mutex, self->is_fiber ? self : nullptr);
}

bool weft_may_unlock_mutex(pthread_mutex_t *mutex)
{
    return !weft_is_private_mutex(mutex) || !checks_owner(mutex) ||
           is_owner(mutex, weft_hook_get_running_context());
}

void weft_take_over_mutex(pthread_mutex_t *mutex)
{
    if (!weft_is_private_mutex(mutex))
        return;
    weft_store(&mutex->__data.__owner, weft_get_lock_owner_id(), RELAXED);
    weft_end_unhooked_release(mutex);
}
