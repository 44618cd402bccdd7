/* The thread pools, through weft_blocking and name resolution. */
#include "seccomp.h"
#include "sockets.h"

#include <fenv.h>
#include <netdb.h>
#include <pthread.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

static weft_event may_finish;
static weft_sem started_jobs;

static void *use_one_megabyte_of_stack(void *value)
{
    volatile char frame[1 << 20];
    frame[0] = (char)(weft_self() == nullptr);
    return frame[0] ? value : nullptr;
}

static void *throw_arg(void *error)
{
    weft_throw((int)(long)error);
}

PARALLEL_TEST(blocking_job_runs_on_thread_stack_and_returns_or_throws)
{
    void *result;
    CHECK_OK(weft_blocking(use_one_megabyte_of_stack, &result, &result));
    CHECK(result == &result);
    CHECK_EQ(weft_blocking(throw_arg, as_pointer(-EIO), &result), -EIO);
}

static void *occupy_thread(void *unused)
{
    weft_sem_post(&started_jobs);
    CHECK_OK(weft_event_wait(&may_finish));
    return unused;
}

static void *run_blocking_job(void *unused)
{
    return as_pointer(weft_blocking(occupy_thread, unused, nullptr));
}

FIBER_TEST(thread_pool_is_bounded_and_cancels_only_queued_jobs)
{
    enum { JOB_COUNT = WEFT_POOL_THREADS + 20 };
    weft_fiber *fibers[JOB_COUNT];
    long thread_count = read_status_field("Threads:");
    for (int i = 0; i < JOB_COUNT; i++)
        fibers[i] = spawn_parked(run_blocking_job, nullptr);
    for (int i = 0; i < WEFT_POOL_THREADS; i++)
        CHECK_OK(weft_sem_wait(&started_jobs));
    CHECK(is_instrumented() || read_status_field("Threads:") == thread_count + WEFT_POOL_THREADS);
    for (int i = 0; i < JOB_COUNT - 10; i++)
        weft_cancel(fibers[i]);
    for (int i = WEFT_POOL_THREADS; i < JOB_COUNT - 10; i++)
        CHECK_EQ(join(fibers[i]), -ECANCELED);
    weft_event_set(&may_finish);
    for (int i = 0; i < JOB_COUNT; i++)
        CHECK(i - WEFT_POOL_THREADS + 0U < 10 || join(fibers[i]) == 0);
    while (!is_instrumented() && read_status_field("Threads:") > thread_count)
        CHECK_OK(weft_sleep(100 * WEFT_MS));
    CHECK_OK(run_blocking_job(nullptr));
}

static long completed_job_count;

static void *count_job(void *unused)
{
    ADD(completed_job_count, 1);
    return unused;
}

static void *run_jobs_with_timeouts(void *index)
{
    long success_count = 0;
    for (long i = 0; i < scale_count(300); i++) {
        WEFT_WITH_TIMEOUT (((long)index + i) % 50 * WEFT_US, nullptr)
            success_count += weft_blocking(count_job, nullptr, nullptr) == 0;
    }
    return as_pointer(success_count);
}

PARALLEL_TEST(blocking_job_runs_if_and_only_if_call_succeeds)
{
    STORE(completed_job_count, 0);
    long success_count = spawn_and_sum(16, run_jobs_with_timeouts);
    CHECK_EQ(LOAD(completed_job_count), success_count);
}

static void *write_after_delay(void *stack_variable)
{
    weft_sem_post(&started_jobs);
    usleep(50000);
    *(int *)stack_variable = 1;
    return count_job(nullptr);
}

static void *pass_stack_variable_to_job(void *unused)
{
    int local;
    weft_blocking(write_after_delay, &local, nullptr);
    return unused;
}

TEST(sched_free_waits_for_running_jobs)
{
    weft_sched *sched = create_scheduler(1);
    CHECK_OK(weft_sched_start(sched));
    spawn_in(sched, pass_stack_variable_to_job, nullptr);
    CHECK_OK(weft_sem_wait(&started_jobs));
    weft_sched_free(sched);
    CHECK_EQ(LOAD(completed_job_count), 1);
}

FIBER_TEST(slow_function_does_not_delay_jobs_of_another)
{
    weft_fiber *fibers[2 * WEFT_POOL_THREADS];
    for (int i = 0; i < 2 * WEFT_POOL_THREADS; i++)
        fibers[i] = spawn_parked(run_blocking_job, nullptr);
    CHECK_OK(weft_blocking(return_argument, nullptr, nullptr));
    weft_event_set(&may_finish);
    for (int i = 0; i < 2 * WEFT_POOL_THREADS; i++)
        CHECK_OK(join(fibers[i]));
}

/* Replaces the C library's, so nothing is sent. */
int getaddrinfo(const char *name, const char *, const struct addrinfo *, struct addrinfo **)
{
    if (strcmp(name, "slow.invalid") == 0)
        occupy_thread(nullptr);
    return EAI_NONAME;
}

static void *resolve_address(void *address)
{
    return as_pointer(weft_resolve(&(weft_address){}, 1, "tcp", address));
}

FIBER_TEST(abandoned_lookups_of_one_host_do_not_delay_another)
{
    for (int i = 0; i < WEFT_POOL_THREADS + 10; i++) {
        weft_fiber *fiber = spawn_parked(resolve_address, "slow.invalid:80");
        if (i < WEFT_POOL_THREADS)
            CHECK_OK(weft_sem_wait(&started_jobs));
        weft_cancel(fiber);
        CHECK_EQ(join(fiber), -ECANCELED);
    }
    CHECK_EQ(resolve_address("fast.invalid:80"), -ENOENT);
    weft_event_set(&may_finish);
    CHECK_EQ(resolve_address("slow.invalid:80"), -ENOENT);
}

typedef struct {
    bool is_signal_blocked;
    int rounding_mode, cpu_count, nice;
} thread_settings;

static void *read_settings(void *out)
{
    sigset_t mask;
    cpu_set_t cpus;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, nullptr, &mask));
    CHECK_OK(sched_getaffinity(0, sizeof cpus, &cpus));
    *(thread_settings *)out = (thread_settings){sigismember(&mask, SIGUSR1), fegetround(),
                                                CPU_COUNT(&cpus), getpriority(PRIO_PROCESS, 0)};
    return nullptr;
}

static sigset_t set_signal_blocked(int how)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    CHECK_OK(pthread_sigmask(how, &mask, nullptr));
    return mask;
}

FIBER_TEST(job_has_state_of_its_caller_and_not_of_thread_creator)
{
    thread_settings initial, job;
    read_settings(&initial);
    cpu_set_t one_cpu = {};
    CPU_SET(sched_getcpu(), &one_cpu);
    CHECK_OK(sched_setaffinity(0, sizeof one_cpu, &one_cpu));
    bool can_restore_priority =
        !is_instrumented() && setpriority(PRIO_PROCESS, 0, initial.nice - 1) == 0;
    if (can_restore_priority)
        CHECK_OK(setpriority(PRIO_PROCESS, 0, initial.nice + 1));
    set_signal_blocked(SIG_BLOCK);
    CHECK_OK(fesetround(FE_UPWARD));
    CHECK_OK(weft_blocking(read_settings, &job, nullptr));
    CHECK(job.is_signal_blocked && job.rounding_mode == FE_UPWARD);

    set_signal_blocked(SIG_UNBLOCK);
    CHECK_OK(fesetround(FE_TONEAREST));
    CHECK_OK(weft_blocking(read_settings, &job, nullptr));
    CHECK(!job.is_signal_blocked && job.rounding_mode == FE_TONEAREST);
    CHECK_EQ(job.cpu_count, initial.cpu_count);
    CHECK_EQ(job.nice, initial.nice);
}

/* A thread that took the signal would end the process. */
FIBER_TEST(idle_pool_thread_leaves_signals_to_sigwait)
{
    skip_if_tool_has_threads();
    CHECK_OK(weft_blocking(return_argument, nullptr, nullptr));
    sigset_t mask = set_signal_blocked(SIG_BLOCK);
    CHECK_OK(kill(getpid(), SIGUSR1));
    CHECK_EQ(sigwaitinfo(&mask, nullptr), SIGUSR1);
}

static int child_input[2];

static void *fork_dependent_child(void *)
{
    pid_t child = fork();
    if (child == 0) {
        char byte;
        _exit(prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || read(child_input[0], &byte, 1) != 1);
    }
    return as_pointer(child);
}

FIBER_TEST(pool_thread_outlives_the_process_that_it_forked)
{
    skip_if_instrumented();
    void *child;
    int status;
    CHECK_OK(pipe(child_input));
    CHECK_OK(weft_blocking(fork_dependent_child, nullptr, &child));
    CHECK_EQ(resolve_address("fast.invalid:80"), -ENOENT); /* this thread becomes idle later */
    while (count_threads_named("weft-pool") == 2)
        CHECK_OK(weft_sleep(100 * WEFT_MS));
    CHECK_EQ(write(child_input[1], "x", 1), 1);
    CHECK_OK(weft_child_wait((pid_t)(long)child, &status));
    CHECK_OK(status);
    while (count_threads_named("weft-pool"))
        CHECK_OK(weft_sleep(100 * WEFT_MS));
}

static weft_pool_metrics get_pool_metrics(weft_pool_id pool_id)
{
    weft_pool_metrics metrics;
    CHECK_OK(weft_get_pool_metrics(pool_id, &metrics));
    return metrics;
}

static void check_pool_is_unused(weft_pool_id pool_id)
{
    weft_pool_metrics metrics = get_pool_metrics(pool_id);
    CHECK(!metrics.queue_length && !metrics.throttled_count && !metrics.thread_count &&
          !metrics.busy_thread_count && !metrics.completion_count && !metrics.skip_count &&
          !metrics.thread_start_count && !metrics.thread_failure_count && !metrics.total_delay &&
          !metrics.busy_time);
}

TEST(pool_metrics_reject_invalid_arguments)
{
    weft_pool_metrics metrics;
    CHECK_EQ(weft_get_pool_metrics(WEFT_POOL_COUNT, &metrics), -EINVAL);
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the test
    CHECK_EQ(weft_get_pool_metrics((weft_pool_id)-1, &metrics), -EINVAL);
    CHECK_EQ(weft_get_pool_metrics(WEFT_USER_POOL, nullptr), -EINVAL);
    check_pool_is_unused(WEFT_DRAIN_POOL);
}

enum { SURPLUS_JOB_COUNT = 5, SATURATING_JOB_COUNT = WEFT_POOL_THREADS + SURPLUS_JOB_COUNT };

static void saturate_user_pool(weft_fiber **fibers)
{
    for (int i = 0; i < SATURATING_JOB_COUNT; i++)
        fibers[i] = spawn_parked(run_blocking_job, nullptr);
    for (int i = 0; i < WEFT_POOL_THREADS; i++)
        CHECK_OK(weft_sem_wait(&started_jobs));
}

static void finish_jobs(weft_fiber **fibers, int count)
{
    weft_event_set(&may_finish);
    for (int i = 0; i < count; i++)
        CHECK_OK(join(fibers[i]));
}

FIBER_TEST(pool_metrics_count_queued_running_skipped_and_completed_jobs)
{
    weft_fiber *fibers[SATURATING_JOB_COUNT];
    saturate_user_pool(fibers);
    weft_pool_metrics metrics = get_pool_metrics(WEFT_USER_POOL);
    CHECK_EQ(metrics.queue_length, SURPLUS_JOB_COUNT);
    CHECK_EQ(metrics.throttled_count, SURPLUS_JOB_COUNT);
    CHECK_EQ(metrics.thread_count, WEFT_POOL_THREADS);
    CHECK_EQ(metrics.busy_thread_count, WEFT_POOL_THREADS);
    CHECK_EQ(metrics.thread_start_count, WEFT_POOL_THREADS);
    CHECK_EQ(metrics.completion_count, 0);

    weft_cancel(fibers[SATURATING_JOB_COUNT - 1]);
    CHECK_EQ(join(fibers[SATURATING_JOB_COUNT - 1]), -ECANCELED);
    CHECK_EQ(get_pool_metrics(WEFT_USER_POOL).queue_length, SURPLUS_JOB_COUNT - 1);

    /* Every job is either running or queued throughout this sleep. */
    CHECK_OK(weft_sleep(WEFT_MS));
    int64_t earlier_delay = metrics.total_delay;
    finish_jobs(fibers, SATURATING_JOB_COUNT - 1);
    metrics = get_pool_metrics(WEFT_USER_POOL);
    CHECK(!metrics.queue_length && !metrics.throttled_count && !metrics.busy_thread_count);
    CHECK_EQ(metrics.completion_count, SATURATING_JOB_COUNT - 1);
    CHECK_EQ(metrics.skip_count, 1);
    CHECK(metrics.total_delay - earlier_delay >= (SURPLUS_JOB_COUNT - 1) * WEFT_MS);
    CHECK(metrics.busy_time >= WEFT_POOL_THREADS * WEFT_MS);

    check_pool_is_unused(WEFT_RESOLVER_POOL);
    CHECK_EQ(resolve_address("fast.invalid:80"), -ENOENT);
    CHECK_EQ(get_pool_metrics(WEFT_RESOLVER_POOL).completion_count, 1);
}

PARALLEL_TEST(pool_metrics_stay_exact_when_cancellation_races_with_jobs)
{
    uint64_t earlier_count = get_pool_metrics(WEFT_USER_POOL).completion_count;
    long success_count = spawn_and_sum(16, run_jobs_with_timeouts);
    weft_pool_metrics metrics = get_pool_metrics(WEFT_USER_POOL);
    CHECK_EQ(metrics.completion_count - earlier_count, success_count);
    CHECK(!metrics.queue_length && !metrics.throttled_count && !metrics.busy_thread_count);
}

FIBER_TEST(pool_metrics_count_failures_to_create_a_thread)
{
    skip_without_seccomp();
    skip_if_instrumented();
    deny_system_call(SYS_clone3, ENOSYS);
    deny_system_call(SYS_clone, EAGAIN);
    CHECK_EQ(weft_blocking(return_argument, nullptr, nullptr), -EAGAIN);
    weft_pool_metrics metrics = get_pool_metrics(WEFT_USER_POOL);
    CHECK(metrics.thread_failure_count == 1 && metrics.skip_count == 1);
    CHECK(!metrics.queue_length && !metrics.thread_count && !metrics.thread_start_count);
}

FIBER_TEST(pool_metrics_are_zero_in_a_forked_child)
{
    weft_fiber *fibers[SATURATING_JOB_COUNT];
    CHECK_OK(weft_blocking(return_argument, nullptr, nullptr));
    saturate_user_pool(fibers);
    pid_t child = fork();
    if (child == 0) {
        check_pool_is_unused(WEFT_USER_POOL);
        _exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_OK(status);
    CHECK_EQ(get_pool_metrics(WEFT_USER_POOL).queue_length, SURPLUS_JOB_COUNT);
    finish_jobs(fibers, SATURATING_JOB_COUNT);
}
