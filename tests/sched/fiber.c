/* Spawning, joining, waiting, detaching and cancelling. */
#include "harness.h"

#include <fenv.h>
#include <float.h>

static void *sum_range(void *count)
{
    if ((long)count == 1)
        return count;
    weft_fiber *left = spawn(sum_range, as_pointer((long)count / 2));
    weft_fiber *right = spawn(sum_range, as_pointer((long)count - (long)count / 2));
    return as_pointer((long)count % 3 ? join(left) + join(right) : join(right) + join(left));
}

PARALLEL_TEST(join_tree_returns_correct_sum)
{
    CHECK_EQ(sum_range(as_pointer(scale_count(100000))), scale_count(100000));
}

static long progress_count;

static void *yield_and_count(void *unused)
{
    weft_yield();
    ADD(progress_count, 1);
    return unused;
}

static void spawn_detached_fibers(void)
{
    for (int i = 0; i < 200; i++) {
        CHECK_OK(weft_spawn(nullptr, yield_and_count, nullptr));
        weft_detach(spawn(yield_and_count, nullptr));
    }
}

TEST(run_waits_for_detached_fibers)
{
    run_body_in_all_modes(spawn_detached_fibers);
    CHECK_EQ(progress_count, 5 * 400);
}

static weft_fiber *awaited_fiber;

static void *sleep_and_return_42(void *unused)
{
    (void)unused;
    CHECK_OK(weft_sleep(2 * WEFT_MS));
    return as_pointer(42);
}

static void *wait_for_result(void *unused)
{
    (void)unused;
    void *result;
    CHECK_OK(weft_wait(awaited_fiber, &result));
    CHECK(weft_done(awaited_fiber));
    return result;
}

PARALLEL_TEST(wait_supports_multiple_fibers_and_threads)
{
    awaited_fiber = spawn(sleep_and_return_42, nullptr);
    uintptr_t thread = start_thread(wait_for_result, nullptr);
    CHECK_EQ(spawn_and_sum(50, wait_for_result), 50 * 42);
    CHECK_EQ(join_thread(thread), 42);
    CHECK_EQ(join(awaited_fiber), 42);
}

FIBER_TEST(join_of_self_or_null_fails)
{
    CHECK_EQ(weft_join(weft_self(), nullptr), -EDEADLK);
    CHECK_EQ(weft_wait(weft_self(), nullptr), -EDEADLK);
    CHECK_EQ(weft_join(nullptr, nullptr), -EINVAL);
}

FIBER_TEST(invalid_spawn_fails_and_scheduler_stays_usable)
{
    static char small_stack[1000];
    const weft_attr invalid_attrs[] = {
        {.stack_size = 1},
        {.stack_size = SIZE_MAX},
        {.stack_size = WEFT_STACK_MAX + 1},
        {.stack = {small_stack, sizeof small_stack}},
        {.stack = {nullptr, 1 << 20}},
        {.stack = {small_stack, SIZE_MAX}},
        {.pinned = true, .worker = 1},
    };
    for (size_t i = 0; i < sizeof invalid_attrs / sizeof invalid_attrs[0]; i++)
        CHECK_EQ(weft_spawn_with(nullptr, &invalid_attrs[i], return_argument, nullptr), -EINVAL);
    CHECK_EQ(weft_spawn(nullptr, nullptr, nullptr), -EINVAL);
    CHECK_EQ(join(spawn(return_argument, as_pointer(5))), 5);
}

TEST(non_worker_thread_has_no_fiber_or_scheduler)
{
    CHECK_EQ(weft_spawn(nullptr, return_argument, nullptr), -EINVAL);
    CHECK_EQ(weft_spawn_with(nullptr, &(weft_attr){0}, return_argument, nullptr), -EINVAL);
    CHECK(!weft_self() && !weft_sched_self());
    CHECK_EQ(weft_worker_id(), -1);
    CHECK_OK(weft_cancelled());
    weft_yield();
}

static void *get_frame_address(void *unused)
{
    (void)unused;
    weft_yield();
    return __builtin_frame_address(0);
}

PARALLEL_TEST(caller_provided_stack_is_reusable_after_join)
{
    enum { SIZE = 40001 };
    char *memory = malloc(SIZE + 3);
    for (int i = 0; i < 100; i++) {
        weft_fiber *fiber;
        CHECK_OK(weft_spawn_with(&fiber, &(weft_attr){.stack = {memory + 3, SIZE}},
                                 get_frame_address, nullptr));
        if (i % 2)
            weft_yield();
        CHECK((uintptr_t)join(fiber) - (uintptr_t)memory < SIZE + 3);
        memset(memory, i, SIZE + 3);
    }
    free(memory);
}

static void *use_stack(void *bytes)
{
    volatile char *memory = __builtin_alloca((size_t)bytes);
    for (size_t i = 0; i < (size_t)bytes; i += 1024)
        memory[i] = 1;
    weft_yield();
    return as_pointer(memory[0]);
}

PARALLEL_TEST(fiber_gets_requested_stack_size)
{
    weft_fiber *fibers[24];
    for (size_t i = 0; i < 24; i++) {
        size_t size = (size_t)32 << 10 << i % 8;
        CHECK_OK(weft_spawn_with(&fibers[i], &(weft_attr){.stack_size = size}, use_stack,
                                 as_pointer((long)size - (16 << 10))));
    }
    for (size_t i = 0; i < 24; i++)
        CHECK_EQ(join(fibers[i]), 1);
}

static const int rounding_modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};

/* False if the CPU has no such mode. */
static bool flush_denormals(void)
{
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8000);
#elif defined(__arm__)
    __builtin_arm_set_fpscr(__builtin_arm_get_fpscr() | 1 << 24);
#elif defined(__riscv)
    return false;
#else
    uint64_t modes;
    __asm__ volatile("mrs %0, fpcr; orr %0, %0, #1 << 24; msr fpcr, %0" : "=r"(modes));
#endif
    return true;
}

static bool are_denormals_flushed(void)
{
    volatile double smallest = DBL_MIN;
    volatile double half = smallest / 2;
    return half == 0;
}

static void *check_fp_modes_are_preserved(void *index)
{
    CHECK(fegetround() == FE_TONEAREST && !are_denormals_flushed());
    int mode = rounding_modes[(long)index % 4];
    fesetround(mode);
    bool flush = (long)index % 3 == 0 && flush_denormals();
    for (int i = 0; i < 20; i++) {
        if (i % 2 || (long)index > 100)
            weft_yield();
        else
            join(spawn(check_fp_modes_are_preserved, as_pointer(101 + i)));
        CHECK(fegetround() == mode && are_denormals_flushed() == flush);
    }
    return nullptr;
}

PARALLEL_TEST(fp_modes_are_per_fiber_and_start_at_default)
{
    if (is_under_valgrind())
        skip("valgrind does not emulate flush-to-zero");
    fesetround(FE_UPWARD);
    spawn_and_sum(12, check_fp_modes_are_preserved);
    CHECK_EQ(fegetround(), FE_UPWARD);
}

TEST(join_tree_runs_with_shared_fp_modes)
{
    void *result;
    weft_config config = {.workers = 2, .shared_fp_modes = true};
    CHECK_OK(weft_run(&config, sum_range, as_pointer(500), &result));
    CHECK_EQ(result, 500);
}

static void *sleep_between_yields(void *unused)
{
    for (long i = 1; i <= 3; i++) {
        CHECK_OK(weft_sleep(100 * WEFT_US));
        CHECK_EQ(join(spawn(return_argument, as_pointer(i))), i);
        weft_coro_yield(as_pointer(i));
    }
    return unused;
}

static void *drain_blocking_coro(void *unused)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, sleep_between_yields, unused));
    long sum = 0;
    for (void *value = nullptr; weft_coro_resume(coro, &value); weft_yield())
        sum += (long)value;
    weft_coro_free(coro);
    return as_pointer(sum);
}

PARALLEL_TEST(coroutine_can_block_its_fiber)
{
    CHECK_EQ(spawn_and_sum(20, drain_blocking_coro), 20 * 6);
}

static void *record_event_around_yield(void *event)
{
    record_event_fiber(event);
    weft_yield();
    return record_event_fiber(event);
}

FIBER_TEST(callbacks_run_on_each_switch_in_and_out)
{
    weft_attr attr = {.callbacks = make_recording_callbacks("()")};
    CHECK_OK(weft_spawn_with(nullptr, &attr, record_event_around_yield, as_pointer('a')));
    CHECK_OK(weft_spawn(nullptr, record_event_around_yield, as_pointer('b')));
    weft_yield();
    weft_yield();
    CHECK_EVENTS("(a)b(a)b");
}

static bool is_in_roots(weft_fiber *fiber, uintptr_t value)
{
    root_search search = {value, false};
    weft_fiber_roots(fiber, search_roots, &search);
    return search.found;
}

static void *store_root_and_park(void *number)
{
    volatile uintptr_t roots[2] = {(uintptr_t)number + 1};
    CHECK(is_in_roots(weft_self(), 0x5001) && is_in_roots(weft_self(), 0x7001));
    weft_sleep(WEFT_NEVER);
    return as_pointer((long)roots[0]);
}

static void *store_root_and_resume_coro(void *number)
{
    volatile uintptr_t roots[2] = {(uintptr_t)number + 1};
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, store_root_and_park, as_pointer(0x7000)));
    weft_coro_resume(coro, nullptr);
    weft_coro_free(coro);
    return as_pointer((long)roots[0] + 1);
}

FIBER_TEST(roots_cover_fiber_and_its_active_coroutine)
{
    weft_fiber *fiber = spawn(store_root_and_resume_coro, as_pointer(0x5000));
    CHECK(is_in_roots(fiber, 0x5000) && !is_in_roots(fiber, 0x5001));
    weft_yield();
    CHECK(is_in_roots(fiber, 0x5001) && is_in_roots(fiber, 0x7001));
    weft_cancel(fiber);
    weft_yield();
    CHECK(is_in_roots(fiber, 0x5002));
    join(fiber);
}

static void record_fiber_state(const weft_fiber_info *info, void *unused)
{
    (void)unused;
    CHECK_EQ(info->id, weft_fiber_id(info->fiber));
    record_event(info->name[0]);
    record_event((char)(info->parked ? 'P' : info->started ? 'R' : 'N'));
}

FIBER_TEST(each_fiber_callback_visits_live_fibers)
{
    char name[200] = "sleeper";
    weft_fiber *sleeper;
    weft_fiber *unstarted;
    CHECK_OK(weft_spawn_with(&sleeper, &(weft_attr){.name = name}, sleep_forever, nullptr));
    weft_fiber *finished = spawn(return_argument, nullptr);
    weft_yield();
    for (size_t i = 0; i < 90; i++)
        memcpy(name + 2 * i, "é", 3);
    name[0] = name[1] = 'l';
    CHECK_OK(weft_spawn_with(&unstarted, &(weft_attr){.name = name}, return_argument, nullptr));

    weft_sched_each_fiber(weft_sched_self(), record_fiber_state, nullptr);
    CHECK(strlen(get_recorded_events()) == 6 && strstr(get_recorded_events(), "mR") &&
          strstr(get_recorded_events(), "sP") && strstr(get_recorded_events(), "lN"));
    CHECK_OK(strcmp(weft_fiber_name(sleeper), "sleeper"));
    CHECK_EQ(strlen(weft_fiber_name(unstarted)), 62);
    CHECK(!*weft_fiber_name(finished) && weft_fiber_id(unstarted) != weft_fiber_id(sleeper));
    weft_cancel(sleeper);
    CHECK_EQ(join(sleeper) + join(unstarted) + join(finished), -ECANCELED);
}

PARALLEL_TEST(fiber_cancelled_before_start_still_runs)
{
    for (long i = 0; i < scale_count(5000); i++) {
        weft_fiber *fiber = spawn(sleep_forever, nullptr);
        if (i % 2)
            weft_yield();
        weft_cancel(fiber);
        CHECK_EQ(join(fiber), -ECANCELED);
    }
}

static void *join_recursively(void *depth)
{
    if (!depth) {
        ADD(progress_count, 1);
        return sleep_forever(nullptr);
    }
    void *result;
    CHECK_EQ(weft_join(spawn(join_recursively, as_pointer((long)depth - 1)), &result), -ECANCELED);
    return result;
}

PARALLEL_TEST(cancelled_join_cancels_target_at_any_depth)
{
    STORE(progress_count, 0);
    weft_fiber *root = spawn(join_recursively, as_pointer(scale_count(10000)));
    while (!LOAD(progress_count))
        weft_yield();
    weft_cancel(root);
    CHECK_EQ(join(root), -ECANCELED);
}

static void *spin_until_cancelled(void *unused)
{
    STORE(progress_count, 1);
    while (!weft_cancelled())
        continue;
    return unused;
}

static void *cancel_when_spinning(void *fiber)
{
    while (!LOAD(progress_count))
        weft_yield();
    weft_cancel(fiber);
    return nullptr;
}

FIBER_TEST(cancellation_propagates_to_spinning_target_of_direct_join)
{
    uintptr_t thread = start_thread(cancel_when_spinning, weft_self());
    CHECK_EQ(weft_join(spawn(spin_until_cancelled, nullptr), nullptr), -ECANCELED);
    join_thread(thread);
}

static void *wait_for_fiber(void *fiber)
{
    return as_pointer(weft_wait(fiber, nullptr));
}

static void *return_42_after_event(void *event)
{
    CHECK_OK(weft_event_wait(event));
    return as_pointer(42);
}

FIBER_TEST(cancelled_wait_does_not_cancel_target)
{
    weft_event event = {0};
    weft_fiber *target = spawn(return_42_after_event, &event);
    weft_fiber *waiter = spawn(wait_for_fiber, target);
    weft_yield();
    weft_cancel(waiter);
    CHECK_EQ(join(waiter), -ECANCELED);
    weft_event_set(&event);
    CHECK_EQ(join(target), 42);
}

static void detach_twice(void)
{
    weft_fiber *fiber = spawn(return_argument, nullptr);
    weft_detach(fiber);
    weft_detach(fiber);
}

TEST(double_detach_aborts_with_fiber_name)
{
    CHECK(strstr(check_abort_in_fiber(detach_twice, "weft_detach"), "\"main\""));
}

/* The second fiber's stack comes from the cache, so its exit takes the fast path. */
static void join_twice(void)
{
    join(spawn(return_argument, nullptr));
    weft_fiber *fiber = spawn(return_argument, nullptr);
    join(fiber);
    join(fiber);
}

static void join_after_detach(void)
{
    weft_fiber *fiber = spawn(return_argument, nullptr);
    weft_detach(fiber);
    join(fiber);
}

TEST(join_of_detached_unstarted_fiber_aborts)
{
    check_abort_in_fiber(join_after_detach, "has already been detached");
}

static void *yield_to_resumer(void *value)
{
    return weft_coro_yield(value);
}

static void *yield_inside_try(void *)
{
    return as_pointer(weft_try(yield_to_resumer, nullptr, nullptr));
}

static void *resume_coroutine(void *coro)
{
    return as_pointer(weft_coro_resume(coro, nullptr));
}

FIBER_TEST(try_in_coroutine_can_end_on_another_fiber)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, yield_inside_try, nullptr));
    CHECK(resume_coroutine(coro));
    CHECK(!join(spawn(resume_coroutine, coro)));
    weft_coro_free(coro);
}

TEST(double_join_aborts_with_fiber_id)
{
    CHECK(strstr(check_abort_in_fiber(join_twice, "weft_join: fiber "),
                 " has already been joined or detached"));
}
