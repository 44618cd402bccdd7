/* The blocking calls of <threads.h>. glibc's call its pthread functions directly, not the hooks. */
#include "hooks/hook.h"

#include <pthread.h>
#include <threads.h>

HOOK_FILE(c11);

static int convert_error(int error)
{
    switch (error) {
    case 0:
        return thrd_success;
    case EBUSY:
        return thrd_busy;
    case ENOMEM:
        return thrd_nomem;
    case ETIMEDOUT:
        return thrd_timedout;
    default:
        return thrd_error;
    }
}

#define C11_HOOK(name, parameters, call) \
    WEFT_API int name parameters         \
    {                                    \
        return convert_error(call);      \
    }

C11_HOOK(mtx_lock, (mtx_t * mutex), pthread_mutex_lock((void *)mutex))
C11_HOOK(mtx_trylock, (mtx_t * mutex), pthread_mutex_trylock((void *)mutex))
C11_HOOK(mtx_timedlock, (mtx_t * mutex, const struct timespec *time),
         pthread_mutex_timedlock((void *)mutex, time))
C11_HOOK(mtx_unlock, (mtx_t * mutex), pthread_mutex_unlock((void *)mutex))
C11_HOOK(cnd_wait, (cnd_t * condition, mtx_t *mutex),
         pthread_cond_wait((void *)condition, (void *)mutex))
C11_HOOK(cnd_timedwait, (cnd_t * condition, mtx_t *mutex, const struct timespec *time),
         pthread_cond_timedwait((void *)condition, (void *)mutex, time))
C11_HOOK(cnd_signal, (cnd_t * condition), pthread_cond_signal((void *)condition))
C11_HOOK(cnd_broadcast, (cnd_t * condition), pthread_cond_broadcast((void *)condition))

WEFT_API void call_once(once_flag *flag, void (*initialise)(void))
{
    pthread_once((pthread_once_t *)flag, initialise);
}

WEFT_API int thrd_join(thrd_t thread, int *result)
{
    void *value;
    int error = pthread_join(thread, &value);
    if (!error && result)
        *result = (int)(intptr_t)value;
    return convert_error(error);
}

WEFT_API int thrd_sleep(const struct timespec *duration, struct timespec *remaining)
{
    int error = clock_nanosleep(CLOCK_REALTIME, 0, duration, remaining);
    return !error ? 0 : error == EINTR ? -1 : -2;
}
