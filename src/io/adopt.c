/* weft_adopt: a handle for a descriptor that the program already has. */
#include "io/fs/file_transfer.h"
#include "io/net/socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

static void close_original_descriptor(weft_io *io)
{
    weft_close_public_descriptor(io->public_fd);
}

static void restore_blocking_mode(weft_io *io)
{
    if ((uintptr_t)io->on_close_arg == weft_fork_generation) /* or the parent still uses it */
        fcntl(io->fd, F_SETFL, fcntl(io->fd, F_GETFL) & ~O_NONBLOCK);
}

/* Excludes the master of a pseudo-terminal, because reopening that would create a new terminal. */
static bool is_shared_terminal(int fd)
{
    unsigned terminal_number;
    return isatty(fd) && ioctl(fd, TIOCGPTN, &terminal_number) != 0;
}

/* O_NONBLOCK would affect every process that shares the open file description. Reopening `fd` gives
 * weft a description of its own. If that fails, the handle keeps `fd` in blocking mode. */
static int adopt_shared_descriptor(weft_io **out, int fd, int status_flags, unsigned flags)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int private_fd = weft_os_move_above_stdio(
        open(path, (status_flags & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (private_fd < 0)
        return weft_io_create(out, fd, flags | WEFT_HANDLE_BLOCKING);
    int error = weft_io_create_or_close(out, private_fd, flags);
    if (!error) {
        (*out)->public_fd = fd;
        (*out)->on_close = close_original_descriptor;
    }
    return error;
}

int weft_adopt(weft_io **out, int fd)
{
    if (!out)
        return -EINVAL;
    struct stat status;
    int status_flags = (int)weft_os_convert_result(fcntl(fd, F_GETFL));
    int error = status_flags < 0 ? status_flags : (int)weft_os_convert_result(fstat(fd, &status));
    if (error)
        return error;
    if (S_ISSOCK(status.st_mode))
        return weft_adopt_socket(out, fd, status_flags);
    unsigned flags = weft_get_file_handle_flags(&status, status_flags);
    if ((flags & WEFT_HANDLE_FILE) || (status_flags & O_NONBLOCK)) {
        if (!(error = weft_io_create(out, fd, flags)))
            weft_set_file_identity(*out, &status);
        return error;
    }
    if ((flags & WEFT_HANDLE_PIPE) || is_shared_terminal(fd))
        return adopt_shared_descriptor(out, fd, status_flags, flags);
    if (!(error = weft_io_create(out, fd, flags))) {
        fcntl(fd, F_SETFL, status_flags | O_NONBLOCK);
        (*out)->on_close = restore_blocking_mode;
        (*out)->on_close_arg = (void *)(uintptr_t)weft_fork_generation;
    }
    return error;
}
