/* pthread condition variables. Fibers park on the variable's address and threads wait in the real
 * variable, so a signal goes to both. A signal from another process bypasses the hooks, so a
 * fiber's proxy thread waits on a process-shared variable, and with any mutex that is not private.
 */
#include "hooks/hooked_mutex.h"
#include "hooks/hooked_time.h"
#include "hooks/proxy_thread.h"

HOOK_FILE(condition);
DECLARE_REAL(pthread_cond_wait)
DECLARE_REAL(pthread_cond_clockwait)
DECLARE_REAL(pthread_cond_signal)
DECLARE_REAL(pthread_cond_broadcast)

/* glibc's flags in a pthread_cond_t. */
enum : unsigned { CONDITION_IS_SHARED = 1, CONDITION_IS_MONOTONIC = 2 };

/* The word that holds the flags has changed between updates of one glibc version, so the headers
 * cannot identify it. It is the only non-zero word in a new process-shared variable. */
WEFT_COLD static size_t find_flags_index(void)
{
    union {
        pthread_cond_t condition;
        unsigned words[sizeof(pthread_cond_t) / sizeof(unsigned)];
    } sample;
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_cond_init(&sample.condition, &attributes);
    size_t index = 0;
    while (sample.words[index] != CONDITION_IS_SHARED &&
           index < WEFT_ARRAY_LENGTH(sample.words) - 1)
        index++;
    return index;
}

static unsigned get_flags(pthread_cond_t *condition)
{
    static size_t cached_index; /* atomic */
    size_t index = weft_load(&cached_index, RELAXED);
    if (WEFT_UNLIKELY(!index))
        weft_store(&cached_index, index = find_flags_index(), RELAXED);
    return weft_load((unsigned *)condition + index, RELAXED);
}

/* A null `time` means no timeout. A cancelled thread unlocks `mutex` through its hook. */
static int wait_on_thread(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                          const struct timespec *time)
{
    weft_begin_unhooked_release(mutex);
    int error = time ? REAL(pthread_cond_clockwait)(condition, mutex, clock, time)
                     : REAL(pthread_cond_wait)(condition, mutex);
    weft_end_unhooked_release(mutex);
    return error;
}

static long run_wait(weft_proxy_call *call)
{
    weft_take_over_mutex(call->objects[1]);
    return wait_on_thread(call->objects[0], call->objects[1], call->clock,
                          weft_get_proxy_timeout(call));
}

static void undo_wait(weft_proxy_call *call, long result)
{
    if (result == 0)
        pthread_cond_signal(call->objects[0]);
    if (result == 0 || result == ETIMEDOUT)
        pthread_mutex_unlock(call->objects[1]);
}

static int wait_on_proxy(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                         const struct timespec *time)
{
    weft_proxy_call call = {.run = run_wait, .undo = undo_wait, .objects = {condition, mutex}};
    weft_set_proxy_timeout(&call, clock, time);
    int error = (int)weft_run_on_proxy_thread(&call);
    weft_take_over_mutex(mutex);
    return error;
}

typedef struct {
    weft_address_waiter base;
    pthread_mutex_t *mutex;
} condition_waiter;

static void unlock_mutex(weft_address_waiter *waiter)
{
    pthread_mutex_unlock(((condition_waiter *)waiter)->mutex);
}

static int wait_for_signal(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *time)
{
    if (time && !weft_is_valid_absolute_time(clock, time))
        return EINVAL;
    if (!weft_hook_can_park())
        return wait_on_thread(condition, mutex, clock, time);
    if (WEFT_UNLIKELY(!weft_may_unlock_mutex(mutex)))
        return EPERM;
    if (WEFT_UNLIKELY(get_flags(condition) & CONDITION_IS_SHARED || !weft_is_private_mutex(mutex)))
        return wait_on_proxy(condition, mutex, clock, time);
    condition_waiter waiter = {
        .base = {.address = condition, .reason = WEFT_WAIT_COND, .before_park = unlock_mutex},
        .mutex = mutex};
    weft_address_wait_result result =
        weft_park_on_address(&waiter.base, weft_absolute_time_to_deadline(clock, time));
    int error = pthread_mutex_lock(mutex);
    return error || result != WEFT_ADDRESS_TIMED_OUT ? error : ETIMEDOUT;
}

WEFT_API int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *mutex)
{
    return wait_for_signal(condition, mutex, CLOCK_REALTIME, nullptr);
}

WEFT_API int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *time)
{
    clockid_t clock =
        get_flags(condition) & CONDITION_IS_MONOTONIC ? CLOCK_MONOTONIC : CLOCK_REALTIME;
    return wait_for_signal(condition, mutex, clock, time);
}

WEFT_API int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    clockid_t clock, const struct timespec *time)
{
    return wait_for_signal(condition, mutex, clock, time);
}

/* The real call comes first, because a woken fiber may free `condition`. */
WEFT_API int pthread_cond_signal(pthread_cond_t *condition)
{
    int result = REAL(pthread_cond_signal)(condition);
    weft_wake_fibers(WEFT_EVENT_TABLE, condition, 1);
    return result;
}

WEFT_API int pthread_cond_broadcast(pthread_cond_t *condition)
{
    int result = REAL(pthread_cond_broadcast)(condition);
    weft_wake_fibers(WEFT_EVENT_TABLE, condition, UINT_MAX);
    return result;
}
