/* Run, start, poll, cancel, stop and free. */
#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(invalid_config_is_rejected)
{
    weft_sched *sched;
    char arena[64];
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.workers = WEFT_WORKERS_MAX + 1}), -EINVAL);
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.workers = -1U}), -EINVAL);
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.stack_size = 64}), -EINVAL);
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.stack_size = SIZE_MAX}), -EINVAL);
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.arena = arena, .arena_size = 64}), -ENOTSUP);
    CHECK_EQ(weft_run(nullptr, nullptr, nullptr, nullptr), -EINVAL);
    weft_sched_free(nullptr);
}

static long get_default_worker_count(void)
{
    weft_sched *sched;
    int error = weft_sched_new(&sched, nullptr);
    if (error)
        return error;
    unsigned workers = weft_sched_workers(sched);
    weft_sched_free(sched);
    return workers;
}

TEST(default_worker_count_follows_affinity_and_environment)
{
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    CHECK_OK(sched_setaffinity(0, sizeof one_cpu, &one_cpu));
    const struct {
        const char *text;
        int workers;
    } cases[] = {
        {"", 1},         {"0", 1},         {"3", 3},        {" 08 ", 8},
        {"-1", -EINVAL}, {"two", -EINVAL}, {"2x", -EINVAL}, {"99999999999999999999", -EINVAL}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        setenv("WEFT_WORKERS", cases[i].text, 1);
        CHECK_EQ(get_default_worker_count(), cases[i].workers);
    }
}

static void *check_thread_is_unchanged(void *thread)
{
    for (int i = 0; i < 100; i++) {
        CHECK(pthread_self() == (pthread_t)thread && weft_worker_id() == 0);
        join(spawn_on(1, return_argument, nullptr));
    }
    return as_pointer(7);
}

TEST(main_fiber_is_pinned_to_calling_thread)
{
    void *result;
    weft_config config = {.workers = 3, .migrate = true};
    CHECK_OK(weft_run(&config, check_thread_is_unchanged, (void *)pthread_self(), &result));
    CHECK_EQ(result, 7);
}

TEST(scheduler_is_reusable_and_runs_fibers_only_during_run)
{
    weft_sched *sched = create_scheduler(3);
    CHECK_OK(weft_sched_run(sched));
    for (long i = 0; i < 30; i++) {
        weft_fiber *fiber = spawn_in(sched, return_argument, as_pointer(i));
        CHECK_OK(weft_sleep(100 * WEFT_US));
        CHECK(!weft_done(fiber));
        CHECK_OK(weft_sched_run(sched));
        CHECK_EQ(join(fiber), i);
    }
    weft_sched_free(sched);
}

static void *spawn_and_join_externally(void *sched)
{
    for (long i = 0; i < scale_count(5000); i++)
        CHECK_EQ(join(spawn_in(sched, return_argument, as_pointer(i))), i);
    return nullptr;
}

static void *get_current_scheduler(void *unused)
{
    (void)unused;
    weft_yield();
    return weft_sched_self();
}

static void *use_other_scheduler(void *other)
{
    CHECK_EQ(join(spawn_in(other, get_current_scheduler, nullptr)), other);
    return spawn_and_join_externally(other);
}

TEST(external_threads_and_schedulers_can_spawn_and_join)
{
    weft_sched *sched = create_scheduler(2);
    CHECK_OK(weft_sched_start(sched));
    uintptr_t thread = start_thread(spawn_and_join_externally, sched);
    CHECK_OK(weft_run(&(weft_config){.workers = 2}, use_other_scheduler, sched, nullptr));
    join_thread(thread);
    weft_sched_free(sched);
}

static void *run_nested_scheduler(void *unused)
{
    void *inner;
    weft_fiber *self = weft_self();
    CHECK_OK(weft_run(&(weft_config){.workers = 2}, get_current_scheduler, unused, &inner));
    CHECK(inner != weft_sched_self() && weft_self() == self);
    return nullptr;
}

FIBER_TEST(fiber_can_run_nested_scheduler)
{
    spawn_and_sum(3, run_nested_scheduler);
}

static void *record_event_three_times(void *event)
{
    for (int i = 0; i < 3; i++) {
        record_event_fiber(event);
        if (i < 2)
            weft_yield();
    }
    return nullptr;
}

TEST(poll_runs_each_fiber_once)
{
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_sched_poll(sched));
    CHECK_EQ(weft_sched_next_deadline(sched), WEFT_NEVER);
    weft_detach(spawn_in(sched, record_event_three_times, as_pointer('a')));
    weft_detach(spawn_in(sched, record_event_three_times, as_pointer('b')));
    do {
        CHECK(weft_sched_next_deadline(sched) <= weft_now());
        record_event('|');
    } while (weft_sched_poll(sched) == 1);
    CHECK_EVENTS("|ab|ab|ab");
    weft_sched_free(sched);
}

static void post_semaphore(void *semaphore)
{
    sem_post(semaphore);
}

static void *sleep_one_ms(void *unused)
{
    CHECK_OK(weft_sleep(WEFT_MS));
    return unused;
}

static void *sleep_on_each_worker(void *unused)
{
    for (unsigned i = 0; i < 20; i++) {
        sleep_one_ms(nullptr);
        join(spawn_on(i % weft_sched_workers(weft_sched_self()), sleep_one_ms, nullptr));
    }
    return unused;
}

/* The loop polls only at the deadline or after on_wake, so a missed notification hangs it. */
TEST(external_loop_needs_only_deadline_and_on_wake)
{
    for (unsigned workers = 1; workers <= 3; workers++) {
        sem_t wakeup;
        sem_init(&wakeup, 0, 0);
        weft_sched *sched;
        CHECK_OK(weft_sched_new(
            &sched,
            &(weft_config){.workers = workers, .on_wake = post_semaphore, .on_wake_arg = &wakeup}));
        weft_fiber *fiber;
        weft_attr on_last_worker = {.sched = sched, .pinned = true, .worker = workers - 1};
        CHECK_OK(weft_spawn_with(&fiber, &on_last_worker, sleep_on_each_worker, nullptr));
        do {
            int64_t deadline = weft_sched_next_deadline(sched);
            sem_clockwait(&wakeup, CLOCK_MONOTONIC,
                          &(struct timespec){deadline / WEFT_SEC, deadline % WEFT_SEC});
        } while (weft_sched_poll(sched) == 1);
        CHECK(weft_done(fiber));
        weft_sched_free(sched);
    }
}

static long yield_count;

static void *yield_forever(void *unused)
{
    while (ADD(yield_count, 1))
        weft_yield();
    return unused;
}

static void *park_in_coroutine(void *coro)
{
    CHECK_OK(weft_coro_new(coro, 0, sleep_forever, nullptr));
    weft_coro_resume(*(weft_coro **)coro, nullptr);
    return nullptr;
}

static void *stop_with_live_fibers(void *coro)
{
    wait_until_parked(weft_sched_self(), spawn(park_in_coroutine, coro));
    for (int i = 0; i < 20; i++) {
        spawn(yield_forever, nullptr);
        CHECK_OK(weft_spawn_with(nullptr, &(weft_attr){.name = "sleeper"}, sleep_forever, nullptr));
    }
    weft_yield();
    CHECK_OK(weft_spawn_with(nullptr, &(weft_attr){.stack_size = 4 << 20}, sleep_forever, nullptr));
    weft_sched_stop(weft_sched_self());
    CHECK_EQ(weft_spawn(nullptr, return_argument, nullptr), -ECANCELED);
    return yield_forever(nullptr);
}

TEST(stop_ends_run_and_free_releases_live_fibers)
{
    for (unsigned workers = 1; workers <= 4; workers++) {
        weft_coro *coro;
        weft_sched *sched = create_scheduler(workers);
        spawn_in(sched, stop_with_live_fibers, (void *)&coro);
        CHECK_EQ(weft_sched_run(sched), -ECANCELED);
        long yield_count_at_stop = LOAD(yield_count);
        CHECK_EQ(weft_sched_run(sched), -ECANCELED);
        CHECK_EQ(weft_sched_poll(sched), -ECANCELED);
        weft_sched_free(sched);
        CHECK_EQ(LOAD(yield_count), yield_count_at_stop);
        weft_coro_free(coro);
    }
}

static weft_sched *signalled_sched;

static void stop_or_cancel(int signal_number)
{
    (signal_number == SIGUSR1 ? weft_sched_stop : weft_sched_cancel)(signalled_sched);
}

static void *raise_then_sleep(void *signal_number)
{
    weft_fiber *earlier = spawn(sleep_forever, nullptr);
    wait_until_parked(signalled_sched, earlier);
    raise((int)(long)signal_number);
    CHECK_EQ(weft_sleep(WEFT_NEVER), -ECANCELED);
    weft_fiber *later = spawn(sleep_forever, nullptr);
    weft_detach(later);
    weft_detach(earlier);
    return nullptr;
}

TEST(signal_handler_can_stop_or_cancel)
{
    signal(SIGUSR1, stop_or_cancel);
    signal(SIGUSR2, stop_or_cancel);
    for (int round = 0; round < 2; round++) {
        signalled_sched = create_scheduler(2);
        spawn_in(signalled_sched, raise_then_sleep, as_pointer(round ? SIGUSR1 : SIGUSR2));
        CHECK_EQ(weft_sched_run(signalled_sched), round ? -ECANCELED : 0);
        weft_sched_free(signalled_sched);
    }
}

static void *join_and_return_status(void *fiber)
{
    return as_pointer(weft_join(fiber, nullptr));
}

static void *wait_and_return_status(void *fiber)
{
    return as_pointer(weft_wait(fiber, nullptr));
}

TEST(free_wakes_joiners_in_other_schedulers)
{
    weft_sched *freed_sched = create_scheduler(2);
    weft_sched *other = create_scheduler(1);
    CHECK_OK(weft_sched_start(freed_sched));
    CHECK_OK(weft_sched_start(other));
    weft_fiber *sleeper = spawn_in(freed_sched, sleep_forever, nullptr);
    weft_fiber *waiter = spawn_in(other, wait_and_return_status, sleeper);
    weft_fiber *joiner = spawn_in(other, join_and_return_status, sleeper);
    join(spawn_in(other, return_argument, nullptr)); /* runs after both have parked */
    weft_sched_free(freed_sched);
    CHECK_EQ(join(waiter), -ECANCELED);
    CHECK_EQ(join(joiner), -ECANCELED);
    weft_sched_free(other);
}

static bool is_thread_sleeping(pid_t thread)
{
    char path[64];
    char state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*s %*s %c", &state) == 1);
    fclose(file);
    return state == 'S';
}

static pid_t joining_thread;

static void *publish_tid_and_join(void *fiber)
{
    STORE(joining_thread, gettid());
    return join_and_return_status(fiber);
}

TEST(free_wakes_joining_thread)
{
    skip_if_instrumented();
    weft_sched *sched = create_scheduler(1);
    uintptr_t thread =
        start_thread(publish_tid_and_join, spawn_in(sched, return_argument, nullptr));
    while (!LOAD(joining_thread) || !is_thread_sleeping(joining_thread))
        weft_yield();
    weft_sched_free(sched);
    CHECK_EQ(join_thread(thread), -ECANCELED);
}

TEST(freeing_joiner_detaches_target_in_other_scheduler)
{
    weft_sched *freed_sched = create_scheduler(1);
    weft_sched *other = create_scheduler(1);
    weft_fiber *target = spawn_in(other, record_event_fiber, as_pointer('t'));
    spawn_in(freed_sched, join_and_return_status, target);
    spawn_in(freed_sched, wait_and_return_status, target);
    CHECK_EQ(weft_sched_poll(freed_sched), 1);
    weft_sched_free(freed_sched);
    CHECK_OK(weft_sched_run(other));
    CHECK_EVENTS("t");
    weft_sched_free(other);
}

static void free_own_scheduler(void)
{
    weft_sched_free(weft_sched_self());
}

static void run_own_scheduler(void)
{
    weft_sched_run(weft_sched_self());
}

TEST(free_or_run_of_running_scheduler_aborts)
{
    CHECK(strstr(check_abort_in_fiber(free_own_scheduler, "weft_sched_free: scheduler 0x"),
                 " is still running"));
    CHECK(strstr(check_abort_in_fiber(run_own_scheduler, "weft_sched_run: scheduler 0x"),
                 " is already running"));
}

static long get_context_switch_count(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static void idle_for_two_seconds(void)
{
    spawn_and_sum(100, sleep_one_ms);
    long switches = get_context_switch_count();
    clock_t cpu_time = clock();
    CHECK_OK(weft_sleep(2 * WEFT_SEC));
    CHECK(clock() - cpu_time < CLOCKS_PER_SEC / 50);
    CHECK(get_context_switch_count() - switches < 100);
}

TEST(idle_workers_use_no_cpu)
{
    skip_if_instrumented();
    run_body(4, true, idle_for_two_seconds);
}

static void run_scheduler_in_child(void)
{
    void *result;
    CHECK_OK(weft_run(&(weft_config){.workers = 2}, sleep_on_each_worker, &yield_count, &result));
    CHECK(result == &yield_count);
    execlp("true", "true", nullptr);
    _exit(1);
}

static void *allocate_stacks_repeatedly(void *done)
{
    while (!LOAD(*(bool *)done)) {
        weft_stack stack;
        CHECK_OK(weft_stack_alloc(&stack, 32 << 20));
        weft_stack_free(stack);
    }
    return nullptr;
}

static void fork_while_worker_is_busy(void)
{
    bool done = false;
    weft_fiber *busy = spawn_on(1, allocate_stacks_repeatedly, &done);
    for (int i = 0; i < 10; i++) {
        int status;
        run_child(run_scheduler_in_child, &status);
        CHECK_OK(status);
    }
    STORE(done, true);
    join(busy);
}

TEST(forked_child_can_run_scheduler_and_exec)
{
    skip_if_instrumented();
    run_body(2, false, fork_while_worker_is_busy);
}
