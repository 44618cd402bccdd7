/* Listening and accepting. A connection stays in the kernel's backlog until weft_accept is called,
 * which provides backpressure. */
#include "io/io_request.h"
#include "io/net/endpoints.h"
#include "io/net/socket.h"
#include "io/net/unix_path.h"
#include "io/retry_interval.h"

#include <fcntl.h>
#include <netinet/in.h>

static int create_listener(weft_io **out, const weft_endpoints *endpoints, weft_address *address)
{
    int family = address->storage.family;
    bool is_stream = endpoints->type == SOCK_STREAM;
    int fd = weft_create_socket(family, endpoints->type);
    if (fd < 0)
        return fd;
    if (is_stream)
        weft_set_socket_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (family == AF_INET6)
        weft_set_socket_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, !endpoints->is_dual_stack);
    if (bind(fd, weft_get_sockaddr(address), address->length) != 0 ||
        (is_stream && listen(fd, INT_MAX) != 0)) {
        int error = weft_os_get_last_error();
        weft_sys_close(fd);
        return error;
    }
    unsigned flags = weft_get_socket_handle_flags(family, endpoints->type);
    return weft_io_create_or_close(out, fd, flags | WEFT_HANDLE_EXCLUSIVE);
}

/* Only an address that the host lacks is skipped. Any other error, such as -EADDRINUSE, is final.
 */
int weft_listen(weft_io **out, const char *network, const char *address)
{
    weft_endpoints endpoints;
    int error = out ? weft_resolve_endpoints(&endpoints, network, address, true) : -EINVAL;
    if (error)
        return error;
    error = -EADDRNOTAVAIL;
    for (size_t i = 0; i < endpoints.count && (error == -EADDRNOTAVAIL || error == -EAFNOSUPPORT);
         i++)
        error = create_listener(out, &endpoints, &endpoints.addresses[i]);
    if (endpoints.addresses[0].storage.family == AF_UNIX && *address != '@') {
        if (error == -EADDRINUSE && weft_unlink_stale_socket(address, &endpoints.addresses[0]))
            error = create_listener(out, &endpoints, &endpoints.addresses[0]);
        if (!error)
            weft_unlink_on_close(*out, address);
    }
    weft_free_endpoints(&endpoints);
    return error;
}

/* These errors belong to a connection that failed in the backlog, and not to the listener. */
static bool is_connection_error(int error)
{
    return error == -ECONNABORTED || error == -EPROTO || error == -ENETDOWN ||
           error == -ENOPROTOOPT || error == -EHOSTDOWN || error == -ENONET ||
           error == -EHOSTUNREACH || error == -ENETUNREACH;
}

/* accept has no MSG_DONTWAIT, so an adopted listener gets O_NONBLOCK. A connection inherits
 * its options from a listener that weft created. -EINTR makes the caller retry without waiting. */
static ssize_t accept_connection(weft_io_request *request)
{
    const weft_io *listener = request->io;
    if (listener->flags & WEFT_HANDLE_BLOCKING)
        fcntl(listener->fd, F_SETFL, fcntl(listener->fd, F_GETFL) | O_NONBLOCK);
    int fd = weft_sys_accept(listener->fd, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0 && (listener->flags & (WEFT_HANDLE_TCP | WEFT_HANDLE_EXCLUSIVE)) == WEFT_HANDLE_TCP)
        weft_set_tcp_defaults(fd);
    return is_connection_error(fd) ? -EINTR : fd;
}

int weft_accept(weft_io *listener, weft_io **out)
{
    static unsigned has_warned;
    if (!listener || !out)
        return -EINVAL;
    if (!(listener->flags & WEFT_HANDLE_SOCKET))
        return -ENOTSOCK;
    unsigned flags = (listener->flags & ~WEFT_HANDLE_BLOCKING) | WEFT_HANDLE_EXCLUSIVE;
    weft_io_request request = {.io = listener, .perform = accept_connection};
    ssize_t result = weft_io_begin_call(listener);
    for (int64_t interval = 0; !result;) {
        result = weft_request_run_locked(&request, WEFT_IO_READ);
        if (!weft_is_descriptor_limit_error((int)result) && result != -ENOBUFS)
            break;
        weft_warn_once(&has_warned, "weft_accept is waiting for a free descriptor; see `ulimit -n`",
                       nullptr);
        interval = weft_increase_retry_interval(interval);
        result = weft_io_sleep(listener, WEFT_IO_READ, interval);
    }
    return weft_io_create_or_close(out, weft_io_end_call(listener, result), flags);
}
