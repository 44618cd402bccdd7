/* System calls that libweft-hooks cannot intercept. Each returns a negative errno value on failure,
 * and may also modify errno.
 *
 * libweft-hooks replaces the C library's read, poll, close and similar functions for the whole
 * process. The runtime calls them while it holds spin locks and inside the scheduler, where it must
 * not park, so it uses these wrappers instead. tests/toolchain/unhooked-calls.sh checks that.
 *
 * They use syscall(2) wherever the hooks can be linked: with 64-bit glibc and no sanitizer. There
 * they are not pthread cancellation points. Elsewhere they call the C library, which converts time
 * types on 32-bit systems, and whose interceptors give ASan its bounds checks and TSan its
 * happens-before edge from a write to the matching read. */
#ifndef WEFT_OS_SYSCALL_H
#define WEFT_OS_SYSCALL_H

#include "base/base.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Returns -errno. It is out of line so that no frame keeps the address of errno across a switch,
 * which would prevent the fiber from migrating. */
int weft_os_get_last_error(void);

/* Converts the result of a C library call that returns -1 and sets errno. */
static inline ssize_t weft_os_convert_result(ssize_t result)
{
    return WEFT_LIKELY(result >= 0) ? result : weft_os_get_last_error();
}

/* Evaluates either `libc_call` or syscall(2) on the other arguments, which must be word-sized. */
#if defined(__GLIBC__) && defined(__LP64__) && !defined(WEFT_ASAN) && !defined(WEFT_TSAN)
#define WEFT_UNHOOKED(libc_call, ...) weft_os_convert_result(syscall(__VA_ARGS__))
#else
#define WEFT_UNHOOKED(libc_call, ...) weft_os_convert_result(libc_call)
#endif

static inline int weft_sys_close(int fd)
{
    return (int)WEFT_UNHOOKED(close(fd), SYS_close, (long)fd);
}

static inline ssize_t weft_sys_read(int fd, void *buffer, size_t size)
{
    return WEFT_UNHOOKED(read(fd, buffer, size), SYS_read, (long)fd, buffer, size);
}

static inline ssize_t weft_sys_write(int fd, const void *buffer, size_t size)
{
    return WEFT_UNHOOKED(write(fd, buffer, size), SYS_write, (long)fd, buffer, size);
}

static inline ssize_t weft_sys_readv(int fd, const struct iovec *iov, size_t count)
{
    return WEFT_UNHOOKED(readv(fd, iov, (int)count), SYS_readv, (long)fd, iov, count);
}

static inline ssize_t weft_sys_writev(int fd, const struct iovec *iov, size_t count)
{
    return WEFT_UNHOOKED(writev(fd, iov, (int)count), SYS_writev, (long)fd, iov, count);
}

/* musl has these from version 1.2.5. */
#ifndef RWF_NOWAIT
#define RWF_NOWAIT 8
#define CALL_WITH_SPLIT_OFFSET(number, fd, iov, count, offset, flags) \
    syscall(number, fd, iov, count, (long)(offset), (long)((offset) >> 32), flags)
#define preadv2(...) CALL_WITH_SPLIT_OFFSET(SYS_preadv2, __VA_ARGS__)
#define pwritev2(...) CALL_WITH_SPLIT_OFFSET(SYS_pwritev2, __VA_ARGS__)
#endif

/* Where the system call is missing, as under qemu-user, the C library emulates it. */
static inline ssize_t weft_sys_preadv2(int fd, const struct iovec *iov, int count, int64_t offset,
                                       int flags)
{
    ssize_t result = WEFT_UNHOOKED(preadv2(fd, iov, count, offset, flags), SYS_preadv2, (long)fd,
                                   iov, (long)count, offset, 0L, (long)flags);
    return WEFT_LIKELY(result != -ENOSYS)
               ? result
               : weft_os_convert_result(preadv2(fd, iov, count, offset, flags));
}

static inline ssize_t weft_sys_pwrite(int fd, const void *buffer, size_t size, int64_t offset)
{
    return WEFT_UNHOOKED(pwrite(fd, buffer, size, offset), SYS_pwrite64, (long)fd, buffer, size,
                         offset);
}

static inline ssize_t weft_sys_recv(int fd, void *buffer, size_t size, int flags)
{
    return WEFT_UNHOOKED(recv(fd, buffer, size, flags), SYS_recvfrom, (long)fd, buffer, size,
                         (long)flags, 0L, 0L);
}

static inline ssize_t weft_sys_send(int fd, const void *buffer, size_t size, int flags)
{
    return WEFT_UNHOOKED(send(fd, buffer, size, flags), SYS_sendto, (long)fd, buffer, size,
                         (long)flags, 0L, 0L);
}

static inline ssize_t weft_sys_recvmsg(int fd, struct msghdr *message, int flags)
{
    return WEFT_UNHOOKED(recvmsg(fd, message, flags), SYS_recvmsg, (long)fd, message, (long)flags);
}

static inline ssize_t weft_sys_sendmsg(int fd, const struct msghdr *message, int flags)
{
    return WEFT_UNHOOKED(sendmsg(fd, message, flags), SYS_sendmsg, (long)fd, message, (long)flags);
}

static inline int weft_sys_connect(int fd, const struct sockaddr *address, socklen_t length)
{
    return (int)WEFT_UNHOOKED(connect(fd, address, length), SYS_connect, (long)fd, address,
                              (long)length);
}

/* accept4 without the peer's address. */
static inline int weft_sys_accept(int fd, int flags)
{
    return (int)WEFT_UNHOOKED(accept4(fd, nullptr, nullptr, flags), SYS_accept4, (long)fd, 0L, 0L,
                              (long)flags);
}

static inline pid_t weft_sys_waitpid(pid_t child, int *status, int options)
{
    return (pid_t)WEFT_UNHOOKED(waitpid(child, status, options), SYS_wait4, (long)child, status,
                                (long)options, 0L);
}

/* `timeout` is a copy because the kernel updates it. */
static inline int weft_sys_ppoll(struct pollfd *fds, size_t count, struct timespec timeout)
{
    return (int)WEFT_UNHOOKED(ppoll(fds, count, &timeout, nullptr), SYS_ppoll, fds, count, &timeout,
                              0L, 0L);
}

/* poll with a timeout of 0. aarch64 and riscv64 have neither SYS_poll nor SYS_epoll_wait. */
static inline int weft_sys_try_poll(struct pollfd *fds, size_t count)
{
#ifdef SYS_poll
    return (int)WEFT_UNHOOKED(poll(fds, count, 0), SYS_poll, fds, count, 0L);
#else
    return weft_sys_ppoll(fds, count, (struct timespec){});
#endif
}

static inline int weft_sys_epoll_wait(int fd, struct epoll_event *events, int capacity,
                                      int timeout_ms)
{
#ifdef SYS_epoll_wait
    return (int)WEFT_UNHOOKED(epoll_wait(fd, events, capacity, timeout_ms), SYS_epoll_wait,
                              (long)fd, events, (long)capacity, (long)timeout_ms);
#else
    return (int)WEFT_UNHOOKED(epoll_wait(fd, events, capacity, timeout_ms), SYS_epoll_pwait,
                              (long)fd, events, (long)capacity, (long)timeout_ms, 0L, 0L);
#endif
}

/* For a new close-on-exec descriptor that only weft uses. A program that started with a standard
 * descriptor closed may later write to that number or replace it, so this moves it above 2. Returns
 * the descriptor, or an error after closing it. An error in `fd_or_error` is passed on. */
int weft_os_move_above_stdio(ssize_t fd_or_error);

/* These bracket a write that has no MSG_NOSIGNAL, on the calling thread. The second restores
 * `saved_mask`, after consuming a pending SIGPIPE if `discard_pending` is set. */
void weft_os_block_sigpipe(sigset_t *saved_mask);
void weft_os_unblock_sigpipe(const sigset_t *saved_mask, bool discard_pending);

#endif
