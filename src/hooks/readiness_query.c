#include "hooks/readiness_query.h"

#include "hooks/fd_ref.h"

/* A signal mask is in effect only during each check, so checks must be frequent. */
constexpr int64_t SIGNAL_CHECK_INTERVAL = 10 * WEFT_MS;

/* A descriptor can stay ready for an event that select does not report. After more wake-ups than
 * this, the loop sleeps between checks. */
constexpr unsigned MAX_SPURIOUS_WAKEUPS = 3;

static int wait_for_descriptors(const weft_readiness_query *query, int64_t deadline)
{
    int events =
        query->count == 1 && query->fds->fd >= 0 ? query->fds->events & ~(POLLERR | POLLHUP) : 0;
    if (events != POLLIN && events != POLLOUT)
        return weft_hook_wait_for_any(query->fds, query->count, deadline);
    weft_fd_ref ref = {.fd = query->fds->fd, .deadline = deadline};
    return (int)weft_fd_ref_release(&ref, weft_fd_ref_wait(&ref, events == POLLOUT));
}

int weft_run_readiness_query(const weft_readiness_query *query, const struct timespec *timeout)
{
    WEFT_ASSERT(weft_timeout_allows_wait(timeout));
    int64_t deadline = weft_duration_to_deadline(timeout);
    weft_detail_yield_if_budget_exhausted();
    int64_t interval = 0;
    for (unsigned wakeup_count = 0;;) {
        int result = query->check(query);
        if (result)
            return result;
        int64_t next_check = query->signal_mask ? weft_after(SIGNAL_CHECK_INTERVAL) : deadline;
        next_check = WEFT_MIN(next_check, deadline);
        int error = weft_hook_check_scope(deadline);
        if (!error)
            error = wakeup_count > MAX_SPURIOUS_WAKEUPS ? weft_hook_back_off(&interval, next_check)
                                                        : wait_for_descriptors(query, next_check);
        wakeup_count += error == 0;
        if (error == WEFT_CALL_TIMED_OUT && next_check == deadline)
            return query->check(query);
        if (error && error != WEFT_CALL_TIMED_OUT)
            return (int)weft_to_libc_result(error);
    }
}
