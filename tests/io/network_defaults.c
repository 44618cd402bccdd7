/* The options and choices that listen and dial make for the program. */
#include "sockets.h"

#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

static int get_option(weft_io *io, int level, int name)
{
    int value;
    CHECK_OK(getsockopt(weft_fd(io), level, name, &value, &(socklen_t){sizeof value}));
    return value;
}

static void check_tcp_defaults_and_close(weft_io *io)
{
    CHECK(get_option(io, SOL_SOCKET, SO_KEEPALIVE) && get_option(io, IPPROTO_TCP, TCP_NODELAY));
    CHECK_EQ(get_option(io, IPPROTO_TCP, TCP_KEEPIDLE), 15);
    CHECK_EQ(get_option(io, IPPROTO_TCP, TCP_KEEPINTVL), 15);
    CHECK_OK(weft_close(io));
}

FIBER_TEST(tcp_connections_have_keep_alive)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0);
    weft_io *listeners[] = {open_listener("tcp", "127.0.0.1:0"), adopt_descriptor(fd)};
    for (size_t i = 0; i < 2; i++) {
        weft_io *client = dial_listener(listeners[i], "tcp");
        check_tcp_defaults_and_close(accept_connection(listeners[i]));
        check_tcp_defaults_and_close(client);
        CHECK_OK(weft_close(listeners[i]));
    }
}

FIBER_TEST(hexadecimal_ipv4_forms_are_rejected)
{
    static const char *const addresses[] = {"0x7f.1:80", "0x7f000001:80", "0X7F.0.0.1:80"};
    for (size_t i = 0; i < 3; i++)
        CHECK_EQ(weft_resolve(&(weft_address){}, 1, "tcp", addresses[i]), -EINVAL);
}

FIBER_TEST(listen_replaces_only_stale_socket_files)
{
    static const char *const networks[] = {"unix", "unixgram"};
    for (size_t i = 0; i < 2; i++) {
        const char *path = get_temporary_path("socket");
        const char *stale_path = get_temporary_path("stale");
        weft_io *live = open_listener(networks[i], path);
        weft_io *io;
        CHECK_OK(link(path, stale_path));
        for (size_t j = 0; j < 2; j++)
            CHECK_EQ(weft_listen(&io, networks[j], path), -EADDRINUSE);
        CHECK_EQ(weft_try_select((weft_case[]){weft_case_readable(live)}, 1), -EAGAIN);
        CHECK_OK(weft_close(live));
        CHECK_OK(weft_close(open_listener(networks[i], stale_path)));

        CHECK_OK(close(creat(path, 0600)));
        CHECK_EQ(weft_listen(&io, networks[i], path), -EADDRINUSE);
        CHECK_OK(unlink(path));
    }
}

static const weft_address *source_address;
static int source_use_count;

/* Replaces the C library's, to choose the source port that the kernel would choose only rarely. */
int socket(int domain, int type, int protocol)
{
    int (*real_socket)(int, int, int) = dlsym(RTLD_NEXT, "socket");
    int fd = real_socket(domain, type, protocol);
    if (source_use_count-- > 0)
        CHECK_OK(
            bind(fd, (const struct sockaddr *)&source_address->storage, source_address->length));
    return fd;
}

FIBER_TEST(dial_never_connects_a_socket_to_itself)
{
    static const char *const networks[] = {"tcp", "udp"};
    for (size_t i = 0; i < 2; i++) {
        weft_io *io = open_listener(networks[i], "127.0.0.1:0");
        char text[WEFT_ADDRESS_MAX];
        weft_address address;
        snprintf(text, sizeof text, "%s", get_local_address(io));
        CHECK(weft_local_address(io, &address) == 0 && weft_close(io) == 0);
        source_address = &address;
        source_use_count = 100;
        CHECK_EQ(weft_dial(&io, networks[i], text), -ECONNREFUSED);
        source_use_count = 1;
        if (weft_dial(&io, networks[i], text) == 0) /* as UDP does, with another port */
            CHECK(strcmp(get_local_address(io), text) != 0 && weft_close(io) == 0);
        else
            CHECK_EQ(i, 0);
        CHECK_OK(weft_close(open_listener(networks[i], text)));
    }
}

/* Replaces the C library's with one that prefers IPv6, as it does where localhost has both. */
int getaddrinfo(const char *, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    int (*real_getaddrinfo)(const char *, const char *, const struct addrinfo *,
                            struct addrinfo **) = dlsym(RTLD_NEXT, "getaddrinfo");
    CHECK_OK(real_getaddrinfo("::1", service, req, pai));
    return real_getaddrinfo("127.0.0.1", service, req, &(*pai)->ai_next);
}

FIBER_TEST(udp_dial_of_a_name_reaches_listener_on_that_name)
{
    weft_io *server = open_listener("udp", "localhost:0");
    weft_io *client;
    char address[WEFT_ADDRESS_MAX];
    snprintf(address, sizeof address, "localhost%s", strrchr(get_local_address(server), ':'));
    CHECK_OK(weft_dial(&client, "udp", address));
    snprintf(address, sizeof address, "%s", get_local_address(server));
    CHECK(strcmp(get_peer_address(client), address) == 0);
    CHECK(get_option(client, SOL_SOCKET, SO_BROADCAST));
    disconnect((connection){client, server});
}
