/* Virtual threads, pinned fibers and system threads make seeded sequences of calls on the same
 * locks. Each lock must exclude, and no wake-up may be lost. */
#include "harness.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

constexpr int PARTY_COUNT = 18;
constexpr int PERMIT_COUNT = 2;

static pthread_mutex_t mutexes[] = {PTHREAD_MUTEX_INITIALIZER,
                                    PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                                    PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP};
static pthread_rwlock_t rwlocks[] = {PTHREAD_RWLOCK_INITIALIZER,
                                     PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
static pthread_cond_t conditions[3];
static pthread_barrier_t barrier;
static sem_t semaphore;

static long mutex_owner_counts[3], free_slot_counts[3], reader_counts[2], writer_counts[2];
static long permit_owner_count;
static uint32_t base_seed;

static struct timespec get_random_time(uint32_t *state)
{
    struct timespec time;
    CHECK_OK(clock_gettime(CLOCK_REALTIME, &time));
    time.tv_sec += (time.tv_nsec += next_random(state) % 100 * WEFT_US) / WEFT_SEC;
    time.tv_nsec %= WEFT_SEC;
    return time;
}

static void pause_at_random(uint32_t *state)
{
    uint32_t choice = next_random(state) % 16;
    if (choice == 0)
        CHECK_OK(usleep(20));
    else if (choice < 5)
        weft_yield();
}

static void count_as_owner(long *count, long limit, uint32_t *state)
{
    CHECK(ADD(*count, 1) <= limit);
    pause_at_random(state);
    ADD(*count, -1);
}

static void use_mutex(uint32_t *state)
{
    unsigned index = next_random(state) % 3;
    struct timespec time = get_random_time(state);
    int error = next_random(state) % 4 ? pthread_mutex_lock(&mutexes[index])
                                       : pthread_mutex_timedlock(&mutexes[index], &time);
    if (error == ETIMEDOUT)
        return;
    CHECK_OK(error);
    count_as_owner(&mutex_owner_counts[index], 1, state);
    CHECK_OK(pthread_mutex_unlock(&mutexes[index]));
}

static void use_condition(uint32_t *state)
{
    unsigned index = next_random(state) % 3;
    pthread_mutex_t *mutex = &mutexes[index];
    CHECK_OK(pthread_mutex_lock(mutex));
    while (!free_slot_counts[index]) {
        struct timespec time = get_random_time(state);
        int error = next_random(state) % 4
                        ? pthread_cond_wait(&conditions[index], mutex)
                        : pthread_cond_timedwait(&conditions[index], mutex, &time);
        CHECK(error == 0 || error == ETIMEDOUT);
    }
    free_slot_counts[index]--;
    count_as_owner(&mutex_owner_counts[index], 1, state);
    CHECK_OK(pthread_mutex_unlock(mutex));
    pause_at_random(state);
    CHECK_OK(pthread_mutex_lock(mutex));
    free_slot_counts[index]++;
    CHECK_OK(pthread_mutex_unlock(mutex));
    CHECK_OK(pthread_cond_signal(&conditions[index]));
}

static void use_rwlock(uint32_t *state)
{
    unsigned index = next_random(state) % 2;
    bool is_writer = next_random(state) % 3 == 0;
    pthread_rwlock_t *lock = &rwlocks[index];
    struct timespec time = get_random_time(state);
    int error =
        next_random(state) % 4
            ? (is_writer ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(lock)
            : (is_writer ? pthread_rwlock_timedwrlock : pthread_rwlock_timedrdlock)(lock, &time);
    if (error == ETIMEDOUT)
        return;
    CHECK_OK(error);
    CHECK_EQ(LOAD((is_writer ? reader_counts : writer_counts)[index]), 0);
    count_as_owner(&(is_writer ? writer_counts : reader_counts)[index], is_writer ? 1 : PARTY_COUNT,
                   state);
    CHECK_OK(pthread_rwlock_unlock(lock));
}

static void use_semaphore(uint32_t *state)
{
    struct timespec time = get_random_time(state);
    if (next_random(state) % 4)
        CHECK_OK(sem_wait(&semaphore));
    else if (sem_timedwait(&semaphore, &time) != 0)
        return;
    count_as_owner(&permit_owner_count, PERMIT_COUNT, state);
    CHECK_OK(sem_post(&semaphore));
}

/* At each barrier all the locks are free, so a waiter that has missed its wake-up never arrives. */
static void *run_party(void *index)
{
    static void (*const operations[])(uint32_t *) = {use_mutex, use_condition, use_rwlock,
                                                     use_semaphore};
    uint32_t state = (base_seed + (uint32_t)(long)index) * 2654435761U | 1;
    long serial_count = 0;
    for (long round = 0; round < scale_count(100); round++) {
        for (int i = 0; i < 4; i++)
            operations[(round + (i ? next_random(&state) % 2 : 0)) % 4](&state);
        int result = pthread_barrier_wait(&barrier);
        serial_count += result == PTHREAD_BARRIER_SERIAL_THREAD;
    }
    return as_pointer(serial_count);
}

static void run_parties(void)
{
    printf("seed %u\n", base_seed = (uint32_t)weft_now());
    CHECK_OK(sem_init(&semaphore, 0, PERMIT_COUNT));
    CHECK_OK(pthread_barrier_init(&barrier, nullptr, PARTY_COUNT));
    for (int i = 0; i < 3; i++)
        free_slot_counts[i] = 1;
    uintptr_t threads[] = {start_thread(run_party, nullptr),
                           start_thread(run_party, as_pointer(1))};
    weft_fiber *fibers[PARTY_COUNT];
    unsigned worker_count = weft_sched_workers(weft_sched_self());
    for (unsigned i = 2; i < PARTY_COUNT; i++)
        fibers[i] = i % 3 ? spawn(run_party, as_pointer(i))
                          : spawn_on(i / 3 % worker_count, run_party, as_pointer(i));
    long serial_count = join_thread(threads[0]) + join_thread(threads[1]);
    for (unsigned i = 2; i < PARTY_COUNT; i++)
        serial_count += join(fibers[i]);
    CHECK_EQ(serial_count, scale_count(100));
}

TEST(locks_exclude_and_lose_no_wakeup)
{
    for (unsigned worker_count = 1; worker_count <= 4; worker_count *= 2) {
        run_body_with((weft_config){.workers = worker_count}, run_parties);
        run_body_with(
            (weft_config){.workers = worker_count, .migrate = true, .shared_thread_locals = true},
            run_parties);
    }
}
