/* Throws from deep frames, with context switches during both the recursion and the unwinding. */
#include "scenario.h"

static void print_and_yield(void *code)
{
    board_printf(" ~%d", (int)(intptr_t)code);
    weft_yield();
}

__attribute__((noinline)) static int recurse_and_throw(int depth, int code)
{
    volatile int live_value = depth;
    if (live_value < 0)
        return 0;
    if (depth == 0)
        weft_throw(-code);
    if ((depth & 7) == 0)
        weft_yield();
    if (depth != 20)
        return recurse_and_throw(depth - 1, code) + live_value;
    weft_cleanup cleanup;
    weft_cleanup_push(&cleanup, print_and_yield, (void *)(intptr_t)code);
    int result = recurse_and_throw(depth - 1, code);
    weft_cleanup_pop(&cleanup, false);
    return result;
}

static void *throw_from_deep_frame(void *code)
{
    return (void *)(intptr_t)recurse_and_throw(30 + ((int)(intptr_t)code & 15),
                                               (int)(intptr_t)code);
}

static void *catch_and_rethrow(void *code)
{
    int caught = weft_try(throw_from_deep_frame, code, nullptr);
    board_printf(" inner%d", caught);
    return throw_from_deep_frame((void *)(intptr_t)(1000 - caught));
}

static uint32_t call_counts[4];

static void catch_once_per_fiber(void)
{
    intptr_t self = (intptr_t)weft_fiber_name(weft_self())[0] - '0';
    if (!call_counts[self]++)
        board_printf(" %d-caught%d", (int)self,
                     weft_try(catch_and_rethrow, (void *)(201 * self), nullptr));
}

/* The handlers are deep as well, so their callers' frames must survive the throw. */
static void *catch_in_deep_frame(void *unused)
{
    board_printf(" %x", (unsigned)checksum_deep_frames(16, 5, catch_once_per_fiber));
    return unused;
}

static void *test_interleaved_throws(void *unused)
{
    static const char *const names[] = {"1", "2", "3"};
    for (size_t i = 0; i < 3; i++)
        REQUIRE(weft_spawn_with(nullptr, &(weft_attr){.name = names[i]}, catch_in_deep_frame,
                                nullptr) == 0);
    return unused;
}

static void *resume_coro(void *coro)
{
    return (void *)(intptr_t)weft_coro_resume(coro, nullptr);
}

static void *wait_for_cancellation(void *unused)
{
    int status = weft_sleep(WEFT_NEVER);
    board_printf(" sibling-%s", get_status_name(status));
    return unused;
}

static void *test_uncaught_throws_propagate(void *unused)
{
    board_printf(" join%d", weft_join(spawn_fiber(throw_from_deep_frame, (void *)300), nullptr));
    weft_coro *coro;
    REQUIRE(weft_coro_new(&coro, STACK_SIZE, throw_from_deep_frame, (void *)301) == 0);
    board_printf(" resume%d", weft_try(resume_coro, coro, nullptr));
    weft_coro_free(coro);
    weft_scope scope;
    weft_scope_open(&scope, WEFT_NEVER);
    REQUIRE(weft_scope_spawn(&scope, wait_for_cancellation, nullptr) == 0);
    REQUIRE(weft_scope_spawn(&scope, throw_from_deep_frame, (void *)302) == 0);
    board_printf(" close%d", weft_scope_close(&scope));
    return unused;
}

void run_error_scenarios(void)
{
    run_scenario("interleaved throws", test_interleaved_throws);
    run_scenario("uncaught throws", test_uncaught_throws_propagate);
}
