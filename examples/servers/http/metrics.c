/* The format requires all the series of one metric to be adjacent. So this first takes a snapshot
 * of each source, and then writes one metric at a time across the snapshots. */
#define _POSIX_C_SOURCE 200809L
#include "metrics.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/weft.h>

typedef struct {
    const char *name, *type, *help;
    double value;
} sample;

/* The values of the scheduler, a worker or a pool. */
typedef struct {
    char label[32];     /* in braces, or empty */
    sample samples[12]; /* ends with a null name */
} snapshot;

static double convert_to_seconds(int64_t nanoseconds)
{
    return (double)nanoseconds / (double)WEFT_SEC;
}

static sample make_counter(const char *name, uint64_t count, const char *help)
{
    return (sample){name, "counter", help, (double)count};
}

static sample make_time_counter(const char *name, int64_t nanoseconds, const char *help)
{
    return (sample){name, "counter", help, convert_to_seconds(nanoseconds)};
}

static sample make_gauge(const char *name, size_t value, const char *help)
{
    return (sample){name, "gauge", help, (double)value};
}

static void write_header(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

/* The snapshots are of one kind, and there is at least one. */
static void write_snapshots(FILE *out, const snapshot *snapshots, size_t snapshot_count)
{
    for (size_t index = 0; snapshots->samples[index].name; index++) {
        const sample *first = &snapshots->samples[index];
        write_header(out, first->name, first->type, first->help);
        for (size_t i = 0; i < snapshot_count; i++)
            fprintf(out, "%s%s %.15g\n", first->name, snapshots[i].label,
                    snapshots[i].samples[index].value);
    }
}

static void write_scheduler(FILE *out, weft_sched *sched)
{
    weft_sched_metrics metrics;
    weft_sched_get_metrics(sched, &metrics);
    snapshot scheduler = {
        .samples = {
            make_counter("weft_spawns_total", metrics.spawn_count, "Fibers spawned."),
            make_gauge("weft_fibers", metrics.fiber_count, "Fibers that have not exited."),
            make_gauge("weft_regular_workers", weft_sched_workers(sched), "Regular workers."),
            make_gauge("weft_max_workers", weft_sched_get_max_workers(sched),
                       "Regular workers, plus the limit on spare ones."),
            make_gauge("weft_spare_workers", metrics.spare_worker_count,
                       "Spare workers that have a thread."),
            make_counter("weft_spare_starts_total", metrics.spare_start_count,
                         "Threads started for spare workers."),
            make_counter("weft_spare_failures_total", metrics.spare_failure_count,
                         "Failures to start a thread for a spare worker."),
        }};
    write_snapshots(out, &scheduler, 1);
}

static snapshot make_worker_snapshot(unsigned index, const weft_worker_metrics *metrics)
{
    snapshot worker = {
        .samples = {
            make_counter("weft_worker_switches_total", metrics->switch_count,
                         "Times that a fiber parked, yielded or exited."),
            make_counter("weft_worker_steals_total", metrics->steal_count,
                         "Fibers taken from other workers."),
            make_counter("weft_worker_stalls_total", metrics->stall_count,
                         "Times that one fiber was found holding the worker for 1 ms or more."),
            make_time_counter("weft_worker_busy_seconds_total", metrics->busy_time,
                              "Time spent neither idle nor searching for work."),
            make_gauge("weft_worker_runnable_fibers", metrics->run_queue_length,
                       "Fibers in the run queue."),
            make_gauge("weft_worker_timers", metrics->timer_count, "Pending sleeps and deadlines."),
            make_gauge("weft_worker_stalled", metrics->is_stalled,
                       "1 while the worker is stalled, and otherwise 0."),
        }};
    snprintf(worker.label, sizeof worker.label, "{worker=\"%u\"}", index);
    return worker;
}

#define DELAY_NAME "weft_worker_delay_seconds"

/* A bucket of weft's excludes the earlier ones, and one of Prometheus's includes them. */
static void write_delay_histogram(FILE *out, unsigned index, const weft_worker_metrics *metrics)
{
    uint64_t count = 0;
    for (int bucket = 0; bucket < WEFT_DELAY_BUCKET_COUNT; bucket++) {
        char limit[32] = "+Inf";
        if (bucket < WEFT_DELAY_BUCKET_COUNT - 1)
            snprintf(limit, sizeof limit, "%.15g",
                     convert_to_seconds(WEFT_DELAY_BUCKET_LIMIT(bucket)));
        count += metrics->delay_counts[bucket];
        fprintf(out, DELAY_NAME "_bucket{worker=\"%u\",le=\"%s\"} %" PRIu64 "\n", index, limit,
                count);
    }
    fprintf(out, DELAY_NAME "_sum{worker=\"%u\"} %.15g\n", index,
            convert_to_seconds(metrics->total_delay));
    fprintf(out, DELAY_NAME "_count{worker=\"%u\"} %" PRIu64 "\n", index, count);
}

static bool has_ever_run(const weft_worker_metrics *metrics)
{
    return metrics->switch_count || metrics->steal_count || metrics->busy_time;
}

/* Returns false if memory is exhausted. */
static bool write_workers(FILE *out, weft_sched *sched)
{
    unsigned max_workers = weft_sched_get_max_workers(sched);
    snapshot *workers = calloc(max_workers, sizeof *workers);
    if (!workers)
        return false;
    size_t worker_count = 0;
    write_header(out, DELAY_NAME, "histogram", "Sampled time to run each runnable fiber once.");
    for (unsigned index = 0; index < max_workers; index++) {
        weft_worker_metrics metrics;
        weft_sched_get_worker_metrics(sched, index, &metrics);
        if (index < weft_sched_workers(sched) || has_ever_run(&metrics)) {
            write_delay_histogram(out, index, &metrics);
            workers[worker_count++] = make_worker_snapshot(index, &metrics);
        }
    }
    write_snapshots(out, workers, worker_count);
    free(workers);
    return true;
}

static snapshot take_pool_snapshot(weft_pool_id pool_id)
{
    static const char *const names[WEFT_POOL_COUNT] = {
        [WEFT_USER_POOL] = "user",
        [WEFT_FILE_POOL] = "file",
        [WEFT_RESOLVER_POOL] = "resolver",
        [WEFT_DRAIN_POOL] = "drain",
    };
    weft_pool_metrics metrics;
    weft_get_pool_metrics(pool_id, &metrics);
    snapshot pool = {
        .samples = {
            make_gauge("weft_pool_queued_jobs", metrics.queue_length,
                       "Jobs that have not started."),
            make_gauge("weft_pool_throttled_jobs", metrics.throttled_count,
                       "Queued jobs whose function, host name or file system is at its limit."),
            make_gauge("weft_pool_threads", metrics.thread_count, "Threads, busy or idle."),
            make_gauge("weft_pool_busy_threads", metrics.busy_thread_count,
                       "Threads that are running a job."),
            make_counter("weft_pool_completed_jobs_total", metrics.completion_count,
                         "Jobs that have run."),
            make_counter("weft_pool_skipped_jobs_total", metrics.skip_count,
                         "Jobs cancelled while queued, or failed for lack of a thread."),
            make_counter("weft_pool_thread_starts_total", metrics.thread_start_count,
                         "Threads started."),
            make_counter("weft_pool_thread_failures_total", metrics.thread_failure_count,
                         "Failures to start a thread."),
            make_time_counter("weft_pool_delay_seconds_total", metrics.total_delay,
                              "Time that the started jobs spent in the queue."),
            make_time_counter("weft_pool_busy_seconds_total", metrics.busy_time,
                              "Time that the completed jobs ran for."),
        }};
    snprintf(pool.label, sizeof pool.label, "{pool=\"%s\"}", names[pool_id]);
    return pool;
}

static void write_pools(FILE *out)
{
    snapshot pools[WEFT_POOL_COUNT];
    for (weft_pool_id pool_id = 0; pool_id < WEFT_POOL_COUNT; pool_id++)
        pools[pool_id] = take_pool_snapshot(pool_id);
    write_snapshots(out, pools, WEFT_POOL_COUNT);
}

char *metrics_format(size_t *size)
{
    char *text = nullptr;
    FILE *out = open_memstream(&text, size);
    if (!out)
        return nullptr;
    write_scheduler(out, weft_sched_self());
    write_pools(out);
    bool is_complete = write_workers(out, weft_sched_self()) && !ferror(out);
    if (fclose(out) == 0 && is_complete)
        return text;
    free(text);
    return nullptr;
}
