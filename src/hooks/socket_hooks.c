/* connect and accept, which have no per-call flag like MSG_DONTWAIT. */
#include "hooks/fd_ref.h"

#include <fcntl.h>
#include <sys/socket.h>

HOOK_FILE(socket);
DECLARE_REAL(fcntl)

/* O_NONBLOCK is set only for the duration of each system call. Once the handshake has finished, a
 * repeated connect returns its result. */
HOOK(int, connect, (int fd, __CONST_SOCKADDR_ARG address, socklen_t length), (fd, address, length))
{
    weft_fd_ref ref = {.fd = fd};
    if (!weft_fd_ref_is_blocking(&ref, SO_SNDTIMEO))
        return REAL(connect)(fd, address, length);
    int first_error = 0; /* which a blocking connect returns at its timeout */
    int result;
    for (int64_t interval = 0;;) {
        fd = weft_fd_ref_get_fd(&ref);
        int status_flags = fcntl(fd, F_GETFL);
        REAL(fcntl)(fd, F_SETFL, status_flags | O_NONBLOCK);
        result = (int)weft_from_libc_result(REAL(connect)(fd, address, length));
        REAL(fcntl)(fd, F_SETFL, status_flags);
        if (result == -EINPROGRESS || result == -EALREADY) {
            first_error = first_error ? first_error : result;
            if ((result = weft_fd_ref_wait(&ref, true)) == WEFT_CALL_TIMED_OUT)
                result = first_error;
        } else if (result == -EAGAIN && address.__sockaddr__->sa_family == AF_UNIX) {
            result = weft_hook_back_off(&interval, ref.deadline); /* the accept queue is full */
        } else {
            break;
        }
        if (result)
            break;
    }
    return (int)weft_to_libc_result(weft_fd_ref_release(&ref, result));
}

typedef struct {
    weft_fd_ref ref;
    struct sockaddr *address;
    socklen_t *length;
    int flags;
    weft_rwlock *lock; /* used as a mutex whose wait can be cancelled */
} accept_request;

/* On a pool thread, the hook forwards to the real call. */
static void *run_accept_request(void *arg)
{
    const accept_request *request = arg;
    return (void *)weft_from_libc_result(accept4(
        weft_fd_ref_get_fd(&request->ref), request->address, request->length, request->flags));
}

static int acquire_accept_lock(void *lock)
{
    return weft_rwlock_write_lock(lock);
}

static void release_accept_lock(void *lock)
{
    weft_rwlock_write_unlock(lock);
}

/* The lock keeps two fibers from accepting for one pending connection. Another process or a
 * non-worker thread can still accept it first, and then a pool thread blocks, not the worker. The
 * pool is not that of weft_blocking, which the program's jobs can fill. */
static int accept_if_ready(accept_request *request)
{
    int result = weft_hook_wait_until(WEFT_NEVER, acquire_accept_lock, request->lock);
    if (result)
        return result;
    weft_detail_teardown_handler teardown;
    weft_detail_push_teardown_handler(&teardown, release_accept_lock, request->lock);
    result = weft_fd_ref_poll(&request->ref, POLLIN)
                 ? (int)weft_hook_run_blocking(WEFT_DRAIN_POOL, (uintptr_t)request->lock,
                                               run_accept_request, request)
                 : -EAGAIN;
    weft_detail_pop_teardown_handler(&teardown);
    release_accept_lock(request->lock);
    return result;
}

static bool is_listening(int fd)
{
    int value = 0;
    return getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &value, &(socklen_t){sizeof value}) == 0 &&
           value;
}

HOOK(int, accept4, (int fd, __SOCKADDR_ARG address, socklen_t *length, int flags),
     (fd, address, length, flags))
{
    static weft_rwlock accept_locks[256];
    accept_request request = {
        .ref = {.fd = fd},
        .address = address.__sockaddr__,
        .length = length,
        .flags = flags,
        .lock = &accept_locks[(unsigned)fd % WEFT_ARRAY_LENGTH(accept_locks)],
    };
    if (!weft_fd_ref_is_blocking(&request.ref, SO_RCVTIMEO) || !is_listening(fd))
        return REAL(accept4)(fd, address, length, flags);
    int result = weft_hook_check_scope(request.ref.deadline);
    while (!result && (result = accept_if_ready(&request)) == -EAGAIN &&
           (result = weft_fd_ref_wait(&request.ref, false)) == 0)
        continue;
    return (int)weft_to_libc_result(weft_fd_ref_release(&request.ref, result));
}

HOOK(int, accept, (int fd, __SOCKADDR_ARG address, socklen_t *length), (fd, address, length))
{
    return accept4_in_fiber(fd, address, length, 0);
}
