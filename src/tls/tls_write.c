/* The writer's side of a connection: data records, interrupted writes and close_notify. */
#include "tls/tls_connection.h"

#include <stdlib.h>
#include <string.h>
#include <weft/clock.h>
#include <weft/detail/io.h>

/* How long weft_close waits for a peer that acknowledges nothing. */
constexpr int64_t LINGER_TIMEOUT = 10 * WEFT_SEC;

/* The peer sends records that the program never sees, such as session tickets. Left unread, they
 * would turn the close into a reset. The close does not linger for an incomplete stream. */
static void set_lingering(weft_tls *tls, bool is_lingering)
{
    if (tls->is_lingering != is_lingering)
        weft_detail_set_linger(tls->transport.io, is_lingering ? LINGER_TIMEOUT : 0, 0);
    tls->is_lingering = is_lingering;
}

static int begin_write(weft_tls *tls)
{
    int error = weft_tls_complete_handshake(tls);
    return error              ? error
           : tls->error       ? tls->error
           : tls->write_error ? tls->write_error
                              : tls->transport.send_error;
}

static int abandon_output(weft_tls *tls)
{
    return tls->write_error = weft_tls_set_reason(
               tls, -EPIPE, "a write was cut off, and its remainder was not written");
}

/* Encrypts and sends one record from the start of `data`. Returns its plaintext size, or an error.
 */
static int write_record(weft_tls *tls, const char *data, size_t size)
{
    WEFT_ASSERT(tls->is_established && !tls->interrupted_record);
    int result = weft_tls_run_operation(tls, WEFT_TLS_WRITE, (char *)data,
                                        (int)WEFT_MIN(size, SSL3_RT_MAX_PLAIN_LENGTH));
    int error = result < 0 ? 0 : weft_tls_flush_output(tls);
    if (error && !tls->transport.send_error) {
        tls->interrupted_size = (size_t)result;
        if ((tls->interrupted_record = malloc(tls->interrupted_size)))
            memcpy(tls->interrupted_record, data, tls->interrupted_size);
        else
            abandon_output(tls);
    }
    return error ? error : result;
}

/* Sends the rest of `interrupted_record`, which `data` must start with. Returns as write_record. */
static int resume_record(weft_tls *tls, const char *data, size_t size)
{
    WEFT_ASSERT(tls->interrupted_record);
    if (size < tls->interrupted_size ||
        memcmp(data, tls->interrupted_record, tls->interrupted_size) != 0)
        return abandon_output(tls);
    int error = weft_tls_flush_output(tls);
    if (error)
        return error;
    free(tls->interrupted_record);
    tls->interrupted_record = nullptr;
    return (int)tls->interrupted_size;
}

ssize_t weft_tls_write(weft_tls *tls, const void *buffer, size_t size)
{
    if (!tls || (!buffer && size) || size > SSIZE_MAX)
        return -EINVAL;
    weft_mutex_lock(&tls->transport.lock);
    int result = begin_write(tls);
    if (!result && tls->is_closing)
        result = -EPIPE;
    size_t sent_size = 0;
    while (result >= 0 && sent_size < size) {
        const char *data = (const char *)buffer + sent_size;
        result = tls->interrupted_record ? resume_record(tls, data, size - sent_size)
                                         : write_record(tls, data, size - sent_size);
        sent_size += (size_t)WEFT_MAX(result, 0);
        tls->is_write_incomplete = result < 0;
        set_lingering(tls, result > 0);
    }
    weft_mutex_unlock(&tls->transport.lock);
    return sent_size ? (ssize_t)sent_size : result;
}

static int send_close_notify(weft_tls *tls)
{
    weft_tls_transport *transport = &tls->transport;
    if (tls->is_write_incomplete)
        return abandon_output(tls);
    if (!tls->is_closing) {
        /* OpenSSL cannot close while a message, such as a ticket, is partly received. */
        int result =
            SSL_in_init(tls->ssl) ? weft_tls_run_operation(tls, WEFT_TLS_HANDSHAKE, nullptr, 0) : 0;
        if (result >= 0)
            result = weft_tls_run_operation(tls, WEFT_TLS_CLOSE, nullptr, 0);
        if (result < 0)
            return result;
        tls->is_closing = true;
        weft_detail_set_linger(transport->io, LINGER_TIMEOUT, weft_tls_get_output_size(transport));
    }
    int error = weft_tls_flush_output(tls);
    if (!error)
        tls->write_error = -EPIPE;
    return error;
}

int weft_tls_close_write(weft_tls *tls)
{
    if (!tls)
        return -EINVAL;
    weft_mutex_lock(&tls->transport.lock);
    int error = begin_write(tls);
    if (!error)
        error = send_close_notify(tls);
    weft_mutex_unlock(&tls->transport.lock);
    return error;
}
