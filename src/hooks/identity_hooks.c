/* The pthread calls that pass a thread's id to the kernel, which does not know a virtual thread's.
 * When a virtual thread names itself, they apply to its carrier. */
#include "hooks/descriptor.h"
#include "hooks/hook.h"
#include "os/thread_pointer.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

HOOK_FILE(identity);

static bool is_calling_virtual_thread(pthread_t thread)
{
    return weft_detail_carrier_offset && pthread_equal(thread, pthread_self());
}

static pthread_t map_to_carrier(pthread_t thread)
{
    return thread + (is_calling_virtual_thread(thread) ? (pthread_t)weft_detail_carrier_offset : 0);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declarators
#define IDENTITY_HOOK(name, parameters, ...)                    \
    DECLARE_REAL(name)                                          \
    WEFT_API int name parameters                                \
    {                                                           \
        return REAL(name)(map_to_carrier(thread), __VA_ARGS__); \
    }
// NOLINTEND(bugprone-macro-parentheses)

IDENTITY_HOOK(pthread_getaffinity_np, (pthread_t thread, size_t size, cpu_set_t *cpus), size, cpus)
IDENTITY_HOOK(pthread_setaffinity_np, (pthread_t thread, size_t size, const cpu_set_t *cpus), size,
              cpus)
IDENTITY_HOOK(pthread_getschedparam, (pthread_t thread, int *policy, struct sched_param *parameter),
              policy, parameter)
IDENTITY_HOOK(pthread_setschedparam,
              (pthread_t thread, int policy, const struct sched_param *parameter), policy,
              parameter)
IDENTITY_HOOK(pthread_setschedprio, (pthread_t thread, int priority), priority)
IDENTITY_HOOK(pthread_getcpuclockid, (pthread_t thread, clockid_t *clock), clock)
IDENTITY_HOOK(pthread_sigqueue, (pthread_t thread, int number, const union sigval value), number,
              value)

DECLARE_REAL(pthread_getattr_np)
DECLARE_REAL(pthread_kill)
DECLARE_REAL(pthread_cancel)
DECLARE_REAL(pthread_exit)

/* Reports the stack that the fiber is running on. */
WEFT_API int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes)
{
    if (!pthread_equal(thread, pthread_self()) || !weft_hook_can_park())
        return REAL(pthread_getattr_np)(map_to_carrier(thread), attributes);
    weft_stack stack = weft_detail_get_current_stack();
    pthread_attr_init(attributes);
    return pthread_attr_setstack(attributes, stack.base, stack.size);
}

/* The real call handles the calling thread without its id. */
WEFT_API int pthread_kill(pthread_t thread, int number)
{
    if (!weft_is_virtual_thread_id(thread) || is_calling_virtual_thread(thread))
        return REAL(pthread_kill)(thread, number);
    return number ? ENOTSUP : 0;
}

/* Both of these would end the carrier, with every fiber that is bound to it. */

WEFT_API int pthread_cancel(pthread_t thread)
{
    return weft_is_virtual_thread_id(thread) ? ENOTSUP : REAL(pthread_cancel)(thread);
}

WEFT_API void pthread_exit(void *result)
{
    if (!weft_detail_carrier_offset)
        REAL(pthread_exit)(result);
    fputs("weft: pthread_exit: the caller is a fiber, which must return or call weft_throw\n",
          stderr);
    abort();
}
