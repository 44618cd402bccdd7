/* The calls that wait for a child process. */
#include "hooks/hooked_wait.h"

#include <sys/resource.h>
#include <sys/wait.h>

HOOK_FILE(child);

typedef struct {
    pid_t child;
    int *status;
    int options;
    struct rusage *usage;
} wait4_arguments;

static pid_t try_wait4(void *arg);

static int sleep_before_retry(int64_t *interval)
{
    return weft_hook_back_off(interval, WEFT_NEVER);
}

HOOK(pid_t, wait4, (pid_t child, int *status, int options, struct rusage *usage),
     (child, status, options, usage))
{
    wait4_arguments arguments = {child, status, options, usage};
    pid_t result = try_wait4(&arguments);
    if (!result && !(options & WNOHANG)) {
        /* A pidfd reports only the exit of one child, so a wait with `options` has to poll. */
        result = weft_detail_wait_for_child(options ? 0 : child, try_wait4, &arguments,
                                            sleep_before_retry);
    }
    return (pid_t)weft_to_libc_result(result);
}

static pid_t try_wait4(void *arg)
{
    const wait4_arguments *arguments = arg;
    return (pid_t)weft_from_libc_result(REAL(wait4)(
        arguments->child, arguments->status, arguments->options | WNOHANG, arguments->usage));
}

HOOK(pid_t, waitpid, (pid_t child, int *status, int options), (child, status, options))
{
    return wait4_in_fiber(child, status, options, nullptr);
}

HOOK(pid_t, wait, (int *status), (status))
{
    return wait4_in_fiber(-1, status, 0, nullptr);
}
