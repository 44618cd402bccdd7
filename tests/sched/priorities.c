/* The order among priorities, their shares, and how a fiber gets its own. */
#include "fiber/scheduler_interface.h"
#include "harness.h"

#include <unistd.h>

static const weft_priority priorities[] = {WEFT_PRIORITY_LOW, WEFT_PRIORITY_NORMAL,
                                           WEFT_PRIORITY_HIGH};

static weft_fiber *spawn_at(weft_priority priority, weft_fn fn, long arg)
{
    return spawn_with_attr((weft_attr){.priority = priority}, fn, as_pointer(arg));
}

static void wait_and_detach(weft_fiber *fiber)
{
    CHECK_OK(weft_wait(fiber, nullptr));
    weft_detach(fiber);
}

FIBER_TEST(higher_priority_starts_first_and_equal_ones_in_order)
{
    weft_fiber *fibers[6];
    for (int i = 0; i < 6; i++)
        fibers[i] = spawn_at(priorities[i % 3], record_event_fiber, "lnhLNH"[i]);
    for (int i = 0; i < 6; i++)
        wait_and_detach(fibers[i]);
    CHECK_EVENTS("hHnNlL");
}

static weft_event event;

static void *wait_and_record_event(void *letter)
{
    CHECK_OK(weft_event_wait(&event));
    return record_event_fiber(letter);
}

static void *set_event(void *unused)
{
    weft_event_set(&event);
    return unused;
}

FIBER_TEST(higher_priority_resumes_first_after_local_and_remote_wakeups)
{
    for (int is_remote = 0; is_remote < 2; is_remote++) {
        weft_fiber *fibers[3];
        weft_event_reset(&event);
        for (int i = 0; i < 3; i++) {
            fibers[i] = spawn_at(priorities[i], wait_and_record_event, "lnh"[i]);
            wait_until_parked(weft_sched_self(), fibers[i]);
        }
        if (is_remote)
            join_thread(start_thread(set_event, nullptr));
        else
            set_event(nullptr);
        for (int i = 0; i < 3; i++)
            join(fibers[i]);
    }
    CHECK_EVENTS("hnlhnl");
}

enum { TOTAL_TURN_COUNT = 3200 };
static long turn_counts[3], total_turn_count;

static void *count_turns(void *index)
{
    for (; total_turn_count < TOTAL_TURN_COUNT; total_turn_count++) {
        turn_counts[(long)index]++;
        weft_yield();
    }
    return nullptr;
}

FIBER_TEST(each_lower_priority_gets_its_share)
{
    weft_fiber *fibers[3];
    for (int i = 0; i < 3; i++)
        fibers[i] = spawn_at(priorities[i], count_turns, i);
    for (int i = 0; i < 3; i++)
        wait_and_detach(fibers[i]);
    for (int i = 0; i < 2; i++)
        CHECK(turn_counts[i] >= TOTAL_TURN_COUNT / 17 && turn_counts[i] <= TOTAL_TURN_COUNT / 15);
}

static void *yield_many_times(void *count)
{
    for (long i = 0; i < (long)count; i++)
        weft_yield();
    return nullptr;
}

static void *count_turns_until_cancelled(void *unused)
{
    for (; !weft_cancelled(); weft_yield())
        total_turn_count++;
    return unused;
}

/* With 63 others, each of this fiber's yields could fall at the same point of the budget. */
FIBER_TEST(priority_outlasts_the_join_of_a_normal_fiber)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    for (int i = 0; i < 63; i++)
        CHECK_OK(weft_scope_spawn(&scope, count_turns_until_cancelled, nullptr));
    weft_yield();
    CHECK_OK(weft_fiber_set_priority(weft_self(), WEFT_PRIORITY_HIGH));
    join(spawn_at(WEFT_PRIORITY_NORMAL, yield_many_times, 10));
    total_turn_count = 0;
    yield_many_times(as_pointer(150));
    CHECK(total_turn_count <= 10);
    weft_scope_cancel(&scope);
    weft_scope_close(&scope);
}

static void *get_own_priority(void *unused)
{
    (void)unused;
    return as_pointer(weft_fiber_get_priority(weft_self()));
}

static void *check_inheritance(void *expected)
{
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    CHECK_EQ(join(spawn_with_attr((weft_attr){.scope = &scope}, get_own_priority, nullptr)),
             expected);
    CHECK_OK(weft_scope_close(&scope));
    CHECK_EQ(join(spawn(get_own_priority, nullptr)), expected);
    CHECK_EQ(join(spawn_at(WEFT_PRIORITY_NORMAL, get_own_priority, 0)), WEFT_PRIORITY_NORMAL);
    return nullptr;
}

static void *lower_own_priority(void *unused)
{
    CHECK_OK(weft_fiber_set_priority(weft_self(), WEFT_PRIORITY_LOW));
    return unused;
}

PARALLEL_TEST(fiber_inherits_the_priority_of_its_spawner)
{
    for (int i = 0; i < 3; i++)
        join(spawn_at(priorities[i], check_inheritance, priorities[i]));
    join(spawn(lower_own_priority, nullptr)); /* the next spawn reuses this fiber's memory */
    check_inheritance(as_pointer(WEFT_PRIORITY_NORMAL));
}

FIBER_TEST(invalid_priority_is_rejected)
{
    static const int invalid_values[] = {-1, WEFT_PRIORITY_HIGH + 1, 256};
    for (int i = 0; i < 3; i++) {
        // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the test
        weft_attr attr = {.priority = (weft_priority)invalid_values[i]};
        CHECK_EQ(weft_spawn_with(nullptr, &attr, return_argument, nullptr), -EINVAL);
        CHECK_EQ(weft_fiber_set_priority(weft_self(), attr.priority), -EINVAL);
    }
    CHECK_EQ(weft_fiber_set_priority(nullptr, WEFT_PRIORITY_LOW), -EINVAL);
    CHECK_EQ(weft_fiber_get_priority(weft_self()), WEFT_PRIORITY_NORMAL);
}

FIBER_TEST(new_priority_applies_to_unstarted_queued_and_parked_fibers)
{
    for (int state = 0; state < 3; state++) {
        weft_fiber *fibers[3];
        for (int i = 0; i < 3; i++)
            fibers[i] = spawn(wait_and_record_event, as_pointer("abc"[i]));
        if (state > 0)
            weft_yield();
        if (state < 2)
            weft_event_set(&event);
        CHECK_OK(weft_fiber_set_priority(fibers[0], WEFT_PRIORITY_LOW));
        CHECK_OK(weft_fiber_set_priority(fibers[2], WEFT_PRIORITY_HIGH));
        weft_event_set(&event);
        for (int i = 0; i < 3; i++)
            wait_and_detach(fibers[i]);
        weft_event_reset(&event);
    }
    CHECK_EVENTS("cbacbacba");
}

static void *wait_for_deadline_and_yield(void *deadline)
{
    while (weft_now() < *(int64_t *)deadline + WEFT_MS)
        usleep(1000);
    record_event('l');
    CHECK_OK(weft_event_wait(&event));
    return nullptr;
}

static void *sleep_and_record_event(void *deadline)
{
    CHECK_OK(weft_sleep_until(*(int64_t *)deadline));
    record_event('h');
    return set_event(nullptr);
}

FIBER_TEST(due_high_priority_sleeper_runs_at_the_next_pick)
{
    int64_t deadline = weft_after(200 * WEFT_MS);
    weft_fiber *sleeper = spawn_at(WEFT_PRIORITY_HIGH, sleep_and_record_event, (long)&deadline);
    weft_yield();
    CHECK_OK(weft_fiber_set_priority(weft_self(), WEFT_PRIORITY_LOW));
    weft_fiber *others[] = {spawn(wait_for_deadline_and_yield, &deadline),
                            spawn(wait_for_deadline_and_yield, &deadline)};
    wait_and_detach(others[1]);
    CHECK_EVENTS("lhl");
    join(others[0]);
    join(sleeper);
}

static long start_count;
static bool is_thief_released;

static void *record_start_order(void *unused)
{
    (void)unused;
    return as_pointer(ADD(start_count, 1));
}

static void *stall_until_released(void *unused)
{
    for (ADD(start_count, 1); !LOAD(is_thief_released);)
        usleep(500);
    return unused;
}

static void offer_fibers_to_thief(void)
{
    weft_fiber *thief = spawn_on(1, stall_until_released, nullptr);
    stall_until_count(&start_count, 1);
    weft_fiber *fibers[3];
    for (int i = 0; i < 3; i++)
        fibers[i] = spawn_at(priorities[i], record_start_order, 0);
    while (!weft_is_stall_confirmed(weft_get_current_worker()))
        usleep(500);
    STORE(is_thief_released, true);
    stall_until_count(&start_count, 4);
    for (int i = 0; i < 3; i++)
        CHECK_EQ(join(fibers[i]), 4 - i);
    join(thief);
}

TEST(higher_priority_is_stolen_first)
{
    run_body(2, false, offer_fibers_to_thief);
}

static long live_count, max_live_count;

static void *run_tree(void *depth)
{
    max_live_count = ++live_count > max_live_count ? live_count : max_live_count;
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    for (int i = 0; depth && i < 10; i++)
        CHECK_OK(weft_scope_spawn(&scope, run_tree, as_pointer((long)depth - 1)));
    CHECK_OK(weft_scope_close(&scope));
    live_count--;
    return nullptr;
}

FIBER_TEST(low_priority_tree_runs_depth_first)
{
    join(spawn_at(WEFT_PRIORITY_LOW, run_tree, is_instrumented() ? 4 : 5));
    CHECK(max_live_count < 100);
}

TEST(poll_runs_a_fiber_of_each_priority)
{
    weft_sched *sched = create_scheduler(1);
    for (int i = 0; i < 3; i++)
        CHECK_OK(weft_spawn_with(nullptr, &(weft_attr){.sched = sched, .priority = priorities[i]},
                                 record_event_fiber, as_pointer("lnh"[i])));
    CHECK_EQ(weft_sched_poll(sched), 0);
    CHECK_EVENTS("hnl");
    weft_sched_free(sched);
}
