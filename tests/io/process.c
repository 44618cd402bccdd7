/* Pipes, terminals, adopted descriptors, signals and children. */
#include "sockets.h"

#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static bool is_blocking(int fd)
{
    return !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static void stream_and_close(weft_io *read_end, weft_io *write_end)
{
    static char buffer[1 << 20];
    fill_pattern(buffer, sizeof buffer, 0);
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(read_one_byte(read_end), -ETIMEDOUT);
    weft_fiber *reader = spawn(drain_pattern, read_end);
    CHECK_EQ(weft_write(write_end, buffer, sizeof buffer), sizeof buffer);
    CHECK_OK(weft_close(write_end));
    CHECK_EQ(join(reader), sizeof buffer);
    CHECK_OK(weft_close(read_end));
}

PARALLEL_TEST(pipe_transfers_stream)
{
    connection pipe;
    CHECK_OK(weft_pipe(&pipe.local, &pipe.remote));
    stream_and_close(pipe.local, pipe.remote);
}

static void *write_one_megabyte(void *io)
{
    static const char zeros[1 << 20];
    return as_pointer(weft_write(io, zeros, sizeof zeros));
}

FIBER_TEST(broken_pipe_fails_without_sigpipe)
{
    connection pipe;
    CHECK_OK(weft_pipe(&pipe.local, &pipe.remote));
    weft_fiber *writer = spawn_parked(write_one_megabyte, pipe.remote);
    CHECK_OK(weft_close(pipe.local));
    long written = join(writer);
    CHECK(written > 0 && written < 1 << 20);
    CHECK_EQ(weft_write(pipe.remote, "x", 1), -EPIPE);
    sigset_t set;
    CHECK(sigpending(&set) == 0 && !sigismember(&set, SIGPIPE));
    CHECK(sigprocmask(SIG_BLOCK, nullptr, &set) == 0 && !sigismember(&set, SIGPIPE));
    CHECK_OK(weft_close(pipe.remote));
}

FIBER_TEST(adopted_pipe_and_socket_keep_blocking_mode)
{
    int descriptor_count = count_descriptors();
    for (int use_sockets = 0; use_sockets < 2; use_sockets++) {
        int fds[2];
        CHECK_OK(use_sockets ? socketpair(AF_UNIX, SOCK_STREAM, 0, fds) : pipe(fds));
        connection pair = {adopt_descriptor(fds[0]), adopt_descriptor(fds[1])};
        CHECK_EQ(weft_fd(pair.local), fds[0]);
        exchange_small_messages(pair);
        CHECK(is_blocking(fds[0]) && is_blocking(fds[1]));

        send_text(pair.remote, "not ahead");
        expect_text(pair.local, "not ");
        CHECK_OK(weft_sleep(WEFT_MS));
        char remainder[8];
        CHECK_EQ(read(fds[0], remainder, sizeof remainder), 5);
        stream_and_close(pair.local, pair.remote);
    }
    CHECK_EQ(count_descriptors(), descriptor_count);
}

FIBER_TEST(adopted_pipe_keeps_blocking_mode_when_reopen_fails)
{
    int fds[2];
    struct rlimit limit;
    CHECK(weft_io_backend() && pipe(fds) == 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)fds[1] + 1, limit.rlim_max}));
    connection pair = {adopt_descriptor(fds[0]), adopt_descriptor(fds[1])};
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK(is_blocking(fds[0]) && is_blocking(fds[1]));
    stream_and_close(pair.local, pair.remote);
}

FIBER_TEST(adopted_terminal_keeps_blocking_mode)
{
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0)
        skip("this machine has no pseudo-terminals");
    CHECK(grantpt(master) == 0 && unlockpt(master) == 0);
    int shell_fd = open(ptsname(master), O_RDWR | O_NOCTTY);
    CHECK(shell_fd >= 0);
    CHECK_EQ(dup2(shell_fd, STDIN_FILENO), STDIN_FILENO);
    connection terminal = {adopt_descriptor(STDIN_FILENO), adopt_descriptor(master)};
    weft_fiber *reader = spawn_parked(read_one_byte, terminal.local);
    CHECK(is_blocking(shell_fd));
    send_text(terminal.remote, "typed\n");
    CHECK_EQ(join(reader), 1);
    expect_text(terminal.local, "yped\n");
    send_text(terminal.local, "shown");
    expect_text(terminal.remote, "typed\r\nshown");
    CHECK_OK(weft_close(terminal.local));
    CHECK(is_blocking(shell_fd) && close(shell_fd) == 0);
    CHECK_OK(weft_close(terminal.remote));
}

static void *read_counter(void *io)
{
    uint64_t count;
    CHECK_EQ(weft_read(io, &count, sizeof count), sizeof count);
    return as_pointer((long)count);
}

FIBER_TEST(close_restores_blocking_mode_of_adopted_eventfd)
{
    int fd = eventfd(0, 0);
    weft_io *io = adopt_descriptor(dup(fd));
    weft_fiber *reader = spawn_parked(read_counter, io);
    CHECK_OK(eventfd_write(fd, 42));
    CHECK_EQ(join(reader), 42);
    CHECK(weft_close(io) == 0 && is_blocking(fd));
}

FIBER_TEST(accept_on_adopted_listener_does_not_block_worker)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    CHECK(fd >= 0);
    CHECK(bind(fd, (struct sockaddr *)&loopback, sizeof loopback) == 0 && listen(fd, 8) == 0);
    weft_io *listener = adopt_descriptor(fd);
    weft_fiber *acceptor = spawn_parked(accept_and_discard, listener);
    CHECK_OK(weft_close(dial_listener(listener, "tcp")));
    CHECK_OK(join(acceptor));
    CHECK_OK(weft_close(listener));
}

static void *open_and_write(void *path)
{
    weft_io *io;
    CHECK_OK(weft_open(&io, path, O_WRONLY, 0));
    send_text(io, "x");
    return as_pointer(weft_close(io));
}

FIBER_TEST(fifo_ends_wait_for_each_other)
{
    const char *path = get_temporary_path("fifo");
    CHECK_OK(mkfifo(path, 0600));
    weft_io *io;
    WEFT_WITH_TIMEOUT (5 * WEFT_MS, nullptr)
        CHECK_EQ(weft_open(&io, path, O_WRONLY, 0), -ETIMEDOUT);
    CHECK_EQ(weft_open(&io, path, O_WRONLY | O_NONBLOCK, 0), -ENXIO);
    for (int writer_first = 0; writer_first < 2; writer_first++) {
        weft_fiber *writer = writer_first ? spawn_parked(open_and_write, (void *)path) : nullptr;
        CHECK_OK(weft_open(&io, path, O_RDONLY, 0));
        weft_fiber *reader = spawn(read_one_byte, io);
        CHECK_OK(join(writer ? writer : spawn(open_and_write, (void *)path)));
        CHECK_EQ(join(reader), 1);
        CHECK_EQ(read_one_byte(io), 0);
        CHECK_OK(weft_close(io));
    }
}

static weft_io *open_signals(int first, int second)
{
    weft_io *io;
    CHECK_OK(weft_signals_open(&io, (int[]){first, second}, 2));
    return io;
}

static void *wait_for_signal(void *io)
{
    return as_pointer(weft_signal_wait(io));
}

static int handler_call_count;

static void count_signal(int number)
{
    (void)number;
    ADD(handler_call_count, 1);
}

PARALLEL_TEST(signal_reaches_every_handle_and_close_restores_action)
{
    STORE(handler_call_count, 0);
    signal(SIGUSR1, count_signal);
    weft_io *both_signals = open_signals(SIGUSR1, SIGUSR2);
    weft_io *one_signal = open_signals(SIGUSR1, SIGUSR1);
    weft_fiber *waiter = spawn_parked(wait_for_signal, one_signal);
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(join(waiter), SIGUSR1);
    CHECK_EQ(weft_signal_wait(both_signals), SIGUSR1);
    CHECK_OK(weft_close(one_signal));

    for (int i = 0; i < 3; i++)
        CHECK_OK(raise(SIGUSR2));
    CHECK_OK(raise(SIGUSR1));
    CHECK_EQ(weft_signal_wait(both_signals), SIGUSR2);
    CHECK_EQ(weft_signal_wait(both_signals), SIGUSR1);
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(weft_signal_wait(both_signals), -ETIMEDOUT);
    CHECK_OK(weft_close(both_signals));
    CHECK_EQ(LOAD(handler_call_count), 0);
    CHECK_OK(raise(SIGUSR1));
    CHECK_EQ(LOAD(handler_call_count), 1);
}

FIBER_TEST(signals_open_rejects_invalid_signals_and_excess_handles)
{
    static const int invalid_signals[] = {0, -1, SIGKILL, SIGSEGV, 1000};
    weft_io *handles[WEFT_SIGNAL_HANDLES + 1];
    for (size_t i = 0; i < 5; i++)
        CHECK_EQ(weft_signals_open(handles, &invalid_signals[i], 1), -EINVAL);
    for (size_t i = 0; i < WEFT_SIGNAL_HANDLES; i++)
        handles[i] = open_signals(SIGUSR1, SIGHUP);
    CHECK_EQ(weft_signals_open(&handles[WEFT_SIGNAL_HANDLES], (int[]){SIGHUP}, 1), -EMFILE);
    for (size_t i = 0; i < WEFT_SIGNAL_HANDLES; i++)
        CHECK_OK(weft_close(handles[i]));
}

/* The child exits with 42 once `*release_fd` is closed. */
static pid_t fork_waiting_child(int *release_fd)
{
    int fds[2];
    CHECK_OK(pipe(fds));
    pid_t child = fork();
    if (child == 0)
        _exit(close(fds[1]) == 0 && read(fds[0], fds, 1) == 0 ? 42 : 1);
    CHECK(child > 0 && close(fds[0]) == 0);
    *release_fd = fds[1];
    return child;
}

static void *wait_for_exit_code(void *child)
{
    int status;
    CHECK_OK(weft_child_wait((pid_t)(long)child, &status));
    return as_pointer(WEXITSTATUS(status));
}

FIBER_TEST(child_wait_works_at_descriptor_limit)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    for (int is_at_descriptor_limit = 0; is_at_descriptor_limit < 2; is_at_descriptor_limit++) {
        int release_fd;
        pid_t child = fork_waiting_child(&release_fd);
        CHECK_OK(
            setrlimit(RLIMIT_NOFILE, &(struct rlimit){is_at_descriptor_limit ? 3 : limit.rlim_cur,
                                                      limit.rlim_max}));
        WEFT_WITH_TIMEOUT (5 * WEFT_MS, nullptr)
            CHECK_EQ(weft_child_wait(child, nullptr), -ETIMEDOUT);
        weft_fiber *waiter = spawn_parked(wait_for_exit_code, as_pointer(child));
        CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0 && close(release_fd) == 0);
        CHECK_EQ(join(waiter), 42);
        CHECK_EQ(weft_child_wait(child, nullptr), -ECHILD);
    }
    CHECK_EQ(weft_child_wait(getppid(), nullptr), -ECHILD);
    CHECK_EQ(weft_child_wait(-1, nullptr), -EINVAL);
}

FIBER_TEST(signal_to_forked_child_does_not_reach_parent)
{
#ifdef WEFT_TSAN
    skip("TSan runs no signal handlers in the child of a threaded process");
#endif
    weft_io *signals = open_signals(SIGTERM, SIGINT);
    int release_fd;
    int status;
    pid_t child = fork_waiting_child(&release_fd);
    CHECK(kill(child, SIGTERM) == 0 && weft_child_wait(child, &status) == 0);
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    CHECK_EQ(weft_try_select((weft_case[]){weft_case_readable(signals)}, 1), -EAGAIN);
    CHECK(weft_close(signals) == 0 && close(release_fd) == 0);
}
