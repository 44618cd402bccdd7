/* select and pselect: see readiness_query.h. */
#include "hooks/hook.h"
#include "hooks/readiness_query.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/select.h>

HOOK_FILE(select);

constexpr int SET_COUNT = 3;
static const short set_events[SET_COUNT] = {POLLIN, POLLOUT, POLLPRI};

typedef struct {
    weft_readiness_query base;
    int fd_limit;
    fd_mask *sets[SET_COUNT]; /* each may be longer than an fd_set */
} select_query;

static fd_mask get_fd_bit(int fd)
{
    return (fd_mask)(1UL << fd % NFDBITS);
}

/* The kernel reads no more bits of a set than this. */
static int get_fd_table_size(void)
{
    int size = 0;
    FILE *status = fopen("/proc/thread-self/status", "re");
    for (char line[256]; status && fgets(line, sizeof line, status);) {
        if (strncmp(line, "FDSize:", strlen("FDSize:")) == 0)
            size = (int)strtol(line + strlen("FDSize:"), nullptr, 10);
    }
    if (status)
        fclose(status);
    return size ? size : INT32_MAX;
}

/* Returns the number of descriptors in the sets, and stores them in `out` unless it is nullptr. */
static size_t convert_sets(const select_query *query, struct pollfd *out)
{
    size_t count = 0;
    for (int fd = 0; fd < query->fd_limit; fd++) {
        int events = 0;
        for (int i = 0; i < SET_COUNT; i++) {
            if (query->sets[i] && query->sets[i][fd / NFDBITS] & get_fd_bit(fd))
                events |= set_events[i];
        }
        if (events && out)
            out[count] = (struct pollfd){fd, (short)events, 0};
        count += events != 0;
    }
    return count;
}

/* A check that finds no ready descriptor clears the sets. */
static void restore_sets(const select_query *query)
{
    const struct pollfd *end = query->base.fds + query->base.count;
    for (const struct pollfd *entry = query->base.fds; entry < end; entry++) {
        for (int i = 0; i < SET_COUNT; i++) {
            if (entry->events & set_events[i])
                query->sets[i][entry->fd / NFDBITS] |= get_fd_bit(entry->fd);
        }
    }
}

static int check_select(const weft_readiness_query *base);

HOOK(int, pselect,
     (int fd_limit, fd_set *read_set, fd_set *write_set, fd_set *except_set,
      const struct timespec *timeout, const sigset_t *mask),
     (fd_limit, read_set, write_set, except_set, timeout, mask))
{
    if (!weft_timeout_allows_wait(timeout) || fd_limit < 0)
        return REAL(pselect)(fd_limit, read_set, write_set, except_set, timeout, mask);
    /* Some programs pass their RLIMIT_NOFILE as `fd_limit`, with sets of FD_SETSIZE bits. */
    int table_size = fd_limit > FD_SETSIZE ? get_fd_table_size() : fd_limit;
    select_query query = {
        .base = {.check = check_select, .signal_mask = mask},
        .fd_limit = WEFT_MIN(fd_limit, table_size),
        .sets = {(fd_mask *)read_set, (fd_mask *)write_set, (fd_mask *)except_set},
    };
    struct pollfd *fds = calloc(convert_sets(&query, nullptr) + 1, sizeof *fds);
    if (!fds)
        return (int)weft_to_libc_result(-ENOMEM);
    query.base.fds = fds;
    query.base.count = convert_sets(&query, fds);
    weft_detail_teardown_handler teardown;
    weft_detail_push_teardown_handler(&teardown, free, fds);
    int result = weft_run_readiness_query(&query.base, timeout);
    weft_detail_pop_teardown_handler(&teardown);
    if (result < 0)
        restore_sets(&query);
    free(fds);
    return result;
}

static int check_select(const weft_readiness_query *base)
{
    const select_query *query = (const select_query *)base;
    restore_sets(query);
    return REAL(pselect)(query->fd_limit, (fd_set *)query->sets[0], (fd_set *)query->sets[1],
                         (fd_set *)query->sets[2], &(struct timespec){}, base->signal_mask);
}

HOOK(int, select,
     (int fd_limit, fd_set *read_set, fd_set *write_set, fd_set *except_set,
      struct timeval *timeout),
     (fd_limit, read_set, write_set, except_set, timeout))
{
    if (!timeout || timeout->tv_sec > INT32_MAX)
        return pselect_in_fiber(fd_limit, read_set, write_set, except_set, nullptr, nullptr);
    if (timeout->tv_sec < 0 || timeout->tv_usec < 0)
        return (int)weft_to_libc_result(-EINVAL);
    struct timespec duration = {timeout->tv_sec + timeout->tv_usec / 1'000'000,
                                timeout->tv_usec % 1'000'000 * WEFT_US};
    int64_t deadline = weft_duration_to_deadline(&duration);
    int result = pselect_in_fiber(fd_limit, read_set, write_set, except_set, &duration, nullptr);
    struct timespec remaining = weft_get_remaining_time(deadline);
    *timeout = (struct timeval){remaining.tv_sec, remaining.tv_nsec / WEFT_US};
    return result;
}
