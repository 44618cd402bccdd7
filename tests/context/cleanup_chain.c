#include "harness.h"

static void record_cleanup_event(void *event)
{
    record_event((char)(long)event);
}

static void *throw_from_depth(void *depth)
{
    static weft_fn volatile recurse = throw_from_depth;
    if (!depth)
        weft_throw(-EIO);
    weft_cleanup node;
    weft_cleanup_push(&node, record_cleanup_event, as_pointer('0' + (long)depth % 10));
    void *result = recurse(as_pointer((long)depth - 1));
    weft_cleanup_pop(&node, false);
    return result;
}

static void *return_value(void *value)
{
    return value;
}

TEST(try_returns_result_or_error_after_running_handlers)
{
    void *result = nullptr;
    CHECK_OK(weft_try(return_value, as_pointer(4), &result));
    CHECK_EQ(weft_try(throw_from_depth, as_pointer(3), &result), -EIO);
    CHECK_EQ(result, 4);
    CHECK_EVENTS("123");
    CHECK_EQ(weft_try(nullptr, nullptr, nullptr), -EINVAL);
}

TEST(pop_runs_handler_only_if_run_is_true)
{
    weft_cleanup nodes[3];
    for (long i = 0; i < 3; i++)
        weft_cleanup_push(&nodes[i], record_cleanup_event, as_pointer('a' + i));
    weft_cleanup_pop(&nodes[1], true);
    weft_cleanup_pop(&nodes[2], false);
    weft_cleanup_pop(&nodes[0], true);
    CHECK_EVENTS("ba");
}

static void throw_again(void *error)
{
    weft_throw((int)(long)error);
}

static void *catch_then_throw(void *unused)
{
    weft_cleanup outer;
    weft_cleanup inner;
    weft_cleanup_push(&outer, record_cleanup_event, as_pointer('o'));
    weft_cleanup_push(&inner, throw_again, as_pointer(-ENOSPC));
    CHECK_EQ(weft_try(throw_from_depth, as_pointer(1), nullptr), -EIO);
    record_event('c');
    return throw_from_depth(unused);
}

TEST(nested_try_catches_and_handler_replaces_error)
{
    CHECK_EQ(weft_try(catch_then_throw, nullptr, nullptr), -ENOSPC);
    CHECK_EVENTS("1co");
}

static volatile long sources[8] = {1, 2, 3, 4, 5, 6, 7, 8};

/* Keeps values in the registers that a callee must preserve, and throws with them in use. */
static void *clobber_and_throw(void *unused)
{
    long a = -sources[0], b = -sources[1], c = -sources[2], d = -sources[3], e = -sources[4];
    double x = (double)-sources[5], y = (double)-sources[6];
    weft_fn volatile thrower = throw_from_depth;
    thrower(unused);
    return as_pointer(a * b + c * d + e + (long)(x * y));
}

TEST(throw_preserves_callee_saved_registers)
{
    long a = sources[0], b = sources[1], c = sources[2], d = sources[3], e = sources[4];
    double x = (double)sources[5], y = (double)sources[6];
    for (long i = 0; i < 100000; i++)
        CHECK_EQ(weft_try(clobber_and_throw, nullptr, nullptr), -EIO);
    CHECK(a == 1 && b == 2 && c == 3 && d == 4 && e == 5 && x == 6 && y == 7);
}

static void *yield_then_throw(void *unused)
{
    weft_cleanup node;
    weft_cleanup_push(&node, record_cleanup_event, as_pointer('i'));
    weft_coro_yield(unused);
    weft_throw(-EPIPE);
}

static void *resume_once(void *coro)
{
    return as_pointer(weft_coro_resume(coro, nullptr));
}

static void *resume_then_throw(void *coro)
{
    CHECK(resume_once(coro));
    weft_throw(-EIO);
}

TEST(coroutine_runs_own_handlers_and_resume_rethrows)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, yield_then_throw, nullptr));
    CHECK_EQ(weft_try(resume_then_throw, coro, nullptr), -EIO);
    CHECK_EVENTS("");
    CHECK_EQ(weft_try(resume_once, coro, nullptr), -EPIPE);
    CHECK_EVENTS("i");
    CHECK(!weft_coro_resume(coro, nullptr));
    weft_coro_free(coro);
}

static void throw_uncaught(void)
{
    weft_throw(-5);
}

static void throw_positive(void)
{
    weft_throw(5);
}

static void *leave_handler_pushed(void *unused)
{
    static weft_cleanup node;
    weft_cleanup_push(&node, record_cleanup_event, unused);
    return nullptr;
}

static void return_with_handler(void)
{
    weft_try(leave_handler_pushed, nullptr, nullptr);
}

static void pop_unpushed(void)
{
    weft_cleanup_pop(&(weft_cleanup){0}, true);
}

TEST(misuse_aborts)
{
    check_death(throw_uncaught, SIGABRT, "error -5 was not caught, in a non-worker thread");
    check_death(throw_positive, SIGABRT, "weft_throw: error is 5, expected a negative errno value");
    check_death(return_with_handler, SIGABRT, "cleanup handler pushed");
    check_death(pop_unpushed, SIGABRT, "weft_cleanup_pop");
}
