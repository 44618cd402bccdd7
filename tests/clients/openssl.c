/* Blocking OpenSSL clients of tls_server.c. Healthy clients are in SSL_read while the others fail,
 * and no client clears its thread-local error queue until all of them have called SSL_get_error. */
#include "driver.h"
#include "loopback.h"
#include "tls_server.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

static SSL_CTX *context;

/* Returns the result of the call that ended the connection. */
static int exchange_index(client *self, SSL *tls)
{
    int status = SSL_connect(tls), response;
    if (status <= 0 || (status = SSL_write(tls, &self->index, sizeof self->index)) <= 0)
        return status;
    while ((status = SSL_read(tls, &response, sizeof response)) > 0) {
        CHECK_EQ(response, self->index);
        append_result(self, "response; ");
    }
    return status;
}

static void append_ssl_error(client *self, const SSL *tls, int status)
{
    int system_error = errno, error = SSL_get_error(tls, status);
    if (error == SSL_ERROR_ZERO_RETURN)
        append_result(self, "close_notify");
    else if (error == SSL_ERROR_SSL)
        append_result(self, "protocol error");
    else if (error == SSL_ERROR_SYSCALL)
        append_result(self, "errno %s", strerrorname_np(system_error));
    else
        append_result(self, "SSL_get_error %d", error);
}

static void run_connection(client *self, tls_fault fault)
{
    int fd = connect_to_loopback(get_port("TLS_PORT"));
    CHECK_EQ(write(fd, &fault, sizeof fault), sizeof fault);
    SSL *tls = SSL_new(context);
    CHECK(tls && SSL_set_fd(tls, fd));
    append_ssl_error(self, tls, exchange_index(self, tls));
    CHECK_OK(close(fd));
    wait_for_all_clients();
    for (unsigned long error; (error = ERR_get_error());)
        append_result(self, "; %s", ERR_reason_error_string(error) ?: "system error");
    SSL_free(tls);
}

static void receive_response(client *self)
{
    run_connection(self, FAULT_NONE);
}

static void receive_untrusted_certificate(client *self)
{
    run_connection(self, FAULT_UNTRUSTED_CERTIFICATE);
}

static void receive_garbage(client *self)
{
    run_connection(self, FAULT_GARBAGE);
}

static void receive_eof(client *self)
{
    run_connection(self, FAULT_EOF);
}

static void receive_reset(client *self)
{
    run_connection(self, FAULT_RESET);
}

static void set_up(void)
{
    CHECK((context = SSL_CTX_new(TLS_client_method())));
    CHECK(SSL_CTX_load_verify_file(context, "../trusted.pem"));
    CHECK(SSL_CTX_set1_groups_list(context, "X25519")); /* the cheapest key exchange */
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
}

/* The entries that follow the first in an error queue depend on OpenSSL's version. */
const workload client_workload = {
    .scenarios =
        {
            {600, receive_response, "response; close_notify"},
            {100, receive_untrusted_certificate, "protocol error; certificate verify failed"},
            {100, receive_garbage, "protocol error; wrong version number*"},
            {100, receive_eof, "protocol error; unexpected eof while reading*"},
            {100, receive_reset, "errno ECONNRESET*"},
        },
    .set_up = set_up,
};
