"""Measures how CPU time grows with the count that each operation takes, on one worker."""

from pathlib import Path

from tables import format_ratio, format_value, measure_medians, print_header, print_row

COUNTS = (1_000, 10_000)

TITLES = {
    "mutex": "n waiters take a mutex",
    "cond": "n signals and broadcasts, n cancelled waiters",
    "rwlock": "unlock a rwlock, n cancelled readers",
    "semaphore": "n posts, n cancelled waiters",
    "event": "n sets of an event, n cancelled waiters",
    "wait_group": "a wait group empties n times, n cancelled waiters",
    "barrier": "barrier of n parties",
    "failing_once": "n callers of a once whose function throws",
    "channel": "n sends, n cancelled receivers",
    "exit_waiters": "n waiters for one fiber's exit",
    "handle_readers": "n writes to a pipe, n readers",
    "poll_repeated": "a poll of n entries for one descriptor",
    "select_distinct": "10 selects of n cases, one for each channel",
    "select_paired": "10 selects of n cases, two for each channel",
    "select_identical": "10 selects of n cases on one channel",
    "extend_deadline": "n later deadlines, n children",
    "shorten_deadline": "n earlier deadlines, n children",
    "child_chain": "cancel a chain of n child scopes",
    "join_chain": "cancel a chain of n joins",
    "nested_cancel": "cancel each of n nested scopes",
    "nested_timeout": "expire each of n nested scopes",
    "nested_deadlines": "two earlier deadlines for each of n nested scopes",
    "nested_throw": "throw past n nested scopes",
    "cleanup_chain": "throw past n cleanup handlers",
}


def compare_counts(program_directory: Path, round_count: int) -> None:
    """The growth is 10 for linear cost, 13.3 for n log n, and 100 for quadratic cost."""
    program = str(program_directory / "bench-inline")
    print_header("Workload", *(f"n = {count:,}" for count in COUNTS), "Growth")
    for name, title in TITLES.items():
        small_time, large_time = measure_medians(
            [(program, f"scaling_{name}", str(count), "1") for count in COUNTS], round_count)
        print_row(title, format_value(small_time, "ms"), format_value(large_time, "ms"),
                  format_ratio(large_time / small_time))
