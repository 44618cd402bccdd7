/* The socket addresses that a network name and an address string resolve to. */
#ifndef WEFT_IO_NET_ENDPOINTS_H
#define WEFT_IO_NET_ENDPOINTS_H

#include <weft/net.h>

typedef struct {
    int type;           /* SOCK_STREAM or SOCK_DGRAM */
    bool is_dual_stack; /* the network name allows both IPv4 and IPv6 */
    size_t count;
    weft_address *addresses; /* in order of preference; `inline_addresses`, or on the heap */
    weft_address inline_addresses[2];
} weft_endpoints;

/* On success `out` has at least one address, and the caller must free it. `is_passive` is for a
 * listener, like AI_PASSIVE. */
int weft_resolve_endpoints(weft_endpoints *out, const char *network, const char *address,
                           bool is_passive);
void weft_free_endpoints(weft_endpoints *endpoints);

/* Sets the addresses of `out` from getaddrinfo, on the resolver pool. `host` may be empty. */
int weft_look_up_host(weft_endpoints *out, int family, const char *host, const char *service,
                      bool is_passive);

#endif
