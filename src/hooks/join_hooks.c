/* Joins of system threads. The kernel reports a thread's exit, so a fiber's proxy thread waits. */
#include "hooks/hook.h"
#include "hooks/proxy_thread.h"

#include <pthread.h>

HOOK_FILE(join);
DECLARE_REAL(pthread_clockjoin_np)

/* A null time means no timeout. */
static long run_join(weft_proxy_call *call)
{
    return REAL(pthread_clockjoin_np)((pthread_t)call->values[0], &call->objects[0], call->clock,
                                      weft_get_proxy_timeout(call));
}

static int join_thread(pthread_t thread, void **result, clockid_t clock,
                       const struct timespec *time)
{
    if (!weft_hook_can_park() || pthread_equal(thread, pthread_self()))
        return REAL(pthread_clockjoin_np)(thread, result, clock, time);
    if (pthread_tryjoin_np(thread, result) == 0)
        return 0;
    weft_proxy_call call = {.run = run_join, .values = {(long)thread}};
    weft_set_proxy_timeout(&call, clock, time);
    int error = (int)weft_run_on_proxy_thread(&call);
    if (!error && result)
        *result = call.objects[0];
    return error;
}

WEFT_API int pthread_join(pthread_t thread, void **result)
{
    return join_thread(thread, result, CLOCK_REALTIME, nullptr);
}

/* The runtime's own joins, which must not park, pass a null `time`. */
WEFT_API int pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *time)
{
    return time ? join_thread(thread, result, CLOCK_REALTIME, time)
                : REAL(pthread_clockjoin_np)(thread, result, CLOCK_REALTIME, nullptr);
}

WEFT_API int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                                  const struct timespec *time)
{
    return join_thread(thread, result, clock, time);
}
