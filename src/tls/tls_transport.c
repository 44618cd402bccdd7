#include "tls/tls_transport.h"

#include "base/atomic.h"

#include <openssl/ssl3.h>
#include <stdlib.h>
#include <string.h>
#include <weft/detail/io.h>

constexpr size_t INPUT_CAPACITY = SSL3_RT_MAX_PLAIN_LENGTH + 1024;

static void clear_buffer(weft_tls_buffer *buffer)
{
    free(buffer->data);
    *buffer = (weft_tls_buffer){};
}

static void consume_bytes(weft_tls_buffer *buffer, size_t size)
{
    WEFT_ASSERT(size <= buffer->end - buffer->start);
    if ((buffer->start += size) == buffer->end)
        clear_buffer(buffer);
}

static int read_bio(BIO *bio, char *data, size_t size, size_t *read_size)
{
    weft_tls_transport *transport = BIO_get_data(bio);
    weft_tls_buffer *input = &transport->input;
    BIO_clear_retry_flags(bio);
    *read_size = WEFT_MIN(size, input->end - input->start);
    if (!input->data) {
        if (!transport->is_at_eof)
            BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(data, input->data + input->start, *read_size);
    consume_bytes(input, *read_size);
    return 1;
}

/* This never fails, since OpenSSL would then refuse to read too. */
static int write_bio(BIO *bio, const char *data, size_t size, size_t *written_size)
{
    weft_tls_transport *transport = BIO_get_data(bio);
    weft_tls_buffer *queued = &transport->queued;
    *written_size = size;
    if (transport->send_error || !size)
        return 1;
    char *new_data = realloc(queued->data, queued->end + size);
    if (!new_data) {
        transport->send_error = -ENOMEM;
        return 1;
    }
    memcpy(new_data + queued->end, data, size);
    queued->data = new_data;
    queued->end += size;
    return 1;
}

static long control_bio(BIO *bio, int command, long, void *)
{
    const weft_tls_transport *transport = BIO_get_data(bio);
    return command == BIO_CTRL_FLUSH ||
           (command == BIO_CTRL_EOF && transport->is_at_eof && !transport->input.data);
}

/* The method lasts as long as the process. Returns nullptr if allocation fails. */
static const BIO_METHOD *get_bio_method(void)
{
    static BIO_METHOD *cached_method; /* atomic */
    BIO_METHOD *existing = weft_load(&cached_method, ACQUIRE);
    if (existing)
        return existing;
    BIO_METHOD *method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "weft");
    if (!method)
        return nullptr;
    BIO_meth_set_read_ex(method, read_bio);
    BIO_meth_set_write_ex(method, write_bio);
    BIO_meth_set_ctrl(method, control_bio);
    if (weft_cas(&cached_method, &existing, method, RELEASE))
        return method;
    BIO_meth_free(method);
    return weft_load(&cached_method, ACQUIRE);
}

BIO *weft_tls_transport_open(weft_tls_transport *transport, weft_io *io)
{
    const BIO_METHOD *method = get_bio_method();
    BIO *bio = method ? BIO_new(method) : nullptr;
    if (bio) {
        BIO_set_data(bio, transport);
        BIO_set_init(bio, 1);
        weft_detail_io_retain(transport->io = io);
    }
    return bio;
}

void weft_tls_transport_close(weft_tls_transport *transport)
{
    clear_buffer(&transport->input);
    clear_buffer(&transport->queued);
    clear_buffer(&transport->in_flight);
    if (transport->io)
        weft_detail_io_release(transport->io);
}

static int wait_for_transfer(weft_tls_transport *transport)
{
    WEFT_ASSERT(transport->is_receiving || transport->is_sending);
    transport->waiter_count++;
    int error = weft_cond_wait(&transport->transfer_done, &transport->lock);
    transport->waiter_count--;
    return error;
}

/* `is_active` is the transport's `is_receiving` or `is_sending`. */
static void begin_transfer(weft_tls_transport *transport, bool *is_active)
{
    WEFT_ASSERT(!*is_active);
    *is_active = true;
    weft_mutex_unlock(&transport->lock);
}

static void end_transfer(weft_tls_transport *transport, bool *is_active)
{
    weft_mutex_lock(&transport->lock);
    WEFT_ASSERT(*is_active);
    *is_active = false;
    if (transport->waiter_count)
        weft_cond_broadcast(&transport->transfer_done);
}

int weft_tls_receive(weft_tls_transport *transport)
{
    weft_tls_assert_locked(transport);
    if (transport->is_receiving)
        return wait_for_transfer(transport);
    if (transport->input.data || transport->is_at_eof)
        return 0;
    struct iovec buffer = {nullptr, INPUT_CAPACITY};
    begin_transfer(transport, &transport->is_receiving);
    ssize_t size = weft_detail_read_allocating(transport->io, &buffer);
    end_transfer(transport, &transport->is_receiving);
    if (size > 0)
        transport->input = (weft_tls_buffer){buffer.iov_base, 0, (size_t)size};
    transport->is_at_eof = size == 0;
    return (int)WEFT_MIN(size, 0);
}

/* Makes one call of `write_fn`, and returns 0 or its error. There must be no other sender. */
static int send_output(weft_tls_transport *transport,
                       ssize_t (*write_fn)(weft_io *io, const void *buffer, size_t size))
{
    WEFT_ASSERT(!transport->is_sending && weft_tls_get_output_size(transport));
    weft_tls_buffer *output = &transport->in_flight;
    if (!output->data) {
        *output = transport->queued;
        transport->queued = (weft_tls_buffer){};
    }
    begin_transfer(transport, &transport->is_sending);
    ssize_t size =
        write_fn(transport->io, output->data + output->start, output->end - output->start);
    end_transfer(transport, &transport->is_sending);
    if (size >= 0) {
        consume_bytes(output, (size_t)size);
        return 0;
    }
    if (size != -EAGAIN && !weft_tls_is_scope_error((int)size)) {
        transport->send_error = size == -ETIMEDOUT ? -ECONNRESET : (int)size;
        clear_buffer(output);
        clear_buffer(&transport->queued);
        return transport->send_error;
    }
    return (int)size;
}

int weft_tls_send(weft_tls_transport *transport)
{
    weft_tls_assert_locked(transport);
    WEFT_ASSERT(weft_tls_needs_send(transport));
    if (transport->send_error)
        return transport->send_error;
    return transport->is_sending ? wait_for_transfer(transport)
                                 : send_output(transport, weft_write);
}

void weft_tls_try_flush(weft_tls_transport *transport)
{
    weft_tls_assert_locked(transport);
    while (!transport->is_sending && !transport->send_error &&
           weft_tls_get_output_size(transport) && !send_output(transport, weft_detail_try_write))
        continue;
}
