/* Blocking TCP sockets on 127.0.0.1. */
#ifndef LOOPBACK_H
#define LOOPBACK_H

#include "harness.h"

#include <netinet/in.h>

static inline struct sockaddr_in make_loopback_address(int port)
{
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* Returns a socket that is bound to a free port, which it stores in `*port`. */
static inline int bind_loopback_socket(int *port)
{
    struct sockaddr_in address = make_loopback_address(0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(fd >= 0);
    CHECK_OK(bind(fd, (struct sockaddr *)&address, sizeof address));
    CHECK_OK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    *port = ntohs(address.sin_port);
    return fd;
}

static inline int connect_to_loopback(int port)
{
    struct sockaddr_in address = make_loopback_address(port);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(fd >= 0);
    CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
    return fd;
}

#endif
