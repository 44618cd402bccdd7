/* What the child of a fork can do with what it inherits. */
#include "sockets.h"

#include <sys/wait.h>

static connection shared_pair;

static void skip_if_child_cannot_start_threads(void)
{
    if (is_instrumented())
        skip("the tool cannot start threads in the child of a threaded process");
}

static void check_child_succeeds(pid_t child)
{
    int status;
    CHECK_OK(weft_child_wait(child, &status));
    CHECK_OK(status);
}

static void use_io_in_child(void)
{
    CHECK_OK(weft_close(shared_pair.local));
    CHECK_OK(weft_blocking(return_argument, nullptr, nullptr));
    connection pair = connect_tcp();
    exchange_small_messages(pair);
    disconnect(pair);
}

FIBER_TEST(io_in_forked_child_does_not_affect_parent)
{
    skip_if_child_cannot_start_threads();
    shared_pair = connect_tcp();
    exchange_small_messages(shared_pair);
    CHECK_OK(weft_blocking(return_argument, nullptr, nullptr));
    pid_t child = fork();
    if (child == 0) {
        run_body(2, false, use_io_in_child);
        _exit(0);
    }
    check_child_succeeds(child);
    exchange_small_messages(shared_pair);
    disconnect(shared_pair);
}

static void *exchange_until_cancelled(void *)
{
    while (weft_write(shared_pair.remote, "x", 1) == 1 &&
           (long)read_one_byte(shared_pair.remote) == 1)
        continue;
    return nullptr;
}

static void fork_during_transfers(void)
{
    shared_pair = connect_tcp();
    weft_fiber *echoer = spawn_on(1, echo_until_eof, shared_pair.local);
    weft_fiber *sender = spawn_on(1, exchange_until_cancelled, nullptr);
    for (int i = 0; i < 200; i++) {
        pid_t child = fork();
        if (child == 0)
            _exit(weft_close(shared_pair.local) != 0 || weft_close(shared_pair.remote) != 0);
        check_child_succeeds(child);
    }
    CHECK(!weft_done(echoer) && !weft_done(sender));
    weft_cancel(sender);
    join(sender);
    CHECK_OK(weft_close_write(shared_pair.remote));
    join(echoer);
    CHECK_OK(weft_close(shared_pair.remote));
}

TEST(child_closes_handles_that_another_worker_was_using)
{
    skip_if_child_cannot_start_threads();
    run_body(2, false, fork_during_transfers);
}

static pid_t parent_id;

static void *check_process_until_cancelled(void *)
{
    do {
        CHECK_EQ(getpid(), parent_id);
        weft_yield();
    } while (!weft_cancelled());
    return nullptr;
}

/* The parent's acceptor is parked on the listener, and cancelled only after the fork. */
FIBER_TEST(child_accepts_on_inherited_listener_without_running_parent_fibers)
{
    skip_if_child_cannot_start_threads();
    parent_id = getpid();
    weft_io *listener = open_listener("tcp", "127.0.0.1:0");
    weft_fiber *fibers[] = {spawn_parked(accept_and_discard, listener),
                            spawn(check_process_until_cancelled, nullptr)};
    pid_t child = fork();
    if (child == 0) {
        weft_yield();
        CHECK_OK(weft_sleep(WEFT_MS));
        echo_until_eof(accept_connection(listener));
        _exit(weft_close(listener) != 0);
    }
    for (size_t i = 0; i < 2; i++) {
        weft_cancel(fibers[i]);
        join(fibers[i]);
    }
    weft_io *client = dial_listener(listener, "tcp");
    send_text(client, "to the child");
    expect_text(client, "to the child");
    disconnect((connection){client, listener});
    check_child_succeeds(child);
}

static void *fork_inside_scope(void *)
{
    weft_key key;
    weft_mutex mutex = {};
    weft_scope scope;
    CHECK(weft_key_new(&key, nullptr) == 0 && weft_local_set(key, &key) == 0);
    weft_mutex_lock(&mutex);
    weft_scope_open_for(&scope, 3600 * WEFT_SEC);
    CHECK_OK(weft_scope_spawn(&scope, check_process_until_cancelled, nullptr));
    pid_t child = fork();
    weft_mutex_unlock(&mutex);
    CHECK(weft_local_get(key) == &key);
    if (child == 0) {
        CHECK(!weft_self());
        CHECK_EQ(weft_spawn(nullptr, return_argument, nullptr), -EINVAL);
        weft_scope_set_deadline(&scope, weft_after(WEFT_MS));
        CHECK_EQ(sleep_forever(nullptr), -ETIMEDOUT);
        CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
    } else {
        weft_scope_cancel(&scope);
        weft_scope_close(&scope);
    }
    return as_pointer(child);
}

FIBER_TEST(forking_fiber_keeps_its_state_and_ends_the_child_by_returning)
{
    skip_if_child_cannot_start_threads();
    parent_id = getpid();
    pid_t child = (pid_t)join(spawn(fork_inside_scope, nullptr));
    CHECK_EQ(getpid(), parent_id);
    check_child_succeeds(child);
}

static void *fork_and_return(void *)
{
    return as_pointer(fork());
}

FIBER_TEST(pool_job_ends_its_child_by_returning)
{
    skip_if_child_cannot_start_threads();
    void *child;
    CHECK_OK(weft_blocking(fork_and_return, nullptr, &child));
    check_child_succeeds((pid_t)(long)child);
}

TEST(inherited_scheduler_acts_as_stopped)
{
    weft_sched *sched = create_scheduler(1);
    weft_detach(spawn_in(sched, record_event_fiber, as_pointer('r')));
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQ(weft_spawn_with(nullptr, &(weft_attr){.sched = sched}, return_argument, nullptr),
                 -ECANCELED);
        CHECK_EQ(weft_sched_run(sched), -ECANCELED);
        CHECK_EQ(weft_sched_poll(sched), -ECANCELED);
        weft_sched_free(sched);
        CHECK_EVENTS("");
        _exit(0);
    }
    check_child_succeeds(child);
    CHECK_OK(weft_sched_run(sched));
    CHECK_EVENTS("r");
    weft_sched_free(sched);
}

FIBER_TEST(close_in_child_leaves_shared_descriptor_non_blocking)
{
    weft_io *io = adopt_descriptor(open("/dev/null", O_RDONLY));
    pid_t child = fork();
    if (child == 0)
        _exit(weft_close(io) != 0);
    check_child_succeeds(child);
    CHECK(fcntl(weft_fd(io), F_GETFL) & O_NONBLOCK);
    CHECK_OK(weft_close(io));
}
