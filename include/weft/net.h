/* TCP, UDP and Unix domain sockets.
 *
 * `network` is "tcp" or "udp", with an optional suffix of 4 or 6, or else "unix" or "unixgram".
 * `address` is "host:port". The host is a name, an IPv4 address, an IPv6 address in brackets, or
 * empty. The port is a number or a service name. A Unix address is a path, or "@name" for the
 * abstract namespace.
 *
 * A malformed address, an unknown network or an unknown service returns -EINVAL. An unknown host
 * returns -ENOENT. */
#ifndef WEFT_NET_H
#define WEFT_NET_H

#include <weft/io.h>

WEFT_BEGIN_DECLS

/* A socket address. `&storage` points to a struct sockaddr of `length` bytes. */
typedef struct {
    union {
        unsigned short family;
        uint64_t words[16];
    } storage;
    unsigned length;
} weft_address;

/* Creates a listening socket, or a bound socket for a datagram network. An empty host binds all
 * interfaces, and port 0 selects a free port. Closing a Unix listener unlinks its path, and a path
 * that a dead process left is replaced. */
WEFT_API int weft_listen(weft_io **out, const char *network, const char *address);

/* Accepts a connection. If the process has run out of descriptors, it waits until one is
 * available. */
WEFT_API int weft_accept(weft_io *listener, weft_io **out);

/* Connects to `address`. It tries each of the host's IP addresses, starting a new attempt every 250
 * ms, and keeps the first connection that succeeds (Happy Eyeballs). If all attempts fail, it
 * returns the error of the first. An empty host is the local machine. */
WEFT_API int weft_dial(weft_io **out, const char *network, const char *address);

/* Stores up to `capacity` of the addresses that weft_dial would try, and returns the number
 * stored. */
WEFT_API int weft_resolve(weft_address *out, size_t capacity, const char *network,
                          const char *address);

/* Receive or send one datagram. `from` may be NULL. `to` may be NULL for a socket from
 * weft_dial. */
WEFT_API ssize_t weft_recvfrom(weft_io *io, void *buffer, size_t size, weft_address *from);
WEFT_API ssize_t weft_sendto(weft_io *io, const void *buffer, size_t size, const weft_address *to);

/* Shuts down the sending direction of a connection. The peer reads end of stream, and can still
 * send. */
WEFT_API int weft_close_write(weft_io *io);

WEFT_API int weft_local_address(weft_io *io, weft_address *out);
WEFT_API int weft_peer_address(weft_io *io, weft_address *out);

#define WEFT_ADDRESS_MAX 112 /* buffer size that fits any formatted address */

/* Formats `address` in the syntax that weft_dial accepts, and returns the length. Returns -ENOSPC
 * if it does not fit in `size` bytes. */
WEFT_API int weft_address_format(const weft_address *address, char *text, size_t size);

/* Returns the port number, or -EAFNOSUPPORT for a Unix address. */
WEFT_API int weft_address_port(const weft_address *address);

WEFT_END_DECLS

#endif
