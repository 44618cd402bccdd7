/* A TLS connection: OpenSSL's state machine over a transport. Each file calls only those below it.
 *
 *   tls_connection.c     creates and frees a connection
 *   tls_write.c          writes records and close_notify
 *   tls_operation.c      retries an OpenSSL call with the I/O that it needs; handshakes and reads
 *   tls_openssl_call.c   makes one OpenSSL call, and translates its errors
 *   tls_transport.c      moves ciphertext between OpenSSL and the handle
 *
 * One reader and one writer may use a connection at once. Either may need to receive or to send,
 * since TLS has protocol messages in both directions. `transport.lock` guards every field, and the
 * functions below require it. Those that do I/O release it for the duration. */
#ifndef WEFT_TLS_TLS_CONNECTION_H
#define WEFT_TLS_TLS_CONNECTION_H

#include "tls/tls_transport.h"

#include <limits.h>
#include <openssl/ssl.h>
#include <weft/tls.h>

struct weft_tls {
    weft_tls_transport transport;
    SSL *ssl;
    bool is_established;      /* the handshake is complete, and its output was sent */
    bool has_read_data;       /* the peer's first plaintext has arrived */
    bool is_lingering;        /* weft_close of the handle waits for the output */
    bool is_closing;          /* close_notify is queued or sent */
    bool is_write_incomplete; /* the last write was interrupted */
    int error;                /* returned by every later call */
    int write_error;          /* returned by every later write */
    const char *reason;       /* for weft_tls_error */

    /* A copy of the plaintext of a record whose write the scope interrupted. It is encrypted
     * already and may be partly sent, so the stream can continue only with these bytes. */
    char *interrupted_record;
    size_t interrupted_size;
};

typedef enum : unsigned {
    WEFT_TLS_HANDSHAKE,
    WEFT_TLS_READ,
    WEFT_TLS_WRITE,
    WEFT_TLS_CLOSE,
} weft_tls_operation;

/* The result of an operation that must be repeated after more input. */
constexpr int WEFT_TLS_NEEDS_INPUT = INT_MIN;

/* Records `reason` unless there is an earlier one, and returns `error`. */
static inline int weft_tls_set_reason(weft_tls *tls, int error, const char *reason)
{
    weft_tls_assert_locked(&tls->transport);
    if (!tls->reason)
        tls->reason = reason;
    return error;
}

/* Calls OpenSSL once, without blocking. Returns its non-negative result, WEFT_TLS_NEEDS_INPUT, or
 * `tls->error`. */
int weft_tls_call_openssl(weft_tls *tls, weft_tls_operation operation, void *buffer, int size);

/* Repeats `operation` until it needs no more input. The caller sends its final output. */
int weft_tls_run_operation(weft_tls *tls, weft_tls_operation operation, void *buffer, int size);

/* Returns 0 at once if the connection is established and the scope is not cancelled. */
int weft_tls_complete_handshake(weft_tls *tls);

/* Sends all output. For the writer only: a reader could wait for the writer's later records. */
int weft_tls_flush_output(weft_tls *tls);

#endif
