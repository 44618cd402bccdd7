/* Emulates the VMIN and VTIME rules of a blocking read from a terminal in non-canonical mode. */
#include "hooks/hooked_terminal_io.h"

#include <sys/ioctl.h>

constexpr int64_t VTIME_UNIT = 100 * WEFT_MS;

/* The master of a pseudo-terminal reports the settings of its slave, and does not follow them. */
bool weft_needs_terminal_read(int fd, struct termios *settings)
{
    return tcgetattr(fd, settings) == 0 && !(settings->c_lflag & ICANON) &&
           settings->c_cc[VMIN] != 1 && ioctl(fd, TIOCGPTN, &(unsigned){}) != 0;
}

/* A read of no more than the pending input never blocks, and nor does one after a hang-up. The poll
 * comes first because it also moves received bytes to the input queue. */
static ssize_t read_pending_input(weft_hooked_transfer *transfer)
{
    int events = weft_fd_ref_poll(&transfer->ref, POLLIN);
    int fd = weft_fd_ref_get_fd(&transfer->ref);
    int pending_size = 0;
    ioctl(fd, FIONREAD, &pending_size);
    if (!events && !pending_size)
        return -EAGAIN;
    struct iovec buffer = weft_iovec_get_nonblocking_prefix(transfer->message.msg_iov);
    if (pending_size)
        buffer.iov_len = WEFT_MIN(buffer.iov_len, (size_t)pending_size);
    return weft_from_libc_result(preadv2(fd, &buffer, 1, -1, 0));
}

ssize_t weft_hooked_read_terminal(weft_hooked_transfer *transfer, const struct termios *settings)
{
    size_t min_size = settings->c_cc[VMIN];
    int64_t timeout = settings->c_cc[VTIME] * VTIME_UNIT;
    weft_fd_ref *ref = &transfer->ref;
    ref->deadline = min_size ? WEFT_NEVER : weft_after(timeout);
    /* Without VTIME, no event reports fewer than VMIN bytes. */
    bool must_poll = !timeout && weft_message_get_size(&transfer->message) < min_size;
    for (int64_t interval = 0;;) {
        ssize_t result = read_pending_input(transfer);
        if (result > 0 && weft_hooked_transfer_advance(transfer, (size_t)result)) {
            must_poll = !timeout;
            ref->deadline = timeout ? weft_after(timeout) : WEFT_NEVER;
            continue;
        }
        if (result != -EAGAIN)
            return weft_hooked_transfer_finish(transfer, result);
        if (transfer->transferred_size >= WEFT_MAX(min_size, 1) || (!min_size && !timeout))
            return weft_hooked_transfer_finish(transfer, 0);
        result = must_poll ? weft_fd_ref_back_off(ref, &interval) : weft_fd_ref_wait(ref, false);
        if (result)
            return weft_hooked_transfer_finish(transfer,
                                               result == WEFT_CALL_TIMED_OUT ? 0 : result);
    }
}
