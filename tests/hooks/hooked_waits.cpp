/* The fairness of the hooked locks, their waits for threads and signal handlers, and their
 * teardown.
 */
#include "harness.h"

#include <atomic>
#include <future>
#include <iostream>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

namespace
{
pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
sem_t semaphore;

struct lock_type {
    int (*lock)();
    int (*unlock)();
};

constexpr lock_type mutex_type = {[] { return pthread_mutex_lock(&mutex); },
                                  [] { return pthread_mutex_unlock(&mutex); }};
constexpr lock_type write_type = {[] { return pthread_rwlock_wrlock(&rwlock); },
                                  [] { return pthread_rwlock_unlock(&rwlock); }};
constexpr lock_type read_type = {[] { return pthread_rwlock_rdlock(&rwlock); }, write_type.unlock};
constexpr lock_type semaphore_type = {[] { return sem_wait(&semaphore); },
                                      [] { return sem_post(&semaphore); }};
constexpr lock_type exclusive_types[] = {mutex_type, write_type, semaphore_type};

const lock_type *current_type;

void *record_event_under_lock(void *event)
{
    CHECK_OK(current_type->lock());
    record_event_fiber(event);
    CHECK_OK(current_type->unlock());
    return nullptr;
}

weft_fiber *spawn_waiter(char event, weft_fn fn = record_event_under_lock)
{
    weft_fiber *fiber = spawn(fn, as_pointer(event));
    wait_until_parked(weft_sched_self(), fiber);
    return fiber;
}
} // namespace

FIBER_TEST(waiters_acquire_in_order_beside_an_owner_that_relocks)
{
    CHECK_OK(sem_init(&semaphore, 0, 1));
    for (const lock_type &type : exclusive_types) {
        current_type = &type;
        CHECK_OK(type.lock());
        weft_fiber *waiters[] = {spawn_waiter('a'), spawn_waiter('b'), spawn_waiter('c')};
        for (int round = 0; !weft_done(waiters[2]); round++) {
            CHECK(round < 20);
            CHECK_OK(type.unlock());
            CHECK_OK(type.lock());
            weft_yield();
        }
        CHECK_OK(type.unlock());
        for (weft_fiber *waiter : waiters)
            join(waiter);
    }
    CHECK_EVENTS("abcabcabc");
}

namespace
{
void *record_event_under_read_lock(void *event)
{
    CHECK_OK(read_type.lock());
    record_event_fiber(event);
    CHECK_OK(read_type.unlock());
    return nullptr;
}
} // namespace

FIBER_TEST(readers_and_writers_alternate)
{
    current_type = &write_type;
    CHECK_OK(write_type.lock());
    weft_fiber *waiters[] = {spawn_waiter('W'), spawn_waiter('r', record_event_under_read_lock),
                             spawn_waiter('X'), spawn_waiter('s', record_event_under_read_lock)};
    CHECK_OK(write_type.unlock());
    for (weft_fiber *waiter : waiters)
        join(waiter);
    CHECK_EVENTS("rsWX");
}

FIBER_TEST(lock_that_prefers_writers_holds_back_new_readers)
{
    rwlock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    current_type = &write_type;
    CHECK_OK(read_type.lock());
    weft_fiber *writer = spawn_waiter('W');
    while (pthread_rwlock_tryrdlock(&rwlock) == 0) /* until its proxy thread waits */
        CHECK_OK(read_type.unlock());
    weft_fiber *waiters[] = {writer, spawn_waiter('r', record_event_under_read_lock)};
    CHECK_OK(read_type.unlock());
    for (weft_fiber *waiter : waiters)
        join(waiter);
    CHECK_EVENTS("Wr");
}

namespace
{
long step;

void *hold_lock_on_thread(void *)
{
    CHECK_OK(current_type->lock());
    STORE(step, 1);
    stall_until_count(&step, 2);
    return as_pointer(current_type->unlock());
}

void *wait_on_condition_on_thread(void *)
{
    CHECK_OK(pthread_mutex_lock(&mutex));
    STORE(step, 1);
    stall_until_count(&step, 2);
    while (LOAD(step) < 3)
        CHECK_OK(pthread_cond_wait(&condition, &mutex));
    return as_pointer(pthread_mutex_unlock(&mutex));
}

/* The waiter parks first, and `thread_fn` then releases the lock. */
uintptr_t acquire_after_thread(const lock_type &type, weft_fn thread_fn)
{
    current_type = &type;
    STORE(step, 0);
    uintptr_t thread = start_thread(thread_fn, nullptr);
    stall_until_count(&step, 1);
    weft_fiber *waiter = spawn_waiter('a');
    STORE(step, 2);
    join(waiter);
    return thread;
}
} // namespace

FIBER_TEST(fiber_parks_for_a_lock_that_a_thread_holds)
{
    CHECK_OK(sem_init(&semaphore, 0, 1));
    for (const lock_type &type : exclusive_types)
        CHECK_OK(join_thread(acquire_after_thread(type, hold_lock_on_thread)));
    CHECK_EVENTS("aaa");
}

FIBER_TEST(condition_wait_of_a_thread_releases_the_mutex_to_a_fiber)
{
    uintptr_t thread = acquire_after_thread(mutex_type, wait_on_condition_on_thread);
    CHECK_OK(pthread_mutex_lock(&mutex));
    STORE(step, 3);
    CHECK_OK(pthread_cond_signal(&condition));
    CHECK_OK(pthread_mutex_unlock(&mutex));
    CHECK_OK(join_thread(thread));
}

namespace
{
void *signal_step(void *)
{
    CHECK_OK(current_type->lock());
    ADD(step, 1);
    return as_pointer(current_type->unlock());
}

void relay_past_stalled_worker()
{
    current_type = &mutex_type;
    CHECK_OK(pthread_mutex_lock(&mutex));
    weft_fiber *waiters[2];
    for (unsigned worker = 0; worker < 2; worker++)
        wait_until_parked(weft_sched_self(),
                          waiters[worker] = spawn_on(worker, signal_step, nullptr));
    CHECK_OK(pthread_mutex_unlock(&mutex));
    stall_until_count(&step, 1);
    CHECK_OK(join(waiters[0]) | join(waiters[1]));
}
} // namespace

TEST(free_mutex_does_not_wait_for_a_woken_fiber_on_a_stalled_worker)
{
    run_body(2, false, relay_past_stalled_worker);
}

TEST(freeing_a_scheduler_returns_the_locks_that_were_handed_to_its_fibers)
{
    CHECK_OK(sem_init(&semaphore, 0, 1));
    for (const lock_type &type : exclusive_types) {
        current_type = &type;
        weft_sched *sched = create_scheduler(1);
        CHECK_OK(type.lock());
        for (int i = 0; i < 3; i++)
            spawn_in(sched, record_event_under_lock, as_pointer('a'));
        CHECK_EQ(weft_sched_poll(sched), 1);
        for (int loss_count = 0; loss_count < 4; loss_count++) {
            CHECK_OK(type.unlock() | type.lock());
            CHECK_EQ(weft_sched_poll(sched), 1);
        }
        CHECK_OK(type.unlock());
        CHECK(&type != exclusive_types || pthread_mutex_trylock(&mutex) == EBUSY);
        weft_sched_free(sched);
        CHECK_OK(type.lock() | type.unlock());
    }
    CHECK_EVENTS("");
}

/* The proxy is the only other thread, so its exit shows that it has finished. */
TEST(freeing_a_scheduler_returns_the_permit_that_a_proxy_thread_takes)
{
    skip_if_tool_has_threads();
    CHECK_OK(sem_init(&semaphore, true, 0));
    current_type = &semaphore_type;
    weft_sched *sched = create_scheduler(1);
    spawn_in(sched, record_event_under_lock, as_pointer('a'));
    CHECK_EQ(weft_sched_poll(sched), 1);
    weft_sched_free(sched);
    CHECK_OK(sem_post(&semaphore));
    while (read_status_field("Threads:") > 1)
        sched_yield();
    CHECK_OK(sem_trywait(&semaphore));
}

namespace
{
constexpr long SIGNAL_COUNT = 1000;
sem_t turns[2];
bool should_stop;

/* Keeps a worker in and out of the buckets' locks. */
void *exchange_turns(void *index)
{
    long own_index = reinterpret_cast<long>(index);
    while (!LOAD(should_stop)) {
        CHECK_OK(sem_post(&turns[!own_index]));
        CHECK_OK(sem_wait(&turns[own_index]));
    }
    return as_pointer(sem_post(&turns[!own_index]));
}

/* Each signal follows the receipt of the previous one, so a lost wake-up is a hang. */
void *send_signals(void *worker)
{
    for (long i = 1; i <= scale_count(SIGNAL_COUNT); i++) {
        CHECK_OK(pthread_kill(reinterpret_cast<pthread_t>(worker), SIGUSR1));
        stall_until_count(&step, i);
    }
    return nullptr;
}
} // namespace

FIBER_TEST(signal_handler_can_post_a_semaphore)
{
    CHECK_OK(sem_init(&semaphore, 0, 0) | sem_init(&turns[0], 0, 0) | sem_init(&turns[1], 0, 0));
    CHECK(signal(SIGUSR1, [](int) { sem_post(&semaphore); }) != SIG_ERR);
    weft_fiber *peers[] = {spawn(exchange_turns, nullptr), spawn(exchange_turns, as_pointer(1))};
    uintptr_t sender = start_thread(send_signals, as_pointer(static_cast<long>(pthread_self())));
    for (long i = 0; i < scale_count(SIGNAL_COUNT); i++) {
        CHECK_OK(sem_wait(&semaphore));
        ADD(step, 1);
    }
    STORE(should_stop, true);
    CHECK_OK(join(peers[0]) | join(peers[1]) | join_thread(sender));
}

namespace
{
std::shared_future<int> future;
std::atomic<int> atomic_value;

void *get_future_value(void *)
{
    return as_pointer(future.get());
}

void *wait_on_atomic(void *)
{
    atomic_value.wait(0);
    return as_pointer(atomic_value);
}
} // namespace

FIBER_TEST(futures_and_atomic_waits_park_without_threads)
{
    std::promise<int> promise;
    future = promise.get_future();
    weft_fiber *waiters[20];
    for (int i = 0; i < 20; i++)
        waiters[i] = spawn_waiter(0, i % 2 ? get_future_value : wait_on_atomic);
    CHECK(is_emulated() || read_status_field("Threads:") < 10);
    CHECK(future.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout);
    promise.set_value(7);
    atomic_value = 7;
    atomic_value.notify_all();
    for (weft_fiber *waiter : waiters)
        CHECK_EQ(join(waiter), 7);
}

FIBER_TEST(cancellation_does_not_put_cin_in_a_failed_state)
{
    int fds[2];
    CHECK(pipe(fds) == 0 && dup2(fds[0], STDIN_FILENO) == STDIN_FILENO);
    std::ios::sync_with_stdio(false);
    weft_fiber *reader = spawn_waiter(0, [](void *) { return as_pointer(std::cin.get()); });
    weft_cancel(reader);
    weft_yield();
    CHECK_EQ(write(fds[1], "a", 1), 1);
    CHECK_EQ(join(reader), 'a');
    CHECK(std::cin.good());
}

FIBER_TEST(dump_names_the_mutex_that_a_virtual_thread_waits_for)
{
    if (is_emulated())
        skip("qemu-user has no process_vm_readv, with which a dump reads a fiber");
    current_type = &mutex_type;
    CHECK_OK(pthread_mutex_lock(&mutex));
    weft_fiber *waiter = spawn_waiter('a');
    FILE *file = tmpfile();
    CHECK(file);
    CHECK_OK(weft_dump(fileno(file)));
    char text[4096] = {};
    char expected[64];
    CHECK(pread(fileno(file), text, sizeof text - 1, 0) > 0 && fclose(file) == 0);
    snprintf(expected, sizeof expected, "waits for pthread mutex %p", static_cast<void *>(&mutex));
    CHECK(strstr(text, expected));
    CHECK_OK(pthread_mutex_unlock(&mutex));
    join(waiter);
}
