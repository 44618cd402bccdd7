/* flock, lockf, and the commands of fcntl that wait for a lock. No event reports an unlock. */
#include "hooks/fd_ref.h"
#include "hooks/socket_hints.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <unistd.h>

HOOK_FILE(file_lock);
DECLARE_REAL(fcntl)

typedef struct {
    weft_fd_ref ref;
    int operation;       /* for flock */
    struct flock *range; /* for fcntl */
} lock_request;

/* Repeats `try_lock` until it does not fail with EAGAIN. Unlike a wait on a pool thread, this can
 * be cancelled, and any number of fibers can do it. */
static int poll_for_lock(lock_request *request, int (*try_lock)(const lock_request *))
{
    request->ref.deadline = WEFT_NEVER;
    int64_t interval = 0;
    int result;
    while ((result = (int)weft_from_libc_result(try_lock(request))) == -EAGAIN &&
           (result = weft_fd_ref_back_off(&request->ref, &interval)) == 0)
        continue;
    return (int)weft_to_libc_result(weft_fd_ref_release(&request->ref, result));
}

static int try_flock(const lock_request *request);

HOOK(int, flock, (int fd, int operation), (fd, operation))
{
    if (operation & LOCK_NB)
        return REAL(flock)(fd, operation);
    return poll_for_lock(&(lock_request){.ref.fd = fd, .operation = operation}, try_flock);
}

static int try_flock(const lock_request *request)
{
    return REAL(flock)(weft_fd_ref_get_fd(&request->ref), request->operation | LOCK_NB);
}

static int try_open_file_lock(const lock_request *request)
{
    return REAL(fcntl)(weft_fd_ref_get_fd(&request->ref), F_OFD_SETLK, request->range);
}

static void *run_process_lock_request(void *arg)
{
    const lock_request *request = arg;
    return (void *)weft_from_libc_result(REAL(fcntl)(request->ref.fd, F_SETLKW, request->range));
}

/* Only a wait in the kernel detects a deadlock between processes, so this one needs a thread. */
static int acquire_process_lock(int fd, struct flock *range)
{
    ssize_t result = weft_from_libc_result(REAL(fcntl)(fd, F_SETLK, range));
    if (result == -EAGAIN || result == -EACCES)
        result = weft_hook_run_blocking(WEFT_USER_POOL, (uintptr_t)run_process_lock_request,
                                        run_process_lock_request,
                                        &(lock_request){.ref.fd = fd, .range = range});
    return (int)weft_to_libc_result(result);
}

/* HOOK cannot define a variadic function. As in the C library, any argument passes as a pointer. */
WEFT_API int fcntl(int fd, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if ((command != F_SETLKW && command != F_OFD_SETLKW) || !weft_hook_can_park()) {
        int result = REAL(fcntl)(fd, command, argument);
        if (command == F_SETFL)
            weft_record_mode_change(fd);
        return result;
    }
    int saved_errno = errno;
    weft_disable_migration(weft_hook_get_running_context());
    int result =
        command == F_SETLKW
            ? acquire_process_lock(fd, argument)
            : poll_for_lock(&(lock_request){.ref.fd = fd, .range = argument}, try_open_file_lock);
    weft_enable_migration(weft_hook_get_running_context());
    if (result == 0)
        errno = saved_errno;
    return result;
}

HOOK(int, lockf, (int fd, int command, off_t size), (fd, command, size))
{
    if (command != F_LOCK)
        return REAL(lockf)(fd, command, size);
    return acquire_process_lock(
        fd, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_CUR, .l_len = size});
}

HOOK_ALIAS(fcntl64, fcntl);
HOOK_ALIAS(lockf64, lockf);
