/* The behaviour of hooked calls that differs from a thread's. differential/ tests the rest. */
#include "socket_pair.h"

#include <netdb.h>
#include <netinet/in.h>
#include <pty.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <weft/detail/hooks.h>

static int create_listener(struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(fd >= 0);
    *address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    CHECK_OK(bind(fd, (struct sockaddr *)address, sizeof *address));
    CHECK_OK(getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}));
    CHECK_OK(listen(fd, 100));
    return fd;
}

FIBER_TEST(scope_timeout_fails_every_blocking_call)
{
    open_socket_pair();
    static char buffer[1 << 20];
    struct sockaddr_in address;
    int listener = create_listener(&address);
    pid_t child = fork();
    if (!child)
        _exit(read(socket_fds[1], buffer, 1) != 1);
    CHECK_TIMES_OUT(waitpid(child, nullptr, 0));
    CHECK_TIMES_OUT(read(socket_fds[0], buffer, 1));
    CHECK_TIMES_OUT(accept(listener, nullptr, nullptr));
    CHECK_TIMES_OUT(poll(&(struct pollfd){socket_fds[0], POLLIN, 0}, 1, 100000));
    CHECK_TIMES_OUT(select(0, nullptr, nullptr, nullptr, nullptr));
    CHECK_TIMES_OUT(nanosleep(&(struct timespec){100, 0}, nullptr));
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr) {
        for (unsigned remaining = 100; remaining;)
            remaining = sleep(remaining);
        /* The part of a write that does not block still succeeds. */
        ssize_t sent_size = write(socket_fds[0], buffer, sizeof buffer);
        CHECK(sent_size > 0 && sent_size < (ssize_t)sizeof buffer);
        struct addrinfo *addresses;
        CHECK(getaddrinfo("localhost", nullptr, nullptr, &addresses) == EAI_SYSTEM &&
              errno == ETIMEDOUT);
    }
    CHECK_EQ(waitpid(child, nullptr, 0), child);

    /* The bind fails if the kernel still holds a reference to the listener. */
    close(listener);
    CHECK_OK(bind(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof address));
}

FIBER_TEST(cancelled_read_consumes_no_data)
{
    open_socket_pair();
    weft_fiber *reader = spawn_parked(read_byte, as_pointer(socket_fds[0]));
    weft_cancel(reader);
    CHECK_EQ(join(reader), -ECANCELED);
    library_write(socket_fds[1], 'a');
    CHECK_EQ(library_read(socket_fds[0], 1), 'a');
}

FIBER_TEST(blocked_read_keeps_open_file_when_fd_is_reused)
{
    for (int uses_dup2 = 0; uses_dup2 < 2; uses_dup2++) {
        open_socket_pair();
        int old_fds[] = {socket_fds[0], socket_fds[1]};
        weft_fiber *old_reader = spawn_parked(read_byte, as_pointer(old_fds[0]));
        int initial_count = count_descriptors();
        if (!uses_dup2)
            close(old_fds[0]);
        open_socket_pair();
        CHECK_EQ(uses_dup2 ? dup2(socket_fds[0], old_fds[0]) : socket_fds[0], old_fds[0]);
        weft_fiber *new_reader = spawn_parked(read_byte, as_pointer(old_fds[0]));
        library_write(socket_fds[1], 'n');
        CHECK_EQ(join(new_reader), 'n');
        library_write(old_fds[1], 'o');
        CHECK_EQ(join(old_reader), 'o');
        CHECK_EQ(count_descriptors(), initial_count + 1 + uses_dup2);
    }
}

FIBER_TEST(unhooked_close_fails_only_the_blocked_read)
{
    open_socket_pair();
    int duplicate = dup(socket_fds[0]);
    weft_fiber *reader = spawn_parked(read_byte, as_pointer(socket_fds[0]));
    CHECK_OK(weft_sleep(WEFT_MS));
    syscall(SYS_close, socket_fds[0]);
    library_write(socket_fds[1], 'a');
    CHECK_EQ(join(reader), -EBADF);
    for (int i = 0; i < 100; i++) {
        CHECK_EQ(library_read(duplicate, 1), 'a');
        reader = spawn_parked(read_byte, as_pointer(duplicate));
        library_write(socket_fds[1], 'b');
        CHECK_EQ(join(reader), 'b');
        library_write(socket_fds[1], 'a');
    }
}

static void *read_shared_socket(void *)
{
    return as_pointer(library_read(socket_fds[0], 2));
}

static void *write_ones(void *count)
{
    for (long i = 0; i < (long)count; i++) {
        library_write(socket_fds[1], 1);
        usleep(50);
    }
    return nullptr;
}

PARALLEL_TEST(concurrent_readers_share_one_socket)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, socket_fds));
    uintptr_t thread = start_thread(read_byte, as_pointer(socket_fds[0]));
    weft_fiber *writer = spawn(write_ones, as_pointer(41));
    CHECK_EQ(spawn_and_sum(40, read_shared_socket), 40);
    join(writer);
    CHECK_EQ(join_thread(thread), 1);
    close(socket_fds[0]), close(socket_fds[1]);
}

static int shared_listener;

static void *accept_and_close(void *)
{
    return as_pointer(close(accept(shared_listener, nullptr, nullptr)) == 0 ? 1 : -errno);
}

PARALLEL_TEST(concurrent_acceptors_without_connection_are_cancellable)
{
    struct sockaddr_in address;
    shared_listener = create_listener(&address);
    weft_fiber *acceptors[10];
    for (int i = 0; i < 10; i++)
        acceptors[i] = spawn(accept_and_close, nullptr);
    for (int i = 0; i < 4; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
        CHECK_EQ(read(fd, &(char){0}, 1), 0);
        close(fd);
    }
    int accepted_count = 0;
    for (int i = 0; i < 10; i++) {
        weft_cancel(acceptors[i]);
        accepted_count += join(acceptors[i]) == 1;
    }
    CHECK_EQ(accepted_count, 4);
    close(shared_listener);
}

static bool should_stop;

static void *request_stop(void *unused)
{
    should_stop = true;
    return unused;
}

FIBER_TEST(queued_socket_error_does_not_make_hooked_read_spin)
{
    weft_io *server = open_listener("udp", "127.0.0.1:0");
    weft_io *client = dial_listener(server, "udp");
    int fd = weft_fd(client);
    CHECK(weft_close(server) == 0 && fcntl(fd, F_SETFL, 0) == 0);
    CHECK_OK(setsockopt(fd, IPPROTO_IP, IP_RECVERR, &(int){1}, sizeof(int)));
    send_text(client, "x");
    CHECK_EQ(read_one_byte(client), -ECONNREFUSED);
    weft_fiber *reader = spawn_parked(read_byte, as_pointer(fd));
    check_stays_idle();
    CHECK(!weft_done(reader));
    weft_cancel(reader);
    join(reader);
    CHECK_OK(weft_close(client));
}

static weft_address receiver_address;

static void *send_datagram(void *fd)
{
    return as_pointer(sendto((int)(long)fd, "x", 1, 0, (struct sockaddr *)&receiver_address.storage,
                             receiver_address.length));
}

FIBER_TEST(full_unix_receiver_does_not_make_hooked_send_spin)
{
    weft_io *receiver = open_listener("unixgram", get_temporary_path("receiver"));
    CHECK_OK(weft_local_address(receiver, &receiver_address));
    for (long sent_count = 1; sent_count;) {
        int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
        CHECK(fd >= 0);
        for (sent_count = 0; (long)send_datagram(as_pointer(fd)) == 1;)
            sent_count++;
        CHECK_OK(close(fd));
    }
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    weft_fiber *sender = spawn_parked(send_datagram, as_pointer(fd));
    check_stays_idle();
    CHECK(!weft_done(sender) && (long)read_one_byte(receiver) == 1);
    CHECK_EQ(join(sender), 1);
    CHECK(close(fd) == 0 && weft_close(receiver) == 0);
}

FIBER_TEST(handle_can_wait_beside_hooked_call_on_its_descriptor)
{
    open_socket_pair();
    weft_io *io = adopt_descriptor(socket_fds[0]);
    weft_fiber *hooked_reader = spawn_parked(read_byte, as_pointer(socket_fds[0]));
    weft_fiber *handle_reader = spawn_parked(read_one_byte, io);
    weft_cancel(hooked_reader);
    join(hooked_reader);
    CHECK_EQ(write(socket_fds[1], "x", 1), 1);
    CHECK_EQ(join(handle_reader), 1);
    CHECK(weft_close(io) == 0 && close(socket_fds[1]) == 0);
}

FIBER_TEST(always_ready_socket_does_not_starve_other_fibers)
{
    open_socket_pair();
    weft_fiber *other = spawn(request_stop, nullptr);
    while (!should_stop) {
        library_write(socket_fds[1], 'a');
        CHECK_EQ(library_read(socket_fds[0], 2), 'a');
    }
    join(other);
}

static void sleep_in_handler(int)
{
    usleep(2000); /* NOLINT(bugprone-signal-handler) */
}

FIBER_TEST(signal_handler_and_forked_child_do_not_park)
{
    weft_fiber *other = spawn(request_stop, nullptr);
    signal(SIGUSR1, sleep_in_handler);
    raise(SIGUSR1);
    CHECK(!should_stop);
    pid_t child = fork();
    if (!child)
        _exit(usleep(2000) != 0 || should_stop);
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    join(other);
}

FIBER_TEST(waits_succeed_at_descriptor_limit)
{
    skip_if_instrumented();
    open_socket_pair();
    CHECK(weft_io_backend());
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
    while (dup(0) >= 0)
        continue;
    weft_fiber *readers[] = {spawn_parked(read_byte, as_pointer(socket_fds[0])),
                             spawn(write_ones, as_pointer(1))};
    CHECK_EQ(join(readers[0]), 1);
    join(readers[1]);
    weft_fiber *writer = spawn(write_ones, as_pointer(1));
    CHECK_EQ(poll((struct pollfd[]){{socket_fds[0], POLLIN, 0}, {socket_fds[1], POLLIN, 0}}, 2, -1),
             1);
    join(writer);
}

TEST(polled_scheduler_can_be_freed_during_hooked_call)
{
    open_socket_pair();
    weft_sched *sched = create_scheduler(1);
    complete_read_in(sched, park_reader_in(sched));
    park_reader_in(sched);
    weft_sched_free(sched);
    CHECK_OK(close(socket_fds[0]));
    CHECK_EQ(read(socket_fds[1], &(char){0}, 1), 0);
}

/* Thread pools */

static long release_count;

static void *block_until_released(void *)
{
    while (!LOAD(release_count))
        usleep(20000);
    return nullptr;
}

static void *submit_blocking_job(void *client_id)
{
    void *result;
    return as_pointer(weft_detail_run_blocking(WEFT_USER_POOL, (uintptr_t)client_id,
                                               block_until_released, nullptr, &result));
}

FIBER_TEST(accept_and_file_read_succeed_while_user_pool_is_full)
{
    skip_if_instrumented();
    struct sockaddr_in address;
    int listener = create_listener(&address);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(client >= 0 && connect(client, (struct sockaddr *)&address, sizeof address) == 0);
    int file = open(get_temporary_path("uncached"), O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && write(file, "x", 1) == 1 && fsync(file) == 0);
    CHECK_OK(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED));
    weft_scope jobs;
    weft_scope_open(&jobs, WEFT_NEVER);
    constexpr unsigned POOL_SIZE = 8 * WEFT_POOL_THREADS;
    for (long i = 0; i < POOL_SIZE; i++)
        CHECK_OK(weft_scope_spawn(&jobs, submit_blocking_job, as_pointer(i)));
    for (weft_pool_metrics metrics = {}; metrics.busy_thread_count < POOL_SIZE;)
        CHECK(weft_sleep(WEFT_MS) == 0 && weft_get_pool_metrics(WEFT_USER_POOL, &metrics) == 0);
    CHECK(accept(listener, nullptr, nullptr) >= 0);
    CHECK_EQ(pread(file, &(char){}, 1, 0), 1);
    STORE(release_count, 1);
    CHECK_OK(weft_scope_close(&jobs));
}

/* Expired scopes */

static int retry_listener;

static int call_blocking_function(int index)
{
    switch (index) {
    case 0:
        return usleep(900000);
    case 1:
        return poll(nullptr, 0, 900);
    case 2:
        return select(0, nullptr, nullptr, nullptr, &(struct timeval){9, 0});
    case 3:
        return poll(&(struct pollfd){retry_listener, POLLIN, 0}, 1, -1);
    default:
        return accept(retry_listener, nullptr, nullptr);
    }
}

FIBER_TEST(retry_loop_in_expired_scope_does_not_spin)
{
    retry_listener = create_listener(&(struct sockaddr_in){});
    for (int index = 0; index < 5; index++) {
        int attempt_count = 0;
        WEFT_WITH_TIMEOUT (0, nullptr) {
            for (int64_t end = weft_after(60 * WEFT_MS); weft_now() < end; attempt_count++)
                CHECK(call_blocking_function(index) == -1 && errno == ETIMEDOUT);
        }
        CHECK(attempt_count <= 5);
    }
}

FIBER_TEST(sleep_for_remainder_ends_in_expired_scope)
{
    WEFT_WITH_TIMEOUT (0, nullptr) {
        int attempt_count = 0;
        for (struct timespec time = {0, 50 * WEFT_MS}; nanosleep(&time, &time) != 0;)
            CHECK(++attempt_count <= 5);
    }
}

static char stream_data[1 << 20];

static void *drain_stream(void *fd)
{
    static char buffer[1 << 16];
    for (size_t total = 0; total < sizeof stream_data;) {
        ssize_t size = read((int)(long)fd, buffer, sizeof buffer);
        CHECK(size > 0);
        total += (size_t)size;
    }
    return nullptr;
}

static void check_write_ignores_scope(int fd, int peer_fd)
{
    weft_fiber *reader = spawn(drain_stream, as_pointer(peer_fd));
    int status;
    WEFT_WITH_TIMEOUT (0, &status)
        CHECK_EQ(write(fd, stream_data, sizeof stream_data), sizeof stream_data);
    CHECK_OK(status);
    join(reader);
}

FIBER_TEST(scope_does_not_interrupt_write_to_standard_stream)
{
    int fds[2];
    CHECK(pipe(fds) == 0 && dup2(fds[1], STDOUT_FILENO) == STDOUT_FILENO);
    check_write_ignores_scope(fds[1], fds[0]);
    CHECK_OK(openpty(&fds[0], &fds[1], nullptr, nullptr, nullptr));
    CHECK_EQ(dup2(fds[1], STDOUT_FILENO), STDOUT_FILENO);
    check_write_ignores_scope(fds[1], fds[0]);
    open_socket_pair();
    CHECK_EQ(dup2(socket_fds[0], STDOUT_FILENO), STDOUT_FILENO);
    check_write_ignores_scope(STDOUT_FILENO, socket_fds[1]);
    check_write_ignores_scope(socket_fds[0], socket_fds[1]);
}

FIBER_TEST(scope_interrupts_write_to_other_pipe_and_read_of_standard_input)
{
    CHECK_OK(pipe(socket_fds));
    CHECK_EQ(fcntl(socket_fds[1], F_SETPIPE_SZ, 1 << 16), 1 << 16);
    CHECK_EQ(write(socket_fds[1], stream_data, 1 << 16), 1 << 16);
    CHECK_TIMES_OUT(write(socket_fds[1], stream_data, 1 << 16));
    CHECK(pipe(socket_fds) == 0 && dup2(socket_fds[0], STDIN_FILENO) == STDIN_FILENO);
    CHECK_TIMES_OUT(read(STDIN_FILENO, &(char){}, 1));
    open_socket_pair();
    CHECK_EQ(dup2(socket_fds[0], STDIN_FILENO), STDIN_FILENO);
    while (send(STDIN_FILENO, stream_data, sizeof stream_data, MSG_DONTWAIT) > 0)
        continue;
    CHECK_TIMES_OUT(write(STDIN_FILENO, stream_data, sizeof stream_data));
}

FIBER_TEST(receive_after_datagram_shutdown_succeeds_in_expired_scope)
{
    CHECK_OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, socket_fds));
    CHECK_OK(shutdown(socket_fds[0], SHUT_RD));
    WEFT_WITH_TIMEOUT (0, nullptr)
        CHECK_EQ(recv(socket_fds[0], &(char){}, 1, 0), 0);
}

FIBER_TEST(scope_interrupts_wait_for_file_lock)
{
    const char *path = get_temporary_path("lock");
    int holder = open(path, O_RDWR | O_CREAT, 0600);
    int waiter = open(path, O_RDWR);
    struct flock range = {.l_type = F_WRLCK};
    CHECK(flock(holder, LOCK_EX) == 0 && fcntl(holder, F_OFD_SETLKW, &range) == 0);
    CHECK_TIMES_OUT(flock(waiter, LOCK_SH));
    CHECK_TIMES_OUT(fcntl(waiter, F_OFD_SETLKW, &range));
}

static void overflow_fortified_read(void)
{
    library_read(0, 18);
}

TEST(fortified_read_aborts_on_overflow)
{
    check_abort_in_fiber(overflow_fortified_read, "");
}
