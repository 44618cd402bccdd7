"""Compares weft's tasks with Rayon and oneTBB, and its fibers with Go, on fork-join recursion."""

from pathlib import Path

from rows import Row, compare_with_peers

TASK_PEERS, FIBER_PEERS = ("Rayon", "oneTBB"), ("Go",)
TASK_FIB_INPUT, BOARD_SIZE = 35, 12
FIBER_FIB_INPUT = 28  # Go takes seconds per run for larger inputs

FIB_TASK_ROWS = [
    Row(f"fib({TASK_FIB_INPUT}), one task per call", "fib_tasks", TASK_FIB_INPUT, worker_count,
        "ms", TASK_PEERS, is_charted=worker_count == 1)
    for worker_count in (1, 2)
]

ROWS = FIB_TASK_ROWS + [
    Row(f"{BOARD_SIZE} queens, one task per placement", "queens_tasks", BOARD_SIZE, worker_count,
        "ms", TASK_PEERS, serial_workload="queens_serial")
    for worker_count in (1, 2)
] + [
    Row(f"fib({FIBER_FIB_INPUT}), two fibers per call", "fib_fibers", FIBER_FIB_INPUT, worker_count,
        "ms", FIBER_PEERS, mode)
    for worker_count, mode in ((1, ""), (2, ""), (2, "migrate"))
]


def compare_fork_join(program_directory: Path, round_count: int) -> dict[Row, float]:
    return compare_with_peers(ROWS, TASK_PEERS + FIBER_PEERS, program_directory, round_count)
