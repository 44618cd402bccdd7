/* Sleeps and timers. */
#include "harness.h"

static void *sleep_random_durations(void *index)
{
    uint32_t seed = (uint32_t)(long)index + 1;
    for (int i = 0; i < 5; i++) {
        int64_t duration = next_random(&seed) % (3 * WEFT_MS) >> next_random(&seed) % 12;
        int64_t deadline = weft_now() + duration;
        CHECK_OK(i % 2 ? weft_sleep(duration) : weft_sleep_until(deadline));
        CHECK(weft_now() >= deadline);
    }
    return as_pointer(1);
}

PARALLEL_TEST(sleep_never_returns_early)
{
    CHECK_EQ(spawn_and_sum(scale_count(5000), sleep_random_durations), scale_count(5000));
}

TEST(non_worker_thread_can_sleep)
{
    CHECK_EQ(sleep_random_durations(nullptr), 1);
}

static int64_t base_time;

static void *sleep_until_event_deadline(void *event)
{
    CHECK_OK(weft_sleep_until(base_time + ((long)event - 'a') * 100 * WEFT_US));
    return record_event_fiber(event);
}

FIBER_TEST(overdue_timers_fire_in_deadline_order)
{
    base_time = weft_now() + 500 * WEFT_MS;
    for (const char *event = "fbhdagce"; *event; event++)
        CHECK_OK(weft_spawn(nullptr, sleep_until_event_deadline, as_pointer(*event)));
    weft_yield();
    while (weft_now() < base_time + 2 * WEFT_MS)
        continue;
    CHECK_OK(weft_sleep(WEFT_MS));
    CHECK_EVENTS("abcdefgh");
}

static void *sleep_for_duration(void *duration)
{
    return as_pointer(weft_sleep(*(const int64_t *)duration));
}

FIBER_TEST(extreme_times_do_not_overflow)
{
    CHECK_OK(weft_sleep(0));
    CHECK_OK(weft_sleep(INT64_MIN));
    CHECK_OK(weft_sleep_until(INT64_MIN));
    CHECK_EQ(weft_after(INT64_MAX - 1), WEFT_NEVER);
    const int64_t durations[] = {INT64_MAX - 1, INT64_MAX / 2, INT64_MAX - weft_now() - WEFT_SEC};
    for (int i = 0; i < 3; i++) {
        weft_fiber *sleeper = spawn(sleep_for_duration, (void *)&durations[i]);
        CHECK_OK(weft_sleep(WEFT_MS));
        weft_cancel(sleeper);
        CHECK_EQ(join(sleeper), -ECANCELED);
    }
}

static bool is_woken;

static void *sleep_and_set_flag(void *deadline)
{
    CHECK_OK(weft_sleep_until((long)deadline));
    is_woken = true;
    return nullptr;
}

/* Latency is counted in yields rather than time, so that a slow machine cannot fail the test. */
FIBER_TEST(timer_fires_promptly_despite_infrequent_yields)
{
    for (int i = 0; i < 1000; i++)
        weft_yield();
    int64_t deadline = weft_now() + 10 * WEFT_MS;
    CHECK_OK(weft_spawn(nullptr, sleep_and_set_flag, as_pointer(deadline)));
    int late_yield_count = 0;
    while (!is_woken) {
        for (int64_t end = weft_now() + WEFT_MS; weft_now() < end;)
            continue;
        late_yield_count += weft_now() > deadline;
        weft_yield();
    }
    CHECK(late_yield_count <= 3);
}
