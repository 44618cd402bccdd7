/* The identity, migration and lifetime of virtual threads. differential/ compares the rest of their
 * behaviour with a thread's. */
#include "harness.h"

#include <clocale>
#include <exception>
#include <pthread.h>
#include <set>
#include <string>
#include <sys/resource.h>
#include <unistd.h>

namespace
{
long construction_count, destruction_count;

struct instance_counter {
    instance_counter() noexcept
    {
        ADD(construction_count, 1);
    }
    instance_counter(const instance_counter &) = delete;
    instance_counter &operator=(const instance_counter &) = delete;
    ~instance_counter()
    {
        CHECK(!weft_self());
        CHECK_OK(weft_sleep(1)); /* it may block, as on any non-worker thread */
        ADD(destruction_count, 1);
    }
};

thread_local struct {
    instance_counter counter;
    std::string name;
} local;

void *keep_identity_across_switches(void *index)
{
    long number = reinterpret_cast<long>(index);
    std::string name = local.name = "request " + std::to_string(number) + std::string(40, 'x');
    pthread_t identity = pthread_self();
    int *errno_address = &errno;
    for (int round = 0; round < 20; round++) {
        errno = static_cast<int>(1000 + number);
        try {
            throw 1L;
        } catch (long) {
            weft_yield();
            CHECK_OK(usleep(round % 4 * 50));
            CHECK(std::current_exception());
        }
        __asm__ volatile("" : "+r"(errno_address));
        CHECK(errno_address == &errno && errno == 1000 + number);
        CHECK(local.name == name && pthread_equal(identity, pthread_self()));
    }
    return as_pointer(1);
}

void *get_identity(void *)
{
    return as_pointer(static_cast<long>(pthread_self()));
}

void *construct_local_and_sleep(void *)
{
    local.name = "sleeper";
    return sleep_forever(nullptr);
}

weft_barrier barrier;
constexpr long BURST_SIZE = 200; /* more than a worker caches */

void *construct_local_in_burst(void *)
{
    local.name = "burst";
    return as_pointer(weft_barrier_wait(&barrier, BURST_SIZE));
}
} // namespace

PARALLEL_TEST(thread_locals_and_exceptions_follow_their_fiber)
{
    CHECK_EQ(spawn_and_sum(50, keep_identity_across_switches), 50);
}

FIBER_TEST(pinned_fiber_has_the_identity_of_its_worker)
{
    CHECK_EQ(join(spawn_on(0, get_identity, nullptr)), pthread_self());
    CHECK(join(spawn(get_identity, nullptr)) != static_cast<long>(pthread_self()));
}

TEST(shared_thread_locals_disables_virtual_threads)
{
    weft_config config = {};
    config.shared_thread_locals = true;
    run_body_with(config, [] {
        weft_sched *sched = weft_sched_self();
        CHECK_EQ(weft_sched_get_max_workers(sched), weft_sched_workers(sched));
    });
    config.workers = 1;
    run_body_with(config, [] { CHECK_EQ(join(spawn(get_identity, nullptr)), pthread_self()); });
}

FIBER_TEST(exited_fibers_return_their_descriptors_to_the_pool)
{
    std::set<long> identities;
    for (int i = 0; i < 1000; i++)
        identities.insert(join(spawn(get_identity, nullptr)));
    CHECK_EQ(identities.size(), 1);
    for (int round = 0; round < 3; round++)
        CHECK_EQ(spawn_and_sum(BURST_SIZE, construct_local_in_burst), 1);
    CHECK(construction_count - LOAD(destruction_count) <= BURST_SIZE + BURST_SIZE / 8);
}

FIBER_TEST(scavenger_destroys_idle_descriptors)
{
    CHECK_EQ(spawn_and_sum(BURST_SIZE, construct_local_in_burst), 1);
    while (LOAD(destruction_count) < BURST_SIZE)
        CHECK_OK(weft_sleep(20 * WEFT_MS));
    CHECK_EQ(spawn_and_sum(BURST_SIZE, construct_local_in_burst), 1);
    CHECK_EQ(construction_count, 2 * BURST_SIZE);
}

TEST(freeing_scheduler_destroys_idle_and_bound_descriptors)
{
    weft_sched *sched = create_scheduler(1);
    for (int i = 0; i < 3; i++)
        spawn_in(sched, construct_local_and_sleep, nullptr);
    for (int i = 0; i < BURST_SIZE; i++)
        spawn_in(sched, construct_local_in_burst, nullptr);
    while (weft_sched_poll(sched) && weft_sched_next_deadline(sched) <= weft_now())
        continue;
    weft_sched_free(sched);
    CHECK_EQ(construction_count, BURST_SIZE + 3);
    CHECK_EQ(destruction_count, BURST_SIZE + 3);
}

namespace
{
long resumed_count;
weft_event resume_event;

/* Both the address of errno and the coroutine would bind any other fiber to its thread. */
void *wait_inside_coroutine(void *)
{
    int *volatile errno_address = &errno;
    weft_coro *coro;
    CHECK_OK(weft_coro_new(
        &coro, 0, [](void *) { return as_pointer(weft_event_wait(&resume_event)); }, nullptr));
    weft_coro_resume(coro, nullptr);
    weft_coro_free(coro);
    CHECK(gettid() != getpid() && errno_address == &errno);
    ADD(resumed_count, 1);
    return nullptr;
}
} // namespace

TEST(virtual_thread_moves_to_a_spare_worker_when_its_own_is_blocked)
{
    CHECK_OK(setenv("WEFT_WORKERS", "1", 1));
    run_body_with({}, [] {
        weft_fiber *fiber = spawn(wait_inside_coroutine, nullptr);
        wait_until_parked(weft_sched_self(), fiber);
        weft_event_set(&resume_event);
        stall_until_count(&resumed_count, 1);
        join(fiber);
    });
}

namespace
{
bool is_sigpipe_blocked()
{
    sigset_t mask;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, nullptr, &mask));
    return sigismember(&mask, SIGPIPE);
}

/* Odd fibers exit with the signal blocked and pending. */
void *write_to_closed_pipe(void *index)
{
    int fds[2];
    sigset_t signals;
    sigset_t saved_mask;
    CHECK(!is_sigpipe_blocked() && pipe(fds) == 0 && close(fds[0]) == 0);
    CHECK_OK(sigemptyset(&signals) | sigaddset(&signals, SIGPIPE));
    CHECK_OK(sigprocmask(SIG_BLOCK, &signals, &saved_mask));
    CHECK_OK(usleep(100));
    CHECK(write(fds[1], "x", 1) == -1 && errno == EPIPE && close(fds[1]) == 0);
    CHECK_OK(usleep(100));
    if (reinterpret_cast<long>(index) % 2 == 0) {
        timespec no_wait = {};
        CHECK_EQ(sigtimedwait(&signals, nullptr, &no_wait), SIGPIPE);
        CHECK_OK(sigprocmask(SIG_SETMASK, &saved_mask, nullptr));
    }
    return as_pointer(1);
}

void *exit_with_own_locale(void *)
{
    static locale_t locale = newlocale(LC_ALL_MASK, "C", nullptr);
    return as_pointer(uselocale(locale) == LC_GLOBAL_LOCALE);
}

bool has_used_large_frame;

struct large_frame_user {
    ~large_frame_user()
    {
        volatile char frame[1 << 20];
        frame[0] = 1;
        has_used_large_frame = frame[0];
    }
};

void *construct_large_frame_user(void *)
{
    static thread_local large_frame_user user;
    return &user;
}
} // namespace

PARALLEL_TEST(signal_mask_and_pending_sigpipe_belong_to_their_fiber)
{
    CHECK_EQ(spawn_and_sum(20, write_to_closed_pipe), 20);
    CHECK(!is_sigpipe_blocked());
}

FIBER_TEST(pooled_descriptor_has_the_global_locale)
{
    CHECK(join(spawn(exit_with_own_locale, nullptr)));
    CHECK(join(spawn(exit_with_own_locale, nullptr)));
}

TEST(thread_local_destructor_has_the_stack_of_a_fiber)
{
    run_body(1, false, [] { join(spawn(construct_large_frame_user, nullptr)); });
    CHECK(has_used_large_frame);
}

FIBER_TEST(stack_attributes_describe_the_running_fiber)
{
    if (is_torture_enabled())
        skip("a growable caller and the hook run on different segments");
    weft_fn check_bounds = [](void *) -> void * {
        pthread_attr_t attributes;
        void *base;
        size_t size;
        CHECK_OK(pthread_getattr_np(pthread_self(), &attributes));
        CHECK_OK(pthread_attr_getstack(&attributes, &base, &size));
        CHECK_OK(pthread_attr_destroy(&attributes));
        CHECK(reinterpret_cast<uintptr_t>(&size) - reinterpret_cast<uintptr_t>(base) < size);
        return nullptr;
    };
    check_bounds(nullptr);
    join(spawn(check_bounds, nullptr));
}

FIBER_TEST(sched_yield_runs_other_fibers)
{
    join(spawn(
        [](void *) {
            weft_fiber *other = spawn(return_argument, nullptr);
            while (!weft_done(other))
                sched_yield();
            return as_pointer(join(other));
        },
        nullptr));
}

FIBER_TEST(virtual_thread_can_run_another_scheduler)
{
    join(spawn(
        [](void *) -> void * {
            local.name = "outer";
            run_body(2, false, [] {
                CHECK(local.name == "outer");
                CHECK_EQ(spawn_and_sum(10, keep_identity_across_switches), 10);
            });
            CHECK(local.name == "outer" && weft_self());
            return nullptr;
        },
        nullptr));
}

FIBER_TEST(default_stack_is_as_large_as_libraries_expect)
{
    skip_if_instrumented();
    join(spawn(
        [](void *) -> void * {
            volatile char frame[WEFT_STACK_DEFAULT_WITH_HOOKS - (64 << 10)];
            frame[0] = 1;
            return as_pointer(frame[0]);
        },
        nullptr));
}

FIBER_TEST(other_threads_cannot_signal_or_cancel_a_virtual_thread)
{
    auto identity = static_cast<pthread_t>(join(spawn(get_identity, nullptr)));
    CHECK_OK(pthread_kill(identity, 0));
    CHECK_EQ(pthread_kill(identity, SIGUSR1), ENOTSUP);
    CHECK_EQ(pthread_cancel(identity), ENOTSUP);
}

TEST(pthread_exit_in_a_virtual_thread_aborts)
{
    check_abort_in_fiber(
        [] { join(spawn([](void *) -> void * { pthread_exit(nullptr); }, nullptr)); },
        "pthread_exit: the caller is a fiber");
}

PARALLEL_TEST(credentials_change_while_descriptors_are_created)
{
    static bool should_stop;
    should_stop = false;
    weft_fiber *changer = spawn(
        [](void *) -> void * {
            while (!LOAD(should_stop)) {
                CHECK_OK(setgid(getgid()));
                CHECK_OK(usleep(100));
            }
            return nullptr;
        },
        nullptr);
    CHECK_EQ(spawn_and_sum(BURST_SIZE, construct_local_in_burst), 1);
    STORE(should_stop, true);
    join(changer);
}

/* RLIMIT_NPROC does not apply to root. */
FIBER_TEST(fiber_waits_for_a_descriptor_when_no_thread_can_be_created)
{
    skip_if_instrumented();
    weft_fiber *holder = spawn(construct_local_and_sleep, nullptr);
    wait_until_parked(weft_sched_self(), holder);
    if (getuid() == 0)
        CHECK_OK(setuid(65534));
    rlimit limit = {0, 0};
    CHECK_OK(setrlimit(RLIMIT_NPROC, &limit));
    weft_fiber *waiter = spawn(get_identity, nullptr);
    weft_yield();
    CHECK(!weft_done(waiter));
    weft_cancel(holder);
    join(holder);
    CHECK(join(waiter));
}

/* glibc stores the id of the proxy thread in the mutex. */
TEST(proxy_thread_is_not_confined_to_the_cpu_of_a_pinned_worker)
{
    static cpu_set_t process_cpus;
    CHECK_OK(sched_getaffinity(0, sizeof process_cpus, &process_cpus));
    if (CPU_COUNT(&process_cpus) < 2)
        skip("pinning needs two CPUs to make a difference");
    weft_config config = {};
    config.workers = 2;
    config.pin_workers = true;
    run_body_with(config, [] {
        pthread_mutexattr_t attributes;
        pthread_mutex_t mutex;
        CHECK_OK(pthread_mutexattr_init(&attributes));
        CHECK_OK(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED));
        CHECK_OK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
        CHECK_OK(pthread_mutex_init(&mutex, &attributes));
        CHECK_OK(pthread_mutex_lock(&mutex));
        cpu_set_t proxy_cpus;
        CHECK_OK(sched_getaffinity(mutex.__data.__owner, sizeof proxy_cpus, &proxy_cpus));
        CHECK(CPU_EQUAL(&proxy_cpus, &process_cpus));
        CHECK_OK(pthread_mutex_unlock(&mutex));
    });
}
