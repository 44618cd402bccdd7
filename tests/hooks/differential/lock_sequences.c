/* Sequences that use every type of lock, condition variable, semaphore, barrier and futex. */
#include "sequences.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>

/* A forked child shares it. */
static struct {
    pthread_mutex_t mutex;
    pthread_rwlock_t rwlock;
    pthread_cond_t condition;
    pthread_barrier_t barrier;
    sem_t semaphore;
    unsigned word;
} *objects;

static const struct timespec past = {1, 0};
static const struct timespec invalid_time = {0, -1};

static const struct timespec *get_time_soon(void)
{
    static struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_sec += (time.tv_nsec += 2'000'000) / 1'000'000'000;
    time.tv_nsec %= 1'000'000'000;
    return &time;
}

static void run_peer(void *(*fn)(void *))
{
    start_peer(fn, nullptr);
    join_peer();
}

typedef struct {
    int type, sharing, robustness, protocol;
} mutex_options;

static void init_mutex(mutex_options options)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, options.type);
    pthread_mutexattr_setpshared(&attributes, options.sharing);
    pthread_mutexattr_setrobust(&attributes, options.robustness);
    pthread_mutexattr_setprotocol(&attributes, options.protocol);
    REQUIRE(-pthread_mutex_init(&objects->mutex, &attributes));
}

static void init_condition(int sharing)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setpshared(&attributes, sharing);
    REQUIRE(-pthread_cond_init(&objects->condition, &attributes));
}

static void *fail_to_lock_mutex(void *unused)
{
    PRINT_CALL(pthread_mutex_trylock(&objects->mutex));
    PRINT_CALL(pthread_mutex_timedlock(&objects->mutex, get_time_soon()));
    return unused;
}

static void *fail_to_unlock_mutex(void *unused)
{
    PRINT_CALL(pthread_mutex_unlock(&objects->mutex));
    PRINT_CALL(pthread_cond_timedwait(&objects->condition, &objects->mutex, &past));
    return unused;
}

static void *signal_under_mutex(void *unused)
{
    REQUIRE(-pthread_mutex_lock(&objects->mutex));
    objects->word = 1;
    REQUIRE(-pthread_cond_signal(&objects->condition));
    REQUIRE(-pthread_mutex_unlock(&objects->mutex));
    return unused;
}

static void *exit_with_mutex(void *unused)
{
    REQUIRE(-pthread_mutex_lock(&objects->mutex));
    return unused;
}

/* The caller holds the mutex. */
static int wait_until_signalled(void)
{
    int error = 0;
    while (!error && !objects->word)
        error = pthread_cond_wait(&objects->condition, &objects->mutex);
    objects->word = 0;
    return error;
}

static void test_mutex(mutex_options options)
{
    printf("mutex %d %d %d %d\n", options.type, options.sharing, options.robustness,
           options.protocol);
    pthread_mutex_t *mutex = &objects->mutex;
    init_mutex(options);
    PRINT_CALL(pthread_mutex_lock(mutex));
    PRINT_CALL(pthread_mutex_trylock(mutex));
    if (options.type == PTHREAD_MUTEX_ERRORCHECK)
        PRINT_CALL(pthread_mutex_lock(mutex));
    if (options.type == PTHREAD_MUTEX_RECURSIVE)
        PRINT_CALL(pthread_mutex_unlock(mutex));
    run_peer(fail_to_lock_mutex);
    for (int sharing = 0; sharing < 2; sharing++) {
        init_condition(sharing);
        if (options.type == PTHREAD_MUTEX_ERRORCHECK || options.type == PTHREAD_MUTEX_RECURSIVE)
            run_peer(fail_to_unlock_mutex);
        PRINT_CALL(pthread_cond_timedwait(&objects->condition, mutex, &invalid_time));
        PRINT_CALL(pthread_cond_timedwait(&objects->condition, mutex, get_time_soon()));
        start_peer(signal_under_mutex, nullptr);
        usleep(1000);
        PRINT_CALL(wait_until_signalled());
        join_peer();
        PRINT_CALL(pthread_cond_destroy(&objects->condition));
    }
    PRINT_CALL(pthread_mutex_unlock(mutex));
    if (options.robustness) {
        run_peer(exit_with_mutex);
        PRINT_CALL(pthread_mutex_trylock(mutex));
        PRINT_CALL(pthread_mutex_consistent(mutex));
        PRINT_CALL(pthread_mutex_unlock(mutex));
    }
    PRINT_CALL(pthread_mutex_destroy(mutex));
}

void test_mutexes(void)
{
    objects =
        mmap(nullptr, sizeof *objects, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(-(objects == MAP_FAILED));
    for (int type = 0; type <= PTHREAD_MUTEX_ADAPTIVE_NP; type++) {
        for (int flags = 0; flags < 8; flags++) {
            bool is_robust = flags & 2;
            /* qemu-user has no robust lists. */
            if (!is_robust || syscall(SYS_get_robust_list, 0, &(void *){}, &(size_t){}) == 0)
                test_mutex((mutex_options){type, flags & 1, is_robust, flags >> 2});
        }
    }
}

static void *probe_rwlock(void *unused)
{
    pthread_rwlock_t *lock = &objects->rwlock;
    if (PRINT_CALL(pthread_rwlock_tryrdlock(lock)) == 0)
        PRINT_CALL(pthread_rwlock_unlock(lock));
    if (PRINT_CALL(pthread_rwlock_timedrdlock(lock, get_time_soon())) == 0)
        PRINT_CALL(pthread_rwlock_unlock(lock));
    PRINT_CALL(pthread_rwlock_trywrlock(lock));
    PRINT_CALL(pthread_rwlock_timedwrlock(lock, get_time_soon()));
    PRINT_CALL(pthread_rwlock_timedwrlock(lock, &invalid_time));
    return unused;
}

static void *write_under_rwlock(void *unused)
{
    REQUIRE(-pthread_rwlock_wrlock(&objects->rwlock));
    objects->word++;
    REQUIRE(-pthread_rwlock_unlock(&objects->rwlock));
    return unused;
}

static void test_rwlock(int sharing)
{
    pthread_rwlock_t *lock = &objects->rwlock;
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    pthread_rwlockattr_setpshared(&attributes, sharing);
    REQUIRE(-pthread_rwlock_init(lock, &attributes));
    PRINT_CALL(pthread_rwlock_wrlock(lock));
    PRINT_CALL(pthread_rwlock_wrlock(lock));
    PRINT_CALL(pthread_rwlock_rdlock(lock));
    run_peer(probe_rwlock);
    PRINT_CALL(pthread_rwlock_unlock(lock));
    PRINT_CALL(pthread_rwlock_rdlock(lock));
    run_peer(probe_rwlock);
    start_peer(write_under_rwlock, nullptr);
    usleep(1000);
    PRINT_CALL(pthread_rwlock_rdlock(lock)); /* past the waiting writer */
    PRINT_CALL(objects->word);
    PRINT_CALL(pthread_rwlock_unlock(lock) | pthread_rwlock_unlock(lock));
    join_peer();
    PRINT_CALL(objects->word--);
}

static long call_futex(unsigned *word, int operation, unsigned value, const struct timespec *time)
{
    return syscall(SYS_futex, word, operation, value, time, nullptr, FUTEX_BITSET_MATCH_ANY);
}

static unsigned private_word;

static void post_if_serial_thread(void)
{
    int result = pthread_barrier_wait(&objects->barrier);
    if (result == PTHREAD_BARRIER_SERIAL_THREAD)
        REQUIRE(sem_post(&objects->semaphore));
}

/* Ends each of the waits of `wait_for_releases` in turn. */
static void *release_each_object(void *word)
{
    usleep(1000);
    REQUIRE(sem_post(&objects->semaphore));
    usleep(1000);
    __atomic_store_n((unsigned *)word, 1, __ATOMIC_SEQ_CST);
    REQUIRE(call_futex(word, FUTEX_WAKE, 1, nullptr));
    usleep(1000);
    post_if_serial_thread();
    return nullptr;
}

static void wait_for_releases(unsigned *word)
{
    PRINT_CALL(sem_wait(&objects->semaphore));
    while (!__atomic_load_n(word, __ATOMIC_SEQ_CST))
        call_futex(word, FUTEX_WAIT, 0, nullptr);
    *word = 0;
    post_if_serial_thread();
    PRINT_CALL(sem_wait(&objects->semaphore));
}

static void test_semaphore_futex_and_barrier(int sharing)
{
    unsigned *word = sharing ? &objects->word : &private_word;
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, sharing);
    PRINT_CALL(pthread_barrier_init(&objects->barrier, &attributes, 0));
    REQUIRE(-pthread_barrier_init(&objects->barrier, &attributes, 2));
    REQUIRE(sem_init(&objects->semaphore, sharing, 0));
    PRINT_CALL(sem_timedwait(&objects->semaphore, get_time_soon()));
    PRINT_CALL(sem_timedwait(&objects->semaphore, &invalid_time));
    PRINT_CALL(call_futex(word, FUTEX_WAIT, 1, nullptr));
    PRINT_CALL(call_futex(word, FUTEX_WAIT, 0, &(struct timespec){0, 1'000'000}));
    PRINT_CALL(call_futex(word, FUTEX_WAIT_PRIVATE, 0, &invalid_time));
    PRINT_CALL(call_futex(word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, get_time_soon()));
    PRINT_CALL(call_futex(word, FUTEX_WAKE, 1, nullptr));
    start_peer(release_each_object, word);
    wait_for_releases(word);
    join_peer();
    if (sharing) {
        pid_t child = fork();
        if (!child)
            _exit(release_each_object(word) != nullptr);
        wait_for_releases(word);
        REQUIRE(waitpid(child, nullptr, 0));
    }
    PRINT_CALL(sem_trywait(&objects->semaphore));
    PRINT_CALL(pthread_barrier_destroy(&objects->barrier));
}

static mtx_t c11_mutex;
static cnd_t c11_condition;

static void *signal_c11_condition(void *unused)
{
    REQUIRE(-mtx_lock(&c11_mutex));
    private_word = 1;
    REQUIRE(-cnd_broadcast(&c11_condition));
    REQUIRE(-mtx_unlock(&c11_mutex));
    return unused;
}

/* It can finish only after the peer has run. */
static int wait_on_system_thread(void *)
{
    return sem_wait(&objects->semaphore) + 7;
}

static void *post_semaphore(void *unused)
{
    usleep(1000);
    REQUIRE(sem_post(&objects->semaphore));
    return unused;
}

static void test_c11_calls(void)
{
    REQUIRE(-(mtx_init(&c11_mutex, mtx_timed) | cnd_init(&c11_condition)));
    PRINT_CALL(mtx_lock(&c11_mutex));
    PRINT_CALL(mtx_trylock(&c11_mutex));
    PRINT_CALL(mtx_timedlock(&c11_mutex, get_time_soon()));
    PRINT_CALL(cnd_timedwait(&c11_condition, &c11_mutex, &past));
    start_peer(signal_c11_condition, nullptr);
    PRINT_CALL(thrd_sleep(&(struct timespec){0, 1'000'000}, nullptr));
    while (!private_word)
        REQUIRE(-cnd_wait(&c11_condition, &c11_mutex));
    PRINT_CALL(mtx_unlock(&c11_mutex));
    join_peer();

    thrd_t thread;
    int result = 0;
    REQUIRE(-thrd_create(&thread, wait_on_system_thread, nullptr));
    PRINT_CALL(pthread_timedjoin_np(thread, nullptr, get_time_soon()));
    start_peer(post_semaphore, nullptr);
    PRINT_CALL(thrd_join(thread, &result));
    PRINT_CALL(result);
    join_peer();
}

void test_other_locks(void)
{
    for (int sharing = 0; sharing < 2; sharing++) {
        test_rwlock(sharing);
        test_semaphore_futex_and_barrier(sharing);
    }
    test_c11_calls();
}
