/* One call into OpenSSL. The transport's BIO never blocks, so no fiber switch happens between the
 * call and the clearing of the thread's error queue. */
#include "tls/tls_connection.h"

#include <openssl/err.h>
#include <string.h>
#include <weft/coro.h>
#include <weft/scope.h>

/* Not the default size, so that a new fiber does not reuse the stack and its dirty pages. */
constexpr size_t HANDSHAKE_STACK_SIZE = 2 * WEFT_STACK_DEFAULT;

/* Drains the error queue into `tls->error` and `tls->reason`. A failed verification may queue its
 * cause, such as a bad signature, before SSL_R_CERTIFICATE_VERIFY_FAILED. */
static int record_failure(weft_tls *tls)
{
    unsigned long first_error = ERR_peek_error();
    bool is_rejected = false;
    for (unsigned long error; (error = ERR_get_error());)
        is_rejected |= ERR_GET_LIB(error) == ERR_LIB_SSL &&
                       ERR_GET_REASON(error) == SSL_R_CERTIFICATE_VERIFY_FAILED;
    if (is_rejected) {
        tls->reason = X509_verify_cert_error_string(SSL_get_verify_result(tls->ssl));
        return tls->error = -EKEYREJECTED;
    }
    if (!first_error || (ERR_GET_LIB(first_error) == ERR_LIB_SSL &&
                         ERR_GET_REASON(first_error) == SSL_R_UNEXPECTED_EOF_WHILE_READING)) {
        tls->reason = "the stream ended early";
        tls->transport.send_error = -ECONNRESET; /* an alert would show as a protocol error */
        return tls->error = -ECONNRESET;
    }
    const char *reason = ERR_reason_error_string(first_error);
    tls->reason = reason ? reason : "unknown error";
    return tls->error = -EPROTO;
}

/* Peeking at an empty queue costs far less than clearing it. */
static void clear_error_queue(void)
{
    if (ERR_peek_error())
        ERR_clear_error();
}

/* SSL_MODE_RELEASE_BUFFERS misses the buffers that a handshake message allocates, such as the write
 * buffer for a received ticket. Before OpenSSL 3.0.14, SSL_free_buffers does not itself check for
 * a record that is partly read. "RH" is the state between records. */
static void release_idle_buffers(SSL *ssl)
{
    if (!SSL_has_pending(ssl) && strcmp(SSL_rstate_string(ssl), "RH") == 0)
        SSL_free_buffers(ssl);
}

typedef struct {
    weft_tls *tls;
    weft_tls_operation operation;
    void *buffer;
    int size;
} openssl_call;

/* Not inline, so that no address of OpenSSL's thread-local state is cached in a frame that
 * blocks. */
WEFT_NOINLINE static void *execute_call(void *arg)
{
    const openssl_call *call = arg;
    weft_tls *tls = call->tls;
    weft_tls_operation operation = call->operation;
    clear_error_queue();
    int result = operation == WEFT_TLS_HANDSHAKE ? SSL_do_handshake(tls->ssl)
                 : operation == WEFT_TLS_READ    ? SSL_read(tls->ssl, call->buffer, call->size)
                 : operation == WEFT_TLS_WRITE   ? SSL_write(tls->ssl, call->buffer, call->size)
                                                 : SSL_shutdown(tls->ssl);
    if (result < 0 || (result == 0 && operation != WEFT_TLS_CLOSE)) {
        int status = SSL_get_error(tls->ssl, result);
        result = status == SSL_ERROR_WANT_READ ? WEFT_TLS_NEEDS_INPUT
                 : status == SSL_ERROR_ZERO_RETURN && operation == WEFT_TLS_READ
                     ? 0
                     : record_failure(tls);
    }
    tls->has_read_data |= operation == WEFT_TLS_READ && result > 0;
    if (!tls->error)
        release_idle_buffers(tls->ssl);
    clear_error_queue();
    return (void *)(intptr_t)result;
}

/* Handshake messages take the most stack, and those pages would stay resident in the fiber of an
 * idle connection. So a fiber handles them on a temporary stack, if one is available. Session
 * tickets are such messages, and normally come before the first data. */
int weft_tls_call_openssl(weft_tls *tls, weft_tls_operation operation, void *buffer, int size)
{
    weft_tls_assert_locked(&tls->transport);
    if (tls->error)
        return tls->error;
    openssl_call call = {tls, operation, buffer, size};
    weft_coro *coro;
    bool expects_handshake =
        operation == WEFT_TLS_HANDSHAKE || (operation == WEFT_TLS_READ && !tls->has_read_data);
    if (!expects_handshake || !weft_self() ||
        weft_coro_new(&coro, HANDSHAKE_STACK_SIZE, execute_call, &call) != 0)
        return (int)(intptr_t)execute_call(&call);
    void *result = nullptr;
    weft_coro_resume(coro, &result);
    weft_coro_free(coro);
    return (int)(intptr_t)result;
}
