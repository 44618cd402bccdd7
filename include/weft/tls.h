/* TLS over an I/O handle, using OpenSSL. It is a separate library, weft-tls, and <weft/weft.h> does
 * not include this header.
 *
 * One reader and one writer may use a connection concurrently. Blocking calls honour the enclosing
 * scope's deadline and cancellation. In addition to the handle's errors, calls return -EKEYREJECTED
 * if certificate verification fails, -ECONNRESET if the stream ends without a close_notify alert,
 * and -EPROTO for any other TLS failure. Errors are permanent, except for a scope's cancellation or
 * timeout. After a send fails, input can still be read. */
#ifndef WEFT_TLS_H
#define WEFT_TLS_H

#include <weft/io.h>

WEFT_BEGIN_DECLS

/* Any number of connections, on any threads, may share a configuration. The minimum protocol
 * version is TLS 1.2. */
typedef struct weft_tls_config weft_tls_config;
typedef struct weft_tls weft_tls;

/* Creates a client configuration that trusts the certificates in the PEM file `trusted_file`, or
 * the system's trust store if that is NULL. Returns the error from opening the file, or -EINVAL if
 * its contents are invalid. */
WEFT_API int weft_tls_client_config(weft_tls_config **out, const char *trusted_file);

/* Creates a server configuration from a certificate chain and a private key, both PEM files. It
 * fails like weft_tls_client_config, and also returns -EINVAL if the key is encrypted or does not
 * match the certificate. */
WEFT_API int weft_tls_server_config(weft_tls_config **out, const char *chain_file,
                                    const char *key_file);

/* Returns the configuration's SSL_CTX, for other OpenSSL settings. Callbacks installed on it must
 * not block. */
WEFT_API struct ssl_ctx_st *weft_tls_context(weft_tls_config *config);

/* Releases the configuration. Connections that use it remain valid. NULL is ignored. */
WEFT_API void weft_tls_config_free(weft_tls_config *config);

/* Create a connection over `io`, which the caller still owns. They perform no I/O. A client
 * requires the server's certificate to be valid for `host`, a host name or an IP address with an
 * optional port. */
WEFT_API int weft_tls_client(weft_tls **out, weft_io *io, weft_tls_config *config,
                             const char *host);
WEFT_API int weft_tls_server(weft_tls **out, weft_io *io, weft_tls_config *config);

/* Performs the handshake. This is optional, because the first read or write also performs it. */
WEFT_API int weft_tls_handshake(weft_tls *tls);

/* Like weft_read and weft_write. After a write is cancelled or times out, the next write must begin
 * with the bytes that were not reported as written: all of them, or at least their first 16 KiB.
 * Any other write, or weft_tls_close_write, permanently fails the output with -EPIPE, so the peer
 * never sees a complete stream. */
WEFT_API ssize_t weft_tls_read(weft_tls *tls, void *buffer, size_t size);
WEFT_API ssize_t weft_tls_write(weft_tls *tls, const void *buffer, size_t size);

/* Sends a close_notify alert, which marks the end of the output. Reading can continue. It can be
 * retried after a cancellation or a timeout. */
WEFT_API int weft_tls_close_write(weft_tls *tls);

/* Returns a description of the connection's failure, or "" if it has not failed. */
WEFT_API const char *weft_tls_error(weft_tls *tls);

/* Frees the connection. It sends nothing and leaves the handle open. weft_close on the handle,
 * before or after this call, waits until the peer has acknowledged the output. NULL is ignored. */
WEFT_API void weft_tls_free(weft_tls *tls);

WEFT_END_DECLS

#endif
