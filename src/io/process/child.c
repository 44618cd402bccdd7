/* Waiting for a child through a pidfd, which needs no SIGCHLD handler and reaps no other child. */
#include "io/io_request.h"

#include <weft/detail/hooks.h>
#include <weft/process.h>

typedef struct {
    weft_io_request base;
    pid_t (*try_reap)(void *arg);
    void *arg;
} reap_request;

static ssize_t reap_child(weft_io_request *base)
{
    const reap_request *request = (reap_request *)base;
    pid_t result = request->try_reap(request->arg);
    return result ? result : -EAGAIN;
}

static int open_pidfd(weft_io **out, pid_t child)
{
    ssize_t fd_or_error = weft_os_convert_result(syscall(SYS_pidfd_open, child, 0));
    return weft_io_create_or_close(out, weft_os_move_above_stdio(fd_or_error), 0);
}

/* The polling fallback also serves a process that has run out of descriptors. */
pid_t weft_detail_wait_for_child(pid_t child, pid_t (*try_reap)(void *arg), void *arg,
                                 int (*back_off)(int64_t *interval))
{
    reap_request request = {{.perform = reap_child}, try_reap, arg};
    if (child > 0 && open_pidfd(&request.base.io, child) == 0)
        return (pid_t)weft_request_run_and_close(&request.base);
    pid_t result;
    for (int64_t interval = 0; !(result = try_reap(arg));) {
        if ((result = back_off(&interval)))
            break;
    }
    return result;
}

typedef struct {
    pid_t child;
    int *status;
} waitpid_arguments;

static pid_t try_waitpid(void *arg)
{
    const waitpid_arguments *arguments = arg;
    return weft_sys_waitpid(arguments->child, arguments->status, WNOHANG);
}

int weft_child_wait(pid_t child, int *status)
{
    waitpid_arguments arguments = {child, status};
    pid_t result = child > 0 ? weft_check_cancellation_and_yield() : -EINVAL;
    if (!result && !(result = try_waitpid(&arguments)))
        result =
            weft_detail_wait_for_child(child, try_waitpid, &arguments, weft_sleep_before_retry);
    return WEFT_MIN(result, 0);
}
