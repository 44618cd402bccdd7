/* Wake delays beside stalls and beside low-priority load, and the cost of the monitor and of the
 * metrics. A wake delay is the time from a sleep's deadline until its fiber runs. */
#define _POSIX_C_SOURCE 200809L
#include "bench.h"

#include <glob.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum { SLEEPER_COUNT = 16, CONCURRENT_STALL_COUNT = 4, MAX_SAMPLE_COUNT = 1 << 20 };

static constexpr int64_t SLEEP_DURATION = 2 * WEFT_MS;
static constexpr int64_t STALL_DURATION = 50 * WEFT_MS;
static constexpr int64_t TURN_DURATION = 10 * WEFT_US;
static constexpr int64_t PRIORITY_RUN_DURATION = 2 * WEFT_SEC;

static int64_t delays[MAX_SAMPLE_COUNT];
static atomic_long sample_count;
static atomic_bool is_finished;
static weft_waitgroup started_fibers;

static void sample_wake_delay(void)
{
    int64_t deadline = weft_after(SLEEP_DURATION);
    REQUIRE(weft_sleep_until(deadline) == 0);
    int64_t delay = weft_now() - deadline;
    long index = sample_count++;
    REQUIRE(delay >= 0 && index < MAX_SAMPLE_COUNT);
    delays[index] = delay;
}

static int compare_delays(const void *first, const void *second)
{
    int64_t difference = *(const int64_t *)first - *(const int64_t *)second;
    return (difference > 0) - (difference < 0);
}

static double get_p99_delay_us(void)
{
    REQUIRE(sample_count > 0);
    qsort(delays, (size_t)sample_count, sizeof *delays, compare_delays);
    long index = sample_count * 99 / 100;
    return (double)delays[index] / WEFT_US;
}

/* Returns once each fiber has called weft_waitgroup_done on `started_fibers`. */
static weft_fiber **start_fibers(long count, weft_fn fn)
{
    weft_waitgroup_add(&started_fibers, (int)count);
    weft_fiber **fibers = spawn_many(count, fn);
    REQUIRE(weft_waitgroup_wait(&started_fibers) == 0);
    return fibers;
}

static void *sample_until_finished(void *)
{
    long count = 0;
    weft_waitgroup_done(&started_fibers);
    for (; !is_finished; count++)
        sample_wake_delay();
    return to_pointer(count);
}

static void compute_for(int64_t duration)
{
    for (int64_t deadline = weft_after(duration); weft_now() < deadline;)
        continue;
}

static void *stall_by_computing(void *)
{
    compute_for(STALL_DURATION);
    return to_pointer(1);
}

static void *stall_in_system_call(void *)
{
    int64_t deadline = weft_after(STALL_DURATION);
    struct timespec remaining = {.tv_nsec = STALL_DURATION};
    while (nanosleep(&remaining, &remaining) != 0)
        continue;
    return to_pointer(weft_now() >= deadline);
}

static double measure_delay_beside_stalls(long stall_count, weft_fn stall)
{
    weft_fiber **sleepers = start_fibers(SLEEPER_COUNT, sample_until_finished);
    for (long i = 0; i < stall_count; i += CONCURRENT_STALL_COUNT)
        REQUIRE(join_many(spawn_many(CONCURRENT_STALL_COUNT, stall), CONCURRENT_STALL_COUNT) ==
                CONCURRENT_STALL_COUNT);
    is_finished = true;
    long count = join_many(sleepers, SLEEPER_COUNT);
    REQUIRE(count == sample_count);
    return get_p99_delay_us();
}

static double bench_delay_beside_blocking(long stall_count)
{
    return measure_delay_beside_stalls(stall_count, stall_in_system_call);
}

static double bench_delay_beside_computing(long stall_count)
{
    return measure_delay_beside_stalls(stall_count, stall_by_computing);
}

/* Returns whether it had a turn before the end. */
static void *yield_until_finished(void *)
{
    weft_waitgroup_done(&started_fibers);
    long turn_count = 0;
    for (; !is_finished; turn_count++) {
        compute_for(TURN_DURATION);
        weft_yield();
    }
    return to_pointer(turn_count > 0);
}

static void stop_yielders(weft_fiber **yielders, long count)
{
    is_finished = true;
    REQUIRE(join_many(yielders, count) == count);
}

static void *yield_at_low_priority(void *arg)
{
    REQUIRE(weft_fiber_set_priority(weft_self(), WEFT_PRIORITY_LOW) == 0);
    return yield_until_finished(arg);
}

static double measure_delay_at_priority(long yielder_count, weft_priority priority)
{
    weft_fiber **yielders = start_fibers(yielder_count, yield_at_low_priority);
    REQUIRE(weft_fiber_set_priority(weft_self(), priority) == 0);
    for (int64_t end_time = weft_after(PRIORITY_RUN_DURATION); weft_now() < end_time;)
        sample_wake_delay();
    REQUIRE(weft_fiber_get_priority(weft_self()) == priority);
    stop_yielders(yielders, yielder_count);
    return get_p99_delay_us();
}

static double bench_delay_at_high_priority(long yielder_count)
{
    return measure_delay_at_priority(yielder_count, WEFT_PRIORITY_HIGH);
}

static double bench_delay_at_low_priority(long yielder_count)
{
    return measure_delay_at_priority(yielder_count, WEFT_PRIORITY_LOW);
}

/* Totals since the monitor thread started, or rates for each second. */
typedef struct {
    double cpu_seconds, wakeup_count;
} monitor_usage;

/* Reads the first line of a file in the directory of a thread. False if the thread has exited. */
static bool read_thread_file(const char *directory, const char *name, char *line, int size)
{
    char path[64];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    bool has_line = fgets(line, size, file);
    fclose(file);
    return has_line;
}

/* schedstat holds the nanoseconds on a CPU, the nanoseconds in a run queue, and the number of times
 * that the thread was switched in. */
static monitor_usage read_monitor_usage(void)
{
    glob_t threads;
    REQUIRE(glob("/proc/self/task/*", 0, nullptr, &threads) == 0);
    monitor_usage usage = {};
    for (char **directory = threads.gl_pathv; *directory; directory++) {
        char line[128], *cursor;
        if (!read_thread_file(*directory, "comm", line, sizeof line) ||
            strcmp(line, "weft-monitor\n") != 0)
            continue;
        REQUIRE(read_thread_file(*directory, "schedstat", line, sizeof line));
        usage.cpu_seconds += strtod(line, &cursor) / WEFT_SEC;
        usage.wakeup_count += strtod(strchr(cursor + 1, ' '), nullptr);
    }
    globfree(&threads);
    REQUIRE(usage.wakeup_count > 0);
    return usage;
}

static void *yield_on_own_worker(void *index)
{
    weft_fiber *yielder;
    weft_attr attr = {.pinned = true, .worker = (unsigned)(long)index};
    void *has_run;
    REQUIRE(weft_spawn_with(&yielder, &attr, yield_until_finished, nullptr) == 0 &&
            weft_join(yielder, &has_run) == 0);
    return has_run;
}

/* It runs on a non-worker thread, because a fiber's timer would wake an idle worker. */
static void *sample_monitor_rates(void *rates)
{
    REQUIRE(weft_sleep(3 * WEFT_SEC) == 0); /* until the scavenger has trimmed the idle stacks */
    int64_t start_time = weft_now();
    monitor_usage before = read_monitor_usage();
    REQUIRE(weft_sleep(2 * WEFT_SEC) == 0);
    monitor_usage after = read_monitor_usage();
    double seconds = get_ns_per_op(start_time, WEFT_SEC);
    *(monitor_usage *)rates = (monitor_usage){(after.cpu_seconds - before.cpu_seconds) / seconds,
                                              (after.wakeup_count - before.wakeup_count) / seconds};
    return nullptr;
}

/* The first `busy_worker_count` workers switch every TURN_DURATION, and the rest are idle. */
static monitor_usage measure_monitor(long busy_worker_count)
{
    stall_by_computing(nullptr); /* so that the monitor has had work */
    weft_fiber **yielders = start_fibers(busy_worker_count, yield_on_own_worker);
    monitor_usage rates;
    run_on_thread(sample_monitor_rates, &rates);
    stop_yielders(yielders, busy_worker_count);
    return rates;
}

static double bench_monitor_cpu(long busy_worker_count)
{
    return 100 * measure_monitor(busy_worker_count).cpu_seconds;
}

static double bench_monitor_wakeups(long busy_worker_count)
{
    return measure_monitor(busy_worker_count).wakeup_count;
}

/* Reads every metric, and returns the number of fibers. */
static size_t scrape_metrics(weft_sched *sched)
{
    weft_sched_metrics sched_metrics;
    REQUIRE(weft_sched_get_metrics(sched, &sched_metrics) == 0);
    for (unsigned i = 0, count = weft_sched_get_max_workers(sched); i < count; i++) {
        weft_worker_metrics worker_metrics;
        REQUIRE(weft_sched_get_worker_metrics(sched, i, &worker_metrics) == 0);
    }
    for (weft_pool_id pool_id = 0; pool_id < WEFT_POOL_COUNT; pool_id++) {
        weft_pool_metrics pool_metrics;
        REQUIRE(weft_get_pool_metrics(pool_id, &pool_metrics) == 0);
    }
    return sched_metrics.fiber_count;
}

static void *sleep_until_cancelled(void *)
{
    weft_waitgroup_done(&started_fibers);
    return to_pointer(weft_sleep(3600 * WEFT_SEC) == -ECANCELED);
}

static double bench_scrape(long fiber_count)
{
    enum { SCRAPE_COUNT = 10000 };
    weft_fiber **sleepers = start_fibers(fiber_count, sleep_until_cancelled);
    int64_t start_time = weft_now();
    for (int i = 0; i < SCRAPE_COUNT; i++)
        REQUIRE(scrape_metrics(weft_sched_self()) == (size_t)fiber_count + 1);
    double microseconds = get_ns_per_op(start_time, SCRAPE_COUNT) / WEFT_US;
    for (long i = 0; i < fiber_count; i++)
        weft_cancel(sleepers[i]);
    REQUIRE(join_many(sleepers, fiber_count) == fiber_count);
    return microseconds;
}

const workload latency_workloads[] = {
    {"delay_beside_blocking", bench_delay_beside_blocking},
    {"delay_beside_computing", bench_delay_beside_computing},
    {"delay_at_high_priority", bench_delay_at_high_priority},
    {"delay_at_low_priority", bench_delay_at_low_priority},
    {"monitor_cpu", bench_monitor_cpu},
    {"monitor_wakeups", bench_monitor_wakeups},
    {"scrape", bench_scrape},
    {},
};
