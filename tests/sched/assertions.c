/* Each test breaks one of the library's invariants on purpose, and expects an assertion to fail. */
#include "harness.h"

#include "fiber/wait.h"

static void check_assertion_fails(void (*body)(void), const char *condition)
{
#ifndef WEFT_ASSERTIONS
    skip("the library was built without WEFT_ASSERTIONS");
#endif
    CHECK(strstr(check_abort_in_fiber(body, "weft: assertion failed: "), condition));
}

/* Lock ownership */

static void *unlock_spinlock(void *lock)
{
    weft_spin_unlock(lock);
    return nullptr;
}

static void unlock_on_other_thread(void)
{
    static weft_spinlock lock;
    weft_spin_lock(&lock);
    join_thread(start_thread(unlock_spinlock, &lock));
}

TEST(unlock_asserts_lock_ownership)
{
    check_assertion_fails(unlock_on_other_thread, "weft_detail_is_locked_by_caller(lock)");
}

static void add_timer_without_lock(void)
{
    static weft_timer timer;
    weft_add_timer(weft_get_current_worker(), &timer, WEFT_NEVER, nullptr);
}

TEST(add_timer_asserts_wheel_lock_is_held)
{
    check_assertion_fails(add_timer_without_lock, "weft_detail_is_locked_by_caller(&wheel->lock)");
}

static void age_without_lock(void)
{
    weft_steal_queue_age(&weft_get_current_worker()->steal_queue);
}

TEST(steal_queue_asserts_lock_or_bias_is_held)
{
    check_assertion_fails(age_without_lock, "weft_bias_is_in_section");
}

/* Thread ownership */

static void *pick_next_fiber(void *worker)
{
    return weft_pick_next(worker);
}

static void pick_on_other_thread(void)
{
    join_thread(start_thread(pick_next_fiber, weft_get_current_worker()));
}

TEST(pick_next_asserts_worker_is_current)
{
    check_assertion_fails(pick_on_other_thread, "weft_is_current_worker(worker)");
}

/* Queue membership */

static void enqueue_twice(void)
{
    weft_enqueue_local(weft_get_current_worker(), weft_self(), false);
    weft_enqueue_local(weft_get_current_worker(), weft_self(), false);
}

TEST(local_enqueue_asserts_fiber_is_not_queued)
{
    check_assertion_fails(enqueue_twice, "!weft_is_in_queue");
}

static void append_queued_fiber(void)
{
    weft_fiber *fiber = spawn(return_argument, nullptr);
    weft_steal_queue *queue = &weft_get_current_worker()->steal_queue;
    weft_steal_queue_enter(queue);
    weft_steal_queue_append(queue, fiber, WEFT_LANE_PINNED);
}

TEST(steal_queue_append_asserts_fiber_is_not_queued)
{
    check_assertion_fails(append_queued_fiber, "queue_tag");
}

static void remove_from_other_list(void)
{
    weft_list lists[2] = {};
    weft_link links[2];
    weft_list_push_back(&lists[0], &links[0]);
    weft_list_push_back(&lists[1], &links[1]);
    weft_list_remove(&lists[0], &links[1]);
}

TEST(list_remove_asserts_membership)
{
    check_assertion_fails(remove_from_other_list, "list->first == link");
}

/* The fiber state machine */

static void unpark_without_claim(void)
{
    weft_fiber *sleeper = spawn(sleep_forever, nullptr);
    wait_until_parked(weft_sched_self(), sleeper);
    weft_unpark(sleeper->op);
}

TEST(unpark_asserts_fiber_is_claimed)
{
    check_assertion_fails(unpark_without_claim, "weft_word_to_state(word) == expected");
}

static void make_running_fiber_unstarted(void)
{
    weft_set_state(weft_self(), WEFT_FIBER_ACTIVE, WEFT_FIBER_UNSTARTED);
}

TEST(set_state_asserts_transition_is_valid)
{
    check_assertion_fails(make_running_fiber_unstarted, "weft_is_valid_transition");
}
