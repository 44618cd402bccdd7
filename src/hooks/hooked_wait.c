#include "hooks/hooked_wait.h"

#include "io/retry_interval.h"

constexpr int64_t MIN_RETRY_INTERVAL = 100 * WEFT_US;
constexpr int64_t MAX_RETRY_INTERVAL = 10 * WEFT_MS;
constexpr int64_t MIN_FAILURE_INTERVAL = 20 * WEFT_MS;

int weft_hook_wait_until(int64_t deadline, int (*wait_fn)(void *), void *arg)
{
    WEFT_ASSERT(weft_hook_can_park());
    int result;
    if (deadline == WEFT_NEVER) {
        result = wait_fn(arg);
    } else {
        weft_scope scope;
        weft_scope_open(&scope, deadline);
        result = wait_fn(arg);
        weft_detail_close_childless_scope(&scope);
        if (result == -ETIMEDOUT && !(result = weft_cancelled()))
            return WEFT_CALL_TIMED_OUT;
    }
    return WEFT_MIN(result, 0);
}

int weft_hook_run_shielded(int (*fn)(void *), void *arg)
{
    weft_scope scope;
    weft_scope_open_shielded(&scope, WEFT_NEVER);
    int result = fn(arg);
    weft_detail_close_childless_scope(&scope);
    return result;
}

static int call_sleep_until(void *deadline)
{
    return weft_sleep_until(*(int64_t *)deadline);
}

int weft_hook_check_scope(int64_t deadline)
{
    static WEFT_THREAD_LOCAL int64_t next_failure_time;
    int error = weft_cancelled();
    if (error) {
        weft_hook_run_shielded(call_sleep_until, &(int64_t){WEFT_MIN(next_failure_time, deadline)});
        next_failure_time = weft_after(MIN_FAILURE_INTERVAL);
    }
    return error;
}

int weft_hook_sleep_until(int64_t deadline)
{
    if (deadline <= weft_now())
        return weft_hook_run_shielded(call_sleep_until, &deadline);
    int error = weft_hook_check_scope(deadline);
    return error ? error : weft_hook_wait_until(WEFT_NEVER, call_sleep_until, &deadline);
}

static int sleep_for_interval(void *interval)
{
    return weft_sleep(*(int64_t *)interval);
}

int weft_hook_back_off(int64_t *interval, int64_t deadline)
{
    *interval = weft_increase_interval(*interval, MIN_RETRY_INTERVAL, MAX_RETRY_INTERVAL);
    return weft_hook_wait_until(deadline, sleep_for_interval, interval);
}

typedef struct {
    struct pollfd *fds;
    size_t count;
} poll_set;

/* weft_poll opens a descriptor. If none is available, this sleeps and the caller polls again. */
static int wait_for_poll_set(void *arg)
{
    const poll_set *set = arg;
    int result = set->count ? weft_poll(set->fds, set->count) : weft_sleep(WEFT_NEVER);
    return result == -EMFILE || result == -ENFILE ? weft_sleep(MAX_RETRY_INTERVAL) : result;
}

int weft_hook_wait_for_any(struct pollfd *fds, size_t count, int64_t deadline)
{
    return weft_hook_wait_until(deadline, wait_for_poll_set, &(poll_set){fds, count});
}

ssize_t weft_hook_run_blocking(weft_pool_id pool_id, uint64_t client_id, weft_fn fn, void *arg)
{
    void *result;
    int error = weft_detail_run_blocking(pool_id, client_id, fn, arg, &result);
    if (error == -EAGAIN) /* no pool thread could be started */
        return (ssize_t)fn(arg);
    return error ? error : (ssize_t)result;
}
