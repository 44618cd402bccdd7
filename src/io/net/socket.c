/* Creating and adopting sockets, datagram transfers, and the socket calls that never wait. */
#include "io/net/socket.h"

#include "io/io_request.h"
#include "io/read_write.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

unsigned weft_get_socket_handle_flags(int family, int type)
{
    if (type != SOCK_STREAM)
        return WEFT_HANDLE_SOCKET | WEFT_HANDLE_DATAGRAM;
    return WEFT_HANDLE_SOCKET | (family == AF_INET || family == AF_INET6 ? WEFT_HANDLE_TCP : 0);
}

void weft_set_socket_option(int fd, int level, int option, int value)
{
    setsockopt(fd, level, option, &value, sizeof value);
}

int weft_get_socket_option(int fd, int option)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

void weft_set_tcp_defaults(int fd)
{
    constexpr int KEEP_ALIVE_SECONDS = 15;
    weft_set_socket_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    weft_set_socket_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEP_ALIVE_SECONDS);
    weft_set_socket_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEP_ALIVE_SECONDS);
    weft_set_socket_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

int weft_create_socket(int family, int type)
{
    int fd = (int)weft_os_convert_result(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (fd < 0 || family == AF_UNIX)
        return fd;
    if (type == SOCK_STREAM)
        weft_set_tcp_defaults(fd);
    else
        weft_set_socket_option(fd, SOL_SOCKET, SO_BROADCAST, 1);
    return fd;
}

/* Each transfer passes MSG_DONTWAIT, so the socket's blocking mode is not changed. */
int weft_adopt_socket(weft_io **out, int fd, int status_flags)
{
    unsigned flags = weft_get_socket_handle_flags(weft_get_socket_option(fd, SO_DOMAIN),
                                                  weft_get_socket_option(fd, SO_TYPE));
    return weft_io_create(out, fd, flags | (status_flags & O_NONBLOCK ? 0 : WEFT_HANDLE_BLOCKING));
}

static int check_socket(const weft_io *io)
{
    return !io ? -EINVAL : io->flags & WEFT_HANDLE_SOCKET ? 0 : -ENOTSOCK;
}

ssize_t weft_recvfrom(weft_io *io, void *buffer, size_t size, weft_address *from)
{
    int error = check_socket(io);
    if (!error && from && !(io->flags & WEFT_HANDLE_DATAGRAM)) {
        error = weft_peer_address(io, from);
        from = nullptr;
    }
    if (from)
        *from = (weft_address){.length = sizeof from->storage};
    if (error)
        return error;
    return weft_io_transfer(io, WEFT_IO_READ, &(struct iovec){buffer, size}, 1, -1, from);
}

ssize_t weft_sendto(weft_io *io, const void *buffer, size_t size, const weft_address *to)
{
    int error = to && to->length > sizeof to->storage ? -EINVAL : check_socket(io);
    if (error)
        return error;
    weft_address destination = to ? *to : (weft_address){};
    return weft_io_transfer(io, WEFT_IO_WRITE, &(struct iovec){(void *)buffer, size}, 1, -1,
                            to ? &destination : nullptr);
}

/* For a request that cannot block, and therefore ignores cancellation. */
static int run_nonblocking_request(weft_io_request *request)
{
    weft_io *io = request->io;
    int error = check_socket(io);
    if (error)
        return error;
    weft_io_lock(io);
    weft_io_add_reference(io);
    return (int)weft_io_end_call(
        io, io->terminal_error ? io->terminal_error : weft_request_try_on_current_thread(request));
}

static ssize_t call_shutdown(weft_io_request *request)
{
    return weft_os_convert_result(shutdown(request->io->fd, SHUT_WR));
}

int weft_close_write(weft_io *io)
{
    return run_nonblocking_request(&(weft_io_request){.io = io, .perform = call_shutdown});
}

static ssize_t call_getsockname(weft_io_request *request)
{
    struct msghdr *message = &request->message;
    return weft_os_convert_result(
        getsockname(request->io->fd, message->msg_name, &message->msg_namelen));
}

static ssize_t call_getpeername(weft_io_request *request)
{
    struct msghdr *message = &request->message;
    return weft_os_convert_result(
        getpeername(request->io->fd, message->msg_name, &message->msg_namelen));
}

static int get_address(weft_io *io, weft_address *out, weft_io_request_fn perform)
{
    if (!out)
        return -EINVAL;
    *out = (weft_address){};
    weft_io_request request = {
        .io = io,
        .perform = perform,
        .message = {.msg_name = &out->storage, .msg_namelen = sizeof out->storage},
    };
    int error = run_nonblocking_request(&request);
    out->length = error ? 0 : request.message.msg_namelen;
    return error;
}

int weft_local_address(weft_io *io, weft_address *out)
{
    return get_address(io, out, call_getsockname);
}

int weft_peer_address(weft_io *io, weft_address *out)
{
    return get_address(io, out, call_getpeername);
}
