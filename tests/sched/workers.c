/* Pinning, placement, stealing and migration. */
#include "harness.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

static long get_thread_id(void)
{
    return syscall(SYS_gettid);
}

static void *check_worker(void *expected)
{
    for (int i = 0; i < 10; i++) {
        CHECK_EQ(weft_worker_id(), expected);
        CHECK_OK(weft_sleep(i % 2 * 10 * WEFT_US));
    }
    return nullptr;
}

PARALLEL_TEST(pinned_fiber_runs_only_on_its_worker)
{
    unsigned workers = weft_sched_workers(weft_sched_self());
    weft_fiber *fibers[64];
    for (unsigned i = 0; i < 64; i++)
        fibers[i] = spawn_on(i % workers, check_worker, as_pointer(i % workers));
    for (unsigned i = 0; i < 64; i++)
        join(fibers[i]);
}

static long count;

static void *count_and_block(void *unused)
{
    ADD(count, 1);
    return sleep_forever(unused);
}

static void block_thread_until_others_have_run(void)
{
    weft_fiber *fibers[100];
    for (int i = 0; i < 100; i++)
        fibers[i] = spawn(count_and_block, nullptr);
    while (LOAD(count) < 100)
        usleep(1000);
    for (int i = 0; i < 100; i++) {
        weft_cancel(fibers[i]);
        CHECK_EQ(join(fibers[i]), -ECANCELED);
    }
}

TEST(unstarted_fibers_are_stolen_from_blocked_worker)
{
    run_body(2, false, block_thread_until_others_have_run);
}

static void *spin_until_both_run(void *unused)
{
    for (ADD(count, 1); LOAD(count) % 2;)
        sched_yield();
    return unused;
}

/* The delays vary, so that the spawns find the other workers in each of their idle states. */
static void spawn_pairs_after_random_delays(void)
{
    uint32_t seed = 3;
    for (long i = 0; i < scale_count(2000); i++) {
        usleep(next_random(&seed) % 600 >> next_random(&seed) % 8);
        spawn_and_sum(2, spin_until_both_run);
    }
}

TEST(spawn_always_wakes_idle_worker)
{
    run_body(2, false, spawn_pairs_after_random_delays);
    run_body(5, false, spawn_pairs_after_random_delays);
}

static int worker_indexes[64];

static void *record_worker_and_block(void *index)
{
    worker_indexes[(long)index] = weft_worker_id();
    return count_and_block(nullptr);
}

static long pool_size;

static void start_blocked_pool(void)
{
    weft_fiber *fibers[64] = {0};
    STORE(count, 0);
    for (long i = 0; i < pool_size; i++)
        fibers[i] = spawn(record_worker_and_block, as_pointer(i));
    while (LOAD(count) < pool_size)
        weft_yield();
    for (long i = 0; i < pool_size; i++) {
        weft_cancel(fibers[i]);
        join(fibers[i]);
    }
}

/* If the OS deschedules a worker for 10 ms, its assigned fibers are stolen. So on a loaded machine
 * not every pool is balanced. Without placement almost none is. */
TEST(immediately_blocking_fibers_are_balanced_across_workers)
{
    if (is_under_valgrind())
        skip("valgrind runs one thread at a time");
    for (pool_size = 2; pool_size <= 32; pool_size *= 4) {
        int balanced_count = 0;
        for (int round = 0; round < 20; round++) {
            run_body(2, false, start_blocked_pool);
            int second_worker_count = 0;
            for (long i = 0; i < pool_size; i++)
                second_worker_count += worker_indexes[i];
            balanced_count += second_worker_count == pool_size / 2;
        }
        CHECK(balanced_count >= 10);
    }
}

static void *wait_for_siblings(void *)
{
    for (ADD(count, 1); LOAD(count) < 8;)
        CHECK_OK(weft_sleep(100 * WEFT_US));
    return as_pointer(weft_worker_id());
}

static int balanced_batch_count;

static void join_batch_of_eight(void)
{
    STORE(count, 0);
    balanced_batch_count += spawn_and_sum(8, wait_for_siblings) == 4;
}

/* The join starts the first fiber, so the last round is incomplete. */
TEST(joined_batch_is_balanced_across_workers)
{
    if (is_under_valgrind())
        skip("valgrind runs one thread at a time");
    for (int round = 0; round < 20; round++)
        run_body(2, false, join_batch_of_eight);
    CHECK(balanced_batch_count >= 10);
}

static void start_fibers_one_by_one(void)
{
    weft_fiber *fibers[64];
    for (long i = 0; i < 64; i++) {
        fibers[i] = spawn(record_worker_and_block, as_pointer(i));
        while (LOAD(count) <= i)
            CHECK_OK(weft_sleep(100 * WEFT_US));
    }
    for (long i = 0; i < 64; i++) {
        weft_cancel(fibers[i]);
        join(fibers[i]);
    }
}

TEST(every_second_or_fourth_arrival_is_balanced_across_workers)
{
    if (is_under_valgrind())
        skip("valgrind runs one thread at a time");
    run_body(2, false, start_fibers_one_by_one);
    for (int period = 2; period <= 4; period += 2) {
        int second_worker_count = 0;
        for (int i = 0; i < 64; i += period)
            second_worker_count += worker_indexes[i];
        CHECK(second_worker_count >= 16 / period && second_worker_count <= 48 / period);
    }
}

enum { LONG_BATCH_LENGTH = 4000 };

static weft_barrier batch_started;
static long parity_difference; /* on the second worker: odd indexes less even ones */

static void *count_parity_and_block(void *index)
{
    if (weft_worker_id() == 1)
        ADD(parity_difference, (long)index % 2 ? 1 : -1);
    CHECK(weft_barrier_wait(&batch_started, LONG_BATCH_LENGTH) >= 0);
    return nullptr;
}

static void start_long_batch(void)
{
    spawn_and_sum(LONG_BATCH_LENGTH, count_parity_and_block);
}

/* A steal may invert the order by chance, so one batch proves little. */
TEST(long_batch_is_not_sorted_by_parity)
{
    enum { BATCH_COUNT = 8 };
    skip_if_instrumented();
    long total_difference = 0;
    for (int i = 0; i < BATCH_COUNT; i++) {
        parity_difference = 0;
        run_body(2, false, start_long_batch);
        total_difference += labs(parity_difference);
    }
    CHECK(total_difference / BATCH_COUNT < LONG_BATCH_LENGTH / 20);
}

static void yield_sleep_or_join(long round)
{
    unsigned workers = weft_sched_workers(weft_sched_self());
    if (round % 3 == 0)
        weft_yield();
    else if (round % 3 == 1)
        CHECK_OK(weft_sleep(WEFT_US));
    else
        join(spawn_on((unsigned)round % workers, return_argument, nullptr));
}

static void *count_migrations(void *unused)
{
    (void)unused;
    long migration_count = 0;
    for (long round = 0, thread = get_thread_id(); round < 60; round++) {
        yield_sleep_or_join(round);
        migration_count += thread != get_thread_id();
        thread = get_thread_id();
    }
    return as_pointer(migration_count);
}

static void check_no_migrations(void)
{
    CHECK_EQ(spawn_and_sum(50, count_migrations), 0);
}

static void *spawn_migratable_fiber(void *unused)
{
    weft_fiber *fiber;
    CHECK_OK(weft_spawn_with(&fiber, &(weft_attr){.migrate = true}, count_migrations, unused));
    return as_pointer(join(fiber));
}

/* Uses many fibers, because a stale thread-local address on a stack can pin any one of them. */
static void check_migration_by_attribute(void)
{
    CHECK(spawn_and_sum(50, spawn_migratable_fiber) > 0);
}

static void check_some_migrations(void)
{
    CHECK(spawn_and_sum(50, count_migrations) > 0);
}

TEST(started_fiber_does_not_migrate_by_default)
{
    run_body(4, false, check_no_migrations);
}

TEST(migratable_fiber_moves_to_worker_of_waker)
{
    run_body(4, true, check_some_migrations);
    run_body(4, false, check_migration_by_attribute);
}

static void *finish_after_yield(void *unused)
{
    for (ADD(count, 1); LOAD(count) < 100;)
        weft_yield();
    ADD(count, 1);
    return unused;
}

static void block_thread_until_started_fibers_end(void)
{
    for (int i = 0; i < 10; i++)
        CHECK_OK(weft_spawn(nullptr, finish_after_yield, nullptr));
    while (LOAD(count) < 10)
        weft_yield();
    for (STORE(count, 100); LOAD(count) < 110;)
        usleep(1000);
}

TEST(idle_worker_steals_migratable_fibers)
{
    run_body(2, true, block_thread_until_started_fibers_end);
}

static thread_local long owner_thread_id;

__attribute__((noinline)) static void store_thread_id(void)
{
    __asm__ volatile("" : : : "memory");
    owner_thread_id = get_thread_id();
}

/* Optimisers cache both addresses across the blocking call. toolchain/lto.sh runs this with -flto.
 */
static void *fail_calls_between_blocks(void *index)
{
    for (long round = 0; round < 100; round++) {
        errno = 0;
        owner_thread_id = 0;
        yield_sleep_or_join(round + (long)index);
        bool uses_close = (round + (long)index) % 2;
        CHECK_EQ(uses_close ? close(-1) : chdir(""), -1);
        CHECK_EQ(errno, uses_close ? EBADF : ENOENT);
        store_thread_id();
        CHECK_EQ(owner_thread_id, get_thread_id());
    }
    return nullptr;
}

PARALLEL_TEST(errno_and_thread_locals_are_correct_after_blocking)
{
    spawn_and_sum(30, fail_calls_between_blocks);
}

static void *hold_address_and_count_migrations(void *kind)
{
    void *volatile addresses[] = {(long)kind % 3 == 0   ? (void *)&errno
                                  : (long)kind % 3 == 1 ? (void *)&owner_thread_id
                                                        : (void *)pthread_self()};
    void *migration_count = count_migrations(nullptr);
    CHECK(addresses[0]);
    return migration_count;
}

static void *yield_once(void *unused)
{
    return weft_coro_yield(unused);
}

static void *hold_coroutine_and_count_migrations(void *unused)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, yield_once, unused));
    CHECK(weft_coro_resume(coro, nullptr));
    void *migration_count = count_migrations(nullptr);
    weft_coro_free(coro);
    return migration_count;
}

PARALLEL_TEST(thread_local_address_or_live_coroutine_prevents_migration)
{
    CHECK_EQ(spawn_and_sum(30, hold_address_and_count_migrations), 0);
    CHECK_EQ(spawn_and_sum(10, hold_coroutine_and_count_migrations), 0);
}
