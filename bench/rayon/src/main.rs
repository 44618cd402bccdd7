//! The Rayon benchmarks: `bench-rayon WORKLOAD SIZE WORKERS` prints one measurement.
//!
//! Both workloads use `rayon::join`, which keeps its job on the stack, whereas a scope allocates.

use std::time::Instant;

fn compute_fib(input: u64) -> u64 {
    if input < 2 {
        return input;
    }
    // The first closure is called directly, and the second one can be stolen.
    let (right, left) = rayon::join(move || compute_fib(input - 2), move || compute_fib(input - 1));
    left + right
}

fn compute_expected_fib(input: u64) -> u64 {
    (0..input).fold((0, 1), |(current, next), _| (next, current + next)).0
}

const MAX_BOARD_SIZE: usize = 14;

/// A square board with a queen in each of its first `queen_count` rows.
#[derive(Clone, Copy, Default)]
struct Chessboard {
    size: u8,
    queen_count: u8,
    columns: [u8; MAX_BOARD_SIZE],
}

impl Chessboard {
    /// Returns true if no queen attacks `column` of the first empty row.
    fn is_valid_placement(&self, column: u8) -> bool {
        self.columns[..self.queen_count as usize].iter().enumerate().all(|(row, &queen_column)| {
            let offset = queen_column as i32 - column as i32;
            let distance = self.queen_count as i32 - row as i32;
            offset != 0 && offset != distance && offset != -distance
        })
    }

    fn place_queen(mut self, column: u8) -> Self {
        self.columns[self.queen_count as usize] = column;
        self.queen_count += 1;
        self
    }
}

/// Counts the solutions whose next queen is in `first_column` or a later one. Each valid placement
/// forks.
fn count_solutions(board: &Chessboard, first_column: u8) -> u64 {
    if board.queen_count == board.size {
        return 1;
    }
    let Some(column) = (first_column..board.size).find(|&column| board.is_valid_placement(column))
    else {
        return 0;
    };
    let (sibling_count, child_count) = rayon::join(
        move || count_solutions(board, column + 1),
        move || count_solutions(&board.place_queen(column), 0),
    );
    child_count + sibling_count
}

/// Solves N queens by an algorithm that is independent of the measured one. `left` and `right` are
/// the columns of the next row that are attacked along each diagonal.
fn count_solutions_by_masks(free_columns: u32, left: u32, right: u32) -> u64 {
    let mut count = (free_columns == 0) as u64;
    let mut valid = free_columns & !(left | right);
    while valid != 0 {
        let bit = 1 << valid.trailing_zeros();
        count +=
            count_solutions_by_masks(free_columns ^ bit, (left | bit) << 1, (right | bit) >> 1);
        valid ^= bit;
    }
    count
}

fn time_and_check(expected: u64, compute: impl FnOnce() -> u64) -> f64 {
    let start = Instant::now();
    let result = compute();
    let elapsed_ms = start.elapsed().as_secs_f64() * 1e3;
    assert_eq!(result, expected);
    elapsed_ms
}

fn run_workload(workload: &str, size: u8) -> f64 {
    match workload {
        "fib_tasks" => {
            time_and_check(compute_expected_fib(size.into()), || compute_fib(size.into()))
        }
        "queens_tasks" => {
            assert!(size as usize <= MAX_BOARD_SIZE);
            let expected = count_solutions_by_masks((1 << size) - 1, 0, 0);
            time_and_check(expected, || {
                count_solutions(&Chessboard { size, ..Default::default() }, 0)
            })
        }
        other => panic!("no workload named {other}"),
    }
}

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let workers: usize = args[3].parse().unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(workers).build().unwrap();
    println!("{}", pool.install(|| run_workload(&args[1], args[2].parse().unwrap())));
}
