/* Emulates blocking reads and writes. A descriptor is first tried as a socket; this file handles
 * regular files, pipes and devices. */
#include "hooks/hooked_io.h"
#include "hooks/hooked_terminal_io.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Makes one system call. preadv2 and pwritev2 are not hooked, and with no `flags` they are
 * equivalent to the calls that are. */
static ssize_t transfer_once(const weft_hooked_transfer *transfer, bool is_write, off_t offset,
                             int flags)
{
    const struct msghdr *message = &transfer->message;
    return weft_from_libc_result(
        (is_write ? pwritev2 : preadv2)(weft_fd_ref_get_fd(&transfer->ref), message->msg_iov,
                                        (int)message->msg_iovlen, offset, flags));
}

typedef struct {
    const weft_hooked_transfer *transfer;
    bool is_write;
    off_t offset;
} pool_request;

static void *run_pool_request(void *arg)
{
    const pool_request *request = arg;
    return (void *)transfer_once(request->transfer, request->is_write, request->offset, 0);
}

/* transfer_once on a pool thread. No scope interrupts it. */
static ssize_t transfer_in_pool(weft_pool_id pool_id, dev_t device, pool_request request)
{
    weft_scope shielded_scope;
    weft_scope_open_shielded(&shielded_scope, WEFT_NEVER);
    ssize_t result = weft_hook_run_blocking(pool_id, device, run_pool_request, &request);
    weft_detail_close_childless_scope(&shielded_scope);
    return result;
}

/* Data that is not in the page cache is read on a pool thread. That ignores cancellation, because
 * the caller would treat a short count as the end of the file. */
static ssize_t read_file(weft_hooked_transfer *transfer, off_t start_offset, dev_t device)
{
    for (;;) {
        off_t offset =
            start_offset < 0 ? start_offset : start_offset + (off_t)transfer->transferred_size;
        ssize_t result = transfer_once(transfer, false, offset, RWF_NOWAIT);
        bool is_pseudo_file = result == -EOPNOTSUPP; /* as in /proc, where short reads are normal */
        if (is_pseudo_file || result == 0) { /* Linux 5.9 and 5.10 can give 0 for uncached data */
            result = transfer_once(transfer, false, offset, 0);
        } else if (result == -EAGAIN) {
            result =
                transfer_in_pool(WEFT_FILE_POOL, device, (pool_request){transfer, false, offset});
        }
        if (result <= 0 || !weft_hooked_transfer_advance(transfer, (size_t)result) ||
            is_pseudo_file)
            return weft_hooked_transfer_finish(transfer, result);
    }
}

/* For a descriptor that does not support RWF_NOWAIT. POLLOUT guarantees PIPE_BUF bytes of space in
 * a FIFO, but only one in a terminal. */
static ssize_t transfer_if_ready(weft_hooked_transfer *transfer, bool is_write,
                                 bool is_stream_write, const struct stat *status)
{
    if (!weft_fd_ref_poll(&transfer->ref, is_write ? POLLOUT : POLLIN))
        return -EAGAIN;
    if (is_stream_write && S_ISCHR(status->st_mode)) {
        weft_fd_ref_register(&transfer->ref);
        return transfer_in_pool(WEFT_DRAIN_POOL, status->st_rdev,
                                (pool_request){transfer, true, -1});
    }
    if (!is_stream_write || weft_message_get_size(&transfer->message) <= PIPE_BUF)
        return transfer_once(transfer, is_write, -1, 0);
    struct iovec prefix = weft_iovec_get_nonblocking_prefix(transfer->message.msg_iov);
    return weft_from_libc_result(pwritev2(weft_fd_ref_get_fd(&transfer->ref), &prefix, 1, -1, 0));
}

static ssize_t transfer_non_socket(int fd, const struct msghdr *message, bool is_write,
                                   off_t offset)
{
    weft_hooked_transfer transfer;
    weft_hooked_transfer_init(&transfer, fd, message);
    struct stat status;
    int status_flags = fcntl(fd, F_GETFL);
    if (status_flags & O_NONBLOCK ||
        (status_flags & O_ACCMODE) == (is_write ? O_RDONLY : O_WRONLY) || fstat(fd, &status) != 0)
        return transfer_once(&transfer, is_write, offset, 0);
    if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) || offset >= 0)
        return is_write || S_ISCHR(status.st_mode) ? transfer_once(&transfer, is_write, offset, 0)
                                                   : read_file(&transfer, offset, status.st_dev);

    /* A write to a pipe or a terminal continues until all its bytes are written. */
    bool is_stream_write = is_write && (S_ISFIFO(status.st_mode) || isatty(fd));
    transfer.ref.deadline = WEFT_NEVER;
    transfer.ref.is_shielded_if_standard = is_write || weft_cin_calls_read();
    struct termios settings;
    if (!is_write && S_ISCHR(status.st_mode) && weft_needs_terminal_read(fd, &settings))
        return weft_hooked_read_terminal(&transfer, &settings);
    for (;;) {
        ssize_t result = S_ISCHR(status.st_mode)
                             ? -EOPNOTSUPP
                             : transfer_once(&transfer, is_write, -1, RWF_NOWAIT);
        if (result == -EOPNOTSUPP)
            result = transfer_if_ready(&transfer, is_write, is_stream_write, &status);
        if (result > 0 && is_stream_write
                ? !weft_hooked_transfer_advance(&transfer, (size_t)result)
                : result != -EAGAIN || (result = weft_fd_ref_wait(&transfer.ref, is_write)) != 0)
            return weft_hooked_transfer_finish(&transfer, result);
    }
}

/* Unlike weft_iovec_get_size, this normally reads only one element. */
static bool is_empty(const struct iovec *iov, int count)
{
    while (count > 0 && !iov[count - 1].iov_len)
        count--;
    return count == 0;
}

ssize_t weft_hooked_read(int fd, const struct iovec *iov, int count, off_t offset)
{
    if (count < 0 || count > IOV_MAX || !iov || is_empty(iov, count))
        return weft_from_libc_result(preadv2(fd, iov, count, offset, 0));
    struct msghdr message = {.msg_iov = (struct iovec *)iov, .msg_iovlen = (size_t)count};
    ssize_t result =
        offset < 0 ? weft_hooked_receive(fd, &message, 0, WEFT_CALL_READ_WRITE) : -ENOTSOCK;
    return result == -ENOTSOCK ? transfer_non_socket(fd, &message, false, offset) : result;
}

ssize_t weft_hooked_write(int fd, const struct iovec *iov, int count)
{
    if (count <= 0 || count > IOV_MAX || !iov)
        return weft_from_libc_result(pwritev2(fd, iov, count, -1, 0));
    struct msghdr message = {.msg_iov = (struct iovec *)iov, .msg_iovlen = (size_t)count};
    ssize_t result = weft_hooked_send(fd, &message, 0, WEFT_CALL_READ_WRITE);
    if (result != -ENOTSOCK)
        return result;
    return is_empty(iov, count) ? weft_from_libc_result(pwritev2(fd, iov, count, -1, 0))
                                : transfer_non_socket(fd, &message, true, -1);
}
