/* POSIX semaphores. A fiber's proxy thread waits on one that is shared between processes. */
#include "hooks/hooked_time.h"
#include "hooks/lock_wait.h"
#include "hooks/proxy_thread.h"

#include <semaphore.h>

HOOK_FILE(semaphore);
DECLARE_REAL(sem_wait)
DECLARE_REAL(sem_clockwait)
DECLARE_REAL(sem_post)

/* glibc's futex flag follows the 64-bit word that holds the value. */
static bool is_shared(const sem_t *semaphore)
{
    int flag;
    __builtin_memcpy(&flag, semaphore->__size + sizeof(uint64_t), sizeof flag);
    return flag;
}

static int call_real_wait(sem_t *semaphore, clockid_t clock, const struct timespec *time)
{
    return time ? REAL(sem_clockwait)(semaphore, clock, time) : REAL(sem_wait)(semaphore);
}

/* setuid interrupts even a thread that blocks every signal. */
static long run_wait(weft_proxy_call *call)
{
    while (call_real_wait(call->objects[0], call->clock, weft_get_proxy_timeout(call))) {
        if (errno != EINTR)
            return -errno;
    }
    return 0;
}

static void undo_wait(weft_proxy_call *call, long result)
{
    if (result == 0)
        sem_post(call->objects[0]);
}

static bool try_wait(sem_t *semaphore)
{
    int saved_errno = errno;
    bool has_acquired = sem_trywait(semaphore) == 0;
    errno = saved_errno;
    return has_acquired;
}

static bool try_acquire_for_waiter(weft_address_waiter *waiter)
{
    return try_wait((sem_t *)waiter->address);
}

static void release_for_waiter(weft_address_waiter *waiter)
{
    sem_post((sem_t *)waiter->address);
}

static int wait_on_semaphore(sem_t *semaphore, clockid_t clock, const struct timespec *time)
{
    if (!weft_hook_can_park() || (time && !weft_is_valid_absolute_time(clock, time)))
        return call_real_wait(semaphore, clock, time);
    if (try_wait(semaphore))
        return 0;
    if (is_shared(semaphore)) {
        weft_proxy_call call = {.run = run_wait, .undo = undo_wait, .objects = {semaphore}};
        weft_set_proxy_timeout(&call, clock, time);
        return (int)weft_to_libc_result(weft_run_on_proxy_thread(&call));
    }
    weft_address_waiter waiter = {.address = semaphore,
                                  .reason = WEFT_WAIT_SEMAPHORE,
                                  .try_acquire = try_acquire_for_waiter,
                                  .release = release_for_waiter};
    int64_t deadline = weft_absolute_time_to_deadline(clock, time);
    return (int)weft_to_libc_result(weft_park_until_acquired(&waiter, deadline) ? 0 : -ETIMEDOUT);
}

WEFT_API int sem_wait(sem_t *semaphore)
{
    return wait_on_semaphore(semaphore, CLOCK_REALTIME, nullptr);
}

WEFT_API int sem_timedwait(sem_t *semaphore, const struct timespec *time)
{
    return wait_on_semaphore(semaphore, CLOCK_REALTIME, time);
}

WEFT_API int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *time)
{
    return wait_on_semaphore(semaphore, clock, time);
}

WEFT_API int sem_post(sem_t *semaphore)
{
    int result = REAL(sem_post)(semaphore);
    weft_wake_fibers(WEFT_EVENT_TABLE, semaphore, 1);
    return result;
}
