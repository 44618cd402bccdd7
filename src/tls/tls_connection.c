/* Creates and frees connections. */
#include "tls/tls_connection.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

constexpr size_t MAX_HOST_LENGTH = 255;

static int create_connection(weft_tls **out, weft_io *io, weft_tls_config *config)
{
    if (!out || !io || !config)
        return -EINVAL;
    weft_tls *tls = calloc(1, sizeof *tls);
    BIO *bio = tls && (tls->ssl = SSL_new(weft_tls_context(config)))
                   ? weft_tls_transport_open(&tls->transport, io)
                   : nullptr;
    if (!bio) {
        weft_tls_free(tls);
        ERR_clear_error();
        return -ENOMEM;
    }
    SSL_set_bio(tls->ssl, bio, bio);
    *out = tls;
    return 0;
}

/* Copies `host` to `out` without its port, its brackets or the trailing dot of a fully qualified
 * name. Rejects a leading dot, which OpenSSL matches against any name in that domain. */
static bool extract_host_name(char *out, const char *host)
{
    const char *colon = strchr(host, ':');
    size_t length = colon && !strchr(colon + 1, ':') ? (size_t)(colon - host) : strlen(host);
    if (*host == '[')
        length = strcspn(++host, "]");
    length -= length && host[length - 1] == '.';
    if (!length || length > MAX_HOST_LENGTH || *host == '.')
        return false;
    memcpy(out, host, length);
    out[length] = '\0';
    return true;
}

int weft_tls_client(weft_tls **out, weft_io *io, weft_tls_config *config, const char *host)
{
    char name[MAX_HOST_LENGTH + 1];
    weft_tls *tls;
    int error = out && host && extract_host_name(name, host) ? create_connection(&tls, io, config)
                                                             : -EINVAL;
    if (error)
        return error;
    SSL_set_connect_state(tls->ssl);
    /* A server's configuration would not verify the peer. */
    if (SSL_CTX_get_ssl_method(weft_tls_context(config)) != TLS_client_method()) {
        weft_tls_free(tls);
        return -EINVAL;
    }
    SSL_set_hostflags(tls->ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool is_host_set = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls->ssl), name) ||
                       (SSL_set_tlsext_host_name(tls->ssl, name) && SSL_set1_host(tls->ssl, name));
    ERR_clear_error();
    if (!is_host_set) {
        weft_tls_free(tls);
        return -EINVAL;
    }
    *out = tls;
    return 0;
}

int weft_tls_server(weft_tls **out, weft_io *io, weft_tls_config *config)
{
    int error = create_connection(out, io, config);
    if (!error)
        SSL_set_accept_state((*out)->ssl);
    return error;
}

const char *weft_tls_error(weft_tls *tls)
{
    if (!tls)
        return "";
    weft_mutex_lock(&tls->transport.lock);
    const char *reason = tls->reason;
    weft_mutex_unlock(&tls->transport.lock);
    return reason ? reason : "";
}

void weft_tls_free(weft_tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->ssl);
    weft_tls_transport_close(&tls->transport);
    free(tls->interrupted_record);
    free(tls);
}
