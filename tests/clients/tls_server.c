/* A TLS server with a thread for each connection, which serves CLIENT_COUNT clients at a time. It
 * injects every fault after the requests of the healthy clients, and before their responses. */
#include "tls_server.h"
#include "driver.h"
#include "loopback.h"

#include <openssl/ssl.h>
#include <pthread.h>
#include <unistd.h>

static SSL_CTX *trusted_context, *untrusted_context;
static pthread_barrier_t before_faults, after_faults;

static SSL_CTX *create_context(const char *certificate_path)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    CHECK(context && SSL_CTX_set_num_tickets(context, 0));
    CHECK_EQ(SSL_CTX_use_certificate_file(context, certificate_path, SSL_FILETYPE_PEM), 1);
    CHECK_EQ(SSL_CTX_use_PrivateKey_file(context, "key.pem", SSL_FILETYPE_PEM), 1);
    return context;
}

/* A client closes its socket after it has seen the fault. */
static void wait_for_close(int fd)
{
    char bytes[256];
    while (read(fd, bytes, sizeof bytes) > 0) {
    }
}

static void inject_fault(tls_fault fault, SSL *tls, int fd)
{
    static const char garbage[] = "these bytes are not a TLS record";
    switch (fault) {
    case FAULT_UNTRUSTED_CERTIFICATE:
        CHECK(SSL_accept(tls) <= 0);
        break;
    case FAULT_GARBAGE:
        CHECK_EQ(write(fd, garbage, sizeof garbage), sizeof garbage);
        break;
    case FAULT_EOF:
        CHECK_OK(shutdown(fd, SHUT_WR));
        break;
    case FAULT_RESET: /* dissolving the association sends RST */
        CHECK_OK(connect(fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)));
        return;
    case FAULT_NONE:
        return;
    }
    wait_for_close(fd);
}

static void *serve_connection(void *descriptor)
{
    int fd = (int)(long)descriptor, index = 0;
    tls_fault fault;
    CHECK_EQ(read(fd, &fault, sizeof fault), sizeof fault);
    bool is_trusted = fault != FAULT_UNTRUSTED_CERTIFICATE;
    SSL *tls = SSL_new(is_trusted ? trusted_context : untrusted_context);
    CHECK(tls && SSL_set_fd(tls, fd));
    if (is_trusted) {
        CHECK_EQ(SSL_accept(tls), 1);
        CHECK_EQ(SSL_read(tls, &index, sizeof index), sizeof index);
    }
    pthread_barrier_wait(&before_faults);
    inject_fault(fault, tls, fd);
    pthread_barrier_wait(&after_faults);
    if (fault == FAULT_NONE) {
        CHECK_EQ(SSL_write(tls, &index, sizeof index), sizeof index);
        CHECK(SSL_shutdown(tls) >= 0);
    }
    SSL_free(tls);
    close(fd);
    return nullptr;
}

TEST(serve)
{
    trusted_context = create_context("trusted.pem");
    untrusted_context = create_context("untrusted.pem");
    CHECK_OK(pthread_barrier_init(&before_faults, nullptr, CLIENT_COUNT));
    CHECK_OK(pthread_barrier_init(&after_faults, nullptr, CLIENT_COUNT));
    int port, listener = bind_loopback_socket(&port);
    CHECK_OK(listen(listener, CLIENT_COUNT));
    printf("listening on 127.0.0.1:%d\n", port);
    fflush(stdout);
    for (;;) {
        int fd = accept(listener, nullptr, nullptr);
        CHECK(fd >= 0);
        CHECK_OK(pthread_detach((pthread_t)start_thread(serve_connection, as_pointer(fd))));
    }
}
