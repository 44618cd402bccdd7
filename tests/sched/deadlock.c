/* Deadlock detection. */
#include "harness.h"

#include <sys/time.h>

static void *join_and_return_status(void *fiber)
{
    return as_pointer(weft_join(fiber, nullptr));
}

TEST(deadlock_is_reported_and_recoverable)
{
    skip_if_tool_has_threads();
    for (unsigned workers = 1; workers <= 3; workers++) {
        weft_sched *sched = create_scheduler(workers);
        weft_fiber *sleeper = spawn_in(sched, sleep_forever, nullptr);
        weft_fiber *joiner = spawn_in(sched, join_and_return_status, sleeper);
        CHECK_EQ(weft_sched_run(sched), -EDEADLK);
        weft_cancel(sleeper);
        CHECK_OK(weft_sched_run(sched));
        CHECK_OK(join(joiner));
        weft_sched_free(sched);
    }
}

static void *cancel_after_delay(void *fiber)
{
    CHECK_OK(weft_sleep(200 * WEFT_MS));
    if (fiber)
        weft_cancel(fiber);
    return nullptr;
}

TEST(external_thread_or_pending_timer_suppresses_deadlock)
{
    weft_sched *sched = create_scheduler(2);
    uintptr_t thread = start_thread(cancel_after_delay, spawn_in(sched, sleep_forever, nullptr));
    CHECK_OK(weft_sched_run(sched));
    join_thread(thread);
    weft_attr on_other_worker = {.sched = sched, .pinned = true, .worker = 1};
    CHECK_OK(weft_spawn_with(nullptr, &on_other_worker, cancel_after_delay,
                             spawn_in(sched, sleep_forever, nullptr)));
    CHECK_OK(weft_sched_run(sched));
    weft_sched_free(sched);
}

TEST(deadlock_is_reported_after_last_external_thread_exits)
{
    skip_if_tool_has_threads();
    uintptr_t thread = start_thread(cancel_after_delay, nullptr);
    CHECK_EQ(weft_run(nullptr, sleep_forever, nullptr, nullptr), -EDEADLK);
    join_thread(thread);
}

static weft_sched *signalled_sched;

static void cancel_signalled_scheduler(int)
{
    weft_sched_cancel(signalled_sched);
}

static void ignore_signal(int) {}

static void start_alarm_timer(int64_t delay)
{
    CHECK_OK(
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = delay / WEFT_US}, nullptr));
}

TEST(signal_handler_suppresses_deadlock_until_it_is_removed)
{
    skip_if_tool_has_threads();
    for (unsigned workers = 1; workers <= 2; workers++) {
        signalled_sched = create_scheduler(workers);
        weft_fiber *sleeper = spawn_in(signalled_sched, sleep_forever, nullptr);
        CHECK_EQ(weft_sched_run(signalled_sched), -EDEADLK);
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = cancel_signalled_scheduler}, nullptr);
        start_alarm_timer(300 * WEFT_MS);
        CHECK_OK(weft_sched_run(signalled_sched));
        CHECK_EQ(join(sleeper), -ECANCELED);
        signal(SIGALRM, SIG_IGN);
        weft_sched_free(signalled_sched);
    }
}

TEST(fault_handlers_and_internal_handlers_do_not_suppress_deadlock)
{
    skip_if_tool_has_threads();
    setenv("WEFT_SIGQUIT", "1", 1);
    const int numbers[] = {SIGABRT, SIGBUS, SIGFPE, SIGPIPE, SIGPROF};
    for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
        signal(numbers[i], ignore_signal);
    weft_io *signals;
    CHECK_OK(weft_signals_open(&signals, (int[]){SIGTERM}, 1));
    CHECK_EQ(weft_run(nullptr, sleep_forever, nullptr, nullptr), -EDEADLK);
    CHECK_OK(weft_close(signals));
}
