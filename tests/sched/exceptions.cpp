/* C++ exceptions in fibers and coroutines. */
#include "harness.h"

#include <exception>

static void *catch_yield_rethrow(void *index)
{
    try {
        try {
            throw reinterpret_cast<long>(index);
        } catch (long) {
            for (int i = 0; i < 5; i++)
                CHECK_OK(weft_sleep(i % 2 * WEFT_US));
            throw;
        }
    } catch (long caught) {
        CHECK_EQ(caught, index);
    }
    CHECK(!std::current_exception() && std::uncaught_exceptions() == 0);
    return index;
}

PARALLEL_TEST(rethrow_uses_exception_of_current_fiber)
{
    CHECK_EQ(spawn_and_sum(40, catch_yield_rethrow), 40 * 39 / 2);
}

static void *expect_no_exception(void *unused)
{
    CHECK(!std::current_exception() && std::uncaught_exceptions() == 0);
    return unused;
}

struct blocks_while_unwinding {
    ~blocks_while_unwinding()
    {
        weft_yield();
        join(spawn(expect_no_exception, nullptr));
        CHECK_EQ(std::uncaught_exceptions(), 1);
    }
};

static void *unwind_with_blocking_destructor(void *unused)
{
    try {
        blocks_while_unwinding guard;
        throw 1;
    } catch (int) {
        CHECK_EQ(std::uncaught_exceptions(), 0);
    }
    return unused;
}

PARALLEL_TEST(destructor_can_block_during_unwinding)
{
    spawn_and_sum(20, unwind_with_blocking_destructor);
}

static void *yield_inside_handler(void *unused)
{
    expect_no_exception(unused);
    try {
        throw 2;
    } catch (int) {
        weft_coro_yield(unused);
        CHECK(std::current_exception());
    }
    return unused;
}

TEST(exception_state_is_per_coroutine)
{
    weft_coro *coro;
    CHECK_OK(weft_coro_new(&coro, 0, yield_inside_handler, nullptr));
    try {
        throw 1;
    } catch (int) {
        CHECK(weft_coro_resume(coro, nullptr));
    }
    expect_no_exception(nullptr);
    CHECK(!weft_coro_resume(coro, nullptr));
    weft_coro_free(coro);
}

static void throw_out_of_fiber()
{
    throw 1;
}

TEST(uncaught_exception_aborts_with_fiber_name)
{
    CHECK(strstr(check_abort_in_fiber(throw_out_of_fiber, "uncaught C++ exception"), "\"main\""));
}

static void *throw_int(void *unused)
{
    throw 1;
    return unused;
}

static void throw_through_try()
{
    try {
        weft_try(throw_int, nullptr, nullptr);
    } catch (int) {
        fail(__FILE__, __LINE__, "the exception propagated through weft_try");
    }
}

TEST(exception_through_weft_try_aborts)
{
    check_abort_in_fiber(throw_through_try, "uncaught C++ exception");
}

WEFT_TYPED_CHAN(int_chan, int);

FIBER_TEST(exception_closes_timeout_block)
{
    int_chan numbers;
    CHECK_OK(WEFT_CHAN_NEW(&numbers, 0));
    int status = 1;
    try {
        WEFT_WITH_TIMEOUT (WEFT_MS, &status) {
            int number;
            throw WEFT_CHAN_RECV(numbers, &number);
        }
    } catch (int error) {
        CHECK_EQ(error, -ETIMEDOUT);
    }
    CHECK_EQ(status, -ETIMEDOUT);
    CHECK_OK(weft_cancelled());
    weft_chan_free(numbers.chan);
}
