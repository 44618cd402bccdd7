/* What continues while a worker is stalled. Each stall lasts until the other fibers have made their
 * progress, so a test that fails never ends. */
#include "fiber/scheduler_interface.h"
#include "harness.h"

#include <unistd.h>

enum { FIBER_COUNT = 8 };

static long ready_count, done_count;

static weft_worker_metrics get_worker_metrics(unsigned worker)
{
    weft_worker_metrics metrics;
    CHECK_OK(weft_sched_get_worker_metrics(weft_sched_self(), worker, &metrics));
    return metrics;
}

static void *count_exit(void *unused)
{
    ADD(done_count, 1);
    return unused;
}

static void *sleep_until_cancelled(void *expected_error)
{
    ADD(ready_count, 1);
    CHECK_EQ(weft_sleep(1000 * WEFT_SEC), expected_error);
    return count_exit(nullptr);
}

static void expire_scope_of_stalled_worker(void)
{
    weft_scope scope;
    weft_scope_open_for(&scope, 20 * WEFT_MS);
    weft_attr attr = {.scope = &scope, .pinned = true, .worker = 1};
    CHECK_OK(weft_spawn_with(nullptr, &attr, sleep_until_cancelled, as_pointer(-ETIMEDOUT)));
    stall_until_count(&done_count, 1);
    CHECK_EQ(weft_scope_close(&scope), -ETIMEDOUT);
}

TEST(deadline_of_stalled_worker_reaches_child_on_another)
{
    run_body(2, false, expire_scope_of_stalled_worker);
}

static bool has_stall_begun;

static void *sleep_during_stall(void *unused)
{
    ADD(ready_count, 1);
    while (!LOAD(has_stall_begun))
        CHECK_OK(weft_sleep(WEFT_MS));
    for (int i = 0; i < 3; i++)
        CHECK_OK(weft_sleep(WEFT_MS));
    return count_exit(unused);
}

static void *yield_until_done(void *unused)
{
    while (LOAD(done_count) < FIBER_COUNT)
        weft_yield();
    return unused;
}

static void start_fibers(weft_fiber **fibers, weft_fn fn, void *arg)
{
    ready_count = done_count = 0;
    for (int i = 0; i < FIBER_COUNT; i++)
        fibers[i] = spawn(fn, arg);
    while (LOAD(ready_count) < FIBER_COUNT)
        weft_yield();
}

static void stall_and_join(weft_fiber **fibers)
{
    STORE(has_stall_begun, true);
    stall_until_count(&done_count, FIBER_COUNT);
    for (int i = 0; i < FIBER_COUNT; i++)
        join(fibers[i]);
    STORE(has_stall_begun, false);
}

static void stall_beside_sleepers(void)
{
    weft_fiber *fibers[FIBER_COUNT];
    start_fibers(fibers, sleep_during_stall, nullptr);
    stall_and_join(fibers);
}

static const weft_config spare_config = {.workers = 1, .max_workers = 2, .migrate = true};

TEST(migratable_sleepers_leave_stalled_worker)
{
    run_body(2, true, stall_beside_sleepers);
    run_body_with(spare_config, stall_beside_sleepers);
}

/* An interrupted wait goes through the remote queue, with its timer still pending. */
static void cancel_sleepers_and_stall(void)
{
    weft_fiber *fibers[FIBER_COUNT];
    start_fibers(fibers, sleep_until_cancelled, as_pointer(-ECANCELED));
    for (int i = 0; i < FIBER_COUNT; i++)
        weft_cancel(fibers[i]);
    stall_and_join(fibers);
    CHECK_EQ(get_worker_metrics(0).timer_count, 0);
}

TEST(cancelled_migratable_sleepers_leave_stalled_worker)
{
    run_body_with(spare_config, cancel_sleepers_and_stall);
}

static void cancel_scheduler_and_stall(void)
{
    weft_fiber *fibers[FIBER_COUNT];
    start_fibers(fibers, sleep_until_cancelled, as_pointer(-ECANCELED));
    weft_sched_cancel(weft_sched_self());
    stall_until_count(&done_count, FIBER_COUNT);
    for (int i = 0; i < FIBER_COUNT; i++)
        weft_detach(fibers[i]);
}

TEST(scheduler_is_cancelled_while_every_worker_is_stalled)
{
    run_body_with(spare_config, cancel_scheduler_and_stall);
}

static weft_event event;

static void *wait_while_bound(void *unused)
{
    int *volatile address = &errno;
    CHECK_OK(weft_event_wait(&event));
    CHECK(address);
    return unused;
}

static void *wait_and_count_exit(void *unused)
{
    CHECK_OK(weft_event_wait(&event));
    return count_exit(unused);
}

static void queue_behind_bound_fibers(void)
{
    for (int i = 0; i < 200; i++)
        CHECK_OK(weft_spawn(nullptr, wait_while_bound, nullptr));
    weft_fiber *fiber = spawn(wait_and_count_exit, nullptr);
    wait_until_parked(weft_sched_self(), fiber);
    weft_event_set(&event);
    stall_until_count(&done_count, 1);
    join(fiber);
}

TEST(fibers_bound_to_stalled_worker_hide_no_migratable_one)
{
    run_body_with(spare_config, queue_behind_bound_fibers);
}

static void *yield_then_count_exit(void *unused)
{
    weft_yield();
    return count_exit(unused);
}

static void stall_beside_busy_worker(void)
{
    done_count = 0;
    weft_fiber *busy = spawn_on(1, yield_until_done, nullptr);
    while (!get_worker_metrics(1).switch_count)
        usleep(100);
    weft_fiber *fibers[FIBER_COUNT];
    for (int i = 0; i < FIBER_COUNT; i++)
        fibers[i] = spawn(yield_then_count_exit, nullptr);
    stall_and_join(fibers);
    join(busy);
}

TEST(busy_worker_takes_unstarted_fibers_from_stalled_worker)
{
    run_body(2, false, stall_beside_busy_worker);
}

static void *stall_until_all_done(void *unused)
{
    stall_until_count(&done_count, FIBER_COUNT);
    return unused;
}

static void spawn_beside_stalled_worker(void)
{
    weft_fiber *stalled = spawn_on(1, stall_until_all_done, nullptr);
    while (!weft_is_stall_confirmed(&weft_sched_self()->workers[1]))
        CHECK_OK(weft_sleep(WEFT_MS));
    for (int i = 0; i < FIBER_COUNT; i++)
        CHECK_OK(weft_spawn(nullptr, yield_then_count_exit, nullptr));
    join(stalled);
    CHECK_EQ(get_worker_metrics(0).steal_count, 0);
}

TEST(no_fiber_is_assigned_to_stalled_worker)
{
    run_body(2, false, spawn_beside_stalled_worker);
}

static weft_mutex mutex;

static void *lock_and_count_exit(void *unused)
{
    weft_mutex_lock(&mutex);
    weft_mutex_unlock(&mutex);
    return count_exit(unused);
}

static void queue_mutex_waiters(weft_fiber **waiters)
{
    done_count = 0;
    weft_mutex_lock(&mutex);
    for (unsigned i = 0; i < 3; i++) {
        waiters[i] = spawn_on(i / 2, lock_and_count_exit, nullptr);
        wait_until_parked(weft_sched_self(), waiters[i]);
    }
}

static void stall_and_join_waiters(weft_fiber **waiters)
{
    stall_until_count(&done_count, 1);
    for (unsigned i = 0; i < 3; i++)
        join(waiters[i]);
}

static void unlock_then_stall(void)
{
    weft_fiber *waiters[3];
    queue_mutex_waiters(waiters);
    weft_mutex_unlock(&mutex);
    stall_and_join_waiters(waiters);
}

static void *unlock_once_stalled(void *unused)
{
    while (!get_worker_metrics(0).is_stalled)
        CHECK_OK(weft_sleep(WEFT_MS));
    weft_mutex_unlock(&mutex);
    return unused;
}

static void stall_then_unlock(void)
{
    weft_fiber *waiters[3];
    queue_mutex_waiters(waiters);
    weft_detach(spawn_on(1, unlock_once_stalled, nullptr));
    stall_and_join_waiters(waiters);
}

TEST(free_mutex_passes_waiters_of_stalled_worker)
{
    run_body(2, false, unlock_then_stall);
    run_body(2, false, stall_then_unlock);
}

static long running_count;

static void *block_alone(void *unused)
{
    CHECK_EQ(ADD(running_count, 1), 1);
    usleep(15000);
    ADD(running_count, -1);
    CHECK_EQ(weft_worker_id(), 0);
    return unused;
}

static void block_in_turn(void)
{
    get_worker_metrics(0); /* starts the monitor */
    weft_fiber *first = spawn(block_alone, nullptr);
    spawn_and_sum(3, block_alone);
    join(first);
}

TEST(one_worker_runs_one_fiber_at_a_time_despite_stalls)
{
    run_body(1, true, block_in_turn);
}

static void *sleep_and_record_event(void *deadline)
{
    CHECK_OK(weft_sleep_until(*(int64_t *)deadline));
    return record_event_fiber(as_pointer('s'));
}

static void *yield_forever(void *unused)
{
    while (!weft_cancelled())
        weft_yield();
    return unused;
}

/* The first yields are fast, which makes the budget as large as it gets. */
FIBER_TEST(yield_runs_a_due_sleeper)
{
    for (int yield_count = 500; yield_count < 503; yield_count++) {
        int64_t deadline = weft_after(50 * WEFT_MS);
        size_t event_count = strlen(get_recorded_events());
        weft_fiber *sleeper = spawn(sleep_and_record_event, &deadline);
        weft_fiber *other = spawn(yield_forever, nullptr);
        for (int i = 0; i < yield_count; i++)
            weft_yield();
        while (weft_now() < deadline + WEFT_MS)
            usleep(1000);
        weft_yield();
        CHECK_EQ(strlen(get_recorded_events()), event_count + 1);
        weft_cancel(other);
        join(other);
        join(sleeper);
    }
}
