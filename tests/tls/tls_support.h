/* Certificates, connected endpoints and fiber functions that the TLS suites share. */
#ifndef TLS_SUPPORT_H
#define TLS_SUPPORT_H

#include "sockets.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <weft/detail/io.h>
#include <weft/tls.h>

/* A client connection, and the fiber that echoes it. */
typedef struct {
    weft_io *io;
    weft_tls *tls;
    weft_fiber *server;
} echo_session;

typedef struct {
    weft_io *io;
    weft_tls *tls;
    SSL *ssl;
} tls_endpoint;

enum : int { CLIENT, SERVER }; /* indexes into a pair of endpoints */

constexpr int LARGE_SIZE = 1 << 20;
constexpr int protocol_versions[] = {TLS1_2_VERSION, TLS1_3_VERSION};

/* Set by create_certificate. */
extern weft_tls_config *server_config, *client_config;
extern char certificate_path[200], key_path[200];

/* Filled with the harness's pattern by configure_version. */
extern char large_data[LARGE_SIZE];

/* Creates a self-signed certificate for localhost and 127.0.0.1, and both configurations. */
void create_certificate(long lifetime_seconds);

void *echo_over_tls(void *io);
echo_session open_echo_session(weft_tls_config *config, const char *host);

/* Returns the result of the server's last read. */
long close_echo_session(echo_session session);

/* An info callback, which is how a test gets the SSL of a connection. */
void record_ssl(const SSL *ssl, int event, int);

/* Creates new configurations, with `version` as the server's maximum protocol version. */
void configure_version(int version);
void create_endpoints(tls_endpoint endpoints[2], connection pair);

/* A Unix socket pair. Its buffers are small and fixed, and a test can intercept their bytes. */
connection connect_socket_pair(void);

void *run_handshake(void *tls);
void complete_handshakes(tls_endpoint endpoints[2]);
void connect_endpoints(tls_endpoint endpoints[2]);
void *close_endpoint(void *arg);
void reset_endpoint(tls_endpoint *endpoint);
void reset_endpoints(tls_endpoint endpoints[2]);
void set_send_buffer(weft_io *io, int size);
void *read_tls_byte(void *tls);
void *write_large_data(void *tls);

/* Reads and checks the first `size` bytes of the pattern. */
void expect_pattern(weft_tls *tls, size_t size);

void *expect_large_data(void *tls);

/* Fills the socket of `io` with bytes that are not TLS, and returns their number. */
size_t fill_socket(weft_io *io);

#endif
