#include "tls_support.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

weft_tls_config *server_config, *client_config;
char certificate_path[200], key_path[200];
char large_data[LARGE_SIZE];

static SSL *handshaking_ssl[2];

void create_certificate(long lifetime_seconds)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_EXTENSION *names_extension =
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1");
    X509_EXTENSION *ca_extension =
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "CA:TRUE");
    CHECK(key && certificate && names_extension && ca_extension &&
          X509_add_ext(certificate, ca_extension, -1));
    X509_EXTENSION_free(ca_extension);
    X509_NAME *subject = X509_get_subject_name(certificate);
    CHECK(X509_set_version(certificate, 2) && X509_add_ext(certificate, names_extension, -1) &&
          X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)"test", -1,
                                     -1, 0) &&
          X509_set_issuer_name(certificate, subject) && X509_set_pubkey(certificate, key) &&
          X509_gmtime_adj(X509_getm_notBefore(certificate), -7200) &&
          X509_gmtime_adj(X509_getm_notAfter(certificate), lifetime_seconds) &&
          X509_sign(certificate, key, EVP_sha256()));
    snprintf(certificate_path, sizeof certificate_path, "%s", get_temporary_path("certificate"));
    snprintf(key_path, sizeof key_path, "%s", get_temporary_path("key"));
    FILE *files[] = {fopen(certificate_path, "w"), fopen(key_path, "w")};
    CHECK(files[0] && files[1]);
    CHECK(PEM_write_X509(files[0], certificate) &&
          PEM_write_PrivateKey(files[1], key, nullptr, nullptr, 0, nullptr, nullptr));
    fclose(files[0]), fclose(files[1]);
    X509_EXTENSION_free(names_extension), X509_free(certificate), EVP_PKEY_free(key);

    weft_tls_config_free(server_config), weft_tls_config_free(client_config);
    CHECK_OK(weft_tls_server_config(&server_config, certificate_path, key_path));
    CHECK_OK(weft_tls_client_config(&client_config, certificate_path));
}

void *echo_over_tls(void *io)
{
    weft_tls *tls;
    CHECK_OK(weft_tls_server(&tls, io, server_config));
    char buffer[5000];
    ssize_t size;
    while ((size = weft_tls_read(tls, buffer, sizeof buffer)) > 0 &&
           weft_tls_write(tls, buffer, (size_t)size) == size)
        continue;
    if (size == 0)
        CHECK_OK(weft_tls_close_write(tls));
    weft_tls_free(tls);
    weft_close(io);
    return as_pointer(size);
}

echo_session open_echo_session(weft_tls_config *config, const char *host)
{
    connection pair = connect_tcp();
    echo_session session = {pair.local, nullptr, spawn(echo_over_tls, pair.remote)};
    CHECK_OK(weft_tls_client(&session.tls, session.io, config, host));
    return session;
}

long close_echo_session(echo_session session)
{
    weft_tls_free(session.tls);
    weft_close(session.io);
    return join(session.server);
}

void record_ssl(const SSL *ssl, int event, int)
{
    if (event == SSL_CB_HANDSHAKE_START)
        handshaking_ssl[SSL_is_server(ssl)] = (SSL *)ssl;
}

void configure_version(int version)
{
    create_certificate(3600);
    CHECK(SSL_CTX_set_max_proto_version(weft_tls_context(server_config), version));
    SSL_CTX_set_info_callback(weft_tls_context(server_config), record_ssl);
    SSL_CTX_set_info_callback(weft_tls_context(client_config), record_ssl);
    fill_pattern(large_data, LARGE_SIZE, 0);
}

void create_endpoints(tls_endpoint endpoints[2], connection pair)
{
    endpoints[CLIENT].io = pair.local;
    endpoints[SERVER].io = pair.remote;
    CHECK_OK(weft_tls_client(&endpoints[CLIENT].tls, pair.local, client_config, "localhost"));
    CHECK_OK(weft_tls_server(&endpoints[SERVER].tls, pair.remote, server_config));
}

connection connect_socket_pair(void)
{
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    return (connection){adopt_descriptor(fds[0]), adopt_descriptor(fds[1])};
}

void *run_handshake(void *tls)
{
    return as_pointer(weft_tls_handshake(tls));
}

void complete_handshakes(tls_endpoint endpoints[2])
{
    weft_fiber *server = spawn(run_handshake, endpoints[SERVER].tls);
    CHECK_OK(weft_tls_handshake(endpoints[CLIENT].tls));
    CHECK_OK(join(server));
    endpoints[CLIENT].ssl = handshaking_ssl[CLIENT];
    endpoints[SERVER].ssl = handshaking_ssl[SERVER];
}

void connect_endpoints(tls_endpoint endpoints[2])
{
    create_endpoints(endpoints, connect_tcp());
    complete_handshakes(endpoints);
}

void *close_endpoint(void *arg)
{
    tls_endpoint *endpoint = arg;
    weft_tls_free(endpoint->tls);
    return as_pointer(weft_close(endpoint->io));
}

void reset_endpoint(tls_endpoint *endpoint)
{
    weft_tls_free(endpoint->tls);
    close_with_reset(endpoint->io);
}

void reset_endpoints(tls_endpoint endpoints[2])
{
    reset_endpoint(&endpoints[CLIENT]);
    reset_endpoint(&endpoints[SERVER]);
}

void set_send_buffer(weft_io *io, int size)
{
    CHECK_OK(setsockopt(weft_fd(io), SOL_SOCKET, SO_SNDBUF, &size, sizeof size));
}

void *read_tls_byte(void *tls)
{
    return as_pointer(weft_tls_read(tls, &(char){0}, 1));
}

void *write_large_data(void *tls)
{
    return as_pointer(weft_tls_write(tls, large_data, LARGE_SIZE));
}

void expect_pattern(weft_tls *tls, size_t size)
{
    char buffer[5000];
    for (size_t offset = 0; offset < size;) {
        size_t limit = size - offset < sizeof buffer ? size - offset : sizeof buffer;
        ssize_t count = weft_tls_read(tls, buffer, limit);
        CHECK(count > 0);
        check_pattern(buffer, (size_t)count, offset);
        offset += (size_t)count;
    }
}

void *expect_large_data(void *tls)
{
    expect_pattern(tls, LARGE_SIZE);
    return nullptr;
}

size_t fill_socket(weft_io *io)
{
    size_t total = 0;
    for (ssize_t size; (size = weft_detail_try_write(io, large_data, 4096)) != -EAGAIN;) {
        CHECK(size > 0);
        total += (size_t)size;
    }
    return total;
}
