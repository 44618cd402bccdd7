// The Boost benchmarks, on one thread: bench-boost WORKLOAD SIZE 1 prints one measurement.
#include <boost/context/detail/fcontext.hpp>
#include <boost/fiber/all.hpp>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace
{

namespace fibers = boost::fibers;
namespace raw = boost::context::detail;
using timer = std::chrono::steady_clock;

constexpr std::size_t stack_size = 16 << 10;

// Recycles stacks in constant time, which Boost's own pool does not.
struct recycled_stack {
    static inline std::vector<void *> free_stacks;

    static boost::context::stack_context allocate()
    {
        boost::context::stack_context stack;
        stack.size = stack_size;
        if (free_stacks.empty()) {
            char *base = new char[stack_size];
            stack.sp = base + stack_size;
        } else {
            stack.sp = free_stacks.back();
            free_stacks.pop_back();
        }
        return stack;
    }

    static void deallocate(boost::context::stack_context &stack)
    {
        free_stacks.push_back(stack.sp);
    }
};

template <typename Fn> fibers::fiber start_fiber(fibers::launch policy, Fn fn)
{
    return fibers::fiber(policy, std::allocator_arg, recycled_stack(), fn);
}

void require(bool condition)
{
    if (!condition)
        std::abort();
}

double get_ns_per_op(timer::time_point start, long count)
{
    return std::chrono::duration<double, std::nano>(timer::now() - start).count() /
           static_cast<double>(count);
}

long switch_count;

void switch_back_forever(raw::transfer_t from)
{
    for (long iteration = 1;; iteration++) {
        switch_count = iteration;
        from = raw::jump_fcontext(from.fctx, nullptr);
    }
}

// The routine under Boost.Context's classes, which is its fastest form.
double bench_switch(long count)
{
    raw::fcontext_t partner =
        raw::make_fcontext(recycled_stack::allocate().sp, stack_size, switch_back_forever);
    auto start = timer::now();
    for (long i = 0; i < count; i++)
        partner = raw::jump_fcontext(partner, nullptr).fctx;
    double ns_per_op = get_ns_per_op(start, 2 * count);
    require(switch_count == count);
    return ns_per_op;
}

double bench_yield(long count)
{
    constexpr long total = 20000000;
    long yield_count = 0;
    auto start = timer::now();
    std::vector<fibers::fiber> handles(count);
    for (auto &fiber : handles) {
        fiber = start_fiber(fibers::launch::post, [&yield_count, yields_per_fiber = total / count] {
            for (long i = 0; i < yields_per_fiber; i++)
                boost::this_fiber::yield();
            yield_count += yields_per_fiber;
        });
    }
    for (auto &fiber : handles)
        fiber.join();
    require(yield_count == total);
    return get_ns_per_op(start, total);
}

double bench_spawn(long count)
{
    long sum = 0;
    auto start = timer::now();
    for (long i = 0; i < count; i++)
        start_fiber(fibers::launch::dispatch, [&sum, i] { sum += i; }).join();
    require(sum == count * (count - 1) / 2);
    return get_ns_per_op(start, count);
}

double bench_round_trip(long count)
{
    fibers::unbuffered_channel<long> requests;
    fibers::unbuffered_channel<long> responses;
    auto partner = start_fiber(fibers::launch::post, [&] {
        for (long value; requests.pop(value) == fibers::channel_op_status::success;)
            responses.push(value + 1);
    });
    long value = 0;
    auto start = timer::now();
    for (long i = 0; i < count; i++) {
        requests.push(value);
        value = responses.value_pop();
    }
    double ns_per_op = get_ns_per_op(start, count);
    require(value == count);
    requests.close();
    partner.join();
    return ns_per_op;
}

} // namespace

int main(int argc, char **argv)
{
    require(argc == 4);
    const std::map<std::string, double (*)(long)> workloads = {
        {"switch", bench_switch},         {"switch_bare", bench_switch},
        {"generator", bench_switch},      {"yield", bench_yield},
        {"yield_touching", bench_yield},  {"spawn", bench_spawn},
        {"round_trip", bench_round_trip},
    };
    std::printf("%f\n", workloads.at(argv[1])(std::strtol(argv[2], nullptr, 10)));
    std::fflush(stdout);
    std::_Exit(0); // Boost's own fibers would return stacks to a pool that is already destroyed
}
