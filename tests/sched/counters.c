/* weft_stats and stack measurement. */
#include "harness.h"

#include <unistd.h>

FIBER_TEST(stats_count_spawns_and_parks)
{
    weft_counters before, after;
    weft_stats(weft_sched_self(), &before);
    CHECK(before.spawns == 1 && before.live_fibers == 1 && before.parks == 0);
    weft_fiber *sleepers[10];
    for (int i = 0; i < 10; i++)
        CHECK_OK(weft_spawn_with(&sleepers[i], &(weft_attr){.stack_size = 64 << 10}, sleep_forever,
                                 nullptr));
    weft_yield();
    weft_stats(weft_sched_self(), &after);
    CHECK(after.spawns == 11 && after.live_fibers == 11 && after.parks == 10 && after.steals == 0);
    CHECK(after.stack_bytes >= 10 * (64 << 10));
#ifndef WEFT_GROWABLE
    CHECK_EQ(after.stack_bytes - before.stack_bytes, 10 * (64 << 10));
#endif
    for (int i = 0; i < 10; i++) {
        weft_cancel(sleepers[i]);
        join(sleepers[i]);
    }
    weft_stats(weft_sched_self(), &after);
    CHECK_EQ(after.live_fibers, 1);
}

static void block_until_stolen(void)
{
    weft_fiber *fiber = spawn(return_argument, nullptr);
    while (!weft_done(fiber))
        usleep(1000);
    join(fiber);
    weft_counters counters;
    weft_stats(weft_sched_self(), &counters);
    CHECK(counters.steals >= 1);
}

TEST(stats_count_steals)
{
    run_body(2, false, block_until_stolen);
}

__attribute__((noinline, no_sanitize("address"))) static void *use_and_measure_stack(void *bytes)
{
    volatile char frame[(size_t)bytes];
    for (size_t i = 0; i < sizeof frame; i++)
        frame[i] = 1;
    return as_pointer((long)weft_fiber_stack_used(weft_self()));
}

static void *measure_decreasing_stack_use(void *unused)
{
    for (long bytes = 90000; bytes > 0; bytes -= 40000) {
        weft_fiber *fiber;
        CHECK_OK(weft_spawn_with(&fiber, &(weft_attr){.stack_size = WEFT_STACK_DEFAULT},
                                 use_and_measure_stack, as_pointer(bytes)));
        CHECK_EQ(weft_fiber_stack_used(fiber), 0);
        long used = join(fiber);
        CHECK(used >= bytes && used < bytes + 8000);
    }
    return unused;
}

TEST(stack_high_water_mark_is_reset_for_each_fiber)
{
    CHECK_OK(weft_run(&(weft_config){.workers = 1, .measure_stacks = true},
                      measure_decreasing_stack_use, nullptr, nullptr));
}
