/* Emulates blocking receives and sends with MSG_DONTWAIT, which leaves the socket's mode alone. */
#include "hooks/hooked_io.h"
#include "hooks/hooked_transfer.h"
#include "hooks/socket_hints.h"

#include <sys/ioctl.h>
#include <unistd.h>

DECLARE_REAL(recvfrom)
DECLARE_REAL(recvmsg)
DECLARE_REAL(sendto)
DECLARE_REAL(sendmsg)

weft_socket_hints weft_socket_hint_table[];
uint64_t weft_mode_version = 1;

static weft_socket_hints *get_hints(const weft_fd_ref *ref)
{
    return weft_get_socket_hints(weft_fd_ref_get_fd(ref));
}

static bool is_blocking_socket(weft_fd_ref *ref, int timeout_option)
{
    bool is_blocking = weft_fd_ref_is_blocking(ref, timeout_option);
    weft_update_hint(&get_hints(ref)->is_blocking_socket, is_blocking);
    return is_blocking;
}

/* Makes one attempt in the worker's batch. Returns -ERESTART if the caller must make the system
 * call. A socket that is known to be non-blocking is left out, since its caller expects no switch.
 * Receives are never batched: a second resumption in each request costs more than a system call. */
static ssize_t try_send_in_batch(weft_fd_ref *ref, const struct msghdr *message)
{
    static WEFT_THREAD_LOCAL unsigned char unbatched_count;
    weft_socket_hints *hints = get_hints(ref);
    if (!weft_load(&hints->is_blocking_socket, RELAXED) || message->msg_name ||
        message->msg_control || !message->msg_iov || message->msg_iovlen > IOV_MAX ||
        weft_message_get_size(message) > WEFT_BATCH_MAX_TRANSFER_SIZE ||
        !weft_detail_should_batch(&unbatched_count))
        return -ERESTART;
    ssize_t result = weft_fd_ref_send_in_batch(ref, message);
    if (result == -ENOTSOCK)
        weft_update_hint(&hints->is_blocking_socket, false);
    return result;
}

/* A fiber whose blocking socket is always ready must still yield. */
static void consume_budget(weft_fd_ref *ref)
{
    if (!weft_fd_ref_has_parked(ref) && !WEFT_DETAIL_CONSUME_BUDGET(weft_arch_get_thread_state()) &&
        is_blocking_socket(ref, 0))
        weft_detail_yield_if_budget_exhausted();
}

/* Whether recvfrom or sendto can transfer `message`. A null msg_iov is left to the kernel. */
static bool is_single_buffer(const struct msghdr *message)
{
    return weft_message_is_single_buffer(message) && message->msg_iov && !message->msg_control;
}

/* These two make one attempt, which does not block. */

static ssize_t try_receive(weft_fd_ref *ref, struct msghdr *message, int flags, bool is_data_only)
{
    const struct iovec *iov = message->msg_iov;
    int fd = weft_fd_ref_get_fd(ref);
    return weft_from_libc_result(
        is_data_only && is_single_buffer(message)
            ? REAL(recvfrom)(fd, iov->iov_base, iov->iov_len, flags, nullptr, nullptr)
            : REAL(recvmsg)(fd, message, flags));
}

/* A batch raises no SIGPIPE. EPIPE is permanent, so the system call then fails too, and raises it.
 */
static ssize_t try_send(weft_fd_ref *ref, const struct msghdr *message, int flags)
{
    ssize_t result =
        (flags & ~MSG_NOSIGNAL) == MSG_DONTWAIT ? try_send_in_batch(ref, message) : -ERESTART;
    if (result != -ERESTART && result != -EPIPE)
        return result;
    const struct iovec *iov = message->msg_iov;
    int fd = weft_fd_ref_get_fd(ref);
    return weft_from_libc_result(
        is_single_buffer(message) ? REAL(sendto)(fd, iov->iov_base, iov->iov_len, flags, nullptr, 0)
                                  : REAL(sendmsg)(fd, message, flags));
}

static bool is_stream_socket(const weft_fd_ref *ref)
{
    int type = 0;
    getsockopt(weft_fd_ref_get_fd(ref), SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_STREAM;
}

/* Unlike a receive or a send, this does not clear the socket's error. */
static bool has_pending_error(const weft_fd_ref *ref)
{
    return weft_fd_ref_poll(ref, 0) & POLLERR;
}

static bool has_error_and_no_input(const weft_fd_ref *ref)
{
    int input_size = 0;
    return has_pending_error(ref) && ioctl(weft_fd_ref_get_fd(ref), FIONREAD, &input_size) == 0 &&
           !input_size;
}

/* Completes a receive with MSG_PEEK and MSG_WAITALL, whose first attempt returned `result`. The
 * socket stays readable, so no event reports more input, and this has to poll. */
static ssize_t peek_until_full(weft_fd_ref *ref, struct msghdr *message, int flags, ssize_t result)
{
    size_t size = weft_message_get_size(message);
    int64_t interval = 0;
    while (result > 0 && (size_t)result < size && weft_fd_ref_is_blocking(ref, SO_RCVTIMEO)) {
        bool is_last_attempt =
            weft_fd_ref_poll(ref, POLLRDHUP) || weft_fd_ref_back_off(ref, &interval) != 0;
        result = weft_from_libc_result(REAL(recvmsg)(weft_fd_ref_get_fd(ref), message, flags));
        if (is_last_attempt)
            break;
    }
    return weft_fd_ref_release(ref, result);
}

/* Null for a number that shares its hints. */
static uint64_t *get_mode_version_slot(const weft_fd_ref *ref)
{
    return (unsigned)weft_fd_ref_get_fd(ref) < WEFT_ARRAY_LENGTH(weft_socket_hint_table)
               ? &get_hints(ref)->mode_version
               : nullptr;
}

static bool is_known_to_block(const weft_fd_ref *ref)
{
    const uint64_t *slot = get_mode_version_slot(ref);
    return slot && weft_load(slot, RELAXED) == weft_load(&weft_mode_version, RELAXED);
}

static bool query_receive_mode(weft_fd_ref *ref)
{
    if (ref->deadline)
        return true;
    uint64_t version = weft_load(&weft_mode_version, ACQUIRE);
    bool is_blocking = is_blocking_socket(ref, SO_RCVTIMEO);
    uint64_t *slot = get_mode_version_slot(ref);
    if (slot && !ref->owns_fd && (is_blocking || weft_load(slot, RELAXED)))
        weft_store(slot, ref->deadline == WEFT_NEVER ? version : 0, RELAXED);
    return is_blocking;
}

/* Follows a receive that has failed with EAGAIN, and returns that if the socket is non-blocking.
 *
 * It clears MSG_DONTWAIT in `*flags` if the socket has been shut down. A datagram socket reports
 * that only to a blocking receive, which then returns at once. A shutdown also ends the first wait,
 * so the usual call need not check for one. */
static int wait_until_receivable(weft_fd_ref *ref, int *flags, bool is_first_wait)
{
    int error = 0;
    if (is_first_wait && is_known_to_block(ref)) {
        ref->deadline = weft_after(WEFT_MODE_RECHECK_INTERVAL);
        error = weft_fd_ref_wait(ref, false);
        ref->deadline = 0;
        if (!error)
            return 0;
        error = error == WEFT_CALL_TIMED_OUT ? 0 : error;
        is_first_wait = false;
    }
    if (!query_receive_mode(ref))
        return -EAGAIN;
    if (is_first_wait && !(error = weft_fd_ref_wait(ref, false)))
        return 0;
    if (*flags & MSG_DONTWAIT && weft_fd_ref_poll(ref, POLLRDHUP) & POLLRDHUP) {
        *flags &= ~MSG_DONTWAIT;
        return 0;
    }
    return error ? error : weft_fd_ref_wait(ref, false);
}

ssize_t weft_hooked_receive(int fd, struct msghdr *message, int flags, weft_call_kind kind)
{
    weft_hooked_transfer transfer;
    weft_hooked_transfer_init(&transfer, fd, message);
    weft_fd_ref *ref = &transfer.ref;
    /* A search for duplicates would cost every client's reply four system calls. */
    ref->is_shielded = kind == WEFT_CALL_READ_WRITE && fd == STDIN_FILENO && weft_cin_calls_read();
    flags |= MSG_DONTWAIT;
    ssize_t result = 0;
    unsigned wait_count = 0;
    /* As in the kernel, a partial receive leaves the socket's error for the next call. */
    while (!transfer.transferred_size || !has_error_and_no_input(ref)) {
        struct msghdr *target = transfer.transferred_size ? &transfer.message : message;
        result = try_receive(ref, target, flags, kind != WEFT_CALL_MESSAGE);
        if (result > 0 && flags & MSG_WAITALL && is_stream_socket(ref)) {
            if (flags & MSG_PEEK)
                return peek_until_full(ref, message, flags, result);
            /* Control data ends a receive, even with MSG_WAITALL. */
            bool has_control_data = !transfer.transferred_size && message->msg_controllen;
            if (!weft_hooked_transfer_advance(&transfer, (size_t)result) || has_control_data)
                break;
        } else if (result != -EAGAIN ||
                   (result = wait_until_receivable(ref, &flags, wait_count++ == 0)) != 0) {
            break;
        }
    }
    if (result >= 0)
        consume_budget(ref);
    return weft_hooked_transfer_finish(&transfer, result);
}

/* No event says when a Unix receiver's full queue has space, and each failed send raises one. */
static int wait_until_sendable(weft_fd_ref *ref, const struct msghdr *message, int64_t *interval)
{
    const struct sockaddr *address = message->msg_namelen ? message->msg_name : nullptr;
    return address && address->sa_family == AF_UNIX && weft_fd_ref_poll(ref, POLLOUT)
               ? weft_fd_ref_back_off(ref, interval)
               : weft_fd_ref_wait(ref, true);
}

ssize_t weft_hooked_send(int fd, const struct msghdr *message, int flags, weft_call_kind kind)
{
    weft_hooked_transfer transfer;
    weft_hooked_transfer_init(&transfer, fd, message);
    weft_fd_ref *ref = &transfer.ref;
    ref->is_shielded_if_standard = kind == WEFT_CALL_READ_WRITE;
    ssize_t result = 0;
    int64_t interval = 0;
    /* As in the kernel, a partial send raises no SIGPIPE, and leaves the error for the next call.
     */
    while (!transfer.transferred_size || !has_pending_error(ref)) {
        int call_flags = flags | MSG_DONTWAIT | (transfer.transferred_size ? MSG_NOSIGNAL : 0);
        result = try_send(ref, &transfer.message, call_flags);
        if (result >= 0 ? !weft_hooked_transfer_advance(&transfer, (size_t)result)
                        : result != -EAGAIN)
            break;
        if (!is_blocking_socket(ref, SO_SNDTIMEO) ||
            (result = wait_until_sendable(ref, message, &interval)) != 0)
            break;
    }
    if (result >= 0)
        consume_budget(ref);
    return weft_hooked_transfer_finish(&transfer, result);
}
