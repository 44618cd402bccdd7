#include "harness.h"

#include <fenv.h>

static weft_coro *create_coroutine(weft_fn fn, void *arg)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, fn, arg));
    return coro;
}

static void *yield_running_total(void *first)
{
    long total = (long)first;
    for (long next; (next = (long)weft_coro_yield(as_pointer(total)));)
        total += next;
    return as_pointer(-total);
}

TEST(resume_and_yield_exchange_values)
{
    weft_coro *coro = create_coroutine(yield_running_total, as_pointer(5));
    void *value = nullptr;
    CHECK(weft_coro_resume(coro, &value));
    CHECK_EQ(value, 5);
    value = as_pointer(7);
    CHECK(weft_coro_resume(coro, &value));
    CHECK_EQ(value, 12);
    value = nullptr;
    CHECK(!weft_coro_resume(coro, &value));
    CHECK_EQ(value, -12);
    CHECK(!weft_coro_resume(coro, nullptr));
    weft_coro_free(coro);
}

/* Yields 0 to `depth`. A nested coroutine produces the values below `depth`. */
static void *yield_nested_sequence(void *depth)
{
    if (depth) {
        weft_coro *inner = create_coroutine(yield_nested_sequence, as_pointer((long)depth - 1));
        for (void *value = nullptr; weft_coro_resume(inner, &value);)
            weft_coro_yield(value);
        weft_coro_free(inner);
    }
    weft_coro_yield(depth);
    return nullptr;
}

TEST(nested_coroutines_yield_to_their_resumers)
{
    weft_coro *coro = create_coroutine(yield_nested_sequence, as_pointer(20));
    long expected = 0;
    for (void *value = nullptr; weft_coro_resume(coro, &value);)
        CHECK_EQ(value, expected++);
    CHECK_EQ(expected, 21);
    weft_coro_free(coro);
}

static void *clean_up_when_cancelled(void *unused)
{
    while (!weft_cancelled())
        weft_coro_yield(unused);
    CHECK_EQ(weft_cancelled(), -ECANCELED);
    record_event('c');
    return nullptr;
}

TEST(cancel_resumes_coroutine_and_free_does_not)
{
    weft_coro *coros[4];
    for (int i = 0; i < 4; i++) {
        coros[i] = create_coroutine(clean_up_when_cancelled, nullptr);
        if (i % 2)
            CHECK(weft_coro_resume(coros[i], nullptr));
    }
    weft_coro_cancel(coros[0]);
    weft_coro_cancel(coros[1]);
    CHECK_OK(weft_cancelled());
    CHECK(!weft_coro_resume(coros[1], nullptr));
    for (int i = 0; i < 4; i++)
        weft_coro_free(coros[i]);
    CHECK_EVENTS("cc");
}

static void *round_to_zero(void *unused)
{
    CHECK_EQ(fegetround(), FE_TONEAREST);
    fesetround(FE_TOWARDZERO);
    weft_coro_yield(unused);
    CHECK_EQ(fegetround(), FE_TOWARDZERO);
    return nullptr;
}

TEST(coroutine_preserves_its_rounding_mode)
{
    weft_coro *coro = create_coroutine(round_to_zero, nullptr);
    fesetround(FE_UPWARD);
    while (weft_coro_resume(coro, nullptr))
        CHECK_EQ(fegetround(), FE_UPWARD);
    CHECK_EQ(fegetround(), FE_UPWARD);
    weft_coro_free(coro);
}

static void *record_and_resume(void *coro)
{
    record_event('1');
    weft_coro_resume(coro, nullptr);
    record_event('3');
    return nullptr;
}

static void *record_and_yield(void *unused)
{
    record_event('2');
    return weft_coro_yield(unused);
}

TEST(callbacks_run_on_each_enter_and_leave)
{
    weft_coro *inner = create_coroutine(record_and_yield, nullptr);
    weft_coro *outer = create_coroutine(record_and_resume, inner);
    CHECK_OK(weft_coro_set_callbacks(outer, make_recording_callbacks("Aa")));
    CHECK_OK(weft_coro_set_callbacks(inner, make_recording_callbacks("Bb")));
    CHECK(!weft_coro_resume(outer, nullptr));
    CHECK_EVENTS("A1aB2bA3a");
    CHECK_EQ(weft_coro_set_callbacks(inner, make_recording_callbacks("Cc")), -EBUSY);
    weft_coro_free(inner);
    weft_coro_free(outer);
}

static void *store_triple_on_stack(void *number)
{
    volatile uintptr_t stack_values[2] = {3 * (uintptr_t)number};
    weft_coro_yield(nullptr);
    return as_pointer((long)stack_values[0]);
}

static bool has_root(weft_coro *coro, uintptr_t value)
{
    root_search search = {value, false};
    weft_coro_roots(coro, search_roots, &search);
    return search.found;
}

TEST(roots_include_argument_stack_and_result)
{
    weft_coro *coro = create_coroutine(store_triple_on_stack, as_pointer(0x111100));
    CHECK(has_root(coro, 0x111100) && !has_root(coro, 0x333300));
    CHECK(weft_coro_resume(coro, nullptr));
    CHECK(has_root(coro, 0x333300));
    CHECK(!weft_coro_resume(coro, nullptr));
    CHECK(has_root(coro, 0x333300));
    weft_coro_free(coro);
}

TEST(new_rejects_invalid_arguments)
{
    weft_coro *coro;
    CHECK_EQ(weft_coro_new(&coro, 0, nullptr, nullptr), -EINVAL);
    CHECK_EQ(weft_coro_new(&coro, 100, yield_running_total, nullptr), -EINVAL);
    CHECK_EQ(weft_coro_new(&coro, SIZE_MAX, yield_running_total, nullptr), -EINVAL);
    weft_coro_free(nullptr);
}

static weft_coro *self_resuming_coro;

static void *resume_self(void *unused)
{
    weft_coro_resume(self_resuming_coro, nullptr);
    return unused;
}

static void run_self_resumer(void)
{
    weft_coro_resume(self_resuming_coro = create_coroutine(resume_self, nullptr), nullptr);
}

static void yield_outside_coroutine(void)
{
    weft_coro_yield(nullptr);
}

static void overflow_coroutine_stack(void)
{
    weft_coro_resume(create_coroutine(recurse_forever, nullptr), nullptr);
}

TEST(misuse_and_overflow_are_reported)
{
    const char *report = check_death(run_self_resumer, SIGABRT, "weft_coro_resume: coroutine 0x");
    CHECK(strstr(report, " is already running"));
    check_death(yield_outside_coroutine, SIGABRT, "weft_coro_yield: no coroutine is running");
    check_death(overflow_coroutine_stack, SIGSEGV, "stack overflow in a coroutine");
}
