/* A system thread that makes one fiber's calls for it, while the fiber parks. It serves what only
 * the kernel can wait for, such as an object that another process shares, and it owns the locks
 * whose owner the kernel must know.
 *
 * It starts on demand. It exits with its fiber, which releases the fiber's robust mutexes, or once
 * it has been idle with no lock. */
#ifndef WEFT_HOOKS_PROXY_THREAD_H
#define WEFT_HOOKS_PROXY_THREAD_H

#include <time.h>

/* It is copied, because the fiber's scheduler may be freed during the call. */
typedef struct weft_proxy_call {
    long (*run)(struct weft_proxy_call *call);
    /* Optional. Releases what `run` has acquired, if the fiber's scheduler was freed meanwhile. */
    void (*undo)(struct weft_proxy_call *call, long result);
    void *objects[2];
    long values[2];
    bool has_time;
    clockid_t clock;
    struct timespec time;
    int lock_count_change; /* which applies if `run` returns 0 or EOWNERDEAD */
} weft_proxy_call;

/* A null `time` means no timeout. */
static inline void weft_set_proxy_timeout(weft_proxy_call *call, clockid_t clock,
                                          const struct timespec *time)
{
    call->has_time = time;
    call->clock = clock;
    call->time = time ? *time : (struct timespec){};
}

static inline const struct timespec *weft_get_proxy_timeout(const weft_proxy_call *call)
{
    return call->has_time ? &call->time : nullptr;
}

/* Returns the result of `call->run`, and copies its changes to `*call`. It ignores cancellation,
 * preserves errno, and waits for as long as no thread can be started. */
long weft_run_on_proxy_thread(weft_proxy_call *call);

#endif
