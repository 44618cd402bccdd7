/* Servers for bench-load to drive, and round trips. A server prints its port, and never returns. */
#include "bench.h"

#include "../network/messages.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

weft_io *listen_on_loopback(char address_text[static WEFT_ADDRESS_MAX])
{
    weft_io *listener;
    weft_address address;
    REQUIRE(weft_listen(&listener, "tcp", "127.0.0.1:0") == 0);
    REQUIRE(weft_local_address(listener, &address) == 0);
    REQUIRE(weft_address_format(&address, address_text, WEFT_ADDRESS_MAX) > 0);
    return listener;
}

static double run_server(weft_fn handler)
{
    char address[WEFT_ADDRESS_MAX];
    weft_io *listener = listen_on_loopback(address);
    puts(strrchr(address, ':') + 1);
    fflush(stdout);
    for (;;) {
        weft_io *io;
        REQUIRE(weft_accept(listener, &io) == 0 && weft_spawn(nullptr, handler, io) == 0);
    }
}

static void *send_replies(void *io)
{
    char buffer[1024];
    while (weft_read(io, buffer, sizeof buffer) > 0 && weft_write(io, REPLY, sizeof REPLY - 1) > 0)
        continue;
    return to_pointer(weft_close(io));
}

static void *echo_bytes(void *io)
{
    char buffer[64 << 10];
    for (ssize_t size; (size = weft_read(io, buffer, sizeof buffer)) > 0;)
        weft_write(io, buffer, (size_t)size);
    return to_pointer(weft_close(io));
}

static void *echo_lines(void *io)
{
    char input[4096];
    char output[4096];
    size_t size = 0;
    weft_reader reader;
    weft_reader_init(&reader, io, input, sizeof input);
    for (ssize_t length;
         (length = weft_read_line(&reader, output + size, sizeof output - size)) > 0;) {
        size += (size_t)length;
        if (reader.start == reader.end || size > sizeof output / 2) {
            weft_write(io, output, size);
            size = 0;
        }
    }
    return to_pointer(weft_close(io));
}

static double bench_serve_replies(long)
{
    return run_server(send_replies);
}

static double bench_serve_echo(long)
{
    return run_server(echo_bytes);
}

static double bench_serve_lines(long)
{
    return run_server(echo_lines);
}

enum { ROUND_TRIP_COUNT = 20000 };

static void *send_pings(void *io)
{
    char byte = 'x';
    for (long i = 0; i < ROUND_TRIP_COUNT; i++)
        REQUIRE(weft_write(io, &byte, 1) == 1 && weft_read(io, &byte, 1) == 1 && byte == 'x');
    return nullptr;
}

static double time_pings(bool from_thread)
{
    char address[WEFT_ADDRESS_MAX];
    weft_io *listener = listen_on_loopback(address);
    weft_io *ends[2];
    REQUIRE(weft_dial(&ends[0], "tcp", address) == 0);
    REQUIRE(weft_accept(listener, &ends[1]) == 0 && weft_spawn(nullptr, echo_bytes, ends[1]) == 0);
    int64_t start = weft_now();
    if (from_thread)
        run_on_thread(send_pings, ends[0]);
    else
        send_pings(ends[0]);
    double ns_per_op = get_ns_per_op(start, ROUND_TRIP_COUNT);
    REQUIRE(weft_close(ends[0]) == 0 && weft_close(listener) == 0);
    return ns_per_op;
}

static double bench_socket_round_trip(long)
{
    return time_pings(false);
}

static double bench_socket_round_trip_from_thread(long)
{
    return time_pings(true);
}

static void *return_argument(void *arg)
{
    return arg;
}

static double bench_blocking_job(long count)
{
    int64_t start = weft_now();
    for (long i = 0; i < count; i++) {
        void *result;
        REQUIRE(weft_blocking(return_argument, to_pointer(i), &result) == 0 && (long)result == i);
    }
    return get_ns_per_op(start, count);
}

const workload io_workloads[] = {
    {"serve_replies", bench_serve_replies},
    {"serve_echo", bench_serve_echo},
    {"serve_lines", bench_serve_lines},
    {"socket_round_trip", bench_socket_round_trip},
    {"socket_round_trip_from_thread", bench_socket_round_trip_from_thread},
    {"blocking_job", bench_blocking_job},
    {nullptr, nullptr},
};
