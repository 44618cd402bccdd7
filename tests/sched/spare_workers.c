/* When spare workers exist, start and exit. */
#include "seccomp.h"

#include <sched.h>
#include <unistd.h>

enum { FIBER_COUNT = 6 };

static long arrival_count;

static weft_sched_metrics get_metrics(void)
{
    weft_sched_metrics metrics;
    CHECK_OK(weft_sched_get_metrics(weft_sched_self(), &metrics));
    return metrics;
}

static unsigned count_spare_workers(weft_config config)
{
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &config));
    unsigned count = weft_sched_get_max_workers(sched) - weft_sched_workers(sched);
    weft_sched_free(sched);
    return count;
}

TEST(max_workers_follows_the_configuration)
{
    CHECK_OK(setenv("WEFT_WORKERS", "3", 1));
    CHECK_EQ(count_spare_workers((weft_config){}), 0);
    CHECK_EQ(count_spare_workers((weft_config){.migrate = true}), WEFT_SPARE_WORKERS_DEFAULT);
    CHECK_EQ(count_spare_workers((weft_config){.workers = 2, .migrate = true}), 0);
    CHECK_EQ(count_spare_workers((weft_config){.workers = 2, .max_workers = 7}), 5);
    CHECK_EQ(count_spare_workers((weft_config){.max_workers = 7}), 4);
    CHECK_EQ(count_spare_workers((weft_config){.max_workers = 2}), 0);
    weft_sched *sched;
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.workers = 3, .max_workers = 2}), -EINVAL);
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.workers = 1, .max_workers = 1281}), -EINVAL);
}

static void *block_until_all_arrive(void *unused)
{
    (void)unused;
    ADD(arrival_count, 1);
    stall_until_count(&arrival_count, FIBER_COUNT);
    return as_pointer(1L << weft_worker_id());
}

static void *compute_until_all_arrive(void *unused)
{
    (void)unused;
    for (ADD(arrival_count, 1); LOAD(arrival_count) < FIBER_COUNT;)
        sched_yield();
    return as_pointer(1L << weft_worker_id());
}

/* A dismissed worker keeps its thread for a while. */
static void wait_for_spare_threads_to_exit(void)
{
    while (get_metrics().spare_worker_count)
        CHECK_OK(weft_sleep(20 * WEFT_MS));
}

static void occupy_every_worker_twice(void)
{
    for (int round = 1; round <= 2; round++) {
        STORE(arrival_count, 0);
        CHECK_EQ(spawn_and_sum(FIBER_COUNT,
                               round == 1 ? block_until_all_arrive : compute_until_all_arrive),
                 (1 << FIBER_COUNT) - 1);
        wait_for_spare_threads_to_exit();
        CHECK_EQ(get_metrics().spare_start_count, round * (FIBER_COUNT - 2));
    }
}

TEST(spare_workers_start_for_stalls_and_exit_when_idle)
{
    run_body_with((weft_config){.workers = 2, .max_workers = FIBER_COUNT},
                  occupy_every_worker_twice);
}

static weft_event may_finish;

static void *wait_on_spare_thread(void *unused)
{
    long thread_id = syscall(SYS_gettid);
    CHECK_EQ(weft_worker_id(), 1);
    ADD(arrival_count, 1);
    CHECK_OK(weft_event_wait(&may_finish));
    CHECK_EQ(syscall(SYS_gettid), thread_id);
    return unused;
}

static weft_fiber *start_on_spare_worker(weft_fn fn)
{
    weft_fiber *fiber = spawn(fn, nullptr);
    stall_until_count(&arrival_count, 1);
    return fiber;
}

/* The sleep outlasts the first attempt to retire. */
static void keep_spare_thread_for_its_fiber(void)
{
    weft_fiber *fiber = start_on_spare_worker(wait_on_spare_thread);
    CHECK_OK(weft_sleep(700 * WEFT_MS));
    CHECK_EQ(get_metrics().spare_worker_count, 1);
    weft_event_set(&may_finish);
    join(fiber);
    wait_for_spare_threads_to_exit();
}

static const weft_config one_spare_config = {.workers = 1, .max_workers = 2};

TEST(started_fiber_keeps_the_thread_of_its_spare_worker)
{
    run_body_with(one_spare_config, keep_spare_thread_for_its_fiber);
}

static void *yield_until_on_regular_worker(void *unused)
{
    CHECK_EQ(weft_worker_id(), 1);
    for (ADD(arrival_count, 1); weft_worker_id() != 0; sched_yield())
        weft_yield();
    return unused;
}

static void take_back_fiber(void)
{
    join(start_on_spare_worker(yield_until_on_regular_worker));
}

TEST(dismissed_worker_returns_its_migratable_fibers)
{
    run_body_with((weft_config){.workers = 1, .max_workers = 2, .migrate = true}, take_back_fiber);
}

static void *deadlock_with_spare_worker(void *unused)
{
    weft_join(start_on_spare_worker(wait_on_spare_thread), nullptr);
    return unused;
}

TEST(deadlock_is_detected_beside_a_spare_worker)
{
    skip_if_tool_has_threads();
    CHECK_EQ(weft_run(&one_spare_config, deadlock_with_spare_worker, nullptr, nullptr), -EDEADLK);
}

static void *count_arrival(void *unused)
{
    ADD(arrival_count, 1);
    return unused;
}

static void stall_until_thread_creation_fails(void)
{
    deny_system_call_in_process(SYS_clone3, EAGAIN);
    deny_system_call_in_process(SYS_clone, EAGAIN);
    weft_fiber *fiber = spawn(count_arrival, nullptr);
    while (get_metrics().spare_failure_count < 2)
        usleep(1000);
    CHECK_EQ(LOAD(arrival_count) + get_metrics().spare_worker_count, 0);
    join(fiber);
    CHECK_EQ(LOAD(arrival_count), 1);
}

TEST(fibers_wait_when_no_spare_thread_can_be_created)
{
    skip_if_instrumented(); /* a leak checker needs a thread at exit */
    skip_without_seccomp();
    run_body_with(one_spare_config, stall_until_thread_creation_fails);
}
