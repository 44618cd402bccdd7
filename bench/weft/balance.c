/* Compute-bound workloads, timed on one worker and on two. Each is 40,000 slices of work. */
#include "bench.h"

enum { SLICE_COUNT = 40000, STEPS_PER_SLICE = 8000 /* about 10 microseconds */ };

/* Returns the number of completed slices, so that callers can check that none was lost. */
static long compute_slices(long slice_count)
{
    uint64_t state = 1;
    for (long i = 0; i < slice_count * STEPS_PER_SLICE; i++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return slice_count;
}

static long compute_and_yield(long slice_count)
{
    long completed = 0;
    while (completed < slice_count) {
        completed += compute_slices(1);
        weft_yield();
    }
    return completed;
}

static long slices_per_fiber;

static void *run_yielding_fiber(void *)
{
    return to_pointer(compute_and_yield(slices_per_fiber));
}

static double time_fibers(long count, weft_fn fn)
{
    int64_t start = weft_now();
    REQUIRE(join_many(spawn_many(count, fn), count) == SLICE_COUNT);
    return get_elapsed_ms(start);
}

static double bench_yielding(long fiber_count)
{
    slices_per_fiber = SLICE_COUNT / fiber_count;
    return time_fibers(fiber_count, run_yielding_fiber);
}

/* Splits the slices in the ratio 1:7. Their parity selects the child that gets the smaller part. */
static void *compute_uneven_subtree(void *arg)
{
    long slice_count = (long)arg;
    if (slice_count == 1)
        return to_pointer(compute_slices(1));
    long left_count = slice_count % 2 ? (slice_count + 7) / 8 : slice_count - (slice_count + 7) / 8;
    weft_fiber *left;
    weft_fiber *right;
    void *completed[2];
    REQUIRE(weft_spawn(&left, compute_uneven_subtree, to_pointer(left_count)) == 0);
    REQUIRE(weft_spawn(&right, compute_uneven_subtree, to_pointer(slice_count - left_count)) == 0);
    REQUIRE(weft_join(left, &completed[0]) == 0 && weft_join(right, &completed[1]) == 0);
    return to_pointer((long)completed[0] + (long)completed[1]);
}

static double bench_uneven_tree(long)
{
    int64_t start = weft_now();
    REQUIRE((long)compute_uneven_subtree(to_pointer(SLICE_COUNT)) == SLICE_COUNT);
    return get_elapsed_ms(start);
}

/* Fibers start on alternating workers. Only those with an even index then have work. */
static void *compute_if_even(void *index)
{
    REQUIRE(weft_sleep(WEFT_MS) == 0);
    return to_pointer((long)index % 2 ? 0 : compute_and_yield(slices_per_fiber));
}

static double bench_shifting(long fiber_count)
{
    slices_per_fiber = SLICE_COUNT / (fiber_count / 2);
    return time_fibers(fiber_count, compute_if_even);
}

static weft_chan *jobs;
static weft_waitgroup consumers_started;

static void *consume_jobs(void *)
{
    weft_waitgroup_done(&consumers_started);
    long completed = 0;
    for (long slice_count; weft_chan_recv(jobs, &slice_count) == 0;)
        completed += compute_slices(slice_count);
    return to_pointer(completed);
}

static void send_and_close(weft_chan *chan, long count)
{
    for (long i = 0; i < count; i++)
        REQUIRE(weft_chan_send(chan, &(long){1}) == 0);
    weft_chan_close(chan);
}

static double bench_pool(long consumer_count)
{
    jobs = new_chan(128);
    weft_waitgroup_add(&consumers_started, (int)consumer_count);
    weft_fiber **fibers = spawn_many(consumer_count, consume_jobs);
    REQUIRE(weft_waitgroup_wait(&consumers_started) == 0 && weft_sleep(WEFT_MS) == 0);
    int64_t start = weft_now();
    send_and_close(jobs, SLICE_COUNT);
    REQUIRE(join_many(fibers, consumer_count) == SLICE_COUNT);
    return get_elapsed_ms(start);
}

enum { MAX_STAGES = 8 };
static weft_chan *stage_inputs[MAX_STAGES];
static long total_stages;
static bool is_spawn_order_reversed;

static void *run_stage(void *index)
{
    long stage = is_spawn_order_reversed ? total_stages - 1 - (long)index : (long)index;
    weft_chan *output = stage + 1 < total_stages ? stage_inputs[stage + 1] : nullptr;
    long completed = 0;
    for (long slice_count; weft_chan_recv(stage_inputs[stage], &slice_count) == 0;) {
        completed += compute_slices(slice_count);
        REQUIRE(!output || weft_chan_send(output, &slice_count) == 0);
    }
    if (output)
        weft_chan_close(output);
    return to_pointer(completed);
}

static double bench_pipeline(long stage_count)
{
    REQUIRE(stage_count <= MAX_STAGES);
    total_stages = stage_count;
    for (long i = 0; i < total_stages; i++)
        stage_inputs[i] = new_chan(16);
    int64_t start = weft_now();
    weft_fiber **fibers = spawn_many(total_stages, run_stage);
    send_and_close(stage_inputs[0], SLICE_COUNT / total_stages);
    REQUIRE(join_many(fibers, total_stages) == SLICE_COUNT);
    return get_elapsed_ms(start);
}

static double bench_pipeline_reversed(long stage_count)
{
    is_spawn_order_reversed = true;
    return bench_pipeline(stage_count);
}

static void compute_range(size_t begin, size_t end, void *completed)
{
    __atomic_add_fetch((long *)completed, compute_slices((long)(end - begin)), __ATOMIC_RELAXED);
}

static double bench_parallel_for(long loop_count)
{
    long completed = 0;
    int64_t start = weft_now();
    for (long i = 0; i < loop_count; i++)
        REQUIRE(weft_parallel_for(0, SLICE_COUNT / (size_t)loop_count, 0, compute_range,
                                  &completed) == 0);
    REQUIRE(completed == SLICE_COUNT);
    return get_elapsed_ms(start);
}

const workload balance_workloads[] = {
    {"yielding", bench_yielding},         {"uneven_tree", bench_uneven_tree},
    {"shifting", bench_shifting},         {"pool", bench_pool},
    {"pipeline", bench_pipeline},         {"pipeline_reversed", bench_pipeline_reversed},
    {"parallel_for", bench_parallel_for}, {nullptr, nullptr},
};
