/* The state of a hooked read or write that may take several system calls. */
#ifndef WEFT_HOOKS_HOOKED_TRANSFER_H
#define WEFT_HOOKS_HOOKED_TRANSFER_H

#include "hooks/fd_ref.h"
#include "io/iovec.h"

typedef struct {
    weft_fd_ref ref;
    struct msghdr message; /* for the next system call */
    weft_iovec_cursor cursor;
    size_t transferred_size;
} weft_hooked_transfer;

static inline void weft_hooked_transfer_init(weft_hooked_transfer *transfer, int fd,
                                             const struct msghdr *message)
{
    transfer->ref = (weft_fd_ref){.fd = fd};
    transfer->message = *message;
    weft_iovec_cursor_init(&transfer->cursor, message->msg_iov, message->msg_iovlen);
    transfer->transferred_size = 0;
}

/* Accounts for `size` more bytes, and returns false if none remain. Only the first system call
 * that transfers bytes carries the address and the control data. */
static inline bool weft_hooked_transfer_advance(weft_hooked_transfer *transfer, size_t size)
{
    transfer->transferred_size += size;
    if (!weft_iovec_cursor_advance(&transfer->cursor, size))
        return false;
    transfer->message = (struct msghdr){};
    weft_iovec_cursor_fill_message(&transfer->cursor, &transfer->message);
    return true;
}

/* Returns the number of bytes that were accounted for, or `last_result` if there are none. */
static inline ssize_t weft_hooked_transfer_finish(weft_hooked_transfer *transfer,
                                                  ssize_t last_result)
{
    size_t size = transfer->transferred_size;
    return weft_fd_ref_release(&transfer->ref, size ? (ssize_t)size : last_result);
}

#endif
