// The oneTBB benchmarks: bench-onetbb WORKLOAD SIZE WORKERS prints one measurement.
#include "../weft/fork_join.h"
#include "../weft/require.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace
{

// parallel_invoke keeps its tasks on the stack, whereas task_group allocates them. Without the
// `context` argument, each call would construct and register a context of its own.
long compute_fib(long input, tbb::task_group_context &context)
{
    if (input < 2)
        return input;
    long left = 0;
    long right = 0;
    tbb::parallel_invoke([&] { left = compute_fib(input - 1, context); },
                         [&] { right = compute_fib(input - 2, context); }, context);
    return left + right;
}

// Counts the solutions whose next queen is in `column` or a later one. Each valid placement forks.
long count_solutions(const chessboard &board, int column, tbb::task_group_context &context)
{
    if (board.queen_count == board.size)
        return 1;
    while (column < board.size && !is_valid_placement(&board, column))
        column++;
    if (column == board.size)
        return 0;
    long child_count = 0;
    long sibling_count = 0;
    tbb::parallel_invoke(
        [&] { child_count = count_solutions(place_queen(&board, column), 0, context); },
        [&] { sibling_count = count_solutions(board, column + 1, context); }, context);
    return child_count + sibling_count;
}

double time_and_check(long expected, auto compute)
{
    tbb::task_group_context context;
    auto start = std::chrono::steady_clock::now();
    long result = compute(context);
    std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
    REQUIRE(result == expected);
    return elapsed.count();
}

double run_workload(std::string_view name, long size)
{
    if (name == "fib_tasks")
        return time_and_check(compute_expected_fib(size),
                              [&](auto &context) { return compute_fib(size, context); });
    REQUIRE(name == "queens_tasks" && size >= 0 && size <= MAX_BOARD_SIZE);
    chessboard board{.size = static_cast<unsigned char>(size), .queen_count = 0, .columns = {}};
    return time_and_check(count_expected_solutions(size),
                          [&](auto &context) { return count_solutions(board, 0, context); });
}

} // namespace

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    long size = std::strtol(argv[2], nullptr, 10);
    auto worker_count = std::strtoul(argv[3], nullptr, 10);
    tbb::global_control thread_limit(tbb::global_control::max_allowed_parallelism, worker_count);
    tbb::task_arena arena(static_cast<int>(worker_count));
    std::printf("%f\n", arena.execute([&] { return run_workload(argv[1], size); }));
}
