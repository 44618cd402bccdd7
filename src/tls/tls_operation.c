/* Drives an OpenSSL operation to completion, by sending its output and receiving its input. */
#include "tls/tls_connection.h"

#include <weft/scope.h>

/* How often a reader retries sending a reply while the handle's send buffer is full. */
constexpr int64_t REPLY_RETRY_PERIOD = 20 * WEFT_MS;

/* With more output queued than this, a reader waits for the peer to read. */
constexpr size_t MAX_OUTPUT_SIZE = 4 * (size_t)SSL3_RT_MAX_PLAIN_LENGTH;

static int send_some_output(weft_tls *tls)
{
    int error = weft_tls_send(&tls->transport);
    return error && tls->transport.send_error ? weft_tls_set_reason(tls, error, "sending failed")
                                              : error;
}

int weft_tls_flush_output(weft_tls *tls)
{
    weft_tls_assert_locked(&tls->transport);
    int error = 0;
    while (!error && weft_tls_needs_send(&tls->transport))
        error = send_some_output(tls);
    return error;
}

/* Whether OpenSSL has queued output, such as an alert, that no write is going to send. */
static bool has_unsent_reply(const weft_tls *tls)
{
    const weft_tls_transport *transport = &tls->transport;
    return weft_tls_get_output_size(transport) && !transport->is_sending &&
           !transport->send_error && !tls->is_write_incomplete;
}

static int receive_with_timeout(weft_tls *tls, int64_t timeout)
{
    weft_scope scope;
    weft_scope_open_for(&scope, timeout);
    int error = weft_tls_receive(&tls->transport);
    return weft_detail_close_childless_scope(&scope) ? weft_cancelled() : error;
}

/* A socket reports its error only once, so the connection keeps it. */
static int receive_input(weft_tls *tls)
{
    int error = has_unsent_reply(tls) ? receive_with_timeout(tls, REPLY_RETRY_PERIOD)
                                      : weft_tls_receive(&tls->transport);
    if (!error || error == -ENOMEM || weft_tls_is_scope_error(error))
        return error;
    if (!tls->error)
        tls->error =
            weft_tls_set_reason(tls, error == -ETIMEDOUT ? -ECONNRESET : error, "receiving failed");
    return tls->error;
}

/* A read does not wait to send: if the peer were blocked in a write too, both ends would deadlock.
 * Sending releases the lock, so `operation` is repeated before any wait for input. */
int weft_tls_run_operation(weft_tls *tls, weft_tls_operation operation, void *buffer, int size)
{
    weft_tls_transport *transport = &tls->transport;
    for (bool has_tried_flush = false;;) {
        int result = weft_tls_call_openssl(tls, operation, buffer, size);
        if (result != WEFT_TLS_NEEDS_INPUT) {
            if ((operation == WEFT_TLS_READ || result < 0) && has_unsent_reply(tls))
                weft_tls_try_flush(transport);
            return result;
        }
        int error = 0;
        if (operation != WEFT_TLS_READ && weft_tls_needs_send(transport)) {
            error = send_some_output(tls);
        } else if (weft_tls_get_output_size(transport) > MAX_OUTPUT_SIZE &&
                   !transport->send_error) {
            error = send_some_output(tls);
            if (transport->send_error)
                continue; /* input can still be read */
        } else if (!has_tried_flush && has_unsent_reply(tls)) {
            weft_tls_try_flush(transport);
            has_tried_flush = true;
        } else {
            error = receive_input(tls);
            has_tried_flush = false;
        }
        if (error)
            return error;
    }
}

/* A client may have sent everything and closed before the server sends its session tickets. That
 * fails the server's writes, but not its handshake or its reads. */
int weft_tls_complete_handshake(weft_tls *tls)
{
    weft_tls_assert_locked(&tls->transport);
    int error = weft_cancelled();
    if (error || tls->is_established)
        return error;
    int result = SSL_is_init_finished(tls->ssl)
                     ? tls->error
                     : weft_tls_run_operation(tls, WEFT_TLS_HANDSHAKE, nullptr, 0);
    if (result < 0)
        return result;
    while (!error && !tls->is_established && weft_tls_needs_send(&tls->transport))
        error = send_some_output(tls);
    if (error && !(tls->transport.send_error && SSL_is_server(tls->ssl)))
        return error;
    tls->is_established = true;
    return 0;
}

int weft_tls_handshake(weft_tls *tls)
{
    if (!tls)
        return -EINVAL;
    weft_mutex_lock(&tls->transport.lock);
    int error = weft_tls_complete_handshake(tls);
    if (!error)
        error = tls->error;
    weft_mutex_unlock(&tls->transport.lock);
    return error;
}

ssize_t weft_tls_read(weft_tls *tls, void *buffer, size_t size)
{
    if (!tls || (!buffer && size))
        return -EINVAL;
    weft_mutex_lock(&tls->transport.lock);
    int result = weft_tls_complete_handshake(tls);
    if (!result && size)
        result = weft_tls_run_operation(tls, WEFT_TLS_READ, buffer, (int)WEFT_MIN(size, INT_MAX));
    weft_mutex_unlock(&tls->transport.lock);
    return result;
}
