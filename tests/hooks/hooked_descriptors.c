/* What the hooks keep for a descriptor between calls, and their batches. */
#include "seccomp.h"
#include "socket_pair.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* State that outlasts a call */

static long epoll_ctl_count;

/* Replaces the C library's for the statically linked libweft. */
int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
    ADD(epoll_ctl_count, 1);
    return (int)syscall(SYS_epoll_ctl, epfd, op, fd, event);
}

/* Checks that a read of socket_fds[0] waits, and then gets its byte. */
static void check_read_waits(void)
{
    weft_fiber *reader = spawn_parked(read_byte, as_pointer(socket_fds[0]));
    CHECK_OK(weft_sleep(WEFT_MS));
    CHECK(!weft_done(reader));
    library_write(socket_fds[1], 'w');
    CHECK_EQ(join(reader), 'w');
}

FIBER_TEST(repeated_wait_makes_one_epoll_ctl_call)
{
    open_socket_pair();
    check_read_waits();
    STORE(epoll_ctl_count, 0);
    for (int i = 0; i < 20; i++)
        check_read_waits();
    CHECK_EQ(LOAD(epoll_ctl_count), 20);
}

static void close_unhooked(int fd)
{
    CHECK_OK(syscall(SYS_close, fd));
}

FIBER_TEST(read_waits_on_new_file_after_unhooked_close)
{
    for (int keeps_file_open = 0; keeps_file_open < 2; keeps_file_open++) {
        open_socket_pair();
        int old_fds[] = {socket_fds[0], socket_fds[1]};
        check_read_waits();
        CHECK_TIMES_OUT(read(old_fds[0], &(char){}, 1)); /* leaves its entry armed */
        int duplicate = keeps_file_open ? dup(old_fds[0]) : -1;
        close_unhooked(old_fds[0]);
        open_socket_pair();
        CHECK_EQ(socket_fds[0], old_fds[0]);
        weft_fiber *reader = spawn_parked(read_byte, as_pointer(socket_fds[0]));
        CHECK_EQ(send(old_fds[1], "o", 1, MSG_NOSIGNAL), keeps_file_open ? 1 : -1);
        CHECK_OK(weft_sleep(WEFT_MS));
        library_write(socket_fds[1], 'n');
        CHECK_EQ(join(reader), 'n');
        CHECK(!keeps_file_open || library_read(duplicate, 1) == 'o');
        check_read_waits();
    }
}

FIBER_TEST(read_waits_on_file_that_returns_to_its_number)
{
    open_socket_pair();
    int fd = socket_fds[0];
    int files[2][2] = {{dup(fd), socket_fds[1]}};
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, files[1]));
    for (int i = 0; i < 6; i++) {
        CHECK_EQ(syscall(SYS_dup3, files[i % 2][0], fd, 0), fd);
        socket_fds[1] = files[i % 2][1];
        check_read_waits();
    }
}

static void *write_to_peer_forever(void *)
{
    while (weft_sleep(WEFT_MS) == 0)
        library_write(socket_fds[1], 'x');
    return nullptr;
}

static int find_reactor_epoll_fd(void)
{
    for (int fd = 0;; fd++) {
        char path[32], target[32] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        CHECK(fd < 100);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "[eventpoll]"))
            return fd;
    }
}

FIBER_TEST(descriptor_raises_no_events_between_calls)
{
    open_socket_pair();
    CHECK(weft_io_backend());
    int epoll_fd = find_reactor_epoll_fd();
    for (size_t size = 1; size <= 2; size++) { /* the call waits once for each byte */
        weft_fiber *writer = spawn(write_to_peer_forever, nullptr);
        CHECK_EQ(recv(socket_fds[0], (char[2]){}, size, MSG_WAITALL), size);
        weft_cancel(writer);
        join(writer);
        CHECK_EQ(send(socket_fds[1], "x", 1, MSG_DONTWAIT), 1);
        CHECK_EQ(poll(&(struct pollfd){epoll_fd, POLLIN, 0}, 1, 0), 0);
        CHECK(recv(socket_fds[0], (char[64]){}, 64, MSG_DONTWAIT) > 0);
    }
}

FIBER_TEST(handle_keeps_its_entry_on_number_that_hooked_call_used)
{
    open_socket_pair();
    int fd = socket_fds[0];
    check_read_waits();
    close_unhooked(fd);
    open_socket_pair();
    CHECK_EQ(socket_fds[0], fd);
    weft_io *io = adopt_descriptor(fd);
    weft_fiber *reader = spawn_parked(read_one_byte, io);
    CHECK_TIMES_OUT(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1));
    for (int i = 0; i < 2; i++) {
        library_write(socket_fds[1], 'a');
        CHECK_EQ(join(reader), 1);
        reader = spawn_parked(read_one_byte, io);
    }
    CHECK_OK(weft_close(io));
    CHECK_EQ(join(reader), -EBADF);
}

static void check_read_times_out(void)
{
    CHECK_TIMES_OUT(read(socket_fds[0], &(char){}, 1));
}

TEST(forked_child_leaves_parents_epoll_entry_alone)
{
    open_socket_pair();
    weft_sched *sched = create_scheduler(1);
    complete_read_in(sched, park_reader_in(sched));
    int start_fds[2];
    CHECK_OK(pipe(start_fds));
    pid_t child = fork();
    if (!child) {
        CHECK_EQ(library_read(start_fds[0], 2), 's');
        run_body(1, false, check_read_times_out);
        _exit(0);
    }
    weft_fiber *reader = park_reader_in(sched);
    library_write(start_fds[1], 's');
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    complete_read_in(sched, reader);
    weft_sched_free(sched);
}

/* Batches */

/* Afterwards, small sends on socket_fds[0] join a batch if the worker has a ring. */
static void open_batched_socket_pair(void)
{
    open_socket_pair();
    check_read_waits();
    start_batching();
}

FIBER_TEST(batched_sends_make_no_system_calls_of_their_own)
{
    skip_without_seccomp();
    if (!has_ring())
        skip("batches need io_uring");
    open_batched_socket_pair();
    deny_system_call(SYS_sendto, ENOTSUP);
    char byte = 'a';
    CHECK_EQ(write(socket_fds[0], &byte, 1), 1);
    CHECK_EQ(send(socket_fds[0], "b", 1, MSG_NOSIGNAL), 1);
    char received[3] = "";
    CHECK_EQ(syscall(SYS_read, socket_fds[1], received, 2), 2);
    CHECK_EQ(strcmp(received, "ab"), 0);
    stop_batching();
}

static volatile sig_atomic_t sigpipe_count;

static void count_sigpipe(int)
{
    sigpipe_count++;
}

FIBER_TEST(batched_send_raises_sigpipe_unless_suppressed)
{
    open_batched_socket_pair();
    signal(SIGPIPE, count_sigpipe);
    CHECK_OK(close(socket_fds[1]));
    CHECK(send(socket_fds[0], "x", 1, MSG_NOSIGNAL) == -1 && errno == EPIPE && sigpipe_count == 0);
    CHECK(write(socket_fds[0], "x", 1) == -1 && errno == EPIPE && sigpipe_count == 1);
    stop_batching();
}

static void *write_byte(void *fd)
{
    return as_pointer(write((int)(long)fd, "o", 1));
}

FIBER_TEST(batched_send_keeps_open_file_when_fd_is_reused)
{
    open_batched_socket_pair();
    int new_fds[2];
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, new_fds));
    weft_fiber *writer = spawn(write_byte, as_pointer(socket_fds[0]));
    weft_yield();
    CHECK_EQ(dup2(new_fds[0], socket_fds[0]), socket_fds[0]);
    CHECK_EQ(join(writer), 1);
    CHECK_EQ(library_read(socket_fds[1], 2), 'o');
    CHECK(recv(new_fds[1], &(char){}, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    stop_batching();
}

FIBER_TEST(read_follows_changes_that_bypass_its_number)
{
    open_batched_socket_pair();
    int duplicate = dup(socket_fds[0]);
    CHECK_OK(setsockopt(duplicate, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000},
                        sizeof(struct timeval)));
    CHECK_EQ(library_read(socket_fds[0], 2), -EAGAIN);
    CHECK_OK(setsockopt(duplicate, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){},
                        sizeof(struct timeval)));
    CHECK_OK(fcntl(duplicate, F_SETFL, O_NONBLOCK));
    CHECK_EQ(library_read(socket_fds[0], 2), -EAGAIN);
    CHECK_OK(fcntl(duplicate, F_SETFL, 0));
    check_read_waits();
    int pipe_fds[2];
    CHECK_OK(pipe(pipe_fds));
    CHECK_EQ(syscall(SYS_dup3, pipe_fds[0], socket_fds[0], 0), socket_fds[0]);
    socket_fds[1] = pipe_fds[1];
    check_read_waits();
    stop_batching();
}

FIBER_TEST(repeated_wait_does_not_query_mode_or_timeout)
{
    skip_without_seccomp();
    open_socket_pair();
    check_read_waits();
    deny_system_call(SYS_fcntl, EBADF); /* the socket would then count as non-blocking */
    check_read_waits();
}

FIBER_TEST(mode_change_takes_effect_without_a_wait_unless_it_bypasses_the_hooks)
{
    open_socket_pair();
    int duplicate = dup(socket_fds[0]);
    for (int method = 0; method < 3; method++) {
        check_read_waits();
        CHECK_OK(method == 0   ? fcntl(duplicate, F_SETFL, O_NONBLOCK)
                 : method == 1 ? ioctl(duplicate, FIONBIO, &(int){1})
                               : syscall(SYS_fcntl, duplicate, F_SETFL, O_NONBLOCK));
        for (int attempt = 0; attempt < 2; attempt++) {
            uint64_t park_count = count_parks();
            CHECK_EQ(library_read(socket_fds[0], 2), -EAGAIN);
            CHECK_EQ(count_parks() - park_count, method == 2 && attempt == 0);
        }
        CHECK_OK(fcntl(duplicate, F_SETFL, 0));
    }
}

FIBER_TEST(send_does_not_park_once_socket_is_nonblocking)
{
    open_batched_socket_pair();
    CHECK_OK(fcntl(socket_fds[0], F_SETFL, O_NONBLOCK));
    uint64_t park_count = count_parks();
    CHECK_EQ(write(socket_fds[0], "x", 1), 1);
    CHECK_EQ(count_parks(), park_count);
    stop_batching();
}

static void *echo_until_closed(void *arg)
{
    int fd = (int)(long)arg;
    for (long value; read(fd, &value, sizeof value) == sizeof value;)
        CHECK_EQ(write(fd, &value, sizeof value), sizeof value);
    close_unhooked(fd);
    return nullptr;
}

static void *exchange_on_short_connections(void *index)
{
    for (long round = 0; round < scale_count(50); round++) {
        int fds[2];
        CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
        weft_fiber *server = spawn(echo_until_closed, as_pointer(fds[1]));
        for (long i = 0; i < 4; i++) {
            long expected = (long)index << 16 | round << 2 | i, value = -1;
            CHECK_EQ(write(fds[0], &expected, sizeof expected), sizeof expected);
            CHECK_EQ(read(fds[0], &value, sizeof value), sizeof value);
            CHECK_EQ(value, expected);
        }
        CHECK_OK(close(fds[0]));
        join(server);
    }
    return as_pointer(1);
}

PARALLEL_TEST(connections_that_reuse_numbers_get_their_own_bytes)
{
    CHECK_EQ(spawn_and_sum(40, exchange_on_short_connections), 40);
}
