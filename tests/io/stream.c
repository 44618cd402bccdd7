/* Stream and datagram sockets: transfers, end of file and resets. */
#include "sockets.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

static void check_transfer_and_half_close(const char *network, const char *address)
{
    connection pair = connect_pair(network, address);
    weft_fiber *reader = spawn_parked(read_one_byte, pair.local);
    send_text(pair.remote, "xhello");
    CHECK_EQ(join(reader), 1);
    CHECK_OK(weft_close_write(pair.remote));
    expect_text(pair.local, "hello");
    CHECK_EQ(read_one_byte(pair.local), 0);
    CHECK_EQ(read_one_byte(pair.local), 0);
    send_text(pair.local, "still open");
    expect_text(pair.remote, "still open");
    CHECK_EQ(weft_write(pair.remote, "x", 1), -EPIPE);
    disconnect(pair);
}

PARALLEL_TEST(tcp_transfers_data_and_half_closes)
{
    check_transfer_and_half_close("tcp", "127.0.0.1:0");
}

FIBER_TEST(tcp_works_over_ipv6)
{
    skip_without_ipv6();
    check_transfer_and_half_close("tcp6", "[::1]:0");
}

FIBER_TEST(unix_sockets_work_by_path_and_by_abstract_name)
{
    char name[32];
    snprintf(name, sizeof name, "@weft-test-%d", getpid());
    check_transfer_and_half_close("unix", name);
    check_transfer_and_half_close("unix", get_temporary_path("socket"));
    CHECK(access(get_temporary_path("socket"), F_OK) != 0);
}

FIBER_TEST(closing_unix_listener_keeps_replaced_path)
{
    weft_io *first = open_listener("unix", get_temporary_path("socket"));
    weft_io *second;
    CHECK_EQ(weft_listen(&second, "unix", get_temporary_path("socket")), -EADDRINUSE);
    CHECK_OK(unlink(get_temporary_path("socket")));
    second = open_listener("unix", get_temporary_path("socket"));
    CHECK_OK(weft_close(first));
    CHECK_OK(weft_close(dial_listener(second, "unix")));
    CHECK_OK(weft_close(second));
}

static int get_socket_option(weft_io *io, int level, int name)
{
    int value = -1;
    CHECK_OK(getsockopt(weft_fd(io), level, name, &value, &(socklen_t){sizeof value}));
    return value;
}

FIBER_TEST(sockets_have_tcp_nodelay_and_cloexec)
{
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    weft_io *handles[] = {listener, dial_listener(listener, "tcp"), accept_connection(listener)};
    char address[WEFT_ADDRESS_MAX];
    snprintf(address, sizeof address, "%s", get_local_address(handles[1]));
    CHECK(strcmp(get_peer_address(handles[2]), address) == 0);
    for (size_t i = 0; i < 3; i++) {
        CHECK_EQ(get_socket_option(handles[i], IPPROTO_TCP, TCP_NODELAY), 1);
        CHECK_EQ(fcntl(weft_fd(handles[i]), F_GETFD), FD_CLOEXEC);
        CHECK_OK(weft_close(handles[i]));
    }
}

FIBER_TEST(all_descriptors_have_cloexec)
{
    bool inherited[256];
    for (int fd = 0; fd < 256; fd++)
        inherited[fd] = fcntl(fd, F_GETFD) == 0;
    weft_io *handles[5];
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    CHECK_OK(weft_pipe(&handles[0], &handles[1]));
    CHECK_OK(weft_open(&handles[2], get_temporary_path("file"), O_CREAT | O_WRONLY, 0600));
    CHECK_OK(weft_open(&handles[3], get_temporary_path("file"), O_RDONLY, 0));
    CHECK_OK(weft_signals_open(&handles[4], (int[]){SIGUSR1}, 1));
    for (int fd = 0; fd < 256; fd++)
        CHECK_EQ(fcntl(fd, F_GETFD) == 0, inherited[fd]);
    for (size_t i = 0; i < 5; i++)
        CHECK_OK(weft_close(handles[i]));
    disconnect(pair);
}

enum { LARGE_SIZE = 12 << 20 };

static void *write_large_buffer(void *io)
{
    char *buffer = malloc(LARGE_SIZE);
    CHECK(buffer);
    fill_pattern(buffer, LARGE_SIZE, 0);
    CHECK_EQ(weft_write(io, buffer, LARGE_SIZE), LARGE_SIZE);
    CHECK_OK(weft_close_write(io));
    free(buffer);
    return nullptr;
}

PARALLEL_TEST(handle_supports_concurrent_reader_and_writer)
{
    connection pair = connect_tcp();
    weft_fiber *fibers[] = {spawn(write_large_buffer, pair.local), spawn(drain_pattern, pair.local),
                            spawn(echo_until_eof, pair.remote)};
    join(fibers[0]);
    CHECK_EQ(join(fibers[1]), LARGE_SIZE);
    join(fibers[2]);
    CHECK_OK(weft_close(pair.local));
}

FIBER_TEST(writev_sends_more_than_iov_max_buffers)
{
    enum { IOV_COUNT = 3 * IOV_MAX };
    static struct iovec iov[IOV_COUNT];
    static char buffer[IOV_COUNT * 4000];
    fill_pattern(buffer, sizeof buffer, 0);
    uint32_t random = 1;
    size_t total = 0;
    for (size_t i = 0; i < IOV_COUNT; total += iov[i++].iov_len)
        iov[i] = (struct iovec){buffer + total,
                                i < IOV_MAX + 5 || i % 7 == 0 ? 0 : next_random(&random) % 4000};
    connection pair = connect_pair("unix", get_temporary_path("socket"));
    weft_fiber *reader = spawn(drain_pattern, pair.remote);
    CHECK_EQ(weft_writev(pair.local, iov, IOV_COUNT), total);
    CHECK_OK(weft_close_write(pair.local));
    CHECK_EQ(join(reader), total);
    disconnect(pair);
}

FIBER_TEST(readv_fills_buffers_in_order)
{
    connection pair = connect_tcp();
    for (int has_read_ahead = 0; has_read_ahead < 2; has_read_ahead++) {
        char head[3] = "";
        char tail[8] = "";
        send_text(pair.remote, "abcdef");
        CHECK_EQ(weft_readv(pair.local, (struct iovec[]){{head, 2}, {nullptr, 0}, {tail, 7}}, 3),
                 6);
        CHECK(strcmp(head, "ab") == 0 && strcmp(tail, "cdef") == 0);
        exchange_small_messages(pair);
    }
    disconnect(pair);
}

/* Sizes below and above that of a provided buffer, 1968 bytes, start and stop read-ahead. */
static void *write_in_bursts(void *io)
{
    static const size_t sizes[] = {1, 30, 700, 1968, 1969, 9000};
    char buffer[9000];
    uint32_t random = 7;
    size_t total = 0;
    for (long i = 0; i < scale_count(6000); i++) {
        size_t size = sizes[next_random(&random) % (i % 200 < 150 ? 3 : 6)];
        fill_pattern(buffer, size, total);
        CHECK_EQ(weft_write(io, buffer, size), size);
        total += size;
        if (i % 3)
            CHECK_OK(weft_sleep(WEFT_US));
    }
    CHECK_OK(weft_close_write(io));
    return as_pointer((long)total);
}

static struct {
    weft_io *io;
    size_t offset;
    bool reached_eof;
} shared_stream;

static void *read_repeatedly(void *read_count)
{
    char buffer[3000];
    for (long i = 0; i < (long)read_count && !shared_stream.reached_eof; i++) {
        ssize_t size = weft_read(shared_stream.io, buffer, i % 5 ? sizeof buffer : 10);
        CHECK(size >= 0);
        check_pattern(buffer, (size_t)size, shared_stream.offset);
        shared_stream.offset += (size_t)size;
        shared_stream.reached_eof = size == 0;
    }
    return nullptr;
}

static void *read_on_thread(void *read_count)
{
    return as_pointer(join_thread(start_thread(read_repeatedly, read_count)));
}

PARALLEL_TEST(stream_order_is_preserved_when_reader_changes_thread)
{
    connection pair = connect_tcp();
    shared_stream.io = pair.local;
    shared_stream.offset = shared_stream.reached_eof = 0;
    weft_fiber *writer = spawn(write_in_bursts, pair.remote);
    unsigned worker_count = weft_sched_workers(weft_sched_self());
    for (uint32_t random = 3; !shared_stream.reached_eof;) {
        void *read_count = as_pointer(next_random(&random) % 90);
        if (next_random(&random) % 4)
            join(spawn_on(next_random(&random) % worker_count, read_repeatedly, read_count));
        else
            CHECK_OK(weft_blocking(read_on_thread, read_count, nullptr));
    }
    CHECK_EQ(shared_stream.offset, join(writer));
    disconnect(pair);
}

FIBER_TEST(eof_is_reported_when_it_arrives_with_data)
{
    for (int has_read_ahead = 0; has_read_ahead < 2; has_read_ahead++) {
        connection pair = connect_tcp();
        if (has_read_ahead)
            exchange_small_messages(pair);
        weft_fiber *reader = spawn_parked(drain_pattern, pair.local);
        CHECK_EQ(weft_write(pair.remote, "\0\1\2", 3), 3);
        CHECK_OK(weft_close_write(pair.remote));
        CHECK_EQ(join(reader), 3);
        disconnect(pair);
    }
}

static void *write_until_failure(void *io)
{
    static const char zeros[1 << 20];
    ssize_t result;
    while ((result = weft_write(io, zeros, sizeof zeros)) > 0)
        continue;
    return as_pointer(result);
}

PARALLEL_TEST(reset_during_write_fails_without_sigpipe)
{
    connection pair = connect_tcp();
    weft_fiber *writer = spawn_parked(write_until_failure, pair.local);
    close_with_reset(pair.remote);
    long error = join(writer);
    CHECK(error == -ECONNRESET || error == -EPIPE);
    CHECK_EQ(weft_write(pair.local, "x", 1), -EPIPE);
    CHECK_OK(weft_close(pair.local));
}

FIBER_TEST(reset_is_reported_after_preceding_data)
{
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    send_text(pair.remote, "last");
    CHECK_OK(weft_sleep(WEFT_MS));
    close_with_reset(pair.remote);
    CHECK_OK(weft_sleep(WEFT_MS));
    expect_text(pair.local, "last");
    CHECK_EQ(read_one_byte(pair.local), -ECONNRESET);
    CHECK_OK(weft_close(pair.local));
}

FIBER_TEST(invalid_arguments_are_rejected)
{
    connection pair = connect_tcp();
    weft_io *io;
    char byte;
    CHECK_EQ(weft_read(nullptr, &byte, 1), -EINVAL);
    CHECK_EQ(weft_read(pair.local, nullptr, 1), -EINVAL);
    CHECK_EQ(weft_write(pair.local, &byte, SIZE_MAX), -EINVAL);
    CHECK_EQ(weft_writev(pair.local, nullptr, 1), -EINVAL);
    CHECK_EQ(weft_readv(pair.local, (struct iovec[]){{&byte, SIZE_MAX}, {&byte, 2}}, 2), -EINVAL);
    CHECK_EQ(weft_read(pair.local, &byte, 0), 0);
    CHECK_EQ(weft_writev(pair.local, nullptr, 0), 0);
    CHECK_EQ(weft_accept(pair.local, &io), -EINVAL);
    CHECK_EQ(weft_pread(pair.local, &byte, 1, 0), -ESPIPE);
    CHECK_EQ(weft_adopt(&io, -1), -EBADF);
    CHECK_EQ(weft_dial(nullptr, "tcp", "127.0.0.1:1"), -EINVAL);
    CHECK_EQ(weft_blocking(nullptr, nullptr, nullptr), -EINVAL);
    CHECK_OK(weft_close(nullptr));
    disconnect(pair);
}

static void exchange_datagrams(const char *network, const char *first, const char *second)
{
    weft_io *server = open_listener(network, first);
    weft_io *client = open_listener(network, second);
    weft_address to;
    weft_address from;
    char text[WEFT_ADDRESS_MAX] = "";
    CHECK_OK(weft_local_address(server, &to));
    weft_fiber *reader = spawn_parked(read_one_byte, server);
    CHECK_EQ(weft_sendto(client, "too long", 8, &to), 8);
    CHECK_EQ(join(reader), 1);
    CHECK_EQ(weft_sendto(client, "", 0, &to), 0);
    CHECK_EQ(weft_sendto(client, "ping", 4, &to), 4);
    CHECK_EQ(weft_recvfrom(server, text, sizeof text, nullptr), 0);
    CHECK_EQ(weft_recvfrom(server, text, sizeof text, &from), 4);
    CHECK(strcmp(text, "ping") == 0);
    CHECK(weft_address_format(&from, text, sizeof text) > 0 &&
          strcmp(text, get_local_address(client)) == 0);
    CHECK_EQ(weft_sendto(server, "pong", 4, &from), 4);
    expect_text(client, "pong");

    weft_io *connected = dial_listener(server, network);
    CHECK_EQ(weft_writev(connected, (struct iovec[]){{"on", 2}, {"e", 1}}, 2), 3);
    CHECK_EQ(weft_read(server, text, sizeof text), 3);
    CHECK_OK(weft_close(connected));
    disconnect((connection){server, client});
}

PARALLEL_TEST(datagrams_preserve_boundaries_and_source_address)
{
    exchange_datagrams("udp", "127.0.0.1:0", "127.0.0.1:0");
    exchange_datagrams("unixgram", get_temporary_path("a"), get_temporary_path("b"));
}

FIBER_TEST(datagrams_work_over_ipv6)
{
    skip_without_ipv6();
    exchange_datagrams("udp6", "[::1]:0", "[::1]:0");
}

FIBER_TEST(oversized_or_refused_datagram_returns_error)
{
    static const char large[70000];
    weft_io *server = open_listener("udp", "127.0.0.1:0");
    weft_io *client = dial_listener(server, "udp");
    CHECK_EQ(weft_write(client, large, sizeof large), -EMSGSIZE);
    CHECK_OK(weft_close(server));
    weft_fiber *reader = spawn_parked(read_one_byte, client);
    send_text(client, "anyone?");
    CHECK_EQ(join(reader), -ECONNREFUSED);
    CHECK_OK(weft_close(client));
}
