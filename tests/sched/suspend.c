/* weft_suspend and weft_wake. */
#include "harness.h"

/* Publishes one waker at a time from a fiber to any number of readers. */
typedef struct {
    void *fiber;
    uintptr_t ticket;
} waker_slot;

static bool publish_waker(weft_waker waker, void *slot)
{
    STORE(((waker_slot *)slot)->fiber, waker.fiber);
    STORE(((waker_slot *)slot)->ticket, waker.ticket);
    return true;
}

static weft_waker load_waker(waker_slot *slot)
{
    uintptr_t ticket = LOAD(slot->ticket);
    return (weft_waker){ticket ? LOAD(slot->fiber) : nullptr, ticket};
}

static void *suspend_once(void *slot)
{
    return as_pointer(weft_suspend(publish_waker, slot));
}

static void *suspend_twice(void *slot)
{
    CHECK_OK(suspend_once(slot));
    return suspend_once(slot);
}

FIBER_TEST(waker_is_single_use_and_stale_waker_is_ignored)
{
    waker_slot slot = {0};
    weft_fiber *fiber = spawn(suspend_twice, &slot);
    weft_yield();
    weft_waker first = load_waker(&slot);
    CHECK(weft_wake(first));
    CHECK(!weft_wake(first));
    weft_yield();
    CHECK(!weft_wake(first) && !weft_done(fiber));
    weft_waker second = load_waker(&slot);
    weft_cancel(fiber);
    CHECK(!weft_wake(second));
    CHECK_EQ(join(fiber), -ECANCELED);

    fiber = spawn(suspend_once, &slot);
    weft_yield();
    CHECK(!weft_wake(first) && !weft_wake(second) && !weft_wake((weft_waker){0}));
    CHECK(weft_wake(load_waker(&slot)));
    CHECK_OK(join(fiber));
}

static waker_slot *slots;

static void *suspend_with_indexed_slot(void *index)
{
    return suspend_once(&slots[(long)index]);
}

FIBER_TEST(stale_waker_is_ignored_after_scavenging)
{
    enum { COUNT = 2000 };
    static waker_slot generations[2][COUNT];
    for (int generation = 0; generation < 2; generation++) {
        slots = generations[generation];
        for (long i = 0; i < COUNT; i++)
            CHECK_OK(weft_spawn(nullptr, suspend_with_indexed_slot, as_pointer(i)));
        weft_yield();
        for (long i = 0; i < COUNT; i++)
            CHECK(!weft_wake(load_waker(&generations[!generation][i])));
        for (long i = 0; i < COUNT; i++)
            CHECK(weft_wake(load_waker(&slots[i])));
        weft_yield();
        CHECK_OK(weft_sleep(200 * WEFT_MS));
    }
}

static bool cancel_and_decline(weft_waker waker, void *fiber)
{
    (void)waker;
    record_event('c');
    weft_cancel(fiber);
    return false;
}

FIBER_TEST(declined_commit_resumes_immediately_despite_cancellation)
{
    CHECK_OK(weft_spawn(nullptr, record_event_fiber, as_pointer('x')));
    CHECK_OK(weft_suspend(cancel_and_decline, weft_self()));
    CHECK_EQ(weft_suspend(cancel_and_decline, weft_self()), -ECANCELED);
    CHECK_EVENTS("c");
}

typedef struct {
    waker_slot slot;
    long wake_count;
    bool is_in_commit, should_stop;
} race_state;

static bool publish_waker_and_spin(weft_waker waker, void *arg)
{
    race_state *race = arg;
    STORE(race->is_in_commit, true);
    publish_waker(waker, &race->slot);
    for (volatile uintptr_t spin = 0; spin < waker.ticket % 256; spin++)
        continue;
    STORE(race->is_in_commit, false);
    return true;
}

static void *wake_until_stopped(void *arg)
{
    race_state *race = arg;
    while (!LOAD(race->should_stop)) {
        if (weft_wake(load_waker(&race->slot)))
            ADD(race->wake_count, 1);
        weft_yield();
    }
    return nullptr;
}

static void *suspend_with_racing_wakers(void *unused)
{
    race_state race = {0};
    uintptr_t thread = start_thread(wake_until_stopped, &race);
    weft_fiber *waker_fibers[] = {spawn(wake_until_stopped, &race),
                                  spawn(wake_until_stopped, &race)};
    for (long i = 0; i < scale_count(5000); i++) {
        CHECK_OK(weft_suspend(publish_waker_and_spin, &race));
        CHECK(!LOAD(race.is_in_commit));
    }
    STORE(race.should_stop, true);
    join(waker_fibers[0]);
    join(waker_fibers[1]);
    join_thread(thread);
    CHECK_EQ(race.wake_count, scale_count(5000));
    return unused;
}

PARALLEL_TEST(exactly_one_racing_waker_wins_and_resume_follows_commit)
{
    join(spawn(suspend_with_racing_wakers, nullptr));
}

/* Its wait has no timeout, so one lost wake-up hangs the test. */
typedef struct {
    weft_waker waker;
    int state;
} binary_semaphore;

enum { EMPTY, WAITING, POSTED };

static bool wait_unless_posted(weft_waker waker, void *arg)
{
    binary_semaphore *semaphore = arg;
    semaphore->waker = waker;
    return __sync_bool_compare_and_swap(&semaphore->state, EMPTY, WAITING);
}

static void post_semaphore(binary_semaphore *semaphore)
{
    if (__atomic_exchange_n(&semaphore->state, POSTED, __ATOMIC_SEQ_CST) == WAITING)
        CHECK(weft_wake(semaphore->waker));
}

enum { RING_SIZE = 6 };
static binary_semaphore ring[RING_SIZE];
static long handoff_count;

static void *forward_token(void *index)
{
    binary_semaphore *semaphore = &ring[(long)index];
    for (long i = 0; i < scale_count(40000); i++) {
        CHECK_OK(weft_suspend(wait_unless_posted, semaphore));
        CHECK_EQ(LOAD(semaphore->state), POSTED);
        STORE(semaphore->state, EMPTY);
        handoff_count++;
        post_semaphore(&ring[((long)index + 1) % RING_SIZE]);
    }
    return nullptr;
}

PARALLEL_TEST(million_handoffs_lose_no_wakeup)
{
    handoff_count = 0;
    post_semaphore(&ring[0]);
    spawn_and_sum(RING_SIZE, forward_token);
    CHECK_EQ(handoff_count, RING_SIZE * scale_count(40000));
}

static void *cancel_fiber(void *fiber)
{
    weft_cancel(fiber);
    return nullptr;
}

static void *race_wake_against_cancel(void *unused)
{
    unsigned workers = weft_sched_workers(weft_sched_self());
    for (long i = 0; i < scale_count(10000); i++) {
        waker_slot slot = {0};
        weft_fiber *sleeper = spawn(suspend_once, &slot);
        if (i % 2)
            weft_yield();
        weft_fiber *canceller = spawn_on((unsigned)i % workers, cancel_fiber, sleeper);
        for (long yield_count = 0; yield_count < i % 5; yield_count++)
            weft_yield();
        bool was_woken = weft_wake(load_waker(&slot));
        join(canceller);
        CHECK_EQ(join(sleeper), was_woken ? 0 : -ECANCELED);
    }
    return unused;
}

PARALLEL_TEST(racing_wake_and_cancel_have_one_winner)
{
    spawn_and_sum(4, race_wake_against_cancel);
}

static void *wake_when_published(void *slot)
{
    while (!weft_wake(load_waker(slot)))
        weft_yield();
    return nullptr;
}

/* The waker is still inside weft when the run ends, so ASan and TSan check the teardown. */
TEST(sched_free_is_safe_immediately_after_external_wake)
{
    for (long i = 0; i < scale_count(2000); i++) {
        waker_slot slot = {0};
        uintptr_t thread = start_thread(wake_when_published, &slot);
        void *result;
        CHECK_OK(weft_run(&(weft_config){.workers = 1}, suspend_once, &slot, &result));
        CHECK_OK(result);
        join_thread(thread);
    }
}

static bool sleep_in_commit(weft_waker waker, void *unused)
{
    (void)waker, (void)unused;
    return weft_sleep(WEFT_MS) == 0;
}

static void block_in_commit(void)
{
    weft_suspend(sleep_in_commit, nullptr);
}

TEST(misuse_fails_or_aborts)
{
    CHECK_EQ(weft_suspend(publish_waker, nullptr), -EPERM);
    CHECK_EQ(weft_suspend(nullptr, nullptr), -EINVAL);
    check_abort_in_fiber(block_in_commit, "a commit callback cannot block");
}
