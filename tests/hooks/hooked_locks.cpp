/* pthread locks, condition variables and once-initialisers that fibers use through the hooks. */
#include "harness.h"

#include <condition_variable>
#include <initializer_list>
#include <mutex>
#include <pthread.h>
#include <shared_mutex>
#include <sys/wait.h>
#include <unistd.h>

namespace
{
int active_count;
long entry_count;

void run_critical_section()
{
    CHECK_EQ(ADD(active_count, 1), 1);
    usleep(100);
    entry_count++;
    ADD(active_count, -1);
}

std::mutex default_mutex;
std::recursive_mutex recursive_mutex;
std::shared_mutex rwlock;

void *lock_default_mutex(void *)
{
    std::lock_guard<std::mutex> guard(default_mutex);
    run_critical_section();
    return as_pointer(1);
}

void *lock_recursive_mutex(void *index)
{
    std::lock_guard<std::recursive_mutex> outer(recursive_mutex);
    if (reinterpret_cast<long>(index) % 2)
        weft_yield(); /* not a hooked call */
    run_critical_section();
    std::lock_guard<std::recursive_mutex> inner(recursive_mutex);
    run_critical_section();
    return as_pointer(1);
}

void *lock_rwlock(void *index)
{
    if (reinterpret_cast<long>(index) % 3 == 0) {
        std::unique_lock<std::shared_mutex> guard(rwlock);
        run_critical_section();
    } else {
        std::shared_lock<std::shared_mutex> guard(rwlock);
        usleep(100);
        CHECK_EQ(LOAD(active_count), 0);
    }
    return as_pointer(1);
}

void *lock_default_mutex_repeatedly(void *)
{
    for (int i = 0; i < 20; i++)
        lock_default_mutex(nullptr);
    return nullptr;
}

void *lock_many_mutexes(void *)
{
    static std::mutex mutexes[20];
    for (auto &mutex : mutexes)
        mutex.lock();
    run_critical_section();
    for (auto &mutex : mutexes)
        mutex.unlock();
    return as_pointer(1);
}
} // namespace

namespace
{
void contend_for_each_lock()
{
    entry_count = 0;
    uintptr_t thread = start_thread(lock_default_mutex_repeatedly, nullptr);
    CHECK_EQ(spawn_and_sum(100, lock_default_mutex), 100);
    join_thread(thread);
    CHECK_EQ(entry_count, 120);
    CHECK_EQ(spawn_and_sum(50, lock_recursive_mutex), 50);
    CHECK_EQ(spawn_and_sum(50, lock_rwlock), 50);
    CHECK_EQ(spawn_and_sum(10, lock_many_mutexes), 10);
}

void run_with_shared_thread_locals(unsigned worker_count, void (*body)())
{
    weft_config config = {};
    config.workers = worker_count;
    config.migrate = config.shared_thread_locals = true;
    run_body_with(config, body);
}
} // namespace

TEST(lock_held_across_hooked_call_excludes_other_fibers)
{
    run_body_in_all_modes(contend_for_each_lock);
}

TEST(lock_excludes_fibers_that_share_its_owners_thread)
{
    run_with_shared_thread_locals(1, contend_for_each_lock);
    run_with_shared_thread_locals(4, contend_for_each_lock);
}

namespace
{
std::recursive_timed_mutex timed_mutex;

void *hold_until_cancelled(void *)
{
    std::lock_guard<std::recursive_timed_mutex> guard(timed_mutex);
    return as_pointer(usleep(100000000));
}

void *lock_timed_mutex(void *)
{
    std::lock_guard<std::recursive_timed_mutex> guard(timed_mutex);
    return as_pointer(1);
}
} // namespace

FIBER_TEST(trylock_and_timedlock_detect_parked_owner)
{
    weft_fiber *owner = spawn(hold_until_cancelled, nullptr);
    wait_until_parked(weft_sched_self(), owner);
    weft_fiber *waiter = spawn(lock_timed_mutex, nullptr);
    weft_cancel(waiter); /* locking ignores cancellation */
    CHECK(!timed_mutex.try_lock());
    CHECK(!timed_mutex.try_lock_for(std::chrono::milliseconds(5)));
    weft_cancel(owner);
    CHECK(timed_mutex.try_lock_for(std::chrono::seconds(100)));
    timed_mutex.unlock();
    CHECK_EQ(join(owner) + join(waiter), 0);

    pthread_mutex_t error_checking_mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    CHECK_OK(pthread_mutex_lock(&error_checking_mutex));
    usleep(1);
    CHECK_EQ(pthread_mutex_lock(&error_checking_mutex), EDEADLK);
    CHECK_OK(pthread_mutex_unlock(&error_checking_mutex));
}

namespace
{
std::once_flag once_control;
int attempt_count;

long initialise()
{
    run_critical_section();
    if (attempt_count++ % 2 == 0)
        throw 1;
    return 1;
}

void *initialise_with_call_once(void *)
{
    try {
        std::call_once(once_control, initialise);
    } catch (int) {
        return nullptr;
    }
    return as_pointer(1);
}

void *initialise_local_static(void *)
{
    try {
        static long value = initialise();
        return as_pointer(value);
    } catch (int) {
        return nullptr;
    }
}

void initialise_concurrently()
{
    CHECK_EQ(spawn_and_sum(20, initialise_with_call_once), 19);
    CHECK_EQ(spawn_and_sum(20, initialise_local_static), 19);
    CHECK_EQ(attempt_count, 4);
}

std::condition_variable slot_released;
int free_slot_count = 3;

void *use_pool_slot(void *)
{
    std::unique_lock<std::mutex> guard(default_mutex);
    slot_released.wait(guard, [] { return free_slot_count > 0; });
    free_slot_count--;
    guard.unlock();
    usleep(100);
    guard.lock();
    free_slot_count++;
    slot_released.notify_one();
    return as_pointer(1);
}
} // namespace

/* The second fiber reuses the first one's struct. */
FIBER_TEST(mutex_of_exited_fiber_can_be_unlocked_by_another)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    CHECK_OK(join(spawn([](void *) { return as_pointer(pthread_mutex_lock(&mutex)); }, nullptr)));
    CHECK_OK(join(spawn([](void *) { return as_pointer(pthread_mutex_unlock(&mutex)); }, nullptr)));
    CHECK_OK(pthread_mutex_trylock(&mutex));
}

TEST(initialisers_run_once_on_one_worker)
{
    run_body(1, false, initialise_concurrently);
}

TEST(initialisers_run_once_with_shared_thread_locals)
{
    run_with_shared_thread_locals(1, initialise_concurrently);
}

TEST(initialisers_run_once_on_four_workers)
{
    run_body(4, true, initialise_concurrently);
}

PARALLEL_TEST(condition_variable_wakes_fibers_and_threads)
{
    uintptr_t thread = start_thread(use_pool_slot, nullptr);
    CHECK_EQ(spawn_and_sum(60, use_pool_slot), 60);
    join_thread(thread);
    std::unique_lock<std::mutex> guard(default_mutex);
    CHECK(slot_released.wait_for(guard, std::chrono::milliseconds(2)) == std::cv_status::timeout);
}

FIBER_TEST(condition_variable_honours_clock_and_pshared_attributes)
{
    for (clockid_t clock : {CLOCK_REALTIME, CLOCK_MONOTONIC}) {
        for (int sharing : {PTHREAD_PROCESS_PRIVATE, PTHREAD_PROCESS_SHARED}) {
            pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
            pthread_condattr_t attributes;
            pthread_cond_t condition;
            CHECK_OK(pthread_condattr_init(&attributes));
            CHECK_OK(pthread_condattr_setclock(&attributes, clock));
            CHECK_OK(pthread_condattr_setpshared(&attributes, sharing));
            CHECK_OK(pthread_cond_init(&condition, &attributes));
            weft_fiber *other = spawn(return_argument, nullptr);
            int64_t start = weft_now();
            timespec deadline;
            CHECK_OK(clock_gettime(clock, &deadline));
            deadline.tv_sec += (deadline.tv_nsec += 50 * WEFT_MS) / WEFT_SEC;
            deadline.tv_nsec %= WEFT_SEC;
            CHECK_OK(pthread_mutex_lock(&mutex));
            CHECK_EQ(pthread_cond_timedwait(&condition, &mutex, &deadline), ETIMEDOUT);
            CHECK_OK(pthread_mutex_unlock(&mutex));
            CHECK(weft_now() - start >= 49 * WEFT_MS);
            CHECK(weft_done(other));
            join(other);
        }
    }
}

namespace
{
bool should_stop;
long iteration_count;

/* Each timed wait locks the bucket of `default_mutex`. */
void *contend_for_bucket(void *)
{
    while (!LOAD(should_stop)) {
        timespec past = {};
        CHECK_EQ(pthread_mutex_timedlock(default_mutex.native_handle(), &past), ETIMEDOUT);
        ADD(iteration_count, 1);
    }
    return nullptr;
}

/* As a library's does that was loaded before weft, this child handler runs before weft's. */
void register_early_fork_handler(int, char **, char **)
{
    pthread_atfork(nullptr, nullptr, [] {
        if (iteration_count)
            default_mutex.unlock();
    });
}

[[gnu::used, gnu::section(".preinit_array")]] auto *const early_initialiser =
    register_early_fork_handler;

void fork_during_bucket_contention()
{
    std::lock_guard<std::mutex> guard(default_mutex);
    weft_fiber *contender = spawn_on(1, contend_for_bucket, nullptr);
    for (int round = 0; round < 50; round++) {
        /* Let the contender get past the copy-on-write faults of the previous fork. */
        for (long target = LOAD(iteration_count) + 100; LOAD(iteration_count) < target;)
            sched_yield();
        pid_t child = fork();
        if (!child)
            _exit(0);
        CHECK(child > 0);
        pid_t reaped = -1;
        WEFT_WITH_TIMEOUT (20 * WEFT_SEC, nullptr)
            reaped = waitpid(child, nullptr, 0);
        if (reaped != child)
            kill(child, SIGKILL);
        CHECK_EQ(reaped, child);
    }
    STORE(should_stop, true);
    join(contender);
}
} // namespace

TEST(forked_child_does_not_wait_for_bucket_lock_of_other_thread)
{
    run_body(2, false, fork_during_bucket_contention);
}
