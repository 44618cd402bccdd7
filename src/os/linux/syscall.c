#include "os/syscall.h"

#include <fcntl.h>
#include <pthread.h>

WEFT_NOINLINE int weft_os_get_last_error(void)
{
    return -errno;
}

int weft_os_move_above_stdio(ssize_t fd_or_error)
{
    int fd = (int)fd_or_error;
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int result = (int)weft_os_convert_result(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    weft_sys_close(fd);
    return result == -EINVAL ? -EMFILE : result; /* the limit on descriptors is below 4 */
}

static void init_sigpipe_set(sigset_t *set)
{
    sigemptyset(set);
    sigaddset(set, SIGPIPE);
}

void weft_os_block_sigpipe(sigset_t *saved_mask)
{
    sigset_t set;
    init_sigpipe_set(&set);
    pthread_sigmask(SIG_BLOCK, &set, saved_mask);
}

void weft_os_unblock_sigpipe(const sigset_t *saved_mask, bool discard_pending)
{
    if (discard_pending) {
        sigset_t set;
        init_sigpipe_set(&set);
        sigtimedwait(&set, nullptr, &(struct timespec){});
    }
    pthread_sigmask(SIG_SETMASK, saved_mask, nullptr);
}
