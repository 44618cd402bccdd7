/* Fibers' memory use, and exhaustion of memory, mappings or threads. */
#include "harness.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static long get_memory_footprint(void)
{
    return read_status_field("VmRSS:") + read_status_field("VmPTE:");
}

static long parked_count, finished_count;
static weft_fiber *awaited_fiber;

static void *park_on_awaited_fiber(void *unused)
{
    ADD(parked_count, 1);
    CHECK_OK(weft_wait(awaited_fiber, nullptr));
    ADD(finished_count, 1);
    return unused;
}

static void wake_and_await_fibers(long count)
{
    weft_cancel(awaited_fiber);
    while (LOAD(finished_count) < count)
        CHECK_OK(weft_sleep(WEFT_MS));
    join(awaited_fiber);
}

static void wait_until_footprint_below(long bytes)
{
    for (int64_t deadline = weft_after(20 * WEFT_SEC); get_memory_footprint() > bytes;) {
        CHECK(weft_now() < deadline);
        CHECK_OK(weft_sleep(100 * WEFT_MS));
    }
}

static void skip_without_guard_regions(void)
{
    constexpr int GUARD_INSTALL_ADVICE = 102; /* MADV_GUARD_INSTALL */
    void *page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (getenv("WEFT_GUARD") || madvise(page, 1, GUARD_INSTALL_ADVICE) != 0)
        skip("it needs the guard regions of Linux 6.13");
}

FIBER_TEST(million_parked_fibers_use_4800_bytes_each_until_exit)
{
    enum { COUNT = 1000000 };
    skip_if_instrumented();
    skip_without_guard_regions();
    if (sysconf(_SC_PAGESIZE) != 4096 || sysconf(_SC_AVPHYS_PAGES) < 2L * COUNT)
        skip("it needs 4 KiB pages, and 8 GB of them free");
    long before = get_memory_footprint();
    awaited_fiber = spawn(sleep_forever, nullptr);
    for (long i = 0; i < COUNT; i++)
        CHECK_OK(weft_spawn(nullptr, park_on_awaited_fiber, nullptr));
    weft_yield();
    CHECK_EQ(parked_count, COUNT);
    CHECK((get_memory_footprint() - before + COUNT - 1) / COUNT <= 4800);
    wake_and_await_fibers(COUNT);
    wait_until_footprint_below(before + (32 << 20));
}

static void *touch_64k_and_park(void *unused)
{
    volatile char frame[64 << 10];
    for (size_t i = 0; i < sizeof frame; i += 1024)
        frame[i] = 1;
    park_on_awaited_fiber(unused);
    return as_pointer(frame[0]);
}

static void spawn_burst_and_idle(void)
{
    enum { COUNT = 20000 };
    long before = get_memory_footprint();
    parked_count = finished_count = 0;
    awaited_fiber = spawn(sleep_forever, nullptr);
    for (long i = 0; i < COUNT; i++)
        CHECK_OK(weft_spawn(nullptr, touch_64k_and_park, nullptr));
    while (LOAD(parked_count) < COUNT)
        weft_yield();
    CHECK(get_memory_footprint() - before > COUNT * (64L << 10));
    wake_and_await_fibers(COUNT);
    wait_until_footprint_below(before + (8 << 20));
}

TEST(scavenger_releases_memory_after_burst)
{
    skip_if_instrumented();
    run_body(2, false, spawn_burst_and_idle);
    run_body(2, true, spawn_burst_and_idle);
}

static void *sum_ten_way_tree(void *leaf_count)
{
    if ((long)leaf_count == 1)
        return leaf_count;
    weft_fiber *children[10];
    for (int i = 0; i < 10; i++)
        children[i] = spawn(sum_ten_way_tree, as_pointer((long)leaf_count / 10));
    long sum = 0;
    for (int i = 0; i < 10; i++)
        sum += join(children[i]);
    return as_pointer(sum);
}

static void *sleep_periodically(void *unused)
{
    while (weft_sleep(50 * WEFT_US) == 0)
        continue;
    return unused;
}

PARALLEL_TEST(million_leaf_tree_uses_under_16_mib_with_periodic_timer)
{
    skip_if_instrumented();
    weft_fiber *periodic_sleeper = spawn(sleep_periodically, nullptr);
    CHECK_EQ(sum_ten_way_tree(as_pointer(1000000)), 1000000);
    CHECK(read_status_field("VmHWM:") < 16 << 20);
    weft_cancel(periodic_sleeper);
    join(periodic_sleeper);
}

static long max_parked_count;

/* Every fiber whose spawn succeeded must finish, whether or not a limit was reached. */
static void park_until_spawn_fails(void)
{
    awaited_fiber = spawn_on(0, sleep_forever, nullptr);
    weft_yield();
    long spawn_count = 0;
    int error = 0;
    while (spawn_count < max_parked_count &&
           !(error = weft_spawn(nullptr, park_on_awaited_fiber, nullptr))) {
        if (++spawn_count % 500 == 0)
            weft_yield();
    }
    fprintf(stderr, error == -ENOMEM ? "spawn failed\n" : "all parked\n");
    wake_and_await_fibers(spawn_count);
    CHECK_EQ(join(spawn(return_argument, as_pointer(9))), 9);
}

static void park_on_two_workers(void)
{
    run_body(2, false, park_until_spawn_fails);
}

static const char *park_in_child(void (*body)(void), long max_count)
{
    skip_if_instrumented();
    max_parked_count = max_count;
    int status;
    const char *output = run_child(body, &status);
    CHECK_OK(status);
    const char *first_warning = strstr(output, "weft:");
    CHECK(!first_warning || !strstr(first_warning + 1, "weft:"));
    return output;
}

TEST(guard_regions_allow_200000_parked_fibers)
{
    skip_without_guard_regions();
    CHECK_OK(strcmp(park_in_child(park_on_two_workers, 200000), "all parked\n"));
}

TEST(mprotect_guard_failure_names_mapping_limit)
{
    char limit[32] = "";
    FILE *file = fopen("/proc/sys/vm/max_map_count", "r");
    CHECK(file && fgets(limit, sizeof limit, file));
    fclose(file);
    if (strtol(limit, nullptr, 10) > 300000)
        skip("vm.max_map_count is too high to reach here");
    setenv("WEFT_GUARD", "mprotect", 1);
    const char *output = park_in_child(park_on_two_workers, 200000);
    CHECK(strstr(output, "vm.max_map_count") && strstr(output, "spawn failed"));
}

static void limit_address_space(long headroom)
{
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur =
        headroom < 0 ? limit.rlim_max : (rlim_t)(read_status_field("VmSize:") + headroom);
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
}

static void park_with_address_space_limit(void)
{
    limit_address_space(300L << 20);
    park_on_two_workers();
}

TEST(spawn_failure_names_address_space_limit)
{
    const char *output = park_in_child(park_with_address_space_limit, 200000);
    CHECK(strstr(output, "ulimit -v") && strstr(output, "spawn failed"));
}

/* No fiber starts, so the memory for their structs runs out before any stack is needed. */
static void spawn_without_yielding(void)
{
    limit_address_space(4 << 20);
    while (weft_spawn(nullptr, return_argument, nullptr) == 0)
        continue;
    limit_address_space(-1);
}

static void spawn_on_one_worker(void)
{
    run_body(1, false, spawn_without_yielding);
}

TEST(fiber_allocation_failure_names_address_space_limit)
{
    CHECK(strstr(park_in_child(spawn_on_one_worker, 0), "ulimit -v"));
}

FIBER_TEST(out_of_memory_fails_new_spawns_and_runs_accepted_ones)
{
    skip_if_instrumented();
    join(spawn(return_argument, nullptr));
    limit_address_space(4 << 20);
    weft_stack stack;
    weft_sched *sched;
    CHECK_EQ(weft_stack_alloc(&stack, WEFT_STACK_MAX), -ENOMEM);
    CHECK_EQ(weft_sched_new(&sched, &(weft_config){.stack_size = WEFT_STACK_MAX}), -ENOMEM);
    CHECK_EQ(weft_spawn_with(nullptr, &(weft_attr){.stack_size = WEFT_STACK_MAX}, return_argument,
                             nullptr),
             -ENOMEM);
    awaited_fiber = spawn(return_argument, nullptr);
    long spawn_count = 0;
    int error;
    while (!(error = weft_spawn(nullptr, park_on_awaited_fiber, nullptr)))
        spawn_count++;
    CHECK(error == -ENOMEM && spawn_count > 1000);
    wake_and_await_fibers(spawn_count);
    CHECK_EQ(join(spawn(return_argument, as_pointer(9))), 9);
}

static void *sleep_until_cancelled_then_count(void *unused)
{
    sleep_forever(unused);
    return as_pointer(ADD(finished_count, 1));
}

TEST(permanent_stack_exhaustion_is_deadlock)
{
    skip_if_instrumented();
    weft_sched *sched = create_scheduler(1);
    for (int i = 0; i < 500; i++)
        weft_detach(spawn_in(sched, sleep_until_cancelled_then_count, nullptr));
    limit_address_space(10 << 20);
    CHECK_EQ(weft_sched_run(sched), -EDEADLK);
    weft_sched_cancel(sched);
    CHECK_OK(weft_sched_run(sched));
    CHECK_EQ(finished_count, 500);
    weft_sched_free(sched);
}

typedef enum : long { BY_JOIN, BY_WAIT, BY_SCOPE } recursion_kind;

static long accepted_count, started_count, failed_count;

/* Returns only once stacks are exhausted. */
static void *recurse_in_fibers(void *kind)
{
    ADD(started_count, 1);
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    weft_fiber *child = nullptr;
    int error = (long)kind == BY_SCOPE ? weft_scope_spawn(&scope, recurse_in_fibers, kind)
                                       : weft_spawn(&child, recurse_in_fibers, kind);
    ADD(accepted_count, !error);
    int status = 0;
    if (child && (long)kind == BY_WAIT) {
        status = weft_wait(child, nullptr);
        weft_detach(child);
    } else if (child) {
        status = weft_join(child, nullptr);
    }
    status += weft_scope_close(&scope);
    CHECK(status == 0 || status == -ENOMEM);
    ADD(failed_count, status == -ENOMEM);
    return nullptr;
}

static void check_recursion_fails_once(recursion_kind kind)
{
    limit_address_space(20 << 20);
    recurse_in_fibers(as_pointer(kind));
    CHECK(started_count > 20);
    CHECK_EQ(accepted_count, started_count);
    CHECK_EQ(failed_count, 1);
    CHECK_EQ(join(spawn(return_argument, as_pointer(9))), 9);
}

FIBER_TEST(join_fails_if_joiners_hold_every_stack)
{
    skip_if_instrumented();
    check_recursion_fails_once(BY_JOIN);
}

FIBER_TEST(wait_fails_if_waiters_hold_every_stack)
{
    skip_if_instrumented();
    check_recursion_fails_once(BY_WAIT);
}

static void recurse_in_scopes_beside_periodic_timer(void)
{
    weft_fiber *periodic_sleeper = spawn_on(0, sleep_periodically, nullptr);
    join(spawn_on(1, return_argument, nullptr));
    check_recursion_fails_once(BY_SCOPE);
    weft_cancel(periodic_sleeper);
    join(periodic_sleeper);
}

TEST(scope_fails_if_scope_owners_hold_nearly_every_stack)
{
    skip_if_instrumented();
    run_body(2, true, recurse_in_scopes_beside_periodic_timer);
}

/* The stack holders exit only after `cancelled` has failed, and `uncancelled` has outlasted it. */
FIBER_TEST(only_cancelled_fiber_fails_while_stacks_may_be_freed)
{
    enum { HOLDER_COUNT = 500 };
    skip_if_instrumented();
    weft_scope holders, children;
    weft_scope_open(&holders, WEFT_NEVER);
    for (int i = 0; i < HOLDER_COUNT; i++)
        CHECK_OK(weft_spawn_with(nullptr, &(weft_attr){.scope = &holders},
                                 sleep_until_cancelled_then_count, nullptr));
    weft_scope_open_shielded(&children, WEFT_NEVER);
    CHECK_OK(weft_scope_spawn(&children, record_event_fiber, as_pointer('u')));
    weft_fiber *cancelled = spawn(record_event_fiber, as_pointer('c'));
    weft_cancel(cancelled);
    limit_address_space(10 << 20);
    weft_yield();
    void *result = &result;
    CHECK_EQ(weft_join(cancelled, &result), -ENOMEM);
    CHECK(!result);
    CHECK_EVENTS("");
    weft_scope_cancel(&holders);
    CHECK_OK(weft_scope_close(&children));
    weft_scope_close(&holders);
    CHECK_EVENTS("u");
    CHECK_EQ(finished_count, HOLDER_COUNT);
}

TEST(thread_creation_failure_is_recoverable)
{
    skip_if_instrumented();
    pthread_attr_t large_stack_attr;
    pthread_attr_init(&large_stack_attr);
    pthread_attr_setstacksize(&large_stack_attr, 8 << 20);
    pthread_setattr_default_np(&large_stack_attr);
    weft_sched *sched = create_scheduler(16);
    weft_fiber *fiber = spawn_in(sched, return_argument, as_pointer(3));
    limit_address_space(30 << 20);
    CHECK_EQ(weft_sched_run(sched), -EAGAIN);
    CHECK_EQ(weft_sched_start(sched), -EAGAIN);
    CHECK_EQ(weft_sched_poll(sched), -EAGAIN);
    CHECK(!weft_done(fiber));
    limit_address_space(-1);
    CHECK_OK(weft_sched_run(sched));
    CHECK_EQ(join(fiber), 3);
    weft_sched_free(sched);
}
