/* Configuration, certificate verification and session resumption. */
#include "tls_support.h"

static void check_handshake(weft_tls_config *config, const char *host, int expected,
                            const char *reason)
{
    echo_session session = open_echo_session(config, host);
    CHECK_EQ(weft_tls_handshake(session.tls), expected);
    CHECK_EQ(weft_tls_write(session.tls, "x", 1), expected ? expected : 1);
    if (!strstr(weft_tls_error(session.tls), reason))
        fail(__FILE__, __LINE__, "the reason is \"%s\"", weft_tls_error(session.tls));
    for (unsigned long error; (error = ERR_get_error());)
        CHECK_EQ(ERR_GET_LIB(error), ERR_LIB_USER);
    close_echo_session(session);
}

FIBER_TEST(client_verifies_certificate_and_host_name)
{
    create_certificate(3600);
    check_handshake(client_config, "localhost:443", 0, "");
    check_handshake(client_config, "LOCALHOST.", 0, "");
    check_handshake(client_config, "127.0.0.1", 0, "");
    check_handshake(client_config, "other.test", -EKEYREJECTED, "hostname mismatch");
    check_handshake(client_config, "[::1]:443", -EKEYREJECTED, "IP address mismatch");
    weft_tls_config *system_config;
    CHECK_OK(weft_tls_client_config(&system_config, nullptr));
    check_handshake(system_config, "localhost", -EKEYREJECTED, "self-signed");
    weft_tls_config_free(system_config);
    create_certificate(-3600);
    check_handshake(client_config, "localhost", -EKEYREJECTED, "expired");
}

static void *check_handshake_by_index(void *index)
{
    ERR_raise(ERR_LIB_USER, 1); /* as some other user of OpenSSL might leave it */
    if ((long)index % 2)
        check_handshake(client_config, "other.test", -EKEYREJECTED, "hostname mismatch");
    else
        check_handshake(client_config, "localhost", 0, "");
    return nullptr;
}

FIBER_TEST(errors_do_not_leak_between_connections)
{
    create_certificate(3600);
    spawn_and_sum(20, check_handshake_by_index);
}

/* The server's certificate names the trusted one as its issuer, but another key signed it. */
FIBER_TEST(bad_signature_fails_with_ekeyrejected)
{
    create_certificate(3600);
    SSL_CTX *context = weft_tls_context(server_config);
    X509 *leaf = X509_dup(SSL_CTX_get0_certificate(context));
    EVP_PKEY *other_key = EVP_EC_gen("P-256");
    CHECK(X509_NAME_add_entry_by_txt(X509_get_subject_name(leaf), "O", MBSTRING_ASC,
                                     (const unsigned char *)"leaf", -1, -1, 0) &&
          X509_sign(leaf, other_key, EVP_sha256()) && SSL_CTX_use_certificate(context, leaf));
    check_handshake(client_config, "localhost", -EKEYREJECTED, "signature failure");
    X509_free(leaf);
    EVP_PKEY_free(other_key);
}

FIBER_TEST(invalid_configuration_is_rejected)
{
    create_certificate(3600);
    weft_tls_config *config;
    CHECK_EQ(weft_tls_client_config(&config, get_temporary_path("absent")), -ENOENT);
    CHECK_EQ(weft_tls_server_config(&config, key_path, certificate_path), -EINVAL);
    CHECK_EQ(weft_tls_server_config(&config, certificate_path, nullptr), -EINVAL);
    connection pair = connect_tcp();
    weft_tls *tls;
    CHECK_EQ(weft_tls_client(&tls, pair.local, client_config, nullptr), -EINVAL);
    CHECK_EQ(weft_tls_client(&tls, pair.local, client_config, ":443"), -EINVAL);
    CHECK_EQ(weft_tls_client(&tls, pair.local, server_config, "localhost"), -EINVAL);
    CHECK_EQ(weft_tls_server(&tls, nullptr, server_config), -EINVAL);
    CHECK_EQ(ERR_peek_error(), 0);
    disconnect(pair);
}

static SSL_SESSION *saved_session;

static int save_session(SSL *, SSL_SESSION *new_session)
{
    SSL_SESSION_free(saved_session);
    saved_session = new_session;
    return 1;
}

static void offer_session(const SSL *ssl, int event, int result)
{
    record_ssl(ssl, event, result);
    if (event == SSL_CB_HANDSHAKE_START && saved_session)
        CHECK(SSL_set_session((SSL *)ssl, saved_session));
}

FIBER_TEST(server_that_requests_certificates_resumes_sessions)
{
    for (size_t i = 0; i < 2; i++) {
        configure_version(protocol_versions[i]);
        SSL_CTX *context = weft_tls_context(client_config);
        SSL_CTX_set_verify(weft_tls_context(server_config), SSL_VERIFY_PEER, nullptr);
        SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT);
        SSL_CTX_sess_set_new_cb(context, save_session);
        SSL_CTX_set_info_callback(context, offer_session);
        for (int is_resumed = 0; is_resumed < 2; is_resumed++) {
            tls_endpoint endpoints[2];
            connect_endpoints(endpoints);
            CHECK_EQ(SSL_session_reused(endpoints[SERVER].ssl), is_resumed);
            CHECK_OK(weft_tls_close_write(endpoints[SERVER].tls));
            CHECK_EQ(read_tls_byte(endpoints[CLIENT].tls), 0);
            CHECK_OK(weft_tls_close_write(endpoints[CLIENT].tls));
            reset_endpoints(endpoints);
        }
        save_session(nullptr, nullptr);
    }
}
