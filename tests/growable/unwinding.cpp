/* C++ exceptions, forced unwinding and virtual calls across segments. */
#include "stack_depth.h"

#include <csetjmp>
#include <csignal>
#include <stdexcept>
#include <string>
#include <unwind.h>
#include <vector>

namespace
{
long destructor_count;

struct YieldingGuard {
    ~YieldingGuard()
    {
        weft_yield();
        destructor_count += reinterpret_cast<long>(use_stack(as_pointer(2))) / 2;
    }
};

NOINLINE void recurse_and_throw(int levels)
{
    YieldingGuard guard;
    DECLARE_FRAME_ARRAY(padding, 200);
    padding[0] = 0;
    if (levels)
        recurse_and_throw(levels - 1 + padding[0]);
    padding[0] = std::vector<char>().at(1); /* throws from inside the C++ library */
}

void *catch_from_recursion(void *)
{
    try {
        recurse_and_throw(19);
    } catch (const std::out_of_range &error) {
        weft_yield();
        CHECK(std::string(error.what()).find("vector") != std::string::npos);
        return use_stack(as_pointer(10));
    }
    return nullptr;
}

void *throw_number(void *)
{
    throw 7;
}

void *catch_through_non_split_code(void *)
{
    try {
        return as_pointer(non_split_call(throw_number, nullptr));
    } catch (int number) {
        return use_stack(as_pointer(number));
    }
}

struct PrimaryBase {
    virtual ~PrimaryBase() = default;
    long first = 1; /* NOLINT(misc-non-private-member-variables-in-classes) */
};

struct SecondaryBase {
    virtual ~SecondaryBase() = default;
    virtual long sum_weighted(long a, long b, long c, long d, long e, long f, long g, long h,
                              long i) = 0;
    virtual SecondaryBase *get_self() = 0;
};

struct Derived : PrimaryBase, SecondaryBase {
    NOINLINE long sum_weighted(long a, long b, long c, long d, long e, long f, long g, long h,
                               long i) override
    {
        return non_split_sum_weighted(first, a, b, c, d, e, f, g, h, i);
    }
    Derived *get_self() override
    {
        return this;
    }
};

void *call_through_thunks(void *)
{
    Derived derived;
    SecondaryBase *volatile secondary = &derived;
    return as_pointer(secondary->get_self()->sum_weighted(2, 3, 4, 5, 6, 7, 8, 9, 10));
}

void throw_from_handler(int number)
{
    throw number;
}

void *catch_from_handler(void *)
{
    static int (*volatile raise_signal)(int) = raise; /* whose declaration is noexcept */
    /* alloca gets a large segment, so the exception passes no split that would reset the limit. */
    static volatile size_t size = 1;
    __asm__ volatile("" : : "r"(__builtin_alloca(size)));
    try {
        raise_signal(SIGUSR1);
    } catch (int) {
        return use_multiple_segments(nullptr);
    }
    return nullptr;
}

_Unwind_Reason_Code stop_at_end(int, _Unwind_Action, _Unwind_Exception_Class, _Unwind_Exception *,
                                _Unwind_Context *, void *target)
{
    weft_yield();
    CHECK(use_stack(as_pointer(20)) == as_pointer(20));
    if (destructor_count == 20)
        std::longjmp(*static_cast<std::jmp_buf *>(target),
                     1); /* NOLINT(modernize-avoid-setjmp-longjmp) */
    return _URC_NO_REASON;
}

struct DeepStackGuard {
    ~DeepStackGuard()
    {
        destructor_count += reinterpret_cast<long>(use_stack(as_pointer(1500))) / 1500;
    }
};

NOINLINE void recurse_and_force_unwind(int levels, std::jmp_buf *target)
{
    static _Unwind_Exception exception;
    DeepStackGuard guard;
    DECLARE_FRAME_ARRAY(padding, 900);
    padding[0] = 0;
    if (levels)
        recurse_and_force_unwind(levels - 1 + padding[0], target);
    else
        _Unwind_ForcedUnwind(&exception, stop_at_end, target);
}
} // namespace

FIBER_TEST(exceptions_unwind_across_segments)
{
    CHECK_EQ(spawn_and_sum(5, catch_from_recursion), 50);
    CHECK_EQ(destructor_count, 100);
    check_at_every_depth(catch_from_recursion, 10);
    check_at_every_depth(catch_through_non_split_code, 7);
    long before = read_status_field("VmSize:");
    for (long i = 0; i < scale_count(2000); i++)
        catch_through_non_split_code(nullptr);
    CHECK(is_instrumented() || read_status_field("VmSize:") - before < 8 << 20);
}

FIBER_TEST(virtual_calls_pass_through_adjustor_thunks)
{
    check_at_every_depth(call_through_thunks, 385);
}

/* The handler's stack limit is 0, so a fiber that kept it would not grow again. */
FIBER_TEST(exception_from_signal_handler_restores_stack_limit)
{
    struct sigaction action = {};
    action.sa_handler = throw_from_handler;
    action.sa_flags = SA_NODEFER;
    CHECK_OK(sigaction(SIGUSR1, &action, nullptr));
    CHECK_EQ(catch_from_handler(nullptr), 1);
}

FIBER_TEST(forced_unwind_stop_function_can_split_and_block)
{
    weft_fiber *other = spawn(use_multiple_segments, nullptr);
    std::jmp_buf target;
    if (!setjmp(target))
        recurse_and_force_unwind(19, &target);
    CHECK_EQ(destructor_count, 20);
    CHECK_EQ(use_multiple_segments(nullptr), 1);
    CHECK_EQ(join(other), 1);
}
