/* Non-local exits, backtraces and root scans that span many segments. */
#include "stack_depth.h"

#include <execinfo.h>

static void *jump_back(void *jump_buffer)
{
    longjmp(jump_buffer, 1);
}

static void *jump_from_non_split_code(void *jump_buffer)
{
    non_split_longjmp(jump_buffer, 1);
}

static weft_fn jump_fn;

static void *recurse_and_jump(void *jump_buffer)
{
    return as_pointer(call_at_depth(100, jump_fn, jump_buffer));
}

static void *catch_jump(void *unused)
{
    (void)unused;
    jmp_buf jump_buffer;
    if (!setjmp(jump_buffer))
        recurse_and_jump(jump_buffer);
    return use_stack(as_pointer(10));
}

static void *catch_throw(void *unused)
{
    (void)unused;
    CHECK_EQ(weft_try(recurse_and_jump, nullptr, nullptr), -EIO);
    return use_stack(as_pointer(10));
}

static void *throw_error(void *unused)
{
    (void)unused;
    weft_yield();
    weft_throw(-EIO);
}

/* A segment that `fn` failed to free would increase VmSize. */
static void check_no_segment_leak(weft_fn fn)
{
    check_at_every_depth(fn, 10);
    long before = read_status_field("VmSize:");
    for (long i = 0; i < scale_count(5000); i++)
        CHECK_EQ(fn(nullptr), 10);
    CHECK(is_instrumented() || read_status_field("VmSize:") - before < 8 << 20);
}

FIBER_TEST(longjmp_frees_abandoned_segments)
{
    jump_fn = jump_back;
    check_no_segment_leak(catch_jump);
    jump_fn = jump_from_non_split_code;
    check_no_segment_leak(catch_jump);
}

FIBER_TEST(throw_frees_abandoned_segments)
{
    jump_fn = throw_error;
    check_no_segment_leak(catch_throw);
    for (int i = 0; i < 100; i++)
        CHECK_EQ(weft_join(spawn(recurse_and_jump, nullptr), nullptr), -EIO);
    void *result;
    CHECK_OK(weft_try(non_split_run_fiber, nullptr, &result));
    CHECK_EQ(result, 100000);
}

static void *split_and_jump(void *jump_buffer)
{
    DECLARE_FRAME_ARRAY(frame, 2 << 20);
    frame[0] = 0;
    return as_pointer((long)recurse_and_jump(jump_buffer) + frame[0]);
}

static void *yield_and_use_10_kib(void *unused)
{
    (void)unused;
    weft_yield();
    return use_stack(as_pointer(10));
}

static void *catch_in_non_split_code(void *unused)
{
    (void)unused;
    return as_pointer(non_split_call_with_setjmp(split_and_jump, yield_and_use_10_kib));
}

FIBER_TEST(longjmp_can_return_to_non_split_code)
{
    jump_fn = jump_back;
    check_no_segment_leak(catch_in_non_split_code);
    CHECK_EQ(use_multiple_segments(nullptr), 1);
}

static void *count_frames(void *unused)
{
    (void)unused;
    static void *frames[1000];
    int count = backtrace(frames, 1000);
    bool found = false; /* whether an address occurs once for each level of the recursion */
    for (int i = 0; i < count; i++) {
        int occurrence_count = 0;
        for (int k = 0; k < count; k++)
            occurrence_count += frames[k] == frames[i];
        found |= occurrence_count == 200;
    }
    return as_pointer(found && count < 1000);
}

FIBER_TEST(backtrace_spans_segments)
{
    static volatile long depth = 200; /* or gcc -O3 clones the first levels */
    CHECK_EQ(call_at_depth(depth, count_frames, nullptr), 1);
}

static void *store_value_and_sleep(void *value)
{
    void *volatile stack_value = as_pointer((long)value * 3);
    call_at_depth(100, sleep_forever, nullptr);
    return stack_value;
}

FIBER_TEST(roots_include_every_segment)
{
    weft_fiber *fiber = spawn(store_value_and_sleep, as_pointer(0x1234567));
    wait_until_parked(weft_sched_self(), fiber);
    root_search search = {.target = 0x1234567 * 3};
    weft_fiber_roots(fiber, search_roots, &search);
    CHECK(search.found);
    search = (root_search){.target = ~(uintptr_t)1};
    weft_fiber_roots(fiber, search_roots, &search); /* from the second deepest frame */
    CHECK(search.found);
    weft_cancel(fiber);
    join(fiber);
}
