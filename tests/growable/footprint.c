/* The memory that segmented stacks use and release, and their limits. */
#include "stack_depth.h"

#include <sys/resource.h>

static long get_footprint(void)
{
    return read_status_field("VmRSS:") + read_status_field("VmPTE:");
}

static weft_chan *chan;
static long parked_count;

static void *format_and_block(void *index)
{
    char text[64];
    snprintf(text, sizeof text, "fiber %ld", (long)index);
    ADD(parked_count, 1);
    long item;
    CHECK_EQ(weft_chan_recv(chan, &item), -EPIPE);
    CHECK_EQ(strtol(text + strlen("fiber "), nullptr, 10), index);
    ADD(parked_count, -1);
    return nullptr;
}

static void wait_until_footprint_below(long bytes)
{
    while (get_footprint() >= bytes)
        CHECK_OK(weft_sleep(10 * WEFT_MS));
}

static void park_and_release(long count, long max_bytes_per_fiber)
{
    long before = get_footprint();
    CHECK_OK(weft_chan_new(&chan, sizeof(long), 0));
    for (long i = 0; i < count; i++)
        CHECK_OK(weft_spawn(nullptr, format_and_block, as_pointer(i)));
    while (LOAD(parked_count) < count)
        weft_yield();
    long bytes_per_fiber = (get_footprint() - before) / count;
    printf("%ld bytes each\n", bytes_per_fiber);
    CHECK(bytes_per_fiber <= max_bytes_per_fiber);
    weft_chan_close(chan);
    while (LOAD(parked_count))
        weft_yield();
    weft_chan_free(chan);
    wait_until_footprint_below(before + (24 << 20));
}

/* Without optimisation, or on a CPU with more registers to save, the frame is larger. */
#if defined(__OPTIMIZE__) && defined(__x86_64__)
enum { MAX_BYTES_PER_FIBER = 688 };
#else
enum { MAX_BYTES_PER_FIBER = 2400 };
#endif

FIBER_TEST(million_parked_fibers_fit_memory_budget)
{
    skip_if_instrumented();
    setenv("WEFT_GUARD", "mprotect", 1);
    park_and_release(1000000, MAX_BYTES_PER_FIBER);
}

static void park_and_release_300000(void)
{
    park_and_release(300000, MAX_BYTES_PER_FIBER + 100);
}

TEST(segments_freed_on_another_worker_are_released)
{
    skip_if_instrumented();
    run_body(4, true, park_and_release_300000);
}

static long peak_footprint;

static void *record_peak_footprint(void *unused)
{
    peak_footprint = get_footprint();
    return unused;
}

NOINLINE static long recurse_and_record_peak(long kib)
{
    DECLARE_FRAME_ARRAY(frame, 1024);
    frame[0] = 1;
    return (kib ? recurse_and_record_peak(kib - 1) : (long)record_peak_footprint(nullptr)) +
           frame[0];
}

FIBER_TEST(recursion_of_500_megabytes_releases_its_memory)
{
    skip_if_instrumented();
    long before = get_footprint();
    CHECK_EQ(recurse_and_record_peak(500000), 500001);
    CHECK(peak_footprint - before > 500000000);
    CHECK(get_footprint() - before < 32 << 20);
    wait_until_footprint_below(before + (1 << 20));
}

static void *block_in_deep_recursion(void *unused)
{
    return as_pointer(call_at_depth(3000, sleep_forever, unused));
}

static void *block_in_callback(void *unused)
{
    return as_pointer(non_split_call(block_in_deep_recursion, unused));
}

static void abandon_parked_fibers(void)
{
    weft_sched *sched = create_scheduler(1);
    for (int i = 0; i < 20; i++)
        spawn_in(sched, i % 2 ? block_in_deep_recursion : block_in_callback, nullptr);
    CHECK_EQ(weft_sched_poll(sched), 1);
    weft_sched_free(sched);
}

TEST(sched_free_unmaps_segments)
{
    skip_if_instrumented();
    abandon_parked_fibers();
    long before = read_status_field("VmSize:");
    for (int i = 0; i < 20; i++)
        abandon_parked_fibers();
    CHECK(read_status_field("VmSize:") - before < 1 << 20);
}

static weft_config config = {.workers = 1};
static weft_attr attr = {.name = "deep"};
static weft_fn overflowing_fn = recurse_forever;

static void *spawn_overflowing_fiber(void *unused)
{
    weft_fiber *fiber;
    CHECK_OK(weft_spawn_with(&fiber, &attr, overflowing_fn, nullptr));
    join(fiber);
    return unused;
}

static void run_overflowing_fiber(void)
{
    weft_run(&config, spawn_overflowing_fiber, nullptr, nullptr);
}

static void *recurse_through_callbacks(void *unused)
{
    return as_pointer(non_split_call(recurse_through_callbacks, unused) + 1);
}

TEST(unbounded_recursion_stops_at_stack_limit)
{
    if (!is_instrumented())
        check_death(run_overflowing_fiber, SIGSEGV,
                    "\"deep\": its stack is 1073741824 bytes (1048576 KiB); raise stack_limit");
    config.stack_limit = 256 << 10;
    check_death(run_overflowing_fiber, SIGSEGV, "\"deep\": its stack is 262144 bytes (256 KiB)");
    attr.stack_limit = 64 << 10;
    check_death(run_overflowing_fiber, SIGSEGV, "stack overflow in fiber");
    overflowing_fn = recurse_through_callbacks;
    check_death(run_overflowing_fiber, SIGSEGV, "(64 KiB); raise stack_limit");
    attr.stack_size = 32 << 10;
    check_death(run_overflowing_fiber, SIGSEGV, "(32 KiB); raise stack_size");
}

static void *overflow_in_non_split_code(void *unused)
{
    (void)unused;
    return as_pointer(non_split_fill_stack(1L << 40));
}

static void *allocate_oversized_array(void *unused)
{
    static volatile size_t size = 100 << 20;
    volatile char array[size];
    array[0] = 1;
    return array[0] ? unused : nullptr;
}

TEST(non_split_code_and_alloca_fault_on_guard)
{
    overflowing_fn = overflow_in_non_split_code;
    check_death(run_overflowing_fiber, SIGSEGV, "cannot grow it, so set stack_size");
    overflowing_fn = allocate_oversized_array;
    check_death(run_overflowing_fiber, SIGSEGV, "cannot grow it, so set stack_size");
}

static void run_out_of_memory(void)
{
    rlim_t limit = (rlim_t)read_status_field("VmSize:") + (100 << 20);
    CHECK_OK(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}));
    run_overflowing_fiber();
}

TEST(split_reports_out_of_memory)
{
    skip_if_instrumented();
    check_death(run_out_of_memory, SIGSEGV, "there is no memory for more");
}

static void *fill_900_kb_in_non_split_code(void *unused)
{
    (void)unused;
    return as_pointer(non_split_fill_stack(900000));
}

FIBER_TEST(stack_limit_is_validated_and_excludes_non_split_code)
{
    weft_sched *sched;
    for (size_t limit = 100; limit; limit = limit == 100 ? SIZE_MAX : 0) {
        CHECK_EQ(weft_sched_new(&sched, &(weft_config){.stack_limit = limit}), -EINVAL);
        CHECK_EQ(
            weft_spawn_with(nullptr, &(weft_attr){.stack_limit = limit}, return_argument, nullptr),
            -EINVAL);
    }
    weft_fiber *fiber;
    CHECK_OK(weft_spawn_with(&fiber, &(weft_attr){.stack_limit = WEFT_STACK_MIN},
                             fill_900_kb_in_non_split_code, nullptr));
    CHECK_EQ(join(fiber), 900000);
}
