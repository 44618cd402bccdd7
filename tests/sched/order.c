/* Scheduling order and starvation freedom on one worker. */
#include "harness.h"

static void *record_event_three_times(void *event)
{
    for (int i = 0; i < 3; i++) {
        record_event_fiber(event);
        weft_yield();
    }
    return nullptr;
}

FIBER_TEST(yield_is_round_robin)
{
    for (long event = 'a'; event <= 'c'; event++)
        CHECK_OK(weft_spawn(nullptr, record_event_three_times, as_pointer(event)));
    record_event_three_times(as_pointer('m'));
    CHECK_EVENTS("mabcmabcmabc");
}

FIBER_TEST(direct_join_runs_target_first_and_siblings_stay_fifo)
{
    weft_fiber *fiber_a = spawn(record_event_fiber, as_pointer('a'));
    weft_fiber *fiber_b = spawn(record_event_fiber, as_pointer('b'));
    join(spawn(record_event_fiber, as_pointer('c')));
    weft_fiber *fiber_d = spawn_on(0, record_event_fiber, as_pointer('d'));
    weft_yield();
    CHECK_EVENTS("cabd");
    CHECK_EQ(join(fiber_a) + join(fiber_b) + join(fiber_d), 'a' + 'b' + 'd');
}

static void *spawn_two_children(void *event)
{
    record_event_fiber(event);
    CHECK_OK(weft_spawn(nullptr, record_event_fiber, as_pointer('1')));
    CHECK_OK(weft_spawn(nullptr, record_event_fiber, as_pointer('2')));
    return nullptr;
}

FIBER_TEST(new_children_run_before_older_fibers)
{
    CHECK_OK(weft_spawn(nullptr, spawn_two_children, as_pointer('a')));
    CHECK_OK(weft_spawn(nullptr, spawn_two_children, as_pointer('b')));
    weft_yield();
    record_event('m'); /* a yield waits only for fibers that were already runnable */
    weft_yield();
    CHECK_EVENTS("a12bm12");
}

static long start_count;

static void *check_start_order(void *expected_index)
{
    CHECK_EQ(start_count++, expected_index);
    return nullptr;
}

FIBER_TEST(children_start_in_spawn_order_despite_yields_and_joins)
{
    uint32_t seed = 7;
    long count = scale_count(100000);
    for (long i = 0; i < count; i++) {
        weft_fiber *child = spawn(check_start_order, as_pointer(i));
        uint32_t choice = next_random(&seed) % 1000;
        if (choice == 0)
            weft_yield();
        else if (choice == 1)
            CHECK_OK(weft_wait(child, nullptr));
        else if (choice < 300)
            join(spawn(return_argument, nullptr));
        weft_detach(child);
    }
    weft_yield();
    CHECK_EQ(start_count, count);
}

static bool should_stop;

static void *request_stop(void *unused)
{
    should_stop = true;
    return unused;
}

static void *sleep_then_request_stop(void *unused)
{
    CHECK_OK(weft_sleep(10 * WEFT_MS));
    return request_stop(unused);
}

static void *spawn_successor(void *unused)
{
    if (!should_stop)
        CHECK_OK(weft_spawn(nullptr, spawn_successor, unused));
    return nullptr;
}

static bool decline_suspend(weft_waker waker, void *unused)
{
    (void)waker, (void)unused;
    return false;
}

static bool wake_immediately(weft_waker waker, void *unused)
{
    (void)unused;
    return weft_wake(waker);
}

static void ignore_range(size_t, size_t, void *) {}

static void *run_busy_loop(void *pattern)
{
    weft_fiber *finished = spawn(return_argument, nullptr);
    while (!should_stop) {
        switch ((long)pattern) {
        case 0:
            weft_yield();
            break;
        case 1:
            join(spawn(return_argument, nullptr));
            break;
        case 2:
            CHECK_OK(weft_suspend(decline_suspend, nullptr));
            break;
        case 3:
            CHECK_OK(weft_suspend(wake_immediately, nullptr));
            break;
        case 4:
            WEFT_WITH_TIMEOUT (WEFT_NEVER, nullptr) {
            }
            break;
        case 5:
            CHECK_OK(weft_parallel_for(0, 1, 1, ignore_range, nullptr));
            break;
        default:
            CHECK_OK(weft_wait(finished, nullptr));
        }
    }
    weft_detach(finished);
    return nullptr;
}

/* Each busy loop ends only if the other fiber is scheduled. */
FIBER_TEST(busy_loops_do_not_starve_new_fiber_or_timer)
{
    for (long round = 0; round < 16; round++) {
        should_stop = false;
        weft_fiber *busy =
            spawn(round < 14 ? run_busy_loop : spawn_successor, as_pointer(round / 2));
        weft_fiber *other = spawn(round % 2 ? request_stop : sleep_then_request_stop, nullptr);
        CHECK_OK(weft_wait(other, nullptr));
        CHECK(should_stop);
        join(busy);
        join(other);
        weft_yield();
    }
}

static long pending_count, max_pending_count;

static void *decrement_pending_count(void *unused)
{
    pending_count--;
    return unused;
}

FIBER_TEST(direct_join_loop_keeps_run_queue_bounded)
{
    for (long i = 0; i < scale_count(500000); i++) {
        CHECK_OK(weft_spawn(nullptr, decrement_pending_count, nullptr));
        max_pending_count = ++pending_count > max_pending_count ? pending_count : max_pending_count;
        join(spawn(return_argument, nullptr));
    }
    CHECK(max_pending_count < 100000);
}

static uint32_t order_hash;

static void *run_random_program(void *arg)
{
    uint32_t seed = (uint32_t)(long)arg;
    for (int step = 0; step < 4 && start_count < scale_count(50000); step++) {
        order_hash = order_hash * 31 + next_random(&seed);
        void *child_seed = as_pointer(next_random(&seed));
        start_count++;
        if (seed % 4 == 0)
            weft_yield();
        else if (seed % 4 == 1 && step == 0)
            join(spawn(run_random_program, child_seed));
        else
            CHECK_OK(weft_spawn(nullptr, run_random_program, child_seed));
    }
    return nullptr;
}

TEST(single_worker_order_is_deterministic)
{
    uint32_t order_hashes[3];
    for (int run = 0; run < 3; run++) {
        order_hash = start_count = 0;
        CHECK_OK(
            weft_run(&(weft_config){.workers = 1}, run_random_program, as_pointer(99), nullptr));
        CHECK(start_count >= scale_count(50000));
        order_hashes[run] = order_hash;
    }
    CHECK(order_hashes[0] == order_hashes[1] && order_hashes[1] == order_hashes[2]);
}
