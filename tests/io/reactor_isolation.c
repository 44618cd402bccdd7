/* A reactor holds nothing that other threads, other code or the next process need. */
#include "seccomp.h"
#include "sockets.h"

#include "io/handle.h"

#include <sys/wait.h>

static int address_pipe[2];

static void serve_forever(void)
{
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    start_batching();
    spawn_parked(accept_and_discard, listener);
    CHECK_OK(weft_sleep(WEFT_MS));
    CHECK_EQ(write(address_pipe[1], get_local_address(listener), WEFT_ADDRESS_MAX),
             WEFT_ADDRESS_MAX);
    sleep_forever(nullptr);
}

TEST(port_is_free_once_killed_server_has_been_reaped)
{
    CHECK_OK(pipe(address_pipe));
    for (int i = 0; i < 5; i++) {
        char address[WEFT_ADDRESS_MAX];
        pid_t child = fork();
        if (child == 0)
            run_body(1, false, serve_forever);
        CHECK_EQ(read(address_pipe[0], address, sizeof address), sizeof address);
        CHECK(kill(child, SIGKILL) == 0 && waitpid(child, nullptr, 0) == child);
        CHECK_OK(weft_close(open_listener("tcp", address)));
    }
}

static void use_sockets_and_file(void)
{
    weft_io *file;
    start_batching();
    CHECK_OK(weft_open(&file, get_temporary_path("file"), O_CREAT | O_RDONLY, 0600));
    CHECK(weft_fsync(file) == 0 && weft_close(file) == 0);
    stop_batching();
}

TEST(system_call_after_run_is_not_interrupted)
{
    run_body(1, false, use_sockets_and_file);
    CHECK_EQ(epoll_wait(epoll_create1(0), &(struct epoll_event){}, 1, 300), 0);
}

static connection shared_pair;

static void close_local_end(void)
{
    CHECK_OK(weft_close(shared_pair.local));
}

static void *close_on_thread(void *)
{
    close_local_end();
    return nullptr;
}

static void *write_until_error(void *io)
{
    ssize_t result = 1;
    while (result == 1 && !(result = weft_cancelled()))
        result = weft_write(io, "x", 1);
    return as_pointer(result);
}

/* The worker has a registration for the handle, and under io_uring a transfer in its batch. */
FIBER_TEST(close_does_not_wait_for_blocked_worker)
{
    start_batching();
    for (int is_nested = 0; is_nested < 2; is_nested++) {
        shared_pair = connect_tcp();
        exchange_small_messages(shared_pair);
        weft_fiber *writer = spawn(write_until_error, shared_pair.local);
        weft_yield();
        weft_cancel(writer); /* so that it starts no call after the close */
        if (is_nested)
            run_body(1, false, close_local_end);
        else
            join_thread(start_thread(close_on_thread, nullptr));
        long result = join(writer);
        CHECK(result == -EBADF || result == -ECANCELED);
        CHECK_OK(weft_close(shared_pair.remote));
    }
    stop_batching();
}

static void *send_and_poll_reactor(void *reactor_pointer)
{
    weft_reactor *reactor = reactor_pointer;
    send_text(shared_pair.remote, "x");
    while (!reactor->ops->poll_readiness(reactor))
        weft_os_yield_thread();
    return nullptr;
}

FIBER_TEST(another_thread_can_poll_reactor_of_blocked_worker)
{
    shared_pair = connect_tcp();
    weft_fiber *reader = spawn_parked(read_one_byte, shared_pair.local);
    join_thread(start_thread(send_and_poll_reactor, weft_get_current_worker()->io.reactor));
    CHECK_EQ(weft_get_state(reader), WEFT_FIBER_ACTIVE);
    CHECK_EQ(join(reader), 1);
    disconnect(shared_pair);
}

/* Closing the number behind weft's back leaves the entry in the set while a duplicate is open. */
FIBER_TEST(event_of_closed_handle_does_not_reach_its_successor)
{
    int fds[2];
    CHECK_OK(pipe2(fds, O_NONBLOCK));
    int duplicate = dup(fds[0]);
    weft_io *closed = adopt_descriptor(fds[0]);
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(read_one_byte(closed), -ETIMEDOUT);
    CHECK_OK(close(fds[0]));
    CHECK_EQ(weft_close(closed), -EBADF);

    connection pair;
    CHECK_OK(weft_pipe(&pair.local, &pair.remote));
    CHECK(pair.local == closed);
    CHECK_EQ(write(fds[1], "x", 1), 1);
    WEFT_WITH_TIMEOUT (5 * WEFT_MS, nullptr)
        CHECK_EQ(read_one_byte(pair.local), -ETIMEDOUT);
    CHECK_EQ(pair.local->directions[WEFT_IO_READ].event_count, 0);
    disconnect(pair);
    CHECK(close(duplicate) == 0 && close(fds[1]) == 0);
}

static void *poll_for_input(void *fd)
{
    return as_pointer(weft_poll(&(struct pollfd){(int)(long)fd, POLLIN, 0}, 1));
}

static int blocking_pipe[2];

static void open_internal_descriptors(void)
{
    weft_io *signals;
    CHECK(weft_io_backend());
    CHECK_OK(weft_signals_open(&signals, (int[]){SIGUSR1}, 1));
    weft_fiber *poller = spawn_parked(poll_for_input, as_pointer(blocking_pipe[0]));
    weft_io *adopted = adopt_descriptor(blocking_pipe[1]);
    CHECK(fcntl(STDIN_FILENO, F_GETFD) < 0 && fcntl(STDOUT_FILENO, F_GETFD) < 0);
    send_text(adopted, "x");
    CHECK_EQ(join(poller), 1);
    disconnect((connection){signals, adopted});
}

/* The main thread has a ring already. */
static void *run_on_new_thread(void *)
{
    run_body(1, false, open_internal_descriptors);
    return nullptr;
}

TEST(internal_descriptors_avoid_standard_numbers)
{
    CHECK_OK(pipe(blocking_pipe));
    CHECK(close(STDIN_FILENO) == 0 && close(STDOUT_FILENO) == 0);
    CHECK(weft_io_backend()); /* opens the shared reactor */
    join_thread(start_thread(run_on_new_thread, nullptr));
}

FIBER_TEST(transfers_continue_after_sandbox_denies_ring)
{
    skip_without_seccomp();
    connection pair = connect_tcp();
    start_batching();
    deny_system_call(SYS_io_uring_enter, EPERM);
    exchange_small_messages(pair);
    stop_batching();
    use_sockets_and_file();
    CHECK(!has_ring());
    disconnect(pair);
}
