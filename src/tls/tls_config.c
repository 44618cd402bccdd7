/* A weft_tls_config is an SSL_CTX. */
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <weft/tls.h>

static SSL_CTX *create_context(const SSL_METHOD *method)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(method);
    if (context) {
        if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
            SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
        SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
        SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
        /* Without a password, OpenSSL prompts at the terminal for an encrypted key. */
        SSL_CTX_set_default_passwd_cb_userdata(context, "");
    }
    return context;
}

/* Stores `context` in `*out` if `is_loaded`. Otherwise frees it, and returns the first error. */
static int finish_config(weft_tls_config **out, SSL_CTX *context, bool is_loaded)
{
    unsigned long first_error = ERR_peek_error();
    ERR_clear_error();
    if (is_loaded) {
        *out = (weft_tls_config *)context;
        return 0;
    }
    SSL_CTX_free(context);
    return !context                                  ? -ENOMEM
           : ERR_GET_LIB(first_error) == ERR_LIB_SYS ? -ERR_GET_REASON(first_error)
                                                     : -EINVAL;
}

int weft_tls_client_config(weft_tls_config **out, const char *trusted_file)
{
    if (!out)
        return -EINVAL;
    SSL_CTX *context = create_context(TLS_client_method());
    if (context)
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    return finish_config(
        out, context,
        context && (trusted_file ? SSL_CTX_load_verify_locations(context, trusted_file, nullptr)
                                 : SSL_CTX_set_default_verify_paths(context)));
}

int weft_tls_server_config(weft_tls_config **out, const char *chain_file, const char *key_file)
{
    if (!out || !chain_file || !key_file)
        return -EINVAL;
    SSL_CTX *context = create_context(TLS_server_method());
    /* Without this, a server that requests client certificates fails every resumed handshake. Each
     * context has its own session cache and ticket keys, so one value serves for all. */
    static const unsigned char session_context[] = "weft";
    return finish_config(
        out, context,
        context &&
            SSL_CTX_set_session_id_context(context, session_context, sizeof session_context) &&
            SSL_CTX_use_certificate_chain_file(context, chain_file) &&
            SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) &&
            SSL_CTX_check_private_key(context));
}

SSL_CTX *weft_tls_context(weft_tls_config *config)
{
    return (SSL_CTX *)config;
}

void weft_tls_config_free(weft_tls_config *config)
{
    SSL_CTX_free((SSL_CTX *)config);
}
