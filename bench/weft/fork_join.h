/* The parts of the fork-join workloads that weft's program and oneTBB's share, in C and C++. */
#ifndef FORK_JOIN_H
#define FORK_JOIN_H

static inline long compute_expected_fib(long input)
{
    long current = 0;
    for (long next = 1; input > 0; input--) {
        long sum = current + next;
        current = next;
        next = sum;
    }
    return current;
}

static constexpr int MAX_BOARD_SIZE = 14;

/* A square board with a queen in each of its first `queen_count` rows. */
typedef struct {
    unsigned char size, queen_count, columns[MAX_BOARD_SIZE];
} chessboard;

/* Returns true if no queen attacks `column` of the first empty row. */
static inline bool is_valid_placement(const chessboard *board, int column)
{
    for (int row = 0; row < board->queen_count; row++) {
        int offset = board->columns[row] - column;
        int distance = board->queen_count - row;
        if (offset == 0 || offset == distance || offset == -distance)
            return false;
    }
    return true;
}

static inline chessboard place_queen(const chessboard *board, int column)
{
    chessboard result = *board;
    result.columns[result.queen_count++] = (unsigned char)column;
    return result;
}

/* `left` and `right` are the columns of the next row that are attacked along each diagonal. */
static inline long count_solutions_by_masks(unsigned free_columns, unsigned left, unsigned right)
{
    long count = free_columns == 0;
    for (unsigned valid = free_columns & ~(left | right); valid; valid &= valid - 1) {
        unsigned bit = valid & -valid;
        count +=
            count_solutions_by_masks(free_columns ^ bit, (left | bit) << 1, (right | bit) >> 1);
    }
    return count;
}

/* Solves N queens by an algorithm that is independent of the measured one. */
static inline long count_expected_solutions(long board_size)
{
    return count_solutions_by_masks((1U << board_size) - 1, 0, 0);
}

#endif
