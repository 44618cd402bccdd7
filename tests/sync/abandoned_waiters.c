/* What a fiber was granted, when its scheduler is freed before its call returns. */
#include "harness.h"

#include "fiber/fiber.h"

static weft_sched *freed_sched, *other_sched;

/* Parks two fibers in `wait`, and then one of another scheduler behind them. */
static weft_fiber *park_waiters(weft_fn wait)
{
    freed_sched = create_scheduler(1);
    other_sched = create_scheduler(1);
    spawn_in(freed_sched, wait, as_pointer('f'));
    spawn_in(freed_sched, wait, as_pointer('f'));
    weft_fiber *survivor = spawn_in(other_sched, wait, as_pointer('s'));
    CHECK(weft_sched_poll(freed_sched) && weft_sched_poll(other_sched));
    return survivor;
}

static void check_survivor_finishes(weft_fiber *survivor)
{
    weft_sched_free(freed_sched);
    CHECK_OK(weft_sched_poll(other_sched));
    CHECK_OK(join(survivor));
    weft_sched_free(other_sched);
}

static weft_sem sem;

static void *acquire_permit(void *)
{
    return as_pointer(weft_sem_wait(&sem));
}

TEST(free_passes_on_semaphore_permits)
{
    weft_fiber *survivor = park_waiters(acquire_permit);
    CHECK(weft_sem_post(&sem) == 0 && weft_sem_post(&sem) == 0);
    check_survivor_finishes(survivor);
    CHECK(weft_sem_try_wait(&sem) && !weft_sem_try_wait(&sem));
}

static weft_rwlock rwlock;

static void *lock_for_reading(void *)
{
    return as_pointer(weft_rwlock_read_lock(&rwlock));
}

static void *lock_for_writing(void *)
{
    return as_pointer(weft_rwlock_write_lock(&rwlock));
}

TEST(free_passes_on_read_and_write_locks)
{
    CHECK(weft_rwlock_try_write_lock(&rwlock));
    weft_fiber *survivor = park_waiters(lock_for_writing);
    weft_rwlock_write_unlock(&rwlock);
    check_survivor_finishes(survivor);

    survivor = park_waiters(lock_for_reading);
    weft_rwlock_write_unlock(&rwlock);
    check_survivor_finishes(survivor);
    CHECK(!weft_rwlock_try_write_lock(&rwlock));
    weft_rwlock_read_unlock(&rwlock);
    CHECK(weft_rwlock_try_write_lock(&rwlock));
}

static weft_cond cond;

static void *wait_for_signal(void *)
{
    weft_mutex mutex = {};
    weft_mutex_lock(&mutex);
    return as_pointer(weft_cond_wait(&cond, &mutex));
}

TEST(free_passes_on_cond_signal)
{
    weft_fiber *survivor = park_waiters(wait_for_signal);
    weft_cond_signal(&cond);
    check_survivor_finishes(survivor);
}

static unsigned acquired_count;

static void *acquire_until_stopped(void *unused)
{
    weft_sched_stop(weft_sched_self());
    while (weft_sem_wait(&sem) == 0)
        acquired_count++;
    return unused;
}

TEST(free_returns_permit_of_call_that_yielded_on_exhausted_budget)
{
    constexpr unsigned PERMIT_COUNT = 1000;
    weft_sem_init(&sem, PERMIT_COUNT);
    freed_sched = create_scheduler(1);
    spawn_in(freed_sched, acquire_until_stopped, nullptr);
    CHECK_EQ(weft_sched_run(freed_sched), -ECANCELED);
    weft_sched_free(freed_sched);
    CHECK(acquired_count < PERMIT_COUNT);
    while (weft_sem_try_wait(&sem))
        acquired_count++;
    CHECK_EQ(acquired_count, PERMIT_COUNT);
}

static weft_once once;
static weft_fiber *once_survivor;

static void record_and_block_unless_survivor(void *event)
{
    record_event((char)(long)event);
    if ((long)event != 's')
        sleep_forever(nullptr);
}

static void *call_once(void *event)
{
    return as_pointer(weft_once_call(&once, record_and_block_unless_survivor, event));
}

TEST(free_passes_on_unfinished_once)
{
    check_survivor_finishes(park_waiters(call_once));
    CHECK_EVENTS("fs");
}

static void park_waiters_and_throw(void *)
{
    once_survivor = park_waiters(call_once);
    weft_throw(-EIO);
}

static void *call_throwing_once(void *)
{
    return as_pointer(weft_once_call(&once, park_waiters_and_throw, nullptr));
}

TEST(free_passes_on_once_handed_over_by_throw)
{
    CHECK_EQ(weft_try(call_throwing_once, nullptr, nullptr), -EIO);
    check_survivor_finishes(once_survivor);
    CHECK_EVENTS("s");
}

static weft_chan *chan;

static void *receive_item(void *)
{
    return as_pointer(weft_chan_recv(chan, nullptr));
}

TEST(send_skips_receivers_of_stopped_scheduler)
{
    CHECK_OK(weft_chan_new(&chan, 0, 1));
    weft_fiber *survivor = park_waiters(receive_item);
    weft_sched_stop(freed_sched);
    CHECK(weft_chan_try_send(chan, nullptr) == 0 && weft_chan_try_send(chan, nullptr) == 0);
    check_survivor_finishes(survivor);
    CHECK_OK(weft_chan_try_recv(chan, nullptr));
    weft_chan_free(chan);
}

static void *join_target(void *target)
{
    return as_pointer(weft_join(target, nullptr));
}

/* The target's struct may have been reused. The test holds its lock, so an access would hang. */
TEST(free_does_not_access_target_of_completed_join)
{
    freed_sched = create_scheduler(1);
    other_sched = create_scheduler(1);
    weft_fiber *target = spawn_in(other_sched, return_argument, nullptr);
    spawn_in(freed_sched, join_target, target);
    CHECK_EQ(weft_sched_poll(freed_sched), 1);
    CHECK_OK(weft_sched_poll(other_sched));
    weft_spin_lock(&target->lock);
    weft_sched_free(freed_sched);
    weft_spin_unlock(&target->lock);
    weft_sched_free(other_sched);
}
