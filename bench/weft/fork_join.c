/* Fork-join recursion without a serial cutoff. */
#include "fork_join.h"

#include "bench.h"

static void *compute_fib_with_tasks(void *arg)
{
    long input = (long)arg;
    if (input < 2)
        return arg;
    weft_task left;
    weft_task_spawn(&left, compute_fib_with_tasks, to_pointer(input - 1));
    long right = (long)compute_fib_with_tasks(to_pointer(input - 2));
    return to_pointer((long)weft_task_join(&left) + right);
}

static void *compute_fib_with_fibers(void *arg)
{
    long input = (long)arg;
    if (input < 2)
        return arg;
    weft_fiber *left;
    weft_fiber *right;
    REQUIRE(weft_spawn(&left, compute_fib_with_fibers, to_pointer(input - 1)) == 0);
    REQUIRE(weft_spawn(&right, compute_fib_with_fibers, to_pointer(input - 2)) == 0);
    void *left_result;
    void *right_result;
    REQUIRE(weft_join(left, &left_result) == 0 && weft_join(right, &right_result) == 0);
    return to_pointer((long)left_result + (long)right_result);
}

static double time_fib(weft_fn compute_fib, long input)
{
    int64_t start = weft_now();
    long result = (long)compute_fib(to_pointer(input));
    double elapsed_ms = get_elapsed_ms(start);
    REQUIRE(result == compute_expected_fib(input));
    return elapsed_ms;
}

static double bench_fib_tasks(long input)
{
    return time_fib(compute_fib_with_tasks, input);
}

static double bench_fib_fibers(long input)
{
    return time_fib(compute_fib_with_fibers, input);
}

static void *count_solutions_with_tasks(void *arg)
{
    const chessboard *board = arg;
    if (board->queen_count == board->size)
        return to_pointer(1);
    chessboard children[MAX_BOARD_SIZE];
    weft_task tasks[MAX_BOARD_SIZE];
    int task_count = 0;
    for (int column = 0; column < board->size; column++) {
        if (is_valid_placement(board, column)) {
            children[task_count] = place_queen(board, column);
            weft_task_spawn(&tasks[task_count], count_solutions_with_tasks, &children[task_count]);
            task_count++;
        }
    }
    long solution_count = 0;
    while (task_count > 0)
        solution_count += (long)weft_task_join(&tasks[--task_count]);
    return to_pointer(solution_count);
}

static void *count_solutions_serially(void *arg)
{
    const chessboard *board = arg;
    if (board->queen_count == board->size)
        return to_pointer(1);
    long solution_count = 0;
    for (int column = 0; column < board->size; column++) {
        if (is_valid_placement(board, column)) {
            chessboard child = place_queen(board, column);
            solution_count += (long)count_solutions_serially(&child);
        }
    }
    return to_pointer(solution_count);
}

static double time_queens(weft_fn count_solutions, long board_size)
{
    REQUIRE(board_size >= 0 && board_size <= MAX_BOARD_SIZE);
    int64_t start = weft_now();
    long solution_count = (long)count_solutions(&(chessboard){.size = (unsigned char)board_size});
    double elapsed_ms = get_elapsed_ms(start);
    REQUIRE(solution_count == count_expected_solutions(board_size));
    return elapsed_ms;
}

static double bench_queens_tasks(long board_size)
{
    return time_queens(count_solutions_with_tasks, board_size);
}

static double bench_queens_serial(long board_size)
{
    return time_queens(count_solutions_serially, board_size);
}

const workload fork_join_workloads[] = {
    {"fib_tasks", bench_fib_tasks},
    {"fib_fibers", bench_fib_fibers},
    {"queens_tasks", bench_queens_tasks},
    {"queens_serial", bench_queens_serial},
    {nullptr, nullptr},
};
