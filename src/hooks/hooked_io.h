/* Reads and writes that park the fiber, with the semantics of the C library's blocking calls. Each
 * returns a byte count or a negative errno value.
 *
 * One failed call disables a buffered stream for every fiber that uses it. So no scope interrupts a
 * write to a standard stream, or a read from one that std::cin may be making. */
#ifndef WEFT_HOOKS_HOOKED_IO_H
#define WEFT_HOOKS_HOOKED_IO_H

#include <sys/socket.h>

/* std::ios_base::sync_with_stdio, which with true only returns the setting. */
[[gnu::weak, gnu::visibility("default")]] bool
weft_sync_with_stdio(bool should_sync) __asm__("_ZNSt8ios_base15sync_with_stdioEb");

/* Otherwise it goes through stdio, whose reads are not hooked. */
static inline bool weft_cin_calls_read(void)
{
    return weft_sync_with_stdio && !weft_sync_with_stdio(true);
}

/* The function that the program called. */
typedef enum {
    WEFT_CALL_READ_WRITE,
    WEFT_CALL_RECV_SEND,
    WEFT_CALL_MESSAGE, /* the only one that returns `msg_flags`, so recvfrom cannot serve it */
} weft_call_kind;

ssize_t weft_hooked_receive(int fd, struct msghdr *message, int flags, weft_call_kind kind);
ssize_t weft_hooked_send(int fd, const struct msghdr *message, int flags, weft_call_kind kind);

/* For any type of descriptor. An `offset` of -1 selects the file position. */
ssize_t weft_hooked_read(int fd, const struct iovec *iov, int count, off_t offset);
ssize_t weft_hooked_write(int fd, const struct iovec *iov, int count);

#endif
