/* The variants of read, write, recv and send, each reduced to a call of hooked_io.h. */
#include "hooks/hook.h"
#include "hooks/hooked_io.h"
#include "hooks/hooked_time.h"
#include "io/iovec.h"

#include <sys/uio.h>
#include <unistd.h>

HOOK_FILE(read_write);

/* With any of these, a receive never blocks. */
constexpr int NONBLOCKING_RECEIVE_FLAGS = MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE;

#define SINGLE_IOVEC(buffer, size) (&(struct iovec){(void *)(buffer), size})

HOOK(ssize_t, read, (int fd, void *buffer, size_t size), (fd, buffer, size))
{
    return weft_to_libc_result(weft_hooked_read(fd, SINGLE_IOVEC(buffer, size), 1, -1));
}

HOOK(ssize_t, readv, (int fd, const struct iovec *iov, int count), (fd, iov, count))
{
    return weft_to_libc_result(weft_hooked_read(fd, iov, count, -1));
}

HOOK(ssize_t, preadv, (int fd, const struct iovec *iov, int count, off_t offset),
     (fd, iov, count, offset))
{
    return weft_to_libc_result(offset < 0 ? -EINVAL : weft_hooked_read(fd, iov, count, offset));
}

HOOK(ssize_t, pread, (int fd, void *buffer, size_t size, off_t offset), (fd, buffer, size, offset))
{
    return preadv_in_fiber(fd, SINGLE_IOVEC(buffer, size), 1, offset);
}

HOOK_ALIAS(pread64, pread);
HOOK_ALIAS(preadv64, preadv);

HOOK(ssize_t, write, (int fd, const void *buffer, size_t size), (fd, buffer, size))
{
    return weft_to_libc_result(weft_hooked_write(fd, SINGLE_IOVEC(buffer, size), 1));
}

HOOK(ssize_t, writev, (int fd, const struct iovec *iov, int count), (fd, iov, count))
{
    return weft_to_libc_result(weft_hooked_write(fd, iov, count));
}

HOOK(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
{
    if (flags & NONBLOCKING_RECEIVE_FLAGS || !message)
        return REAL(recvmsg)(fd, message, flags);
    return weft_to_libc_result(weft_hooked_receive(fd, message, flags, WEFT_CALL_MESSAGE));
}

HOOK(ssize_t, recvfrom,
     (int fd, void *buffer, size_t size, int flags, __SOCKADDR_ARG address, socklen_t *length),
     (fd, buffer, size, flags, address, length))
{
    struct sockaddr *sender = address.__sockaddr__;
    if (flags & NONBLOCKING_RECEIVE_FLAGS || (sender && !length))
        return REAL(recvfrom)(fd, buffer, size, flags, address, length);
    struct msghdr message = {sender, sender ? *length : 0, .msg_iov = SINGLE_IOVEC(buffer, size),
                             .msg_iovlen = 1};
    ssize_t result = weft_hooked_receive(fd, &message, flags, WEFT_CALL_RECV_SEND);
    if (result >= 0 && sender)
        *length = message.msg_namelen;
    return weft_to_libc_result(result);
}

HOOK(ssize_t, recv, (int fd, void *buffer, size_t size, int flags), (fd, buffer, size, flags))
{
    return recvfrom_in_fiber(fd, buffer, size, flags, nullptr, nullptr);
}

HOOK(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), (fd, message, flags))
{
    if (flags & MSG_DONTWAIT || !message)
        return REAL(sendmsg)(fd, message, flags);
    return weft_to_libc_result(weft_hooked_send(fd, message, flags, WEFT_CALL_MESSAGE));
}

HOOK(ssize_t, sendto,
     (int fd, const void *buffer, size_t size, int flags, __CONST_SOCKADDR_ARG address,
      socklen_t length),
     (fd, buffer, size, flags, address, length))
{
    if (flags & MSG_DONTWAIT)
        return REAL(sendto)(fd, buffer, size, flags, address, length);
    struct msghdr message = {(void *)address.__sockaddr__, length,
                             .msg_iov = SINGLE_IOVEC(buffer, size), .msg_iovlen = 1};
    return weft_to_libc_result(weft_hooked_send(fd, &message, flags, WEFT_CALL_RECV_SEND));
}

HOOK(ssize_t, send, (int fd, const void *buffer, size_t size, int flags), (fd, buffer, size, flags))
{
    return sendto_in_fiber(fd, buffer, size, flags, nullptr, 0);
}

/* As in the kernel, `timeout` is checked only after each message. */
HOOK(int, recvmmsg,
     (int fd, struct mmsghdr *messages, unsigned count, int flags, struct timespec *timeout),
     (fd, messages, count, flags, timeout))
{
    if (flags & NONBLOCKING_RECEIVE_FLAGS || !count ||
        (timeout && !weft_is_valid_duration(timeout)))
        return REAL(recvmmsg)(fd, messages, count, flags, timeout);
    int64_t deadline = weft_duration_to_deadline(timeout);
    unsigned completed_count = 0;
    for (bool has_time_remaining = true; completed_count < count && has_time_remaining;
         completed_count++) {
        int call_flags = (flags & ~MSG_WAITFORONE) |
                         (completed_count && flags & MSG_WAITFORONE ? MSG_DONTWAIT : 0);
        ssize_t size = recvmsg_in_fiber(fd, &messages[completed_count].msg_hdr, call_flags);
        if (size < 0)
            return completed_count ? (int)completed_count : -1;
        messages[completed_count].msg_len = (unsigned)size;
        if (timeout && deadline != WEFT_NEVER)
            *timeout = weft_get_remaining_time(deadline);
        has_time_remaining = !timeout || timeout->tv_sec || timeout->tv_nsec;
    }
    return (int)completed_count;
}

HOOK(int, sendmmsg, (int fd, struct mmsghdr *messages, unsigned count, int flags),
     (fd, messages, count, flags))
{
    if (flags & MSG_DONTWAIT || !count)
        return REAL(sendmmsg)(fd, messages, count, flags);
    for (unsigned completed_count = 0; completed_count < count; completed_count++) {
        const struct msghdr *message = &messages[completed_count].msg_hdr;
        ssize_t size = sendmsg_in_fiber(fd, message, flags);
        if (size < 0)
            return completed_count ? (int)completed_count : -1;
        messages[completed_count].msg_len = (unsigned)size;
        if ((size_t)size < weft_message_get_size(message))
            return (int)completed_count + 1;
    }
    return (int)count;
}

/* The variants that code built with _FORTIFY_SOURCE calls. */

WEFT_API ssize_t __read_chk(int fd, void *buffer, size_t size, size_t buffer_size)
{
    weft_check_buffer_size(size, buffer_size);
    return read(fd, buffer, size);
}

WEFT_API ssize_t __pread_chk(int fd, void *buffer, size_t size, off_t offset, size_t buffer_size)
{
    weft_check_buffer_size(size, buffer_size);
    return pread(fd, buffer, size, offset);
}

WEFT_API ssize_t __pread64_chk(int fd, void *buffer, size_t size, off_t offset, size_t buffer_size)
    __attribute__((alias("__pread_chk")));

WEFT_API ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t buffer_size, int flags)
{
    weft_check_buffer_size(size, buffer_size);
    return recv(fd, buffer, size, flags);
}

WEFT_API ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t buffer_size, int flags,
                                struct sockaddr *address, socklen_t *length)
{
    weft_check_buffer_size(size, buffer_size);
    return recvfrom(fd, buffer, size, flags, address, length);
}
