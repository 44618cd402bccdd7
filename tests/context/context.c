#include "harness.h"

#include <fenv.h>
#include <unwind.h>

static weft_context main_context, other_context;
static weft_stack stack;

static void start_context(void (*entry)(void *), void *arg)
{
    CHECK_OK(weft_stack_alloc(&stack, 0));
    memset(stack.base, 0xa5, stack.size);
    weft_context_make(&other_context, stack, entry, arg);
    weft_context_switch(&main_context, &other_context);
}

static void count_to_three(void *counter)
{
    for (int i = 0; i < 3; i++) {
        ++*(int *)counter;
        weft_context_switch(&other_context, &main_context);
    }
    weft_context_exit(&main_context);
}

TEST(inline_and_exported_switches_resume_context)
{
    void (*volatile exported_switch)(weft_context *, weft_context *) = weft_context_switch;
    int counter = 0;
    start_context(count_to_three, &counter);
    CHECK_EQ(counter, 1);
    exported_switch(&main_context, &other_context);
    CHECK_EQ(counter, 2);
    weft_context_switch(&main_context, &other_context);
    weft_context_switch(&main_context, &other_context);
    CHECK_EQ(counter, 3);
    weft_stack_free(stack);
#ifndef WEFT_SANITIZED
    CHECK_EQ(sizeof(weft_context), 3 * sizeof(void *));
#endif
}

static void round_down(void *unused)
{
    (void)unused;
    CHECK_EQ(fegetround(), FE_TONEAREST);
    fesetround(FE_DOWNWARD);
    weft_context_switch(&other_context, &main_context);
    CHECK_EQ(fegetround(), FE_DOWNWARD);
    weft_context_exit(&main_context);
}

TEST(switch_preserves_rounding_mode_of_each_context)
{
    fesetround(FE_UPWARD);
    start_context(round_down, nullptr);
    CHECK_EQ(fegetround(), FE_UPWARD);
    weft_context_switch(&main_context, &other_context);
    CHECK_EQ(fegetround(), FE_UPWARD);
}

static void check_shared_rounding_mode(void *unused)
{
    (void)unused;
    CHECK_EQ(fegetround(), FE_UPWARD);
    fesetround(FE_DOWNWARD);
    weft_context_exit(&main_context);
}

TEST(bare_switch_shares_rounding_mode)
{
    CHECK_OK(weft_stack_alloc(&stack, 0));
    weft_context_make(&other_context, stack, check_shared_rounding_mode, nullptr);
    fesetround(FE_UPWARD);
    weft_context_switch_bare(&main_context, &other_context);
    CHECK_EQ(fegetround(), FE_DOWNWARD);
}

static void report_alignment(void *misalignment)
{
    volatile int local __attribute__((vector_size(16))) = {1, 2, 3, 4};
    volatile uintptr_t address = (uintptr_t)&local;
    *(uintptr_t *)misalignment =
        (address | (uintptr_t)__builtin_frame_address(0)) % alignof(max_align_t);
    weft_context_exit(&main_context);
}

TEST(unaligned_stack_gets_aligned_first_frame)
{
    CHECK_OK(weft_stack_alloc(&stack, 0));
    for (size_t offset = 0; offset < 40; offset++) {
        uintptr_t misalignment = 1;
        weft_stack unaligned_stack = {(char *)stack.base + offset, 30001 + 6 * offset};
        weft_context_make(&other_context, unaligned_stack, report_alignment, &misalignment);
        weft_context_switch(&main_context, &other_context);
        CHECK_EQ(misalignment, 0);
    }
    weft_stack_free(stack);
}

#ifdef __riscv
enum { CALLER_FRAME_INDEX = -2 };
#else
enum { CALLER_FRAME_INDEX = 0 };
#endif

static _Unwind_Reason_Code count_frame(struct _Unwind_Context *frame, void *count)
{
    CHECK(_Unwind_GetIP(frame) != UINTPTR_MAX / 0xff * 0xa5);
    CHECK(++*(int *)count < 12);
    return _URC_NO_REASON;
}

__attribute__((noinline)) static void walk_frames(void)
{
    int cfi_frame_count = 0;
    _Unwind_Reason_Code end_reason = _Unwind_Backtrace(count_frame, &cfi_frame_count);
#ifdef __arm__ /* every Arm backtrace ends with _URC_FAILURE, and frame pointers form no chain */
    CHECK(end_reason == _URC_FAILURE && cfi_frame_count >= 2);
#else
    CHECK(end_reason == _URC_END_OF_STACK && cfi_frame_count >= 3);
    int pointer_frame_count = 0;
    for (void **frame = __builtin_frame_address(0); frame;
         frame = frame[CALLER_FRAME_INDEX], pointer_frame_count++)
        CHECK((uintptr_t)frame - (uintptr_t)stack.base <= stack.size);
    CHECK(pointer_frame_count >= 2 && pointer_frame_count <= 3);
#endif
}

static void walk_and_exit(void *unused)
{
    (void)unused;
    walk_frames();
    weft_context_exit(&main_context);
}

TEST(backtrace_stops_at_entry_of_uninitialized_stack)
{
    start_context(walk_and_exit, &main_context);
}

static void return_immediately(void *unused)
{
    (void)unused;
}

static void start_returning_context(void)
{
    start_context(return_immediately, nullptr);
}

TEST(return_from_entry_function_aborts)
{
    check_death(start_returning_context, SIGABRT, "weft_context_make: the entry returned");
}

static char small_stack[256];

static void make_without_entry(void)
{
    weft_context_make(&other_context, (weft_stack){small_stack, 256}, nullptr, nullptr);
}

static void make_without_stack(void)
{
    weft_context_make(&other_context, (weft_stack){nullptr, 256}, return_immediately, nullptr);
}

static void make_with_undersized_stack(void)
{
    weft_context_make(&other_context, (weft_stack){small_stack, 255}, return_immediately, nullptr);
}

TEST(make_reports_invalid_argument)
{
    check_death(make_without_entry, SIGABRT, "weft_context_make: entry is NULL");
    check_death(make_without_stack, SIGABRT, "weft_context_make: stack.base is NULL");
    check_death(make_with_undersized_stack, SIGABRT, "stack.size is 255, expected at least 256");
}

static volatile uintptr_t opaque_value = 0x1234500;

static void keep_value_live_across_switch(void *unused)
{
    (void)unused;
    uintptr_t value = opaque_value * 3;
    __asm__ volatile("" : "+r"(value));
    weft_context_switch(&other_context, &main_context);
    opaque_value = value;
    weft_context_exit(&main_context);
}

TEST(roots_include_value_live_across_switch)
{
    start_context(keep_value_live_across_switch, nullptr);
    root_search search = {opaque_value * 3, false};
    weft_context_roots(&other_context, stack, search_roots, &search);
    CHECK(search.found);
    search = (root_search){opaque_value * 5, false};
    weft_context_roots(&other_context, stack, search_roots, &search);
    CHECK(!search.found);
    weft_context_switch(&main_context, &other_context);
}
