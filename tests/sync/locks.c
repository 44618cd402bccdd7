/* Mutexes, condition variables, read-write locks, semaphores, events, wait groups, barriers and
 * weft_once. */
#include "harness.h"

#include <limits.h>

enum { FIBER_COUNT = 8, TASK_COUNT = 2 * FIBER_COUNT + 2 };

static weft_fn task_body;

static void *run_fibers(void *unused)
{
    (void)unused;
    return as_pointer(spawn_and_sum(FIBER_COUNT, task_body));
}

static void *run_second_scheduler(void *unused)
{
    void *sum;
    CHECK_OK(weft_run(&(weft_config){.workers = 2}, run_fibers, unused, &sum));
    return sum;
}

static void *run_body_and_send_result(void *results)
{
    long result = (long)task_body(nullptr);
    CHECK_OK(weft_chan_send(results, &result));
    return nullptr;
}

static void *run_scheduler_and_send_result(void *results)
{
    long result = (long)run_second_scheduler(nullptr);
    CHECK_OK(weft_chan_send(results, &result));
    return nullptr;
}

/* Runs `body` in fibers of this scheduler and of another, and on two non-worker threads. Returns
 * the sum of its results. */
static long run_in_all_task_kinds(weft_fn body)
{
    weft_chan *results;
    CHECK_OK(weft_chan_new(&results, sizeof(long), 3));
    task_body = body;
    uintptr_t threads[3];
    for (int i = 0; i < 3; i++)
        threads[i] =
            start_thread(i ? run_body_and_send_result : run_scheduler_and_send_result, results);
    long sum = (long)run_fibers(nullptr);
    for (long i = 0, result; i < 3; i++, sum += result)
        CHECK_OK(weft_chan_recv(results, &result));
    for (int i = 0; i < 3; i++)
        join_thread(threads[i]);
    weft_chan_free(results);
    return sum;
}

static weft_mutex mutex;
static long counter, permit_holder_count;

static void *increment_under_mutex(void *unused)
{
    for (long i = 0; i < scale_count(2000); i++) {
        if (i % 5 || !weft_mutex_trylock(&mutex))
            weft_mutex_lock(&mutex);
        long observed = counter;
        if (i % 16 == 0)
            weft_yield();
        counter = observed + 1;
        weft_mutex_unlock(&mutex);
    }
    return unused;
}

PARALLEL_TEST(mutex_excludes_fibers_threads_and_schedulers)
{
    counter = 0;
    run_in_all_task_kinds(increment_under_mutex);
    CHECK_EQ(counter, TASK_COUNT * scale_count(2000));
}

static bool is_flag_set;

static void *set_flag_under_mutex(void *unused)
{
    weft_mutex_lock(&mutex);
    is_flag_set = true;
    weft_mutex_unlock(&mutex);
    return unused;
}

FIBER_TEST(relocking_owner_does_not_starve_cancelled_mutex_waiter)
{
    weft_fiber *waiter = spawn(set_flag_under_mutex, nullptr);
    weft_cancel(waiter);
    int round_count = 0;
    for (weft_mutex_lock(&mutex); !is_flag_set; weft_mutex_lock(&mutex)) {
        CHECK(++round_count < 10);
        weft_yield();
        weft_mutex_unlock(&mutex);
    }
    weft_mutex_unlock(&mutex);
    join(waiter);
}

FIBER_TEST(polling_under_mutex_does_not_starve_other_fibers)
{
    weft_fiber *other = spawn(set_flag_under_mutex, nullptr);
    for (bool observed = false; !observed; weft_mutex_unlock(&mutex)) {
        weft_mutex_lock(&mutex);
        observed = is_flag_set;
    }
    join(other);
}

TEST(sched_free_forwards_mutex_wakeup)
{
    weft_sched *freed_sched = create_scheduler(1);
    weft_sched *other = create_scheduler(1);
    weft_mutex_lock(&mutex);
    spawn_in(freed_sched, set_flag_under_mutex, nullptr);
    spawn_in(freed_sched, set_flag_under_mutex, nullptr);
    spawn_in(other, set_flag_under_mutex, nullptr);
    CHECK(weft_sched_poll(freed_sched) && weft_sched_poll(other));
    weft_mutex_unlock(&mutex);
    weft_sched_free(freed_sched);
    CHECK_OK(weft_sched_poll(other));
    CHECK(is_flag_set && weft_mutex_trylock(&mutex));
    weft_sched_free(other);
}

static weft_cond cond;
static long next_task_index;

static void *increment_in_index_order(void *unused)
{
    weft_mutex_lock(&mutex);
    long task_index = next_task_index++;
    for (long round = 0; round < 10; round++) {
        while (counter != round * TASK_COUNT + task_index)
            CHECK_OK(weft_cond_wait(&cond, &mutex));
        counter++;
        weft_cond_broadcast(&cond);
    }
    weft_mutex_unlock(&mutex);
    return unused;
}

PARALLEL_TEST(cond_broadcast_loses_no_wakeup)
{
    counter = next_task_index = 0;
    run_in_all_task_kinds(increment_in_index_order);
    CHECK_EQ(counter, 10 * TASK_COUNT);
}

static void *wait_for_signal(void *unused)
{
    (void)unused;
    weft_mutex_lock(&mutex);
    int status = weft_cond_wait(&cond, &mutex);
    CHECK(!weft_mutex_trylock(&mutex));
    weft_mutex_unlock(&mutex);
    return as_pointer(status);
}

FIBER_TEST(cond_signal_skips_cancelled_waiter_and_both_relock_mutex)
{
    weft_fiber *waiters[3];
    for (int i = 0; i < 3; i++)
        waiters[i] = spawn(wait_for_signal, nullptr);
    weft_yield();
    weft_cancel(waiters[0]);
    weft_cond_signal(&cond);
    CHECK_EQ(join(waiters[0]), -ECANCELED);
    CHECK_OK(join(waiters[1]));
    CHECK(!weft_done(waiters[2]));
    WEFT_WITH_TIMEOUT (0, nullptr)
        CHECK_EQ(wait_for_signal(nullptr), -ETIMEDOUT);
    weft_cond_signal(&cond);
    CHECK_OK(join(waiters[2]));
}

static weft_rwlock rwlock;

static void *read_and_write(void *unused)
{
    (void)unused;
    long write_count = 0;
    for (long i = 0; i < scale_count(1000); i++) {
        bool is_writer = i % 4 == 0;
        int error = 0;
        WEFT_WITH_TIMEOUT (i % 3 ? WEFT_NEVER : 20 * WEFT_US, nullptr)
            error = is_writer ? weft_rwlock_write_lock(&rwlock) : weft_rwlock_read_lock(&rwlock);
        if (error)
            continue;
        long observed = counter;
        weft_yield();
        CHECK_EQ(counter, observed);
        if (is_writer) {
            counter++;
            write_count++;
        }
        (is_writer ? weft_rwlock_write_unlock : weft_rwlock_read_unlock)(&rwlock);
    }
    return as_pointer(write_count);
}

PARALLEL_TEST(rwlock_excludes_writers_despite_timeouts)
{
    counter = 0;
    long write_count = run_in_all_task_kinds(read_and_write);
    CHECK(write_count > 0 && counter == write_count && weft_rwlock_try_write_lock(&rwlock));
    weft_rwlock_write_unlock(&rwlock);
}

/* An uppercase `event` takes the write lock. */
static void *lock_and_record_event(void *event)
{
    bool is_writer = (long)event < 'a';
    if ((is_writer ? weft_rwlock_write_lock : weft_rwlock_read_lock)(&rwlock) != 0)
        return nullptr;
    record_event_fiber(event);
    (is_writer ? weft_rwlock_write_unlock : weft_rwlock_read_unlock)(&rwlock);
    return nullptr;
}

FIBER_TEST(readers_wait_until_queued_writer_unlocks_or_is_cancelled)
{
    weft_fiber *fibers[4];
    CHECK(weft_rwlock_try_read_lock(&rwlock) && !weft_rwlock_try_write_lock(&rwlock));
    for (int i = 0; i < 4; i++)
        fibers[i] = spawn(lock_and_record_event, as_pointer("AbCd"[i]));
    weft_yield();
    CHECK(!weft_rwlock_try_read_lock(&rwlock));
    weft_cancel(fibers[0]);
    join(fibers[1]);
    record_event('|');
    weft_rwlock_read_unlock(&rwlock);
    join(fibers[0]);
    join(fibers[2]);
    join(fibers[3]);
    CHECK_EVENTS("b|Cd");
}

static weft_sem sem;

static void *acquire_and_release_permit(void *unused)
{
    for (long i = 0; i < scale_count(1000); i++) {
        int error = 0;
        WEFT_WITH_TIMEOUT (i % 2 ? WEFT_NEVER : 10 * WEFT_US, nullptr)
            error = weft_sem_wait(&sem);
        if (error)
            continue;
        CHECK(ADD(permit_holder_count, 1) <= 3);
        weft_yield();
        ADD(permit_holder_count, -1);
        CHECK_OK(weft_sem_post(&sem));
    }
    return unused;
}

PARALLEL_TEST(semaphore_conserves_permits_despite_timeouts)
{
    weft_sem_init(&sem, 3);
    run_in_all_task_kinds(acquire_and_release_permit);
    for (int i = 0; i < 4; i++)
        CHECK_EQ(weft_sem_try_wait(&sem), i < 3);
    weft_sem_init(&sem, UINT_MAX);
    CHECK_EQ(weft_sem_post(&sem), -EOVERFLOW);
}

static weft_event event;
static weft_waitgroup group;

static void *decrement_group_and_wait(void *unused)
{
    (void)unused;
    long arrival_number = ADD(counter, 1);
    weft_waitgroup_done(&group);
    if (arrival_number % 2) {
        CHECK_OK(weft_waitgroup_wait(&group));
        weft_event_set(&event);
    }
    CHECK_OK(weft_event_wait(&event));
    return as_pointer(LOAD(counter));
}

PARALLEL_TEST(wait_group_and_event_wake_all_waiters)
{
    counter = 0;
    weft_waitgroup_add(&group, TASK_COUNT);
    CHECK_EQ(run_in_all_task_kinds(decrement_group_and_wait), TASK_COUNT * TASK_COUNT);
    CHECK(weft_event_is_set(&event));
    weft_event_reset(&event);
    WEFT_WITH_TIMEOUT (WEFT_MS, nullptr)
        CHECK_EQ(weft_event_wait(&event), -ETIMEDOUT);
}

static void *decrement_group(void *heap_group)
{
    weft_waitgroup_done(heap_group);
    return nullptr;
}

PARALLEL_TEST(wait_group_can_be_freed_when_wait_returns)
{
    for (long i = 0; i < scale_count(10000); i++) {
        weft_waitgroup *heap_group = calloc(1, sizeof *heap_group);
        weft_waitgroup_add(heap_group, 1);
        weft_detach(
            spawn_on(weft_sched_workers(weft_sched_self()) - 1, decrement_group, heap_group));
        CHECK_OK(weft_waitgroup_wait(heap_group));
        free(heap_group);
    }
}

static weft_barrier barrier;

static void *wait_at_barrier_repeatedly(void *unused)
{
    (void)unused;
    long last_arrival_count = 0;
    for (long round = 1; round <= 30; round++) {
        ADD(counter, 1);
        int status = -ETIMEDOUT;
        WEFT_WITH_TIMEOUT (round * WEFT_US * 5, nullptr)
            status = weft_barrier_wait(&barrier, TASK_COUNT);
        last_arrival_count += status < 0 ? weft_barrier_wait(&barrier, TASK_COUNT) : status;
        long arrival_count = LOAD(counter);
        CHECK(arrival_count >= round * TASK_COUNT && arrival_count < (round + 1) * TASK_COUNT);
    }
    return as_pointer(last_arrival_count);
}

PARALLEL_TEST(barrier_separates_generations_despite_timeouts)
{
    counter = 0;
    CHECK_EQ(run_in_all_task_kinds(wait_at_barrier_repeatedly), 30);
    CHECK_EQ(weft_barrier_wait(&barrier, 0), -EINVAL);
}

static weft_once once;

static void succeed_on_third_attempt(void *unused)
{
    (void)unused;
    CHECK_OK(weft_sleep(WEFT_MS));
    if (++counter < 3)
        weft_throw(-EAGAIN);
}

static void *call_once(void *unused)
{
    CHECK_OK(weft_once_call(&once, succeed_on_third_attempt, unused));
    CHECK_EQ(counter, 3);
    return nullptr;
}

static void *count_failure(void *unused)
{
    return as_pointer(weft_try(call_once, unused, nullptr) != 0);
}

PARALLEL_TEST(once_retries_after_throw_until_function_returns)
{
    counter = 0;
    once = (weft_once){0};
    CHECK_EQ(run_in_all_task_kinds(count_failure), 2);
}

static void unlock_unlocked_mutex(void)
{
    weft_mutex_unlock(&mutex);
}

static void write_unlock_read_lock(void)
{
    CHECK_OK(weft_rwlock_read_lock(&rwlock));
    weft_rwlock_write_unlock(&rwlock);
}

static void read_unlock_write_lock(void)
{
    CHECK_OK(weft_rwlock_write_lock(&rwlock));
    weft_rwlock_read_unlock(&rwlock);
}

static void read_unlock_unlocked_rwlock(void)
{
    weft_rwlock_read_unlock(&rwlock);
}

/* `format` has one %p, for `lock`. */
static void check_abort_with_address(void (*body)(void), const char *format, void *lock)
{
    char expected[128];
    snprintf(expected, sizeof expected, format, lock);
    check_abort_in_fiber(body, expected);
}

TEST(invalid_unlock_aborts_with_lock_address)
{
    check_abort_with_address(unlock_unlocked_mutex,
                             "weft_mutex_unlock: mutex %p is not locked, in fiber 1", &mutex);
    check_abort_with_address(write_unlock_read_lock,
                             "weft_rwlock_write_unlock: rwlock %p is not write-locked", &rwlock);
    check_abort_with_address(read_unlock_write_lock,
                             "weft_rwlock_read_unlock: rwlock %p is not read-locked", &rwlock);
    check_abort_with_address(read_unlock_unlocked_rwlock,
                             "weft_rwlock_read_unlock: rwlock %p is not read-locked", &rwlock);
}

static void underflow_wait_group(void)
{
    weft_waitgroup_done(&group);
}

static void overflow_wait_group(void)
{
    for (int i = 0; i < 3; i++)
        weft_waitgroup_add(&group, INT_MAX);
}

TEST(wait_group_overflow_aborts_with_count)
{
    check_abort_in_fiber(underflow_wait_group,
                         "weft_waitgroup_done: new count is -1, expected 0 to UINT_MAX");
    check_abort_in_fiber(overflow_wait_group,
                         "weft_waitgroup_add: new count is 6442450941, expected 0 to UINT_MAX");
}
