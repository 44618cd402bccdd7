/* The ciphertext of a connection: OpenSSL's BIO on one side, and a handle on the other.
 *
 * The BIO works on memory and never blocks. A buffer is allocated only while it holds bytes.
 * Every function requires `lock`. Those that do I/O release it for the duration, and set
 * `is_receiving` or `is_sending` so that at most one fiber transfers in each direction. */
#ifndef WEFT_TLS_TLS_TRANSPORT_H
#define WEFT_TLS_TLS_TRANSPORT_H

#include "base/assert.h"

#include <openssl/bio.h>
#include <sys/uio.h>
#include <weft/coro.h>
#include <weft/io.h>
#include <weft/sync.h>

typedef struct {
    char *data;
    size_t start, end; /* offsets of the unconsumed bytes */
} weft_tls_buffer;

typedef struct {
    weft_io *io;
    weft_mutex lock;
    weft_cond transfer_done;
    unsigned waiter_count; /* on `transfer_done` */
    bool is_receiving, is_sending;
    bool is_at_eof;
    int send_error; /* persists, and all later output is discarded */
    weft_tls_buffer input;
    weft_tls_buffer queued;    /* output that OpenSSL may append to */
    weft_tls_buffer in_flight; /* older output, which only the sender changes */
} weft_tls_transport;

/* A weft_mutex does not record its owner, so this checks only that it is locked. */
#define weft_tls_assert_locked(transport) WEFT_ASSERT(!weft_mutex_trylock(&(transport)->lock))

/* These two need no lock. `transport` must be zeroed. The caller owns the BIO, which is nullptr if
 * allocation fails. */
BIO *weft_tls_transport_open(weft_tls_transport *transport, weft_io *io);
void weft_tls_transport_close(weft_tls_transport *transport);

static inline size_t weft_tls_get_output_size(const weft_tls_transport *transport)
{
    return transport->queued.end + transport->in_flight.end - transport->in_flight.start;
}

/* False once all output has been sent. */
static inline bool weft_tls_needs_send(const weft_tls_transport *transport)
{
    return weft_tls_get_output_size(transport) || transport->send_error;
}

/* Whether `error` comes from the scope. The kernel gives -ETIMEDOUT too, for a dead connection. */
static inline bool weft_tls_is_scope_error(int error)
{
    return (error == -ETIMEDOUT || error == -ECANCELED) && weft_cancelled();
}

/* Waits for more input or its end, or for another fiber's transfer to finish. */
int weft_tls_receive(weft_tls_transport *transport);

/* Sends some output, or waits for another fiber's transfer to finish. Requires weft_tls_needs_send.
 * Returns 0, `send_error`, or the scope's error, after which unsent output stays queued. */
int weft_tls_send(weft_tls_transport *transport);

/* Sends as much output as it can without waiting for the peer or for another sender. */
void weft_tls_try_flush(weft_tls_transport *transport);

#endif
