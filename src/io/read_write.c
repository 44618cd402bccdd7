/* Reading and writing, for every kind of handle. */
#include "io/read_write.h"

#include "io/fs/file_transfer.h"
#include "io/net/unix_datagram.h"
#include "io/uring/batch.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <weft/detail/io.h>
#include <weft/scope.h>

static ssize_t receive_from_socket(weft_io_request *request)
{
    struct msghdr *message = &request->message;
    const struct iovec *iov = message->msg_iov;
    int fd = request->io->fd;
    return weft_message_is_single_buffer(message)
               ? weft_sys_recv(fd, iov->iov_base, iov->iov_len, MSG_DONTWAIT)
               : weft_sys_recvmsg(fd, message, MSG_DONTWAIT);
}

static ssize_t send_to_socket(weft_io_request *request)
{
    const struct msghdr *message = &request->message;
    const struct iovec *iov = message->msg_iov;
    int fd = request->io->fd;
    int flags = MSG_DONTWAIT | MSG_NOSIGNAL;
    return weft_message_is_single_buffer(message)
               ? weft_sys_send(fd, iov->iov_base, iov->iov_len, flags)
               : weft_sys_sendmsg(fd, message, flags);
}

/* A descriptor that must stay blocking is used only when `events` are ready, and even then on a
 * pool thread, because another process may consume the readiness first. A device such
 * as /dev/urandom never blocks, but takes long over a large transfer. */
static int check_blocking_descriptor(const weft_io_request *request, int events)
{
    if (!(request->io->flags & WEFT_HANDLE_BLOCKING) &&
        (!(request->io->flags & WEFT_HANDLE_DEVICE) ||
         weft_message_get_size(&request->message) <= WEFT_MAX_INLINE_COPY_SIZE))
        return 0;
    if (!weft_get_ready_events(request->io->fd, events))
        return -EAGAIN;
    return request->may_block ? 0 : WEFT_RETRY_ON_POOL_THREAD;
}

static ssize_t read_from_descriptor(weft_io_request *request)
{
    const weft_io *io = request->io;
    const struct msghdr *message = &request->message;
    ssize_t result = check_blocking_descriptor(request, POLLIN);
    if (result || (result = weft_sys_readv(io->fd, message->msg_iov, message->msg_iovlen)) > 0)
        return result;
    /* The master of a pseudo-terminal reports the end of its stream as EIO. */
    if (result == -EIO && ioctl(io->fd, TIOCGPTN, &(unsigned){}) == 0)
        return 0;
    /* A FIFO that has never had a writer reads as ended, but reports no hang-up. */
    if (result == 0 && (io->flags & WEFT_HANDLE_AWAITS_WRITER)) {
        int events = weft_get_ready_events(io->fd, POLLIN);
        return events & POLLIN ? -EINTR : events ? 0 : -EAGAIN;
    }
    return result;
}

static ssize_t call_write(weft_io_request *request)
{
    const struct msghdr *message = &request->message;
    int fd = request->io->fd;
    if ((request->io->flags & WEFT_HANDLE_BLOCKING) && weft_message_get_size(message) > PIPE_BUF) {
        struct iovec prefix = weft_iovec_get_nonblocking_prefix(message->msg_iov);
        return weft_sys_write(fd, prefix.iov_base, prefix.iov_len);
    }
    return weft_sys_writev(fd, message->msg_iov, message->msg_iovlen);
}

static ssize_t write_to_descriptor(weft_io_request *request)
{
    int error = check_blocking_descriptor(request, POLLOUT);
    if (error)
        return error;
    if (!(request->io->flags & WEFT_HANDLE_PIPE))
        return call_write(request);
    return weft_request_write_without_sigpipe(request, call_write,
                                              weft_message_get_size(&request->message));
}

WEFT_HOT_INLINE weft_io_request_fn select_perform_fn(unsigned flags, weft_direction direction)
{
    static const weft_io_request_fn file_fns[] = {weft_read_from_file, weft_write_to_file};
    static const weft_io_request_fn socket_fns[] = {receive_from_socket, send_to_socket};
    static const weft_io_request_fn other_fns[] = {read_from_descriptor, write_to_descriptor};
    return (flags & WEFT_HANDLE_SOCKET ? socket_fns
            : flags & WEFT_HANDLE_FILE ? file_fns
                                       : other_fns)[direction];
}

/* Makes one attempt on a socket, in a batch if the transfer `is_small`. */
WEFT_HOT_INLINE ssize_t try_socket_transfer(weft_io_request *request, weft_ring_opcode opcode,
                                            bool is_small)
{
    weft_io_reactor *reactor =
        is_small ? weft_select_batch_reactor(&request->io->unbatched_count) : nullptr;
    ssize_t result =
        reactor ? weft_request_try_in_ring(request, reactor, opcode) : WEFT_RING_UNAVAILABLE;
    return result == WEFT_RING_UNAVAILABLE ? weft_request_try_on_current_thread(request) : result;
}

/* Records a read of `size` bytes that began at `event_count`. A short TCP read drains the socket,
 * so the next one can wait without a system call. A non-worker thread makes that call anyway,
 * because its events arrive through another thread. */
static void record_read(const weft_io_request *request, size_t size, unsigned event_count)
{
    constexpr unsigned EXCLUSIVE_TCP = WEFT_HANDLE_EXCLUSIVE | WEFT_HANDLE_TCP;
    weft_io *io = request->io;
    weft_io_assert_locked(io);
    weft_direction_state *state = &io->directions[WEFT_IO_READ];
    io->was_last_read_large = size > WEFT_BATCH_MAX_TRANSFER_SIZE;
    state->is_drained = (io->flags & EXCLUSIVE_TCP) == EXCLUSIVE_TCP && weft_get_current_worker() &&
                        !io->has_hung_up && event_count == state->event_count &&
                        size < weft_message_get_size(&request->message);
}

WEFT_HOT_INLINE int take_pending_error(weft_io *io)
{
    int error = -io->pending_error;
    io->pending_error = 0;
    return error;
}

static ssize_t try_non_socket_transfer(weft_io_request *request, weft_direction direction)
{
    return request->io->flags & WEFT_HANDLE_FILE ? weft_try_file_transfer(request, direction)
                                                 : weft_request_try(request);
}

WEFT_HOT_INLINE ssize_t try_read(weft_io_request *request)
{
    weft_io *io = request->io;
    if (io->directions[WEFT_IO_READ].is_drained)
        return -EAGAIN;
    if (WEFT_UNLIKELY(!(io->flags & WEFT_HANDLE_SOCKET)))
        return try_non_socket_transfer(request, WEFT_IO_READ);
    if (WEFT_UNLIKELY(io->pending_error) && (io->flags & WEFT_HANDLE_DATAGRAM))
        return take_pending_error(io);
    unsigned event_count = io->directions[WEFT_IO_READ].event_count;
    ssize_t result = try_socket_transfer(request, WEFT_RING_RECEIVE, !io->was_last_read_large);
    if (WEFT_LIKELY(result > 0))
        record_read(request, (size_t)result, event_count);
    else if (io->pending_error) /* a stream gives its data first */
        return take_pending_error(io);
    return result;
}

WEFT_HOT_INLINE ssize_t try_write(weft_io_request *request)
{
    if (WEFT_UNLIKELY(!(request->io->flags & WEFT_HANDLE_SOCKET)))
        return try_non_socket_transfer(request, WEFT_IO_WRITE);
    if (WEFT_UNLIKELY(request->io->pending_error))
        return take_pending_error(request->io);
    ssize_t result = try_socket_transfer(request, WEFT_RING_SEND,
                                         weft_message_get_size(&request->message) <=
                                             WEFT_BATCH_MAX_TRANSFER_SIZE);
    return WEFT_UNLIKELY(result == -EAGAIN && request->message.msg_name)
               ? weft_wait_for_unix_receiver(request)
               : result;
}

/* A socket reports a reset once. A call that returns a count instead leaves it for the next call,
 * as the kernel's does, so that a read cannot take it for the end of the stream. */
static ssize_t try_write_remainder(weft_io_request *request)
{
    weft_io *io = request->io;
    ssize_t result = try_write(request);
    if ((io->flags & WEFT_HANDLE_TCP) &&
        (result == -ECONNRESET || result == -ETIMEDOUT || result == -ECONNABORTED ||
         result == -EHOSTUNREACH || result == -ENETUNREACH))
        io->pending_error = (unsigned char)-result;
    return result;
}

/* Only a file's read is continued. One in /proc gives a page at a time, and may also be a stream.
 */
static ssize_t continue_transfer(weft_io_request *request, weft_direction direction)
{
    weft_io *io = request->io;
    if (direction == WEFT_IO_WRITE)
        return weft_request_retry_until_ready(request, WEFT_IO_WRITE, try_write_remainder);
    if (io->terminal_error ||
        ((io->flags & WEFT_HANDLE_VIRTUAL_FILE) && !weft_get_ready_events(io->fd, POLLIN)))
        return 0;
    return weft_try_file_transfer(request, WEFT_IO_READ);
}

/* Continues a transfer of `count` buffers whose first system call moved only `total` bytes. An
 * error after that makes the result short. */
static ssize_t transfer_remainder(weft_io_request *request, weft_direction direction, size_t count,
                                  size_t total)
{
    weft_iovec_cursor cursor;
    weft_iovec_cursor_init(&cursor, request->message.msg_iov, count);
    int64_t start_offset = request->offset;
    for (size_t size = total; weft_iovec_cursor_advance(&cursor, size); total += size) {
        if (weft_io_check_call(request->io))
            break;
        weft_iovec_cursor_fill_message(&cursor, &request->message);
        request->offset = start_offset < 0 ? start_offset : start_offset + (int64_t)total;
        ssize_t result = continue_transfer(request, direction);
        request->message.msg_iov = nullptr; /* it may point into `cursor` */
        if (result <= 0)
            break;
        size = (size_t)result;
    }
    return (ssize_t)total;
}

/* A short count would look like the end of the file, so cancellation does not end this. */
static ssize_t finish_file_read(weft_io_request *request, size_t count, size_t total)
{
    weft_io *io = request->io;
    weft_scope scope;
    weft_io_unlock(io);
    weft_scope_open_shielded(&scope, WEFT_NEVER);
    weft_io_relock(io);
    ssize_t result = transfer_remainder(request, WEFT_IO_READ, count, total);
    weft_io_unlock(io);
    weft_detail_close_childless_scope(&scope);
    weft_io_relock(io);
    return result;
}

WEFT_HOT_INLINE ssize_t transfer(weft_io *io, weft_direction direction, const struct iovec *iov,
                                 size_t count, int64_t offset, weft_address *address)
{
    if (WEFT_UNLIKELY(!io || (!iov && count)))
        return -EINVAL;
    for (; count > 1 && !iov->iov_len; count--)
        iov++;
    size_t size = weft_iovec_get_size(iov, count);
    unsigned flags = io->flags;
    if (WEFT_UNLIKELY(size > SSIZE_MAX || (size && count && !iov->iov_base)))
        return -EINVAL;
    if (WEFT_UNLIKELY(count > IOV_MAX && (flags & WEFT_HANDLE_DATAGRAM)))
        return -EMSGSIZE;
    weft_io_request request = {
        .io = io,
        .perform = select_perform_fn(flags, direction),
        .offset = offset,
        .message = {.msg_iov = (struct iovec *)iov, .msg_iovlen = WEFT_MIN(count, IOV_MAX)},
    };
    if (address) {
        request.message.msg_name = &address->storage;
        request.message.msg_namelen = address->length;
    }

    weft_order_for_tsan();
    ssize_t result = weft_io_begin_call(io);
    if (WEFT_LIKELY(!result && (size || (flags & WEFT_HANDLE_DATAGRAM))))
        result = direction == WEFT_IO_READ
                     ? weft_request_retry_until_ready(&request, WEFT_IO_READ, try_read)
                     : weft_request_retry_until_ready(&request, WEFT_IO_WRITE, try_write);
    if ((direction == WEFT_IO_WRITE || (flags & WEFT_HANDLE_FILE)) &&
        WEFT_UNLIKELY(result > 0 && (size_t)result < size))
        result = direction == WEFT_IO_READ
                     ? finish_file_read(&request, count, (size_t)result)
                     : transfer_remainder(&request, direction, count, (size_t)result);
    if (address)
        address->length = request.message.msg_namelen;
    weft_order_for_tsan();
    return weft_io_end_call(io, result);
}

ssize_t weft_read(weft_io *io, void *buffer, size_t size)
{
    return transfer(io, WEFT_IO_READ, &(struct iovec){buffer, size}, 1, -1, nullptr);
}

ssize_t weft_write(weft_io *io, const void *buffer, size_t size)
{
    return transfer(io, WEFT_IO_WRITE, &(struct iovec){(void *)buffer, size}, 1, -1, nullptr);
}

ssize_t weft_io_transfer(weft_io *io, weft_direction direction, const struct iovec *iov,
                         size_t count, int64_t offset, weft_address *address)
{
    return transfer(io, direction, iov, count, offset, address);
}

ssize_t weft_readv(weft_io *io, const struct iovec *iov, size_t count)
{
    return weft_io_transfer(io, WEFT_IO_READ, iov, count, -1, nullptr);
}

ssize_t weft_writev(weft_io *io, const struct iovec *iov, size_t count)
{
    return weft_io_transfer(io, WEFT_IO_WRITE, iov, count, -1, nullptr);
}

/* A whole call that transfers at most once, to or from `buffer`. A read waits until it is ready,
 * and a write does not. */
WEFT_HOT_INLINE ssize_t transfer_once(weft_io *io, weft_direction direction, struct iovec *buffer,
                                      weft_io_request_fn try_once)
{
    weft_io_request request = {.io = io,
                               .perform = select_perform_fn(io->flags, direction),
                               .offset = -1,
                               .message = {.msg_iov = buffer, .msg_iovlen = 1}};
    weft_order_for_tsan();
    ssize_t result = weft_io_begin_call(io);
    if (WEFT_LIKELY(!result))
        result = direction == WEFT_IO_READ
                     ? weft_request_retry_until_ready(&request, direction, try_once)
                     : try_once(&request);
    weft_order_for_tsan();
    return weft_io_end_call(io, result);
}

static ssize_t try_read_allocating(weft_io_request *request)
{
    struct iovec *buffer = request->message.msg_iov;
    if (request->io->directions[WEFT_IO_READ].is_drained)
        return -EAGAIN;
    if (!(buffer->iov_base = malloc(buffer->iov_len)))
        return -ENOMEM;
    ssize_t result = try_read(request);
    if (result <= 0) {
        free(buffer->iov_base);
        buffer->iov_base = nullptr;
    }
    return result;
}

ssize_t weft_detail_read_allocating(weft_io *io, struct iovec *buffer)
{
    WEFT_ASSERT(!buffer->iov_base);
    return transfer_once(io, WEFT_IO_READ, buffer, try_read_allocating);
}

ssize_t weft_detail_try_write(weft_io *io, const void *buffer, size_t size)
{
    ssize_t result =
        transfer_once(io, WEFT_IO_WRITE, &(struct iovec){(void *)buffer, size}, try_write);
    return result == -EINTR ? -EAGAIN : result;
}
