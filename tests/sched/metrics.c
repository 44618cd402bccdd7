/* The metrics of workers and schedulers, and the monitor's sleep. */
#include "harness.h"

#include <sys/resource.h>
#include <unistd.h>

static weft_worker_metrics get_worker_metrics(weft_sched *sched, unsigned worker)
{
    weft_worker_metrics metrics;
    CHECK_OK(weft_sched_get_worker_metrics(sched, worker, &metrics));
    return metrics;
}

static weft_worker_metrics get_own_metrics(void)
{
    return get_worker_metrics(weft_sched_self(), 0);
}

TEST(invalid_arguments_are_rejected)
{
    weft_sched *sched;
    CHECK_OK(weft_sched_new(&sched, &(weft_config){.workers = 1, .max_workers = 3}));
    weft_worker_metrics metrics;
    CHECK_EQ(weft_sched_get_worker_metrics(sched, 3, &metrics), -EINVAL);
    CHECK_EQ(weft_sched_get_worker_metrics(sched, 0, nullptr), -EINVAL);
    CHECK_EQ(weft_sched_get_worker_metrics(nullptr, 0, &metrics), -EINVAL);
    CHECK_EQ(weft_sched_get_metrics(sched, nullptr), -EINVAL);
    CHECK_EQ(get_worker_metrics(sched, 2).switch_count, 0);
    weft_sched_free(sched);
}

static void *yield_many_times(void *unused)
{
    for (int i = 0; i < 1000; i++)
        weft_yield();
    return unused;
}

FIBER_TEST(switch_count_has_each_yield_park_and_exit)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    for (int i = 0; i < 3; i++)
        CHECK_OK(weft_scope_spawn(&scope, yield_many_times, nullptr));
    CHECK_OK(weft_scope_close(&scope));
    CHECK_EQ(get_own_metrics().switch_count, 3 * 1000 + 3 + 1);
}

static weft_event event;

static void *wait_for_event(void *unused)
{
    CHECK_OK(weft_event_wait(&event));
    return unused;
}

static void *set_event(void *unused)
{
    weft_event_set(&event);
    return unused;
}

FIBER_TEST(run_queue_length_and_fiber_count_follow_every_queue)
{
    weft_fiber *fibers[30];
    for (int i = 0; i < 30; i++)
        fibers[i] = spawn_with_attr((weft_attr){.priority = (weft_priority)(i % 4)}, wait_for_event,
                                    nullptr);
    CHECK_EQ(get_own_metrics().run_queue_length, 30);
    for (int i = 0; i < 30; i++)
        wait_until_parked(weft_sched_self(), fibers[i]);
    CHECK_EQ(get_own_metrics().run_queue_length, 0);
    join_thread(start_thread(set_event, nullptr));
    CHECK_EQ(get_own_metrics().run_queue_length, 30);

    weft_sched_metrics metrics;
    CHECK_OK(weft_sched_get_metrics(weft_sched_self(), &metrics));
    CHECK(metrics.fiber_count == 31 && metrics.spawn_count == 31);
    for (int i = 0; i < 30; i++)
        join(fibers[i]);
    CHECK_OK(weft_sched_get_metrics(weft_sched_self(), &metrics));
    CHECK_EQ(metrics.fiber_count + get_own_metrics().run_queue_length, 1);
}

static uint64_t count_delays_from(unsigned first_index)
{
    weft_worker_metrics metrics = get_own_metrics();
    uint64_t count = 0;
    for (unsigned i = first_index; i < WEFT_DELAY_BUCKET_COUNT; i++)
        count += metrics.delay_counts[i];
    return count;
}

/* A sample begins during the stall, and ends at the yield. */
FIBER_TEST(stall_shows_in_stall_count_busy_time_and_delays)
{
    static_assert(WEFT_DELAY_BUCKET_LIMIT(6) < 5 * WEFT_MS);
    int64_t start_time = weft_now();
    while (!get_own_metrics().stall_count)
        usleep(1000);
    CHECK(get_own_metrics().is_stalled);
    usleep(20000);
    CHECK_EQ(get_own_metrics().stall_count, 1);
    int64_t stall_duration = weft_now() - start_time;
    CHECK(get_own_metrics().busy_time >= stall_duration);
    weft_yield();
    weft_yield();
    CHECK(count_delays_from(7) >= 1 && get_own_metrics().total_delay >= 20 * WEFT_MS);
}

static void *sleep_briefly_until_cancelled(void *unused)
{
    while (weft_sleep(WEFT_US) == 0)
        continue;
    return unused;
}

TEST(busy_time_never_decreases)
{
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_sched_start(sched));
    spawn_in(sched, sleep_briefly_until_cancelled, nullptr);
    int64_t last_time = 0;
    for (long i = 0; i < scale_count(3000000); i++) {
        int64_t busy_time = get_worker_metrics(sched, 0).busy_time;
        CHECK(busy_time >= last_time);
        last_time = busy_time;
    }
    weft_sched_free(sched);
}

static long count_voluntary_switches(void)
{
    struct rusage usage;
    CHECK_OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_nvcsw;
}

/* The loop ends once a whole sleep has passed with no other thread waking. */
TEST(idle_scheduler_has_no_wakeups_and_no_busy_time)
{
    skip_if_instrumented();
    weft_sched *sched = create_scheduler(2);
    CHECK_OK(weft_sched_start(sched));
    join(spawn_in(sched, yield_many_times, nullptr));
    for (bool is_idle = false; !is_idle;) {
        int64_t busy_time = get_worker_metrics(sched, 0).busy_time;
        long switch_count = count_voluntary_switches();
        usleep(100000);
        is_idle = count_voluntary_switches() - switch_count <= 1 &&
                  get_worker_metrics(sched, 0).busy_time == busy_time;
    }
    weft_sched_free(sched);
}
