/* Back-end selection, and the reactor under load and at resource limits. */
#include "seccomp.h"
#include "sockets.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static void check_epoll_is_used(void)
{
    CHECK(strcmp(weft_io_backend(), "epoll") == 0);
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    disconnect(pair);
}

static int uring_error;

static void check_backend_is_rejected(void)
{
    weft_io *io;
    CHECK(!weft_io_backend());
    CHECK_EQ(weft_listen(&io, "tcp", "127.0.0.1:0"), -uring_error);
}

static void run_with_uring_denied(void)
{
    deny_system_call(SYS_io_uring_setup, uring_error);
    const char *forced = getenv("WEFT_IO");
    if (forced && strcmp(forced, "uring") == 0)
        run_body(1, false, check_backend_is_rejected);
    unsetenv("WEFT_IO");
    run_body(2, false, check_epoll_is_used);
}

TEST(denied_io_uring_falls_back_to_epoll_unless_forced)
{
    skip_without_seccomp();
    static const int errors[] = {EPERM, ENOSYS, ENOMEM, EINVAL};
    for (size_t i = 0; i < 4; i++) {
        int status;
        uring_error = errors[i];
        run_child(run_with_uring_denied, &status);
        CHECK_OK(status);
    }
}

static void run_with_invalid_backend(void)
{
    setenv("WEFT_IO", "kqueue\n", 1);
    uring_error = EINVAL;
    run_body(1, false, check_backend_is_rejected);
}

TEST(unknown_backend_is_rejected_with_its_name)
{
    int status;
    CHECK(strstr(run_child(run_with_invalid_backend, &status),
                 "WEFT_IO must be uring or epoll, not \"kqueue\\"));
    CHECK_OK(status);
}

static weft_io *listener;
static weft_barrier round_barrier;
static long client_count;

static void *run_echo_client(void *index)
{
    weft_io *io = dial_listener(listener, "tcp");
    for (size_t round = 0; round < 8; round++) {
        char message[100];
        size_t offset = (size_t)index + round;
        fill_pattern(message, sizeof message, offset);
        CHECK(weft_barrier_wait(&round_barrier, (unsigned)client_count) >= 0);
        CHECK_EQ(weft_write(io, message, sizeof message), sizeof message);
        CHECK_EQ(weft_read(io, message, sizeof message), sizeof message);
        check_pattern(message, sizeof message, offset);
    }
    CHECK_OK(weft_close(io));
    return as_pointer(1);
}

static void *serve_echoes(void *unused)
{
    for (weft_io *io; weft_accept(listener, &io) == 0;)
        CHECK_OK(weft_spawn(nullptr, echo_until_eof, io));
    return unused;
}

static long raise_descriptor_limit(long connection_count)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_max < (rlim_t)(2 * connection_count + 100))
        skip("the hard limit on descriptors is too low");
    return connection_count;
}

PARALLEL_TEST(operations_beyond_ring_capacity_complete)
{
    client_count = raise_descriptor_limit(is_instrumented() ? 300 : 5000);
    listener = open_listener("tcp", "127.0.0.1:0");
    weft_fiber *server = spawn(serve_echoes, nullptr);
    CHECK_EQ(spawn_and_sum(client_count, run_echo_client), client_count);
    weft_io_abort(listener);
    join(server);
    CHECK_OK(weft_close(listener));
}

/* Returns the number of bytes written before the peer's receive window filled. */
static void *write_until_blocked(void *io)
{
    char chunk[1000];
    size_t total = 0;
    CHECK_OK(setsockopt(weft_fd(io), SOL_SOCKET, SO_SNDBUF, &(int){8192}, sizeof(int)));
    for (ssize_t size = sizeof chunk; size == sizeof chunk; total += size > 0 ? (size_t)size : 0) {
        CHECK(total < (size_t)16 << 20);
        fill_pattern(chunk, sizeof chunk, total);
        WEFT_WITH_TIMEOUT (200 * WEFT_MS, nullptr)
            size = weft_write(io, chunk, sizeof chunk);
        weft_yield();
    }
    CHECK_OK(weft_close_write(io));
    return as_pointer((long)total);
}

static void *exchange_on_pair(void *pair)
{
    exchange_small_messages(*(connection *)pair);
    return nullptr;
}

FIBER_TEST(unread_input_uses_bounded_memory_and_causes_no_starvation)
{
    enum { MAX_CONNECTIONS = 400 };
    static connection pairs[MAX_CONNECTIONS];
    static weft_fiber *fibers[MAX_CONNECTIONS];
    long connection_count = raise_descriptor_limit(is_instrumented() ? 20 : MAX_CONNECTIONS);
    for (long i = 0; i < connection_count; i++) {
        pairs[i] = connect_tcp();
        fibers[i] = spawn(exchange_on_pair, &pairs[i]);
    }
    for (long i = 0; i < connection_count; i++)
        join(fibers[i]);
    long initial_rss = read_status_field("VmRSS:");
    for (long i = 0; i < connection_count; i++)
        fibers[i] = spawn(write_until_blocked, pairs[i].remote);
    connection active_pair = connect_tcp();
    for (long i = 0; i < connection_count; i++) {
        exchange_small_messages(active_pair);
        CHECK_OK(weft_wait(fibers[i], nullptr));
    }
    CHECK(is_instrumented() || read_status_field("VmRSS:") - initial_rss < 6 << 20);
    for (long i = 0; i < connection_count; i++) {
        CHECK_EQ(drain_pattern(pairs[i].local), join(fibers[i]));
        disconnect(pairs[i]);
    }
    disconnect(active_pair);
}

FIBER_TEST(unread_input_stays_in_the_socket)
{
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    for (int i = 0; i < 40; i++) {
        CHECK_EQ(weft_write(pair.remote, (char[1000]){0}, 1000), 1000);
        CHECK_OK(weft_sleep(WEFT_MS));
    }
    static char input[40 * 1000];
    for (ssize_t total = 0, size; total < (ssize_t)sizeof input; total += size) {
        CHECK_EQ(poll(&(struct pollfd){weft_fd(pair.local), POLLIN, 0}, 1, -1), 1);
        CHECK((size = recv(weft_fd(pair.local), input, sizeof input, 0)) > 0);
    }
    disconnect(pair);
}

static void accept_without_descriptors(void)
{
    listener = open_listener("tcp", "127.0.0.1:0");
    weft_io *client = dial_listener(listener, "tcp");
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, limit.rlim_max}));
    int last_fd = -1;
    for (int fd; (fd = dup(STDERR_FILENO)) >= 0;)
        last_fd = fd;

    /* Worker 1 has no reactor yet, and no free descriptor to create one with. */
    weft_fiber *reader = spawn_on(1, read_one_byte, client);
    weft_fiber *acceptor = spawn_on(0, accept_and_discard, listener);
    check_stays_idle();
    CHECK(!weft_done(acceptor) && !weft_done(reader));
    WEFT_WITH_TIMEOUT (5 * WEFT_MS, nullptr)
        CHECK_EQ(accept_and_discard(listener), -ETIMEDOUT);
    weft_cancel(reader);
    CHECK_EQ(join(reader), -ECANCELED);
    CHECK_OK(close(last_fd));
    CHECK_OK(join(acceptor));
    CHECK_EQ(read_one_byte(client), 0);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    disconnect((connection){listener, client});
}

static void run_without_descriptors(void)
{
    run_body(2, false, accept_without_descriptors);
}

TEST(accept_at_descriptor_limit_waits_without_spinning)
{
    if (is_under_valgrind())
        skip("valgrind enforces the limit by closing what the kernel has accepted");
    int status;
    CHECK(strstr(run_child(run_without_descriptors, &status), "ulimit -n"));
    CHECK_OK(status);
}

PARALLEL_TEST(workers_waiting_for_io_use_no_cpu)
{
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    weft_fiber *reader = spawn_parked(read_one_byte, pair.local);
    check_stays_idle();
    disconnect(pair);
    CHECK_EQ(join(reader), -EBADF);
}

static bool is_finished;

static void *yield_until_finished(void *unused)
{
    while (!LOAD(is_finished))
        weft_yield();
    return unused;
}

static void *write_until_finished(void *io)
{
    while (!LOAD(is_finished))
        CHECK_EQ(weft_write(io, "x", 1), 1);
    return nullptr;
}

static void *send_then_receive(void *chan)
{
    while (weft_chan_send(chan, nullptr) == 0 && weft_chan_recv(chan, nullptr) == 0)
        continue;
    return nullptr;
}

static void *receive_then_send(void *chan)
{
    return weft_chan_recv(chan, nullptr) == 0 ? send_then_receive(chan) : nullptr;
}

FIBER_TEST(busy_fibers_do_not_starve_timers_or_io)
{
    weft_chan *chan;
    weft_io *sink;
    CHECK_OK(weft_chan_new(&chan, 0, 0));
    CHECK_OK(weft_open(&sink, "/dev/null", O_WRONLY, 0));
    weft_fiber *busy[] = {spawn(yield_until_finished, nullptr), spawn(send_then_receive, chan),
                          spawn(receive_then_send, chan), spawn(write_until_finished, sink)};
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    disconnect(pair);
    STORE(is_finished, true);
    weft_chan_close(chan);
    for (size_t i = 0; i < 4; i++)
        join(busy[i]);
    weft_chan_free(chan);
    CHECK_OK(weft_close(sink));
}

static int connection_counts[4];

static void *count_and_echo(void *io)
{
    ADD(connection_counts[weft_worker_id()], 1);
    return echo_until_eof(io);
}

static void *connect_and_hold(void *unused)
{
    weft_io *handles[200];
    for (size_t i = 0; i < 200; i++) {
        handles[i] = dial_listener(listener, "tcp");
        send_text(handles[i], "hi");
        if (i < 100)
            expect_text(handles[i], "hi");
    }
    for (size_t i = 100; i < 200; i++)
        expect_text(handles[i], "hi");
    for (size_t i = 0; i < 200; i++)
        CHECK_OK(weft_close(handles[i]));
    return unused;
}

static uintptr_t client_thread;

static void accept_and_spawn(void)
{
    listener = open_listener("tcp", "127.0.0.1:0");
    client_thread = start_thread(connect_and_hold, nullptr);
    for (int i = 0; i < 200; i++)
        CHECK_OK(weft_spawn(nullptr, count_and_echo, accept_connection(listener)));
}

TEST(accepted_connections_are_balanced_across_workers)
{
    run_body(4, false, accept_and_spawn);
    join_thread(client_thread);
    for (int i = 0; i < 4; i++)
        CHECK(connection_counts[i] >= 45 && connection_counts[i] <= 55);
    CHECK_OK(weft_close(listener));
}
