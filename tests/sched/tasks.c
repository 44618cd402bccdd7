/* weft_task. task_property.c combines these features at random. */
#include "harness.h"

#include <sys/wait.h>
#include <unistd.h>

static long join_task(weft_task *task)
{
    return (long)weft_task_join(task);
}

static void *compute_fibonacci(void *arg)
{
    long index = (long)arg;
    if (index < 2)
        return arg;
    weft_task task;
    weft_task_spawn(&task, compute_fibonacci, as_pointer(index - 1));
    long second = (long)compute_fibonacci(as_pointer(index - 2));
    return as_pointer(join_task(&task) + second);
}

static void check_fibonacci(void)
{
    CHECK_EQ(compute_fibonacci(as_pointer(is_instrumented() ? 15 : 27)),
             is_instrumented() ? 610 : 196418);
}

static void *check_fibonacci_on_thread(void *)
{
    check_fibonacci();
    return nullptr;
}

TEST(recursion_gives_the_serial_result_on_workers_and_threads)
{
    run_body_in_all_modes(check_fibonacci);
    uintptr_t thread = start_thread(check_fibonacci_on_thread, nullptr);
    check_fibonacci();
    join_thread(thread);
}

static void *get_current_fiber(void *)
{
    return weft_self();
}

static void *join_task_argument(void *task)
{
    return weft_task_join(task);
}

FIBER_TEST(pending_task_is_a_call_even_inside_a_scope_or_try)
{
    weft_task tasks[3];
    for (int i = 0; i < 3; i++)
        weft_task_spawn(&tasks[i], get_current_fiber, nullptr);
    void *result;
    CHECK_OK(weft_try(join_task_argument, &tasks[1], &result));
    CHECK(result == weft_self());
    WEFT_WITH_TIMEOUT (WEFT_SEC, nullptr)
        CHECK(weft_task_join(&tasks[0]) == weft_self());
    CHECK(weft_task_join(&tasks[2]) == weft_self());
}

/* A quadratic join would exceed the test's time limit. */
PARALLEL_TEST(many_tasks_are_joined_in_the_order_of_their_spawns)
{
    long count = scale_count(500000);
    weft_task *tasks = calloc((size_t)count, sizeof *tasks);
    for (long i = 0; i < count; i++)
        weft_task_spawn(&tasks[i], return_argument, as_pointer(i));
    for (long i = 0; i < count; i++)
        CHECK_EQ(join_task(&tasks[i]), i);
    free(tasks);
}

/* Blocking */

static void *send_number(void *chan)
{
    CHECK_OK(weft_chan_send(chan, &(long){42}));
    return nullptr;
}

static void *receive_number(void *chan)
{
    long number;
    int error = weft_chan_recv(chan, &number);
    return as_pointer(error ? error : number);
}

static weft_chan *create_channel(void)
{
    weft_chan *chan;
    CHECK_OK(weft_chan_new(&chan, sizeof(long), 0));
    return chan;
}

PARALLEL_TEST(tasks_wait_for_one_another)
{
    weft_chan *chan = create_channel();
    weft_task sender, receiver;
    weft_task_spawn(&sender, send_number, chan);
    weft_task_spawn(&receiver, receive_number, chan);
    CHECK_EQ(join_task(&receiver), 42);
    join_task(&sender);
    weft_chan_free(chan);
}

static void *increment_count(void *count)
{
    return as_pointer(ADD(*(long *)count, 1));
}

static void *yield_until_count_is_set(void *count)
{
    while (!LOAD(*(long *)count))
        weft_yield();
    return nullptr;
}

static bool commit_to_suspension(weft_waker waker, void *out)
{
    *(weft_waker *)out = waker;
    return true;
}

static void *wake_spawner(void *waker)
{
    return as_pointer(weft_wake(*(weft_waker *)waker));
}

FIBER_TEST(each_way_of_switching_starts_the_pending_tasks)
{
    weft_task task;
    for (int method = 0; method < 3; method++) {
        long count = 0;
        weft_fiber *other = method ? spawn(yield_until_count_is_set, &count) : nullptr;
        if (method == 1)
            weft_yield(); /* so that the next yield is inline */
        weft_task_spawn(&task, increment_count, &count);
        if (method < 2)
            yield_until_count_is_set(&count);
        if (other)
            join(other); /* a direct join in the last round */
        CHECK_EQ(join_task(&task), 1);
    }
    weft_waker waker;
    weft_task_spawn(&task, wake_spawner, &waker);
    CHECK_OK(weft_suspend(commit_to_suspension, &waker));
    CHECK(join_task(&task));
}

/* Theft */

/* The spawner never calls weft between the spawn and the task's end. The other worker is parked in
 * some rounds, and searching in others. */
static void spawn_and_spin(void)
{
    for (long round = 0; round < scale_count(2000); round++) {
        long count = 0;
        weft_task task;
        for (int64_t end = weft_after(round % 100 * 5 * WEFT_US); weft_now() < end;)
            continue;
        weft_task_spawn(&task, increment_count, &count);
        while (!LOAD(count))
            continue;
        CHECK_EQ(join_task(&task), 1);
    }
}

TEST(idle_worker_takes_a_task_from_a_computing_spawner)
{
    if (is_under_valgrind())
        skip("valgrind runs one thread at a time, so the spinning is too slow");
    run_body_with((weft_config){.workers = 2}, spawn_and_spin);
}

static int pipe_fds[2];

static void *write_to_pipe(void *)
{
    return as_pointer(write(pipe_fds[1], "ab", 2));
}

static void *read_from_pipe(void *)
{
    return as_pointer(read(pipe_fds[0], &(char){}, 1));
}

static void block_both_workers(void)
{
    CHECK_OK(pipe(pipe_fds));
    weft_task reader, writer;
    weft_task_spawn(&reader, read_from_pipe, nullptr);
    weft_task_spawn(&writer, write_to_pipe, nullptr);
    CHECK_EQ(read_from_pipe(nullptr), 1);
    CHECK_EQ(join_task(&writer), 2);
    CHECK_EQ(join_task(&reader), 1);
}

TEST(spare_worker_runs_a_task_when_every_worker_is_in_a_system_call)
{
    run_body_with((weft_config){.workers = 2, .max_workers = 3}, block_both_workers);
}

static void *get_priority(void *)
{
    return as_pointer(weft_fiber_get_priority(weft_self()));
}

static void *use_large_frame(void *)
{
    volatile char buffer[1 << 20];
    for (size_t i = sizeof buffer; i; i -= 1024)
        buffer[i - 1] = 1;
    return as_pointer(buffer[1023]);
}

static void *promote_and_join(void *fn)
{
    weft_task task;
    weft_task_spawn(&task, *(weft_fn *)fn, nullptr);
    weft_yield();
    return weft_task_join(&task);
}

PARALLEL_TEST(fiber_of_a_task_has_its_spawners_priority_and_stack_size)
{
    weft_attr attr = {.priority = WEFT_PRIORITY_HIGH, .stack_size = 4 << 20};
    CHECK_EQ(join(spawn_with_attr(attr, promote_and_join, &(weft_fn){get_priority})),
             WEFT_PRIORITY_HIGH);
    CHECK_EQ(join(spawn_with_attr(attr, promote_and_join, &(weft_fn){use_large_frame})), 1);
}

/* Scopes and cancellation */

PARALLEL_TEST(task_is_covered_by_the_scopes_at_its_spawn_and_its_join)
{
    weft_chan *chan = create_channel();
    weft_task outer, inner;
    int status = 0;
    weft_task_spawn(&outer, receive_number, chan);
    WEFT_WITH_TIMEOUT (WEFT_MS, &status) {
        weft_task_spawn(&inner, sleep_forever, nullptr);
        CHECK_EQ(weft_sleep(WEFT_NEVER), -ETIMEDOUT);
        CHECK_EQ(join_task(&inner), -ETIMEDOUT);
    }
    CHECK_EQ(status, -ETIMEDOUT);
    send_number(chan);
    CHECK_EQ(join_task(&outer), 42);

    for (int is_promoted = 0; is_promoted < 2; is_promoted++) {
        weft_task_spawn(&outer, sleep_forever, nullptr);
        if (is_promoted)
            weft_yield();
        WEFT_WITH_TIMEOUT (WEFT_MS, &status)
            CHECK_EQ(join_task(&outer), -ETIMEDOUT);
        CHECK_EQ(status, -ETIMEDOUT);
    }
    weft_chan_free(chan);
}

PARALLEL_TEST(cancelling_the_spawner_cancels_the_task_that_it_joins)
{
    weft_fiber *spawner = spawn(promote_and_join, &(weft_fn){sleep_forever});
    weft_yield();
    weft_cancel(spawner);
    CHECK_EQ(join(spawner), -ECANCELED);
}

/* Throwing */

static void *throw_error(void *)
{
    weft_throw(-EDOM);
}

PARALLEL_TEST(throw_reaches_the_joiner_and_not_the_scope)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    CHECK_EQ(weft_try(promote_and_join, &(weft_fn){throw_error}, nullptr), -EDOM);
    CHECK_OK(weft_cancelled());
    CHECK_OK(weft_scope_close(&scope));
}

static void *sleep_and_record(void *event)
{
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ECANCELED);
    return record_event_fiber(event);
}

static void record_cleanup(void *)
{
    record_event('c');
}

static void *throw_past_tasks(void *)
{
    weft_task started, pending;
    weft_cleanup cleanup;
    weft_cleanup_push(&cleanup, record_cleanup, nullptr);
    weft_task_spawn(&started, sleep_and_record, as_pointer('s'));
    weft_yield();
    weft_task_spawn(&pending, record_event_fiber, as_pointer('p'));
    weft_throw(-EDOM);
}

FIBER_TEST(throw_discards_pending_tasks_and_awaits_the_others)
{
    weft_task outer;
    weft_task_spawn(&outer, return_argument, as_pointer(7));
    CHECK_EQ(weft_try(throw_past_tasks, nullptr, nullptr), -EDOM);
    CHECK_EQ(join_task(&outer), 7);
    CHECK_EQ(weft_join(spawn(throw_past_tasks, nullptr), nullptr), -EDOM);
    CHECK_EVENTS("scsc");
}

static weft_mutex shared_mutex;

static void *sleep_under_mutex(void *event)
{
    weft_mutex_lock(&shared_mutex);
    sleep_and_record(event);
    weft_mutex_unlock(&shared_mutex);
    return nullptr;
}

static void record_and_unlock(void *)
{
    record_event('u');
    weft_mutex_unlock(&shared_mutex);
}

/* The second task waits for the first one's mutex. */
static void *throw_while_tasks_wait_for_mutex(void *)
{
    weft_task first, second;
    weft_cleanup popped, inner;
    weft_mutex_lock(&shared_mutex);
    weft_task_spawn(&first, sleep_under_mutex, as_pointer('1'));
    weft_cleanup_push(&popped, record_cleanup, nullptr);
    weft_task_spawn(&second, sleep_under_mutex, as_pointer('2'));
    weft_cleanup_push(&inner, record_and_unlock, nullptr);
    weft_cleanup_pop(&popped, false);
    weft_yield();
    weft_throw(-EDOM);
}

FIBER_TEST(throw_runs_newer_handlers_first_and_cancels_only_the_tasks_that_it_passes)
{
    weft_chan *chan = create_channel();
    weft_task outer;
    weft_task_spawn(&outer, receive_number, chan);
    CHECK_EQ(weft_try(throw_while_tasks_wait_for_mutex, nullptr, nullptr), -EDOM);
    CHECK_EVENTS("u12");
    send_number(chan);
    CHECK_EQ(join_task(&outer), 42);
    weft_chan_free(chan);
}

/* Coroutines */

PARALLEL_TEST(fiber_of_a_task_has_the_stack_size_of_its_coroutine)
{
    weft_coro *coro;
    void *result = nullptr;
    weft_fn fn = use_large_frame;
    CHECK_OK(weft_coro_new(&coro, 4 << 20, promote_and_join, (void *)&fn));
    CHECK(!weft_coro_resume(coro, &result) && result);
    weft_coro_free(coro);
}

static void *yield_then_throw(void *)
{
    weft_coro_yield(compute_fibonacci(as_pointer(10)));
    weft_task task;
    weft_task_spawn(&task, record_event_fiber, as_pointer('p'));
    weft_throw(-EDOM);
}

static void *catch_inside_coroutine(void *)
{
    return as_pointer(weft_try(yield_then_throw, nullptr, nullptr));
}

FIBER_TEST(coroutine_yields_inside_a_try_while_its_resumer_has_tasks)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, catch_inside_coroutine, nullptr));
    const long expected_values[] = {55, -EDOM};
    for (int i = 0; i < 2; i++) {
        weft_task task;
        void *value = nullptr;
        weft_task_spawn(&task, get_current_fiber, nullptr);
        weft_coro_resume(coro, &value);
        CHECK_EQ(value, expected_values[i]);
        CHECK(weft_task_join(&task) == weft_self());
    }
    CHECK_EVENTS("");
    weft_coro_free(coro);
}

/* Forks and misuse */

static void *join_in_forked_child(void *)
{
    weft_task promoted, pending;
    weft_task_spawn(&promoted, sleep_forever, nullptr);
    weft_yield();
    weft_task_spawn(&pending, return_argument, as_pointer(5));
    pid_t child = fork();
    CHECK_EQ(join_task(&pending), 5);
    if (child == 0)
        _exit(weft_try(join_task_argument, &promoted, nullptr) != -ECANCELED);
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    weft_throw(-EDOM);
}

FIBER_TEST(forked_child_runs_pending_tasks_and_cannot_join_fibers)
{
    CHECK_EQ(weft_try(join_in_forked_child, nullptr, nullptr), -EDOM);
}

static weft_task leaked_task;

static void leak_task(void)
{
    weft_task_spawn(&leaked_task, return_argument, nullptr);
}

static void *leak_task_and_yield(void *should_yield)
{
    leak_task();
    return should_yield ? weft_coro_yield(nullptr) : nullptr;
}

static void leak_task_from_scope(void)
{
    WEFT_WITH_TIMEOUT (WEFT_SEC, nullptr)
        leak_task();
}

static void leak_task_from_try(void)
{
    weft_try(leak_task_and_yield, nullptr, nullptr);
}

static void leak_task_from_joined_fiber(void)
{
    join(spawn(return_argument, nullptr)); /* so that the next exit is the fast one */
    join(spawn(leak_task_and_yield, nullptr));
}

static void leak_task_from_coroutine(void)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, leak_task_and_yield, as_pointer(true)));
    weft_coro_resume(coro, nullptr);
}

static void join_twice(void)
{
    leak_task();
    weft_task_join(&leaked_task);
    weft_task_join(&leaked_task);
}

static void spawn_null_function(void)
{
    weft_task_spawn(&leaked_task, nullptr, nullptr);
    weft_task_join(&leaked_task);
}

TEST(misuse_aborts_with_a_message)
{
    void (*const leaks[])(void) = {leak_task, leak_task_from_scope, leak_task_from_try,
                                   leak_task_from_joined_fiber, leak_task_from_coroutine};
    for (size_t i = 0; i < sizeof leaks / sizeof *leaks; i++)
        check_abort_in_fiber(leaks[i], "has not been joined");
    check_abort_in_fiber(join_twice, "has already been joined");
    check_abort_in_fiber(spawn_null_function, "has a null function");
}
