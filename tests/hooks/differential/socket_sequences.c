/* Sequences that transfer data on sockets, connect and accept. */
#include "sequences.h"

#include <sys/uio.h>
#include <sys/un.h>

static struct sockaddr_in address;

static int open_socket(int family, int type)
{
    int fd = socket(family, type, 0);
    REQUIRE(fd);
    return fd;
}

static int open_bound_socket(int type)
{
    int fd = open_socket(AF_INET, type);
    address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    REQUIRE(bind(fd, (struct sockaddr *)&address, sizeof address));
    REQUIRE(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}));
    return fd;
}

static int connect_to_address(int fd)
{
    return connect(fd, (struct sockaddr *)&address, sizeof address);
}

static void *connect_peer(void *unused)
{
    usleep(2000);
    REQUIRE(connect_to_address(peer_fd = open_socket(AF_INET, SOCK_STREAM)));
    return unused;
}

static void open_tcp_pair(void)
{
    int listener = open_bound_socket(SOCK_STREAM);
    REQUIRE(listen(listener, 1));
    start_peer(connect_peer, nullptr);
    REQUIRE(local_fd = accept(listener, nullptr, nullptr));
    join_peer();
    close(listener);
}

static void set_timeout(int fd, int option, long milliseconds)
{
    REQUIRE(setsockopt(fd, SOL_SOCKET, option, &(struct timeval){0, milliseconds * 1000},
                       sizeof(struct timeval)));
}

void test_receives(void)
{
    open_tcp_pair();
    PRINT_CALL(fcntl(local_fd, F_GETFL));
    PRINT_CALL(fcntl(peer_fd, F_GETFL));
    WITH_PEER("a", PRINT_CALL(read(local_fd, buffer, sizeof buffer)));
    PRINT_CALL(read(local_fd, buffer, 0));
    WITH_PEER("bcd", PRINT_CALL(recv(local_fd, buffer, 3, MSG_WAITALL | MSG_PEEK)));
    struct iovec iov[] = {{buffer, 2}, {nullptr, 0}, {buffer + 2, 4}};
    WITH_PEER("efg", PRINT_CALL(recvmsg(local_fd, &(struct msghdr){.msg_iov = iov, .msg_iovlen = 3},
                                        MSG_WAITALL)));
    printf("%.6s\n", buffer);
    WITH_PEER("h", PRINT_CALL(readv(local_fd, iov, 3)));
    PRINT_CALL(recv(local_fd, buffer, 1, MSG_DONTWAIT));
    PRINT_CALL(recv(local_fd, buffer, 1, MSG_OOB));
    WITH_PEER("ij.", PRINT_CALL(recv(local_fd, buffer, 9, MSG_WAITALL)));
    PRINT_CALL(read(local_fd, buffer, 1));
    close(local_fd);
    PRINT_CALL(read(local_fd, buffer, 1));
    PRINT_CALL(recv(STDOUT_FILENO, buffer, 1, 0));

    open_tcp_pair();
    WITH_PEER("k!", PRINT_CALL(recv(local_fd, buffer, 9, MSG_WAITALL)));
    PRINT_CALL(read(local_fd, buffer, 1));
    PRINT_CALL(send(local_fd, "x", 1, MSG_NOSIGNAL));
    close(local_fd);
}

void test_timeouts_and_modes(void)
{
    open_unix_pair(SOCK_STREAM);
    set_timeout(local_fd, SO_RCVTIMEO, 20);
    PRINT_CALL(read(local_fd, buffer, 1));
    REQUIRE(write(peer_fd, "ab", 2));
    PRINT_CALL(recv(local_fd, buffer, 5, MSG_WAITALL));
    int duplicate = dup(local_fd);
    PRINT_CALL(read(duplicate, buffer, 1));
    set_timeout(duplicate, SO_RCVTIMEO, 0);
    WITH_PEER("c", PRINT_CALL(read(local_fd, buffer, 1)));
    REQUIRE(fcntl(duplicate, F_SETFL, O_NONBLOCK));
    PRINT_CALL(read(local_fd, buffer, 1));
    PRINT_CALL(write(local_fd, large_data, sizeof large_data) < (long)sizeof large_data);
    PRINT_CALL(write(local_fd, large_data, sizeof large_data));
    REQUIRE(fcntl(duplicate, F_SETFL, 0));
    set_timeout(local_fd, SO_SNDTIMEO, 20);
    PRINT_CALL(write(local_fd, large_data, sizeof large_data));
    close(duplicate), close(local_fd), close(peer_fd);

    open_unix_pair(SOCK_STREAM); /* reuses the descriptor numbers, with default settings */
    PRINT_CALL(fcntl(local_fd, F_GETFL));
    WITH_PEER("d", PRINT_CALL(read(local_fd, buffer, 1)));
    set_timeout(local_fd, SO_SNDTIMEO, 20);
    long sent_size = write(local_fd, large_data, sizeof large_data);
    PRINT_CALL(sent_size > 0 && sent_size < (long)sizeof large_data);
    close(local_fd), close(peer_fd);
}

void test_sends(void)
{
    for (size_t i = 0; i < sizeof large_data; i++)
        large_data[i] = (char)(i * 7 + i / 251);
    open_unix_pair(SOCK_STREAM);
    WITH_PEER("<", PRINT_CALL(write(local_fd, large_data, sizeof large_data)));
    struct iovec iov[] = {{large_data, 5},
                          {nullptr, 0},
                          {large_data + 5, 1 << 20},
                          {large_data + 5 + (1 << 20), (2 << 20) - 5}};
    WITH_PEER("<", PRINT_CALL(writev(local_fd, iov, 4)));
    PRINT_CALL(writev(local_fd, iov, 0));
    install_counting_handler(SIGPIPE);
    close(peer_fd);
    PRINT_CALL(write(local_fd, "x", 1));
    PRINT_CALL(signal_count);
    close(local_fd);
}

static void *shut_down_local_socket(void *unused)
{
    usleep(2000);
    shutdown(local_fd, SHUT_RD); /* on an unconnected socket it fails, but takes effect */
    return unused;
}

static void test_datagram_shutdown(void)
{
    start_peer(shut_down_local_socket, nullptr);
    PRINT_CALL(recv(local_fd, buffer, 9, 0));
    join_peer();
    PRINT_CALL(read(local_fd, buffer, 9));
    PRINT_CALL(recv(local_fd, buffer, 9, MSG_DONTWAIT));
    struct sockaddr_storage sender;
    struct msghdr message = {&sender, sizeof sender, .msg_iov = &(struct iovec){buffer, 9},
                             .msg_iovlen = 1, .msg_flags = -1};
    PRINT_CALL(recvmsg(local_fd, &message, 0));
    printf("%u %d\n", message.msg_namelen, message.msg_flags);
    REQUIRE(fcntl(local_fd, F_SETFL, O_NONBLOCK));
    PRINT_CALL(read(local_fd, buffer, 9));
    close(local_fd), close(peer_fd);
}

void test_datagrams(void)
{
    local_fd = open_bound_socket(SOCK_DGRAM);
    REQUIRE(connect_to_address(peer_fd = open_socket(AF_INET, SOCK_DGRAM)));
    struct sockaddr_in from;
    socklen_t length = sizeof from + 8;
    struct sockaddr_storage address_storage;
    WITH_PEER("a", PRINT_CALL(recvfrom(local_fd, buffer, 9, MSG_WAITALL,
                                       (struct sockaddr *)&address_storage, &length)));
    PRINT_CALL(length);
    PRINT_CALL(write(peer_fd, "", 0));
    PRINT_CALL(read(local_fd, buffer, 9));
    PRINT_CALL(sendto(local_fd, "long", 4, 0, (struct sockaddr *)&address, sizeof address));
    struct iovec iov = {buffer, 2};
    struct mmsghdr messages[3] = {0};
    for (int i = 0; i < 3; i++)
        messages[i].msg_hdr = (struct msghdr){.msg_iov = &iov, .msg_iovlen = 1};
    WITH_PEER("bc", PRINT_CALL(recvmmsg(local_fd, messages, 3, 0, nullptr)));
    printf("%u %d %u\n", messages[0].msg_len, messages[0].msg_hdr.msg_flags, messages[2].msg_len);
    PRINT_CALL(sendmmsg(peer_fd, messages, 2, 0));
    PRINT_CALL(recvmmsg(local_fd, messages, 3, MSG_WAITFORONE, nullptr));
    test_datagram_shutdown();
    open_unix_pair(SOCK_DGRAM);
    test_datagram_shutdown();
}

void test_connects(void)
{
    int listener = open_bound_socket(SOCK_STREAM);
    local_fd = open_socket(AF_INET, SOCK_STREAM);
    PRINT_CALL(accept(listener, nullptr, nullptr));
    PRINT_CALL(connect_to_address(local_fd));
    REQUIRE(listen(listener, 0));
    set_timeout(listener, SO_RCVTIMEO, 20);
    PRINT_CALL(accept(listener, nullptr, nullptr));
    PRINT_CALL(connect_to_address(local_fd));
    PRINT_CALL(connect_to_address(local_fd));
    PRINT_CALL(fcntl(local_fd, F_GETFL));
    int blocked_fd = open_socket(AF_INET, SOCK_STREAM); /* the accept queue is full */
    set_timeout(blocked_fd, SO_SNDTIMEO, 20);
    PRINT_CALL(connect_to_address(blocked_fd));
    PRINT_CALL(connect_to_address(blocked_fd));
    socklen_t length = sizeof address;
    peer_fd = accept4(listener, (struct sockaddr *)&address, &length, SOCK_NONBLOCK);
    PRINT_CALL(fcntl(peer_fd, F_GETFL));
    PRINT_CALL(length);
    close(blocked_fd), close(listener), close(local_fd), close(peer_fd);

    struct sockaddr_un name = {AF_UNIX, {0}};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "weft-test-%d", getpid());
    REQUIRE(
        bind(listener = open_socket(AF_UNIX, SOCK_STREAM), (struct sockaddr *)&name, sizeof name));
    REQUIRE(listen(listener, 0));
    PRINT_CALL(connect(local_fd = open_socket(AF_UNIX, SOCK_STREAM), (struct sockaddr *)&name,
                       sizeof name));
    set_timeout(peer_fd = open_socket(AF_UNIX, SOCK_STREAM), SO_SNDTIMEO, 20);
    PRINT_CALL(connect(peer_fd, (struct sockaddr *)&name, sizeof name));
    close(listener), close(local_fd), close(peer_fd);
}
