/* pthread barriers. A private one holds a weft_barrier, for fibers and threads alike. A fiber's
 * proxy thread waits at one that is shared between processes. */
#include "hooks/hooked_wait.h"
#include "hooks/proxy_thread.h"

#include <limits.h>
#include <pthread.h>

HOOK_FILE(barrier);
DECLARE_REAL(pthread_barrier_init)
DECLARE_REAL(pthread_barrier_wait)
DECLARE_REAL(pthread_barrier_destroy)

/* glibc counts arrivals in the first word, and resets it at half of this value. */
constexpr unsigned PRIVATE_MARKER = UINT_MAX;

typedef struct __attribute__((may_alias)) {
    unsigned marker;
    unsigned party_count;
    weft_barrier barrier;
} private_barrier;

static_assert(sizeof(private_barrier) <= sizeof(pthread_barrier_t),
              "private_barrier must fit in pthread_barrier_t");

static bool is_private(const pthread_barrier_t *barrier)
{
    return weft_load(&((const private_barrier *)barrier)->marker, RELAXED) == PRIVATE_MARKER;
}

WEFT_API int pthread_barrier_init(pthread_barrier_t *barrier,
                                  const pthread_barrierattr_t *attributes, unsigned party_count)
{
    int sharing = PTHREAD_PROCESS_PRIVATE;
    if (attributes)
        pthread_barrierattr_getpshared(attributes, &sharing);
    int error = REAL(pthread_barrier_init)(barrier, attributes, party_count);
    if (!error && sharing == PTHREAD_PROCESS_PRIVATE)
        *(private_barrier *)barrier = (private_barrier){PRIVATE_MARKER, party_count, {}};
    return error;
}

WEFT_API int pthread_barrier_destroy(pthread_barrier_t *barrier)
{
    return is_private(barrier) ? 0 : REAL(pthread_barrier_destroy)(barrier);
}

static long run_wait(weft_proxy_call *call)
{
    return REAL(pthread_barrier_wait)(call->objects[0]);
}

static int wait_at_private_barrier(void *barrier)
{
    private_barrier *state = barrier;
    return weft_barrier_wait(&state->barrier, state->party_count);
}

WEFT_API int pthread_barrier_wait(pthread_barrier_t *barrier)
{
    if (!is_private(barrier)) {
        weft_proxy_call call = {.run = run_wait, .objects = {barrier}};
        return (int)(weft_hook_can_park() ? weft_run_on_proxy_thread(&call) : run_wait(&call));
    }
    int saved_errno = errno;
    bool is_last = weft_hook_run_shielded(wait_at_private_barrier, barrier) == 1;
    errno = saved_errno;
    return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}
