/* Creating and adopting sockets. */
#ifndef WEFT_IO_NET_SOCKET_H
#define WEFT_IO_NET_SOCKET_H

#include "io/handle.h"

#include <weft/net.h>

static inline struct sockaddr *weft_get_sockaddr(weft_address *address)
{
    return (struct sockaddr *)&address->storage;
}

/* Disables Nagle's algorithm, and enables keep-alive probes. */
void weft_set_tcp_defaults(int fd);

/* Returns a non-blocking, close-on-exec descriptor with weft's default options, or an error. */
int weft_create_socket(int family, int type);

/* Ignores a failure. */
void weft_set_socket_option(int fd, int level, int option, int value);

/* Returns an option of level SOL_SOCKET, or 0 on failure. */
int weft_get_socket_option(int fd, int option);

unsigned weft_get_socket_handle_flags(int family, int type);

/* `status_flags` is the result of F_GETFL. */
int weft_adopt_socket(weft_io **out, int fd, int status_flags);

#endif
