/* Scopes, aborts, closes and selects, and their races with transfers. */
#include "sockets.h"

PARALLEL_TEST(closing_listener_fails_pending_accepts)
{
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    char address[WEFT_ADDRESS_MAX];
    snprintf(address, sizeof address, "%s", get_local_address(listener));
    weft_fiber *acceptors[] = {spawn_parked(accept_and_discard, listener),
                               spawn_parked(accept_and_discard, listener)};
    CHECK_OK(weft_close(listener));
    CHECK_OK(weft_close(open_listener("tcp", address))); /* proves that the port is free */
    CHECK_EQ(join(acceptors[0]), -EBADF);
    CHECK_EQ(join(acceptors[1]), -EBADF);
}

static void *start_read_ahead_and_read(void *pair)
{
    exchange_small_messages(*(connection *)pair);
    send_text(((connection *)pair)->local, "ready");
    return read_one_byte(((connection *)pair)->local);
}

PARALLEL_TEST(close_from_another_worker_cancels_kernel_requests)
{
    connection pair = connect_tcp();
    unsigned last_worker = weft_sched_workers(weft_sched_self()) - 1;
    weft_fiber *reader = spawn_on(last_worker, start_read_ahead_and_read, &pair);
    expect_text(pair.remote, "ready");
    wait_until_parked(weft_sched_self(), reader);
    CHECK_OK(weft_close(pair.local));
    CHECK_EQ(poll(&(struct pollfd){weft_fd(pair.remote), POLLRDHUP, 0}, 1, 10000), 1);
    CHECK_EQ(join(reader), -EBADF);
    CHECK_OK(weft_close(pair.remote));
}

static void *abort_handle(void *io)
{
    weft_io_abort(io);
    return nullptr;
}

PARALLEL_TEST(abort_fails_pending_and_later_calls)
{
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    weft_fiber *reader = spawn_parked(read_one_byte, pair.local);
    join_thread(start_thread(abort_handle, pair.local));
    CHECK_EQ(join(reader), -ESHUTDOWN);
    send_text(pair.remote, "x");
    CHECK_EQ(read_one_byte(pair.local), -ESHUTDOWN);
    CHECK_EQ(weft_write(pair.local, "x", 1), -ESHUTDOWN);
    disconnect(pair);
}

static void *fail_if_called(void *unused)
{
    CHECK(!"a cancelled job ran");
    return unused;
}

FIBER_TEST(call_in_cancelled_scope_has_no_effect)
{
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    connection pair = connect_tcp();
    weft_io *pending = dial_listener(listener, "tcp");
    weft_io *file;
    weft_io *io;
    char byte;
    CHECK_OK(weft_open(&file, get_temporary_path("file"), O_CREAT | O_RDWR, 0600));
    send_text(pair.remote, "kept");
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    weft_scope_cancel(&scope);
    CHECK_EQ(read_one_byte(pair.local), -ECANCELED);
    CHECK_EQ(weft_write(pair.local, "lost", 4), -ECANCELED);
    CHECK_EQ(weft_accept(listener, &io), -ECANCELED);
    CHECK_EQ(weft_dial(&io, "tcp", get_local_address(listener)), -ECANCELED);
    CHECK_EQ(weft_listen(&io, "tcp", "127.0.0.1:0"), -ECANCELED);
    CHECK_EQ(weft_open(&io, get_temporary_path("other"), O_CREAT | O_RDWR, 0600), -ECANCELED);
    CHECK_EQ(weft_pread(file, &byte, 1, 0), -ECANCELED);
    CHECK_EQ(weft_pwrite(file, "x", 1, 0), -ECANCELED);
    CHECK_EQ(weft_fsync(file), -ECANCELED);
    CHECK_EQ(weft_sendfile(pair.local, file, 0, 1), -ECANCELED);
    CHECK_EQ(weft_poll(&(struct pollfd){weft_fd(pending), POLLOUT, 0}, 1), -ECANCELED);
    CHECK_EQ(weft_blocking(fail_if_called, nullptr, nullptr), -ECANCELED);
    CHECK_EQ(weft_child_wait(getpid(), nullptr), -ECANCELED);
    CHECK_OK(weft_close(file));
    CHECK_EQ(weft_scope_close(&scope), -ECANCELED);

    CHECK(access(get_temporary_path("other"), F_OK) != 0);
    expect_text(pair.local, "kept");
    send_text(pair.local, "first");
    expect_text(pair.remote, "first");
    CHECK_OK(accept_and_discard(listener));
    disconnect(pair);
    disconnect((connection){listener, pending});
}

PARALLEL_TEST(cancelled_read_does_not_modify_buffer)
{
    connection pair = connect_tcp();
    for (int has_read_ahead = 0; has_read_ahead < 2; has_read_ahead++) {
        char buffer[8];
        int status;
        WEFT_WITH_TIMEOUT (2 * WEFT_MS, &status)
            CHECK_EQ(weft_read(pair.local, buffer, sizeof buffer), -ETIMEDOUT);
        CHECK_EQ(status, -ETIMEDOUT);
        strcpy(buffer, "painted");
        send_text(pair.remote, "arrived");
        CHECK_OK(weft_sleep(2 * WEFT_MS));
        CHECK(strcmp(buffer, "painted") == 0);
        expect_text(pair.local, "arrived");
        exchange_small_messages(pair);
    }
    disconnect(pair);
}

FIBER_TEST(timed_out_write_returns_partial_count)
{
    static char buffer[32 << 20];
    fill_pattern(buffer, sizeof buffer, 0);
    connection pair = connect_tcp();
    weft_scope scope;
    weft_scope_open_for(&scope, is_instrumented() ? WEFT_SEC : 100 * WEFT_MS);
    ssize_t written = weft_write(pair.local, buffer, sizeof buffer);
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
    CHECK(written > 0 && written < (ssize_t)sizeof buffer);
    CHECK_OK(weft_close_write(pair.local));
    CHECK_EQ(drain_pattern(pair.remote), written);
    disconnect(pair);
}

static void *write_until_error(void *io)
{
    static const char zeros[4096];
    while (weft_write(io, zeros, sizeof zeros) > 0)
        continue;
    return nullptr;
}

FIBER_TEST(read_times_out_despite_continuous_input)
{
    connection pair = connect_tcp();
    uintptr_t writer = start_thread(write_until_error, pair.remote);
    long result;
    WEFT_WITH_TIMEOUT (20 * WEFT_MS, nullptr) {
        while ((result = (long)read_one_byte(pair.local)) == 1)
            continue;
    }
    CHECK_EQ(result, -ETIMEDOUT);
    CHECK_OK(weft_close(pair.local));
    join_thread(writer);
    CHECK_OK(weft_close(pair.remote));
}

static void *write_single_bytes(void *io)
{
    for (long i = 0; i < scale_count(20000); i++) {
        CHECK_EQ(weft_write(io, (unsigned char[]){get_pattern_byte((size_t)i)}, 1), 1);
        if (i % 4 == 0)
            CHECK_OK(weft_sleep(WEFT_US));
    }
    CHECK_OK(weft_close_write(io));
    return nullptr;
}

static size_t bytes_read;

static void *read_and_count(void *io)
{
    char buffer[3];
    ssize_t size = weft_read(io, buffer, sizeof buffer);
    if (size > 0) {
        check_pattern(buffer, (size_t)size, bytes_read);
        bytes_read += (size_t)size;
    }
    return as_pointer(size);
}

/* Cancels `fn` at a random time, by a deadline or by weft_cancel. */
static long race_with_cancellation(weft_fn fn, void *arg, uint32_t *random)
{
    long result;
    if (next_random(random) % 2) {
        WEFT_WITH_TIMEOUT (next_random(random) % (is_instrumented() ? 2000 : 60) * WEFT_US, nullptr)
            result = (long)fn(arg);
        return result;
    }
    weft_fiber *fiber = spawn(fn, arg);
    for (unsigned yield_count = next_random(random) % 40; yield_count > 0; yield_count--)
        weft_yield();
    weft_cancel(fiber);
    return join(fiber);
}

static bool was_interrupted(long result)
{
    return result == -ECANCELED || result == -ETIMEDOUT;
}

PARALLEL_TEST(cancellation_racing_with_read_loses_no_data)
{
    connection pair = connect_tcp();
    weft_fiber *writer = spawn(write_single_bytes, pair.remote);
    bytes_read = 0;
    uint32_t random = 1;
    for (long result; (result = race_with_cancellation(read_and_count, pair.local, &random));)
        CHECK(result > 0 || was_interrupted(result));
    CHECK_EQ(bytes_read, scale_count(20000));
    join(writer);
    disconnect(pair);
}

static void *dial_repeatedly(void *listener)
{
    for (long i = 0; i < scale_count(600); i++) {
        weft_io *io = dial_listener(listener, "tcp");
        CHECK_EQ(read_one_byte(io), 0);
        CHECK_OK(weft_close(io));
    }
    return nullptr;
}

PARALLEL_TEST(cancellation_racing_with_accept_loses_no_connection)
{
    int descriptor_count = count_descriptors();
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    weft_fiber *client = spawn(dial_repeatedly, listener);
    uint32_t random = 2;
    for (long accepted_count = 0; accepted_count < scale_count(600);) {
        long result = race_with_cancellation(accept_and_discard, listener, &random);
        CHECK(result == 0 || was_interrupted(result));
        accepted_count += result == 0;
    }
    join(client);
    CHECK_OK(weft_close(listener));
    CHECK_EQ(count_descriptors(), descriptor_count);
}

static void *send_one_byte(void *io)
{
    return as_pointer(weft_write(io, "x", 1));
}

PARALLEL_TEST(close_may_race_with_reader_wakeup)
{
    for (long i = 0; i < scale_count(300); i++) {
        connection pair = connect_tcp();
        if (i % 10 == 0)
            exchange_small_messages(pair);
        weft_fiber *reader = spawn_parked(read_one_byte, pair.local);
        weft_fiber *writer = spawn(send_one_byte, pair.remote);
        for (long yield_count = i % 20; yield_count > 0; yield_count--)
            weft_yield();
        CHECK_OK(weft_close(pair.local));
        long result = join(reader);
        CHECK(result == 1 || result == -EBADF);
        join(writer);
        CHECK_OK(weft_close(pair.remote));
    }
}

static weft_chan *channel;

/* Returns 0 for the channel, 1 for the handle, or the error of the select or the handle. */
static void *select_channel_or_handle(void *io)
{
    weft_case cases[] = {weft_case_recv(channel, nullptr), weft_case_readable(io),
                         weft_case_readable(nullptr)};
    int index = weft_select(cases, 3);
    return as_pointer(index == 1 && cases[1].status ? cases[1].status : index);
}

PARALLEL_TEST(select_waits_for_handle_and_channel)
{
    CHECK_OK(weft_chan_new(&channel, 0, 0));
    connection pair = connect_tcp();
    for (int has_read_ahead = 0; has_read_ahead < 2; has_read_ahead++) {
        weft_case readable = weft_case_readable(pair.local);
        CHECK_EQ(weft_try_select(&readable, 1), -EAGAIN);
        weft_fiber *selector = spawn_parked(select_channel_or_handle, pair.local);
        CHECK_OK(weft_chan_send(channel, nullptr));
        CHECK_EQ(join(selector), 0);

        selector = spawn_parked(select_channel_or_handle, pair.local);
        send_text(pair.remote, "ab");
        CHECK_EQ(join(selector), 1);
        expect_text(pair.local, "a");
        CHECK_EQ(weft_try_select(&readable, 1), 0);
        expect_text(pair.local, "b");
        WEFT_WITH_TIMEOUT (2 * WEFT_MS, nullptr)
            CHECK_EQ(select_channel_or_handle(pair.local), -ETIMEDOUT);
        exchange_small_messages(pair);
    }
    weft_fiber *selector = spawn_parked(select_channel_or_handle, pair.local);
    disconnect(pair);
    CHECK_EQ(join(selector), -EBADF);
    weft_chan_free(channel);
}

FIBER_TEST(select_ignores_data_consumed_by_another_fiber)
{
    CHECK_OK(weft_chan_new(&channel, 0, 0));
    connection pair = connect_tcp();
    weft_fiber *reader = spawn_parked(read_one_byte, pair.local);
    weft_fiber *selector = spawn_parked(select_channel_or_handle, pair.local);
    send_text(pair.remote, "x");
    CHECK_EQ(join(reader), 1);
    wait_until_parked(weft_sched_self(), selector);
    weft_chan_free(channel);
    CHECK_EQ(join(selector), 0);
    disconnect(pair);
}

FIBER_TEST(select_waits_for_incoming_connection)
{
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    weft_fiber *selector = spawn_parked(select_channel_or_handle, listener);
    weft_io *client = dial_listener(listener, "tcp");
    CHECK_EQ(join(selector), 1);
    CHECK_OK(accept_and_discard(listener));
    disconnect((connection){listener, client});
}

static void *poll_four_descriptors(void *fds)
{
    return as_pointer(weft_poll(fds, 4));
}

PARALLEL_TEST(poll_waits_for_unowned_descriptors)
{
    int idle_pipe[2];
    int active_pipe[2];
    CHECK(pipe(idle_pipe) == 0 && pipe(active_pipe) == 0);
    struct pollfd fds[2][4] = {{{idle_pipe[0], POLLIN, 0},
                                {-1, POLLIN, 0},
                                {active_pipe[0], POLLIN, 0},
                                {active_pipe[0], POLLPRI, 0}}};
    memcpy(fds[1], fds[0], sizeof fds[0]);
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(weft_poll(fds[0], 4), -ETIMEDOUT);
    weft_fiber *pollers[] = {spawn_parked(poll_four_descriptors, fds[0]),
                             spawn_parked(poll_four_descriptors, fds[1])};
    CHECK_EQ(write(active_pipe[1], "x", 1), 1);
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(join(pollers[i]), 1);
        CHECK(fds[i][2].revents == POLLIN && !fds[i][0].revents && !fds[i][3].revents);
    }
    for (int i = 0; i < 2; i++)
        CHECK(close(idle_pipe[i]) == 0 && close(active_pipe[i]) == 0);
    CHECK_EQ(weft_poll(fds[0], 1), 1);
    CHECK_EQ(fds[0][0].revents, POLLNVAL);
}
