/* Switching, yielding, spawning and memory. */
#include "bench.h"

#include <stdlib.h>

static weft_context caller, callee;
static long switch_count;

#define SWITCH_WORKLOAD(name, switch_call)                              \
    static void run_partner_##name(void *unused)                        \
    {                                                                   \
        (void)unused;                                                   \
        for (long iteration = 1;; iteration++) {                        \
            switch_count = iteration;                                   \
            switch_call(&callee, &caller);                              \
        }                                                               \
    }                                                                   \
    static double name(long count)                                      \
    {                                                                   \
        weft_stack stack;                                               \
        REQUIRE(weft_stack_alloc(&stack, 0) == 0);                      \
        weft_context_make(&callee, stack, run_partner_##name, nullptr); \
        int64_t start = weft_now();                                     \
        for (long i = 0; i < count; i++)                                \
            switch_call(&caller, &callee);                              \
        double ns_per_op = get_ns_per_op(start, 2 * count);             \
        REQUIRE(switch_count == count);                                 \
        weft_stack_free(stack);                                         \
        return ns_per_op;                                               \
    }

SWITCH_WORKLOAD(bench_switch_bare, weft_context_switch_bare)
SWITCH_WORKLOAD(bench_switch, weft_context_switch)

static void *generate_numbers(void *limit)
{
    for (long i = 1; i <= (long)limit; i++)
        weft_coro_yield(to_pointer(i));
    return nullptr;
}

static double bench_generator(long count)
{
    weft_coro *coro;
    REQUIRE(weft_coro_new(&coro, 0, generate_numbers, to_pointer(count)) == 0);
    long sum = 0;
    int64_t start = weft_now();
    for (void *value = nullptr; weft_coro_resume(coro, &value);)
        sum += (long)value;
    double ns_per_op = get_ns_per_op(start, 2 * count);
    REQUIRE(sum == count * (count + 1) / 2);
    weft_coro_free(coro);
    return ns_per_op;
}

enum { TOTAL_YIELDS = 20000000 };
static long yields_per_fiber;

static void *yield_repeatedly(void *)
{
    long yield_count = 0;
    for (; yield_count < yields_per_fiber; yield_count++)
        weft_yield();
    return to_pointer(yield_count);
}

static void *yield_with_count_on_stack(void *)
{
    volatile long yield_count = 0;
    for (; yield_count < yields_per_fiber; yield_count++)
        weft_yield();
    return to_pointer(yield_count);
}

/* The time includes starting the fibers, as it does for the peers. */
static double time_yields(long fiber_count, weft_fn fn)
{
    yields_per_fiber = TOTAL_YIELDS / fiber_count;
    int64_t start = weft_now();
    REQUIRE(join_many(spawn_many(fiber_count, fn), fiber_count) == TOTAL_YIELDS);
    return get_ns_per_op(start, TOTAL_YIELDS);
}

static double bench_yield(long fiber_count)
{
    return time_yields(fiber_count, yield_repeatedly);
}

static double bench_yield_touching(long fiber_count)
{
    return time_yields(fiber_count, yield_with_count_on_stack);
}

static void *return_argument(void *value)
{
    return value;
}

static inline __attribute__((always_inline)) double spawn_and_join(long count,
                                                                   const weft_attr *attr)
{
    long sum = 0;
    int64_t start = weft_now();
    for (long i = 0; i < count; i++) {
        weft_fiber *fiber;
        void *result;
        REQUIRE((attr ? weft_spawn_with(&fiber, attr, return_argument, to_pointer(i))
                      : weft_spawn(&fiber, return_argument, to_pointer(i))) == 0);
        REQUIRE(weft_join(fiber, &result) == 0);
        sum += (long)result;
    }
    REQUIRE(sum == count * (count - 1) / 2);
    return get_ns_per_op(start, count);
}

static double bench_spawn(long count)
{
    return spawn_and_join(count, nullptr);
}

typedef struct {
    weft_attr attr;
    long count;
    double ns_per_op;
} spawn_job;

static void *run_spawn_job(void *arg)
{
    spawn_job *job = arg;
    job->ns_per_op = spawn_and_join(job->count, &job->attr);
    return nullptr;
}

static double bench_spawn_from_thread(long count)
{
    spawn_job job = {.attr.sched = weft_sched_self(), .count = count};
    run_on_thread(run_spawn_job, &job);
    return job.ns_per_op;
}

static double bench_spawn_batch(long count)
{
    int64_t start = weft_now();
    REQUIRE(join_many(spawn_many(count, return_argument), count) == count * (count - 1) / 2);
    return get_ns_per_op(start, count);
}

typedef struct {
    long first, size;
} subtree;

static void *sum_subtree(void *arg)
{
    const subtree *tree = arg;
    if (tree->size == 1)
        return to_pointer(tree->first);
    subtree subtrees[10];
    weft_fiber *children[10];
    for (long i = 0; i < 10; i++) {
        subtrees[i] = (subtree){tree->first + i * (tree->size / 10), tree->size / 10};
        REQUIRE(weft_spawn(&children[i], sum_subtree, &subtrees[i]) == 0);
    }
    long sum = 0;
    for (long i = 0; i < 10; i++) {
        void *result;
        REQUIRE(weft_join(children[i], &result) == 0);
        sum += (long)result;
    }
    return to_pointer(sum);
}

static double bench_skynet(long leaf_count)
{
    int64_t start = weft_now();
    REQUIRE((long)sum_subtree(&(subtree){0, leaf_count}) == leaf_count * (leaf_count - 1) / 2);
    return get_elapsed_ms(start);
}

static double bench_skynet_memory(long leaf_count)
{
    bench_skynet(leaf_count);
    return read_memory_field("VmHWM:") / (1 << 20);
}

static long parked_count;

static void *wait_for_fiber(void *fiber)
{
    parked_count++;
    weft_wait(fiber, nullptr);
    return nullptr;
}

static double bench_parked(long count)
{
    double before = get_memory_footprint();
    for (long i = 0; i < count; i++)
        REQUIRE(weft_spawn(nullptr, wait_for_fiber, weft_self()) == 0);
    weft_yield();
    REQUIRE(parked_count == count);
    return (get_memory_footprint() - before) / (double)count;
}

const workload core_workloads[] = {
    {"switch_bare", bench_switch_bare},
    {"switch", bench_switch},
    {"generator", bench_generator},
    {"yield", bench_yield},
    {"yield_touching", bench_yield_touching},
    {"spawn", bench_spawn},
    {"spawn_from_thread", bench_spawn_from_thread},
    {"spawn_batch", bench_spawn_batch},
    {"skynet", bench_skynet},
    {"skynet_memory", bench_skynet_memory},
    {"parked", bench_parked},
    {nullptr, nullptr},
};
