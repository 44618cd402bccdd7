/* The order in which fibers run, wake and take locks. */
#include "scenario.h"

static void *print_and_yield(void *name)
{
    for (int turn = 0; turn < 3; turn++) {
        board_printf(" %s%d", (char *)name, turn);
        weft_yield();
    }
    return name;
}

static void *test_yield_and_join_order(void *unused)
{
    weft_fiber *fibers[] = {spawn_fiber(print_and_yield, "a"), spawn_fiber(print_and_yield, "b"),
                            spawn_fiber(print_and_yield, "c")};
    for (int i = 2; i >= 0; i--) {
        void *result;
        REQUIRE(weft_join(fibers[i], &result) == 0);
        board_printf(" joined-%s", (char *)result);
    }
    return unused;
}

static void *spawn_subtree(void *number)
{
    uintptr_t node_index = (uintptr_t)number;
    board_printf(" %d", (int)node_index);
    for (uintptr_t i = 0; node_index < 16 && i < 2; i++)
        weft_detach(spawn_fiber(spawn_subtree, (void *)(2 * node_index + i)));
    if (node_index % 5 == 0)
        weft_yield();
    return nullptr;
}

static void *test_spawn_tree_order(void *)
{
    return spawn_subtree((void *)1);
}

static weft_event has_started, may_finish, has_finished;

static void *wait_and_print(void *unused)
{
    weft_event_set(&has_started);
    REQUIRE(weft_event_wait(&may_finish) == 0);
    board_printf(" woken");
    return unused;
}

static void *print_and_signal(void *unused)
{
    board_printf(" spawned");
    weft_event_set(&has_finished);
    return unused;
}

/* A pick from the local queue while the steal queue is empty does not end the local queue's turn.
 */
static void *test_queue_alternation_order(void *unused)
{
    weft_detach(spawn_fiber(wait_and_print, nullptr));
    REQUIRE(weft_event_wait(&has_started) == 0);
    weft_detach(spawn_fiber(print_and_signal, nullptr));
    weft_event_set(&may_finish);
    REQUIRE(weft_event_wait(&has_finished) == 0);
    return unused;
}

static int64_t start_time;

static void *sleep_until_step(void *step)
{
    int64_t deadline = start_time + (intptr_t)step * WEFT_MS;
    REQUIRE(weft_sleep_until(deadline) == 0 && weft_now() >= deadline);
    board_printf(" %d", (int)(intptr_t)step);
    return nullptr;
}

static bool are_sleepers_done;

static void *yield_until_sleepers_done(void *unused)
{
    while (!are_sleepers_done)
        weft_yield();
    return unused;
}

/* The 500 ms delay lets a loaded machine add every timer before the first expires. */
static void *test_timers_expire_in_order(void *unused)
{
    static const intptr_t steps[] = {5, 1, 4, 2, 3};
    start_time = weft_after(500 * WEFT_MS);
    for (size_t i = 0; i < 5; i++)
        weft_detach(spawn_fiber(sleep_until_step, (void *)steps[i]));
    sleep_until_step((void *)0);
    weft_detach(spawn_fiber(yield_until_sleepers_done, nullptr));
    sleep_until_step((void *)6);
    are_sleepers_done = true;
    return unused;
}

static struct {
    weft_waker waker;
    int value;
} mailboxes[2];

static bool publish_waker(weft_waker waker, void *index)
{
    mailboxes[(intptr_t)index].waker = waker;
    return mailboxes[(intptr_t)index].value == 0;
}

static void *exchange_values(void *index)
{
    intptr_t self = (intptr_t)index;
    for (int value = 0; value < 7;) {
        REQUIRE(weft_suspend(publish_waker, index) == 0);
        value = mailboxes[self].value;
        mailboxes[self].value = 0;
        mailboxes[!self].value = value + 1;
        board_printf(" %d/%d", value, weft_wake(mailboxes[!self].waker));
        REQUIRE(!weft_wake(mailboxes[self].waker));
    }
    return nullptr;
}

static void *test_suspend_and_wake(void *unused)
{
    mailboxes[0].value = 1;
    weft_detach(spawn_fiber(exchange_values, (void *)0));
    weft_detach(spawn_fiber(exchange_values, (void *)1));
    return unused;
}

static weft_mutex mutex;
static weft_cond turn_changed;
static weft_rwlock rwlock;
static weft_sem permits;
static weft_barrier barrier;
static weft_once once;
static weft_waitgroup group;
static weft_key key;
static int turn;

static void yield_and_print(void *text)
{
    weft_yield();
    board_printf(" %s", (char *)text);
}

static void *use_every_primitive(void *number)
{
    int self = (int)(intptr_t)number;
    REQUIRE(weft_local_set(key, self & 1 ? "odd" : "even") == 0);
    REQUIRE(weft_once_call(&once, yield_and_print, "once") == 0);
    weft_mutex_lock(&mutex);
    while (turn != 2 - self)
        REQUIRE(weft_cond_wait(&turn_changed, &mutex) == 0);
    weft_yield();
    board_printf(" m%d", self);
    turn++;
    weft_cond_broadcast(&turn_changed);
    weft_mutex_unlock(&mutex);
    board_printf(" b%d", weft_barrier_wait(&barrier, 3));
    REQUIRE((self == 1 ? weft_rwlock_write_lock(&rwlock) : weft_rwlock_read_lock(&rwlock)) == 0);
    yield_and_print(self == 1 ? "write" : "read");
    (self == 1 ? weft_rwlock_write_unlock : weft_rwlock_read_unlock)(&rwlock);
    REQUIRE(weft_sem_wait(&permits) == 0);
    board_printf(" s%d", self);
    weft_waitgroup_done(&group);
    return nullptr;
}

static void *test_lock_acquisition_order(void *unused)
{
    REQUIRE(weft_key_new(&key, yield_and_print) == 0);
    weft_waitgroup_add(&group, 3);
    for (intptr_t i = 0; i < 3; i++) {
        weft_detach(spawn_fiber(use_every_primitive, (void *)i));
        REQUIRE(weft_sem_post(&permits) == 0);
    }
    board_printf(" group-%s", get_status_name(weft_waitgroup_wait(&group)));
    return unused;
}

void run_order_scenarios(void)
{
    run_scenario("yield and join", test_yield_and_join_order);
    run_scenario("spawn tree", test_spawn_tree_order);
    run_scenario("queue alternation", test_queue_alternation_order);
    run_scenario("sleep", test_timers_expire_in_order);
    run_scenario("suspend and wake", test_suspend_and_wake);
    run_scenario("locks", test_lock_acquisition_order);
}
