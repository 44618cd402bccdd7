/* Helpers for arrays of struct iovec. They are inline, so that libweft-hooks can use them too. */
#ifndef WEFT_IO_IOVEC_H
#define WEFT_IO_IOVEC_H

#include "base/assert.h"

#include <limits.h>
#include <sys/socket.h>
#include <sys/uio.h>

/* A larger transfer joins no batch. Its copy costs far more than the system call, and is fastest
 * while the data is still in cache. */
constexpr size_t WEFT_BATCH_MAX_TRANSFER_SIZE = 8 << 10;

/* The total size in bytes, or SIZE_MAX if the sum overflows. */
static inline size_t weft_iovec_get_size(const struct iovec *iov, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (__builtin_add_overflow(size, iov[i].iov_len, &size))
            return SIZE_MAX;
    }
    return size;
}

/* The first non-empty buffer, which must exist, truncated to PIPE_BUF bytes. POLLOUT guarantees no
 * more space than that, so a larger write to a blocking descriptor could block. */
static inline struct iovec weft_iovec_get_nonblocking_prefix(const struct iovec *iov)
{
    while (!iov->iov_len)
        iov++;
    return (struct iovec){iov->iov_base, WEFT_MIN(iov->iov_len, PIPE_BUF)};
}

static inline size_t weft_message_get_size(const struct msghdr *message)
{
    return weft_iovec_get_size(message->msg_iov, message->msg_iovlen);
}

/* Whether `message` has one buffer and no address, so that send or recv, which are cheaper than
 * sendmsg and recvmsg, can transfer it. Control data is not considered. */
static inline bool weft_message_is_single_buffer(const struct msghdr *message)
{
    return message->msg_iovlen == 1 && !message->msg_name;
}

/* A position in an array that belongs to the caller and is never modified. */
typedef struct {
    const struct iovec *current, *end;
    size_t offset;          /* in `current` */
    struct iovec remainder; /* of `current`, for weft_iovec_cursor_fill_message */
} weft_iovec_cursor;

static inline void weft_iovec_cursor_init(weft_iovec_cursor *cursor, const struct iovec *iov,
                                          size_t count)
{
    cursor->current = iov;
    cursor->end = iov + count;
    cursor->offset = 0;
}

/* Skips `size` bytes and any empty buffers after them. Returns false if no bytes remain. */
static inline bool weft_iovec_cursor_advance(weft_iovec_cursor *cursor, size_t size)
{
    size_t offset = cursor->offset + size;
    while (cursor->current < cursor->end && offset >= cursor->current->iov_len)
        offset -= cursor->current++->iov_len;
    cursor->offset = offset;
    return cursor->current < cursor->end;
}

/* Sets msg_iov and msg_iovlen for the next system call: the remainder of a partly transferred
 * buffer by itself, or else up to IOV_MAX whole buffers. msg_iov may point into `cursor`. */
static inline void weft_iovec_cursor_fill_message(weft_iovec_cursor *cursor, struct msghdr *message)
{
    const struct iovec *current = cursor->current;
    WEFT_ASSERT(current < cursor->end);
    if (cursor->offset) {
        cursor->remainder = (struct iovec){(char *)current->iov_base + cursor->offset,
                                           current->iov_len - cursor->offset};
        message->msg_iov = &cursor->remainder;
        message->msg_iovlen = 1;
    } else {
        message->msg_iov = (struct iovec *)current;
        message->msg_iovlen = WEFT_MIN((size_t)(cursor->end - current), IOV_MAX);
    }
}

#endif
