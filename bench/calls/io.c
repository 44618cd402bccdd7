/* Handles, sockets, files and processes. */
#include "calls.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static weft_io *listen_on_loopback(const char *network, char text[WEFT_ADDRESS_MAX])
{
    weft_io *listener;
    weft_address address;
    REQUIRE(weft_listen(&listener, network, "127.0.0.1:0") == 0);
    REQUIRE(weft_local_address(listener, &address) == 0);
    REQUIRE(weft_address_format(&address, text, WEFT_ADDRESS_MAX) > 0);
    return listener;
}

void connect_pair(weft_io *ends[2])
{
    char text[WEFT_ADDRESS_MAX];
    weft_io *listener = listen_on_loopback("tcp", text);
    REQUIRE(weft_dial(&ends[0], "tcp", text) == 0 && weft_accept(listener, &ends[1]) == 0);
    REQUIRE(weft_close(listener) == 0);
}

void close_pair(weft_io *ends[2])
{
    REQUIRE(weft_close(ends[0]) == 0 && weft_close(ends[1]) == 0);
}

PROBE(connect, "listen local_address dial accept close_write close", ANY_CALLER)
{
    EACH_ROUND {
        weft_io *ends[2];
        connect_pair(ends);
        REQUIRE(weft_close_write(ends[0]) == 0);
        close_pair(ends);
    }
}

static void stream_items(long round_count, size_t size)
{
    weft_io *ends[2];
    char item[4096] = {1};
    connect_pair(ends);
    EACH_ROUND
        REQUIRE(weft_write(ends[0], item, size) == (ssize_t)size &&
                weft_read(ends[1], item, size) == (ssize_t)size);
    close_pair(ends);
}

PROBE(tcp_8, "write read: 8 B of TCP", ANY_CALLER)
{
    stream_items(round_count, 8);
}

PROBE(tcp_4096, "write read: 4096 B of TCP", ANY_CALLER)
{
    stream_items(round_count, 4096);
}

PROBE(pipe, "writev readv: 8 B through a pipe", ANY_CALLER)
{
    weft_io *ends[2];
    REQUIRE(weft_pipe(&ends[0], &ends[1]) == 0);
    EACH_ROUND {
        struct iovec iov = {&round, sizeof round};
        REQUIRE(weft_writev(ends[1], &iov, 1) > 0 && weft_readv(ends[0], &iov, 1) > 0);
    }
    close_pair(ends);
}

PROBE(pipe_lifecycle, "pipe io_abort close", ANY_CALLER)
{
    EACH_ROUND {
        weft_io *ends[2];
        REQUIRE(weft_pipe(&ends[0], &ends[1]) == 0);
        weft_io_abort(ends[0]);
        close_pair(ends);
    }
}

PROBE(adopt, "adopt fd close", ANY_CALLER)
{
    EACH_ROUND {
        weft_io *io;
        int fd = socket(AF_UNIX, SOCK_STREAM, 0);
        REQUIRE(weft_adopt(&io, fd) == 0 && weft_fd(io) == fd && weft_close(io) == 0);
    }
}

PROBE(backend, "io_backend", ANY_CALLER)
{
    EACH_ROUND
        REQUIRE(weft_io_backend());
}

PROBE(readiness, "poll case_readable select", ANY_CALLER)
{
    weft_io *ends[2];
    REQUIRE(weft_pipe(&ends[0], &ends[1]) == 0 && weft_write(ends[1], "x", 1) == 1);
    EACH_ROUND {
        weft_case readable = weft_case_readable(ends[0]);
        REQUIRE(weft_poll(&(struct pollfd){weft_fd(ends[0]), POLLIN, 0}, 1) == 1);
        REQUIRE(weft_select(&readable, 1) == 0);
    }
    close_pair(ends);
}

PROBE(udp, "sendto recvfrom: 8 B", ANY_CALLER)
{
    char text[WEFT_ADDRESS_MAX];
    weft_io *io = listen_on_loopback("udp", text);
    weft_address local_address;
    REQUIRE(weft_local_address(io, &local_address) == 0);
    EACH_ROUND
        REQUIRE(weft_sendto(io, &round, sizeof round, &local_address) > 0 &&
                weft_recvfrom(io, &round, sizeof round, &local_address) > 0);
    REQUIRE(weft_close(io) == 0);
}

PROBE(peer, "peer_address", ANY_CALLER)
{
    weft_io *ends[2];
    connect_pair(ends);
    EACH_ROUND
        REQUIRE(weft_peer_address(ends[0], &(weft_address){0}) == 0);
    close_pair(ends);
}

PROBE(address, "resolve address_format address_port: an IP address", ANY_CALLER)
{
    EACH_ROUND {
        weft_address address;
        char text[WEFT_ADDRESS_MAX];
        REQUIRE(weft_resolve(&address, 1, "tcp", "127.0.0.1:80") == 1);
        REQUIRE(weft_address_format(&address, text, sizeof text) > 0);
        REQUIRE(weft_address_port(&address) == 80);
    }
}

PROBE(blocking, "blocking", SINGLE_CALLER_ONLY)
{
    EACH_ROUND
        REQUIRE(weft_blocking(return_argument, nullptr, nullptr) == 0);
}

PROBE(pool_metrics, "get_pool_metrics", SINGLE_CALLER_ONLY)
{
    EACH_ROUND {
        weft_pool_metrics metrics;
        REQUIRE(weft_get_pool_metrics(WEFT_USER_POOL, &metrics) == 0 && !metrics.queue_length);
    }
}

enum { BLOCK_SIZE = 4096 };

/* Returns an unnamed temporary file of 16-byte lines. */
static weft_io *create_temporary_file(void)
{
    char text[BLOCK_SIZE];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = i % 16 == 15 ? '\n' : 'x';
    weft_io *file;
    REQUIRE(weft_open(&file, data_directory, O_RDWR | O_TMPFILE, 0600) == 0);
    REQUIRE(weft_pwrite(file, text, sizeof text, 0) == sizeof text);
    return file;
}

PROBE(open, "open open_beneath close", ANY_CALLER)
{
    EACH_ROUND {
        weft_io *opened[2];
        REQUIRE(weft_open(&opened[0], data_directory, O_RDONLY, 0) == 0);
        REQUIRE(weft_open_beneath(&opened[1], opened[0], "cert.pem", O_RDONLY, 0) == 0);
        close_pair(opened);
    }
}

PROBE(pread, "pread: 4096 B, cached", ANY_CALLER)
{
    char block[BLOCK_SIZE];
    weft_io *file = create_temporary_file();
    EACH_ROUND
        REQUIRE(weft_pread(file, block, BLOCK_SIZE, 0) == BLOCK_SIZE);
    REQUIRE(weft_close(file) == 0);
}

PROBE(pwrite, "pwrite: 4096 B, cached", SINGLE_CALLER_ONLY)
{
    char block[BLOCK_SIZE] = {0};
    weft_io *file = create_temporary_file();
    EACH_ROUND
        REQUIRE(weft_pwrite(file, block, BLOCK_SIZE, 0) == BLOCK_SIZE);
    REQUIRE(weft_close(file) == 0);
}

PROBE(fsync, "fsync: no dirty data", SINGLE_CALLER_ONLY)
{
    weft_io *file = create_temporary_file();
    EACH_ROUND
        REQUIRE(weft_fsync(file) == 0);
    REQUIRE(weft_close(file) == 0);
}

PROBE(sendfile, "sendfile reader_init read_line read_exactly read_some: 256 lines", ANY_CALLER)
{
    char buffer[BLOCK_SIZE];
    char line[32];
    weft_io *ends[2];
    weft_io *file = create_temporary_file();
    connect_pair(ends);
    EACH_ROUND {
        weft_reader reader;
        weft_reader_init(&reader, ends[1], buffer, sizeof buffer);
        REQUIRE(weft_sendfile(ends[0], file, 0, BLOCK_SIZE) == BLOCK_SIZE);
        for (int i = 2; i < BLOCK_SIZE / 16; i++)
            REQUIRE(weft_read_line(&reader, line, sizeof line) == 16);
        REQUIRE(weft_read_exactly(&reader, line, 16) == 16);
        REQUIRE(weft_read_some(&reader, line, sizeof line) == 16);
    }
    close_pair(ends);
    REQUIRE(weft_close(file) == 0);
}

PROBE(signal, "signals_open signal_wait close", SINGLE_CALLER_ONLY)
{
    EACH_ROUND {
        weft_io *signals;
        REQUIRE(weft_signals_open(&signals, &(int){SIGUSR1}, 1) == 0 && raise(SIGUSR1) == 0);
        REQUIRE(weft_signal_wait(signals) == SIGUSR1 && weft_close(signals) == 0);
    }
}

PROBE(process, "child_wait: with the spawn of `true`", SINGLE_CALLER_ONLY)
{
    EACH_ROUND {
        pid_t child;
        int status;
        char *arguments[] = {"true", nullptr};
        REQUIRE(posix_spawnp(&child, *arguments, nullptr, nullptr, arguments, nullptr) == 0);
        REQUIRE(weft_child_wait(child, &status) == 0 && status == 0);
    }
}
