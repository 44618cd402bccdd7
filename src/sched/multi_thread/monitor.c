#include "sched/multi_thread/monitor.h"

#include "context/sanitizer.h"
#include "sched/multi_thread/activity.h"
#include "sched/multi_thread/pinning.h"
#include "sched/multi_thread/spare_pool.h"
#include "sched/multi_thread/stall_recovery.h"

/* A sample costs about 10 microseconds. The short period applies only while blocked workers are
 * losing fibers to others, when a CPU is likely to be free. */
constexpr int64_t LONG_PERIOD = 2 * WEFT_MS;
constexpr int64_t SHORT_PERIOD = 50 * WEFT_US;
constexpr int64_t SHORT_PERIOD_DURATION = 200 * WEFT_MS;

constexpr int64_t MIN_COUNTED_STALL = WEFT_MS;
constexpr int64_t MIN_CONFIRMED_STALL = 10 * WEFT_MS; /* longer than a time slice of the system */
constexpr int64_t DELAY_SAMPLE_INTERVAL = 10 * WEFT_MS;

/* So that a lightly loaded server does not wake the monitor for each request. */
constexpr int64_t IDLE_TIME_BEFORE_SLEEP = 3 * LONG_PERIOD;

/* The thread's own. */
typedef struct {
    weft_sched *sched;
    weft_spare_pool spare_pool;
    int64_t watchdog_threshold;
    int64_t short_period_end, next_delay_sample_time;
    int64_t last_activity_time;
    uint64_t activity_hash;
} monitor_loop;

/* Every switch and every blocking call changes one of the values in the hash. Returns the running
 * fiber, or null between fibers. A spare worker would not create virtual threads any faster. */
WEFT_NO_SANITIZE static weft_fiber *read_progress(const volatile weft_worker *worker,
                                                  uintptr_t *hash)
{
    weft_execution_context *running = worker->head.thread.running;
    *hash = (uintptr_t)running + ((uintptr_t)worker->counters.maintenance_count << 16) +
            ((uintptr_t)worker->priorities.budget << 8) + (uintptr_t)worker->head.thread.budget;
    return running == &worker->scheduler_context.execution || worker->virtual_threads.is_creating
               ? nullptr
               : weft_execution_to_fiber(running);
}

static bool has_crossed(int64_t threshold, int64_t old_duration, int64_t duration)
{
    return old_duration < threshold && threshold <= duration;
}

static void sample_worker(const monitor_loop *loop, weft_worker *worker, int64_t now)
{
    weft_stall_state *stall = &worker->stall;
    uintptr_t hash;
    weft_fiber *running = read_progress(worker, &hash);
    bool is_stalled = running && hash == stall->progress_hash;
    if (is_stalled != weft_is_stalled(worker))
        weft_store(&stall->is_stalled, is_stalled, RELAXED);
    if (!is_stalled) {
        stall->progress_hash = running ? hash : 0;
        stall->progress_time = now;
        stall->next_blocked_check = 0;
        stall->is_blocked = false;
    }
    int64_t old_duration = stall->duration;
    stall->duration = now - stall->progress_time;
    bool is_confirmed = stall->duration >= MIN_CONFIRMED_STALL;
    if (is_confirmed != weft_is_stall_confirmed(worker))
        weft_store(&stall->is_stall_confirmed, is_confirmed, RELAXED);
    if (has_crossed(MIN_COUNTED_STALL, old_duration, stall->duration))
        weft_add_single_writer(&stall->stall_count, 1, RELAXED);
    if (has_crossed(loop->watchdog_threshold, old_duration, stall->duration))
        weft_observer.report_stall(worker, running);
}

static void run_one_period(monitor_loop *loop, int64_t now)
{
    weft_sched *sched = loop->sched;
    unsigned worker_count = weft_get_worker_count(sched);
    bool should_sample_delays = weft_load(&sched->monitor.is_sampling_delays, RELAXED) &&
                                now >= loop->next_delay_sample_time;
    if (should_sample_delays)
        loop->next_delay_sample_time = now + DELAY_SAMPLE_INTERVAL;
    for (unsigned i = 0; i < worker_count; i++) {
        sample_worker(loop, &sched->workers[i], now);
        if (should_sample_delays && !weft_is_deterministic(&sched->workers[i]))
            weft_start_delay_sample(&sched->workers[i], now);
    }
    if (sched->workers[0].is_only_worker)
        return;
    weft_stall_report report = weft_serve_stalled_workers(sched, worker_count);
    bool has_added_spare = weft_adjust_spare_pool(&loop->spare_pool, sched, &report, now);
    if (report.blocked_count && (report.has_woken_migratable || has_added_spare))
        loop->short_period_end = now + SHORT_PERIOD_DURATION;
}

/* Whether every worker is idle, and has been since the last call. */
static bool are_workers_idle(monitor_loop *loop)
{
    uint64_t hash = 0;
    bool is_any_busy = false;
    for (unsigned i = 0; i < weft_get_worker_count(loop->sched); i++) {
        int64_t busy_word = weft_load_busy_word(&loop->sched->workers[i]);
        hash += (uint64_t)busy_word;
        is_any_busy |= busy_word & 1;
    }
    bool has_changed = hash != loop->activity_hash;
    loop->activity_hash = hash;
    return !is_any_busy && !has_changed;
}

/* The monitor's steps in activity.h. Only while it is asleep can it not wake a fiber. */
static void sleep_while_idle(monitor_loop *loop)
{
    unsigned *status = &loop->sched->monitor.status;
    if (!weft_cas(status, &(unsigned){WEFT_MONITOR_AWAKE}, WEFT_MONITOR_ASLEEP, RELAXED))
        return;
    weft_arch_fence();
    if (are_workers_idle(loop)) {
        weft_os_add_idle_thread_count(1);
        while (weft_load(status, RELAXED) == WEFT_MONITOR_ASLEEP)
            weft_os_futex_wait(status, WEFT_MONITOR_ASLEEP, WEFT_NEVER);
        weft_os_add_idle_thread_count(-1);
    }
    weft_cas(status, &(unsigned){WEFT_MONITOR_ASLEEP}, WEFT_MONITOR_AWAKE, RELAXED);
}

static void *run_monitor(void *sched)
{
    weft_os_leave_call_state();
    weft_os_name_thread("weft-monitor");
    weft_use_scheduler_cpus(sched);
    monitor_loop loop = {.sched = sched, .watchdog_threshold = weft_observer.get_stall_threshold()};
    unsigned *status = &loop.sched->monitor.status;
    while (weft_load(status, RELAXED) != WEFT_MONITOR_STOPPED) {
        int64_t now = weft_os_get_real_time();
        run_one_period(&loop, now);
        if (!are_workers_idle(&loop) || loop.spare_pool.in_service_count)
            loop.last_activity_time = now;
        if (now - loop.last_activity_time >= IDLE_TIME_BEFORE_SLEEP)
            sleep_while_idle(&loop);
        else
            weft_os_futex_wait_in_real_time(status, WEFT_MONITOR_AWAKE,
                                            weft_os_get_real_time() + (now < loop.short_period_end
                                                                           ? SHORT_PERIOD
                                                                           : LONG_PERIOD));
    }
    for (unsigned i = 0; i < weft_get_worker_count(sched); i++)
        weft_store(&loop.sched->workers[i].stall.is_stalled, false, RELAXED);
    return nullptr;
}

int weft_start_monitor(weft_sched *sched)
{
    weft_monitor *monitor = &sched->monitor;
    if (weft_load(&monitor->has_thread, RELAXED))
        return 0;
    int error = 0;
    weft_os_acquire_global_lock();
    if (!monitor->has_thread && weft_load(&monitor->status, RELAXED) != WEFT_MONITOR_STOPPED &&
        !(error = weft_os_start_thread(&monitor->thread, run_monitor, sched)))
        weft_store(&monitor->has_thread, true, RELAXED);
    weft_os_release_global_lock();
    return error;
}

void weft_stop_monitor(weft_sched *sched)
{
    weft_store(&sched->monitor.status, WEFT_MONITOR_STOPPED, RELAXED);
    weft_os_futex_wake(&sched->monitor.status);
}

void weft_join_monitor(weft_sched *sched)
{
    weft_monitor *monitor = &sched->monitor;
    weft_stop_monitor(sched); /* the caller of weft_sched_stop may not have got that far */
    weft_os_acquire_global_lock();
    bool has_thread = monitor->has_thread;
    weft_store(&monitor->has_thread, false, RELAXED);
    weft_os_release_global_lock();
    if (has_thread)
        weft_os_join_thread(monitor->thread);
    weft_join_spare_threads(sched);
}
