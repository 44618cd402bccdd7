/* Handles and reactors across scheduler runs, weft_sched_free and external event loops. */
#include "sockets.h"

#include <sys/wait.h>

static void *exchange_on_pair(void *pair)
{
    exchange_small_messages(*(connection *)pair);
    return nullptr;
}

static connection shared_pair;

static void connect_and_leave_input(void)
{
    shared_pair = connect_tcp();
    join(spawn_on(1, exchange_on_pair, &shared_pair));
    send_text(shared_pair.remote, "left behind");
    CHECK_OK(weft_sleep(2 * WEFT_MS));
}

static void read_remainder(void)
{
    expect_text(shared_pair.local, "behind");
    exchange_small_messages(shared_pair);
}

TEST(handle_keeps_unread_input_after_sched_free)
{
    run_body(2, false, connect_and_leave_input);
    expect_text(shared_pair.local, "left ");
    run_body(1, false, read_remainder);
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(read_one_byte(shared_pair.local), -ETIMEDOUT);
    disconnect(shared_pair);
}

TEST(handle_works_between_scheduler_runs)
{
    weft_sched *sched = create_scheduler(2);
    connection pair = connect_tcp();
    for (unsigned run = 0; run < 4; run++) {
        weft_attr attr = {.sched = sched, .pinned = true, .worker = run % 2};
        CHECK_OK(weft_spawn_with(nullptr, &attr, exchange_on_pair, &pair));
        CHECK_OK(weft_sched_run(sched));
        send_text(pair.remote, "between");
        expect_text(pair.local, "between");
        disconnect(pair);
        pair = connect_tcp();
    }
    disconnect(pair);
    weft_sched_free(sched);
}

static void *poll_forever(void *io)
{
    return as_pointer(weft_poll(&(struct pollfd){weft_fd(io), POLLPRI, 0}, 1));
}

static void *select_forever(void *io)
{
    return as_pointer(weft_select((weft_case[]){weft_case_readable(io)}, 1));
}

TEST(sched_free_dequeues_waiters_and_keeps_handles_usable)
{
    int descriptor_count = count_descriptors();
    weft_sched *sched = create_scheduler(2);
    connection pair = connect_tcp();
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    CHECK_OK(weft_sched_start(sched));
    join(spawn_in(sched, exchange_on_pair, &pair));
    wait_until_parked(sched, spawn_in(sched, read_one_byte, pair.local));
    wait_until_parked(sched, spawn_in(sched, accept_and_discard, listener));
    wait_until_parked(sched, spawn_in(sched, select_forever, pair.remote));
    wait_until_parked(sched, spawn_in(sched, poll_forever, pair.remote));
    weft_sched_stop(sched);
    CHECK_OK(weft_close(listener)); /* its waiter will never run again */
    weft_sched_free(sched);
    send_text(pair.remote, "after");
    expect_text(pair.local, "after");
    disconnect(pair);
    CHECK_EQ(count_descriptors(), descriptor_count);
}

static void write_wakeup_byte(void *fd)
{
    CHECK_EQ(write(*(int *)fd, "", 1), 1);
}

static void *poll_once(void *sched)
{
    return as_pointer(weft_sched_poll(sched));
}

TEST(io_event_calls_on_wake_of_external_loop)
{
    int wakeup_pipe[2];
    CHECK_OK(pipe(wakeup_pipe));
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &(weft_config){.workers = 1,
                                                   .on_wake = write_wakeup_byte,
                                                   .on_wake_arg = &wakeup_pipe[1]}));
    connection pair = connect_tcp();
    weft_fiber *reader = spawn_in(sched, read_one_byte, pair.local);
    CHECK_EQ(weft_sched_poll(sched), 1);
    for (char byte; poll(&(struct pollfd){wakeup_pipe[0], POLLIN, 0}, 1, 0) == 1;)
        CHECK_EQ(read(wakeup_pipe[0], &byte, 1), 1);
    send_text(pair.remote, "x");
    CHECK_EQ(poll(&(struct pollfd){wakeup_pipe[0], POLLIN, 0}, 1, -1), 1);
    /* TSan's interceptors leave a thread-local address on the reader's stack, which binds it. */
    CHECK_EQ(is_under_tsan() ? weft_sched_poll(sched) : join_thread(start_thread(poll_once, sched)),
             0);
    CHECK_EQ(join(reader), 1);
    weft_sched_free(sched);
    disconnect(pair);
}

static void *read_and_deadlock(void *io)
{
    weft_event never = {0};
    CHECK_OK(weft_blocking(return_argument, nullptr, nullptr));
    CHECK_EQ(read_one_byte(io), 1);
    record_event('r');
    return as_pointer(weft_event_wait(&never));
}

TEST(deadlock_detection_counts_pending_io_and_ignores_helper_threads)
{
    skip_if_tool_has_threads();
    for (unsigned workers = 1; workers <= 2; workers++) {
        int fds[2];
        CHECK_OK(pipe(fds));
        pid_t child = fork();
        if (child == 0)
            _exit(usleep(100000) != 0 || write(fds[1], "x", 1) != 1);
        weft_io *io = adopt_descriptor(fds[0]);
        WEFT_WITH_TIMEOUT (WEFT_MS, nullptr) /* starts the shared reactor's thread */
            CHECK_EQ(read_one_byte(io), -ETIMEDOUT);
        CHECK_EQ(weft_run(&(weft_config){.workers = workers}, read_and_deadlock, io, nullptr),
                 -EDEADLK);
        CHECK_EQ(waitpid(child, nullptr, 0), child);
        CHECK(weft_close(io) == 0 && close(fds[1]) == 0);
    }
    CHECK_EVENTS("rr");
}

static void *time_out_reading(void *io)
{
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(read_one_byte(io), -ETIMEDOUT);
    return nullptr;
}

static void *cancel_fiber(void *fiber)
{
    weft_cancel(fiber);
    return nullptr;
}

static connection reregistered_pair;

/* Moves the handle to another reactor and back, and ends the run before the worker polls again. */
static void register_handle_twice(void)
{
    CHECK_OK(weft_pipe(&reregistered_pair.local, &reregistered_pair.remote));
    time_out_reading(reregistered_pair.local);
    for (int i = 0; i < 1000; i++)
        weft_yield(); /* raises the interval between polls */
    join_thread(start_thread(time_out_reading, reregistered_pair.local));
    CHECK_OK(weft_spawn(nullptr, cancel_fiber, weft_self()));
    CHECK_EQ(read_one_byte(reregistered_pair.local), -ECANCELED);
}

TEST(run_ends_after_handle_has_returned_to_its_reactor)
{
    run_body(1, false, register_handle_twice);
    send_text(reregistered_pair.remote, "x");
    expect_text(reregistered_pair.local, "x");
    disconnect(reregistered_pair);
}
