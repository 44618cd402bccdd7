#!/usr/bin/env python3
"""Runs weft's benchmarks interleaved with its peers', and prints tables of medians."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import latency
import servers
from calls import compare_calls
from chart import write_chart
from disk import compare_direct_reads
from fork_join import FIB_TASK_ROWS, compare_fork_join
from hooks import compare_hooks
from rows import Row, compare_with_peers
from scaling import compare_counts
from shared_machine import compare_under_load
from tables import format_ratio, format_value, measure_medians, print_header, print_row

PEERS = ("Boost", "Go", "Tokio")
BOOST, GO, GO_TOKIO = ("Boost",), ("Go",), ("Go", "Tokio")
MILLION = 1_000_000

PEER_ROWS = [
    Row("context switch, bare", "switch_bare", 20 * MILLION, 1, "ns", BOOST, is_charted=True),
    Row("context switch, saving FP modes", "switch", 20 * MILLION, 1, "ns", BOOST, is_charted=True),
    Row("coroutine switch", "generator", 20 * MILLION, 1, "ns", BOOST),
    Row("yield, 10 fibers", "yield", 10, 1, "ns", PEERS, is_charted=True),
    Row("yield, 10 fibers", "yield", 10, 1, "ns", PEERS, "shared_fp_modes", is_charted=True),
    Row("yield, 10,000 fibers", "yield", 10_000, 1, "ns", PEERS, is_charted=True),
    Row("yield and stack access, 10,000 fibers", "yield_touching", 10_000, 1, "ns", PEERS),
    Row("spawn and join", "spawn", 2 * MILLION, 1, "ns", PEERS, is_charted=True),
    Row("spawn and join", "spawn", 2 * MILLION, 2, "ns", GO_TOKIO),
    Row("spawn and join", "spawn", 2 * MILLION, 2, "ns", GO_TOKIO, "migrate"),
    Row("spawn 1,000, then join", "spawn_batch", 1000, 1, "ns", GO_TOKIO),
    Row("spawn 1,000,000, then join", "spawn_batch", MILLION, 2, "ns", GO_TOKIO),
    Row("skynet", "skynet", MILLION, 1, "ms", GO_TOKIO, is_charted=True),
    Row("skynet", "skynet", MILLION, 2, "ms", GO_TOKIO),
    Row("skynet", "skynet", MILLION, 2, "ms", GO_TOKIO, "migrate"),
    Row("skynet, peak memory", "skynet_memory", MILLION, 1, "MiB", GO_TOKIO),
    Row("skynet, peak memory", "skynet_memory", MILLION, 2, "MiB", GO_TOKIO),
    Row("memory per parked fiber", "parked", MILLION, 1, "B", GO, is_charted=True),
    Row("memory per parked handler", "handlers_memory", MILLION, 1, "B", GO, is_growable=True,
        is_charted=True),
    Row("time to start a handler", "handlers_time", MILLION, 1, "ns", GO, is_growable=True,
        is_charted=True),
    Row("channel round trip", "round_trip", MILLION, 1, "ns", PEERS, is_charted=True),
    Row("channel round trip", "round_trip", MILLION, 2, "ns", GO_TOKIO),
    Row("channel round trip", "round_trip", MILLION, 2, "ns", GO_TOKIO, "migrate"),
    Row("4 producers, 4 consumers", "many_to_many", 8 * MILLION, 1, "ns", GO_TOKIO),
    Row("4 producers, 4 consumers", "many_to_many", 8 * MILLION, 2, "ns", GO_TOKIO),
    Row("4 producers, 4 consumers", "many_to_many", 8 * MILLION, 2, "ns", GO_TOKIO, "migrate"),
    Row("100 fibers, one mutex", "mutex", 5 * MILLION, 1, "ns", GO_TOKIO),
    Row("100 fibers, one mutex", "mutex", 5 * MILLION, 2, "ns", GO_TOKIO),
    Row("100 fibers, one mutex", "mutex", 5 * MILLION, 2, "ns", GO_TOKIO, "migrate"),
    Row("100,000 fibers × 10 sleeps, CPU", "sleep", 100_000, 1, "ms", GO_TOKIO, is_charted=True),
    Row("100,000 fibers × 10 sleeps, CPU", "sleep", 100_000, 1, "ms", GO_TOKIO, is_growable=True,
        is_charted=True),
    Row("select over 4 channels", "select", MILLION, 1, "ns", GO, is_charted=True),
    Row("select over 4 channels", "select", MILLION, 2, "ns", GO),
    Row("select over 4 channels", "select", MILLION, 2, "ns", GO, "migrate"),
    Row("scope with a deadline", "deadline", MILLION, 1, "ns", GO, is_charted=True),
    Row("cancel 100,000 children", "cancel_children", 100_000, 1, "ms", GO, is_charted=True),
    Row("cancel 100,000 children", "cancel_children", 100_000, 2, "ms", GO),
    Row("cancel 100,000 children", "cancel_children", 100_000, 2, "ms", GO, "migrate"),
    Row("cached random reads of 64 B", "file_reads", 64, 1, "ns", GO_TOKIO, is_charted=True),
    Row("cached random reads of 4 KiB", "file_reads", 4096, 1, "ns", GO_TOKIO, is_charted=True),
    Row("cached random reads of 4 KiB", "file_reads", 4096, 2, "ns", GO_TOKIO),
    Row("cached random reads of 256 KiB", "file_reads", 256 << 10, 1, "ns", GO_TOKIO),
    Row("cached random writes of 64 B", "file_writes", 64, 1, "ns", GO),
    Row("cached random writes of 4 KiB", "file_writes", 4096, 1, "ns", GO),
]

LOAD_BALANCING_ROWS = [
    Row(title, workload, size, 2, "ms", mode=mode)
    for title, workload, size in [
        ("2 fibers that yield every 10 µs", "yielding", 2),
        ("64 fibers that yield every 10 µs", "yielding", 64),
        ("unbalanced recursive tree", "uneven_tree", 0),
        ("pool of 2 blocked consumers", "pool", 2),
        ("pool of 16 blocked consumers", "pool", 16),
        ("pipeline of 2 stages", "pipeline", 2),
        ("pipeline of 4 stages", "pipeline", 4),
        ("pipeline of 4 stages, spawned in reverse", "pipeline_reversed", 4),
        ("100 calls of `weft_parallel_for`", "parallel_for", 100),
    ]
    for mode in ("", "migrate")
] + [Row("load that becomes unbalanced after startup", "shifting", 16, 2, "ms", mode="migrate")]

GROWABLE_ROWS = [
    Row("call with a stack split", "stack_split", 0, 1, "ns"),
    Row("`strtol` from a 16 B frame", "libc_call", 16, 1, "ns"),
    Row("`strtol` from a 60 kB frame", "libc_call", 60_000, 1, "ns"),
    Row("recursive Fibonacci of 38", "recursion", 38, 1, "ms"),
    Row("quicksort with an indirect comparator", "pointer_calls", MILLION, 1, "ms"),
]

PROGRAM_ROWS = [
    Row(title.format(f"{size:,}"), workload, size, worker_count, "ns")
    for title, workload, sizes in [
        ("ring of {} fibers, per message", "ring", (10, 10_000, MILLION)),
        ("broadcast to {} fibers, per message", "chat", (10, 10_000, MILLION)),
        ("merge sort of {} items, per item", "sort", (100_000, MILLION, 10 * MILLION)),
        ("channel of {} B items, per item", "items", (8, 64, 512, 4096)),
    ]
    for size in sizes
    for worker_count in ((1, 2) if size == sizes[1] else (1,))
] + [
    Row(title.format(f"{size:,}"), workload, size, worker_count, "ns")
    for title, workload, sizes in [
        ("crawl of {} pages, per page", "crawler", (3000, 30_000)),
        ("breadth-first search of {} vertices, per vertex", "graph_search", (200_000, 2 * MILLION)),
        ("aggregation of {} log lines, per line", "log_aggregator", (100_000, MILLION)),
    ]
    for size in sizes
    for worker_count in (1, 2)
]

TRACING_ROWS = [
    Row("spawn and join", "spawn", 200_000, 1, "ns"),
    Row("channel round trip", "round_trip", 200_000, 1, "ns"),
]

# Each column's title, and the suffix of its program's name.
LINKAGES = {"Static library": "inline", "Shared library": "shared",
            "`WEFT_NO_INLINE`": "no-inline", "`weft-cc`": "growable"}
LINKAGE_ROWS = [row for row in PEER_ROWS
                if row.worker_count == 1 and row.unit == "ns" and not row.is_growable] + [
    Row("spawn and join from a non-worker thread", "spawn_from_thread", 100_000, 1, "ns"),
    Row("channel round trip from a non-worker thread", "round_trip_from_thread", 100_000, 1, "ns"),
    Row("TCP round trip between two fibers", "socket_round_trip", 0, 1, "ns"),
    Row("TCP round trip from a non-worker thread", "socket_round_trip_from_thread", 0, 1, "ns"),
    Row("`weft_blocking` of an empty function", "blocking_job", 100_000, 1, "ns"),
] + [row for row in FIB_TASK_ROWS if row.worker_count == 1]


def compare_worker_counts(rows: list[Row], program_directory: Path, round_count: int) -> None:
    print_header("Workload", "1 worker", "2 workers", "Speedup")
    for row in rows:
        commands = [replace(row, worker_count=count).get_weft_command(program_directory)
                    for count in (1, 2)]
        serial_time, parallel_time = measure_medians(commands, round_count)
        print_row(row.get_label(), format_value(serial_time, row.unit),
                  format_value(parallel_time, row.unit), format_ratio(serial_time / parallel_time))


def compare_compilers(rows: list[Row], program_directory: Path, round_count: int) -> None:
    """The last column is a difference for per-call times, and a ratio for whole programs."""
    print_header("Workload", "`cc`", "`weft-cc`", "Change")
    for row in rows:
        commands = [row.get_weft_command(program_directory, linkage)
                    for linkage in ("inline", "growable")]
        fixed_time, growable_time = measure_medians(commands, round_count)
        if row.unit == "ns":
            sign = "+" if growable_time >= fixed_time else "-"
            change = sign + format_value(abs(growable_time - fixed_time), row.unit)
        else:
            change = format_ratio(growable_time / fixed_time)
        print_row(row.get_label(), format_value(fixed_time, row.unit),
                  format_value(growable_time, row.unit), change)


def compare_programs(rows: list[Row], program_directory: Path, round_count: int) -> None:
    columns = ("weft", "`migrate`", "`weft-cc`", "Go")
    print_header("Program", "Workers", *columns)
    for row in rows:
        commands = dict(zip(columns, [
            row.get_weft_command(program_directory),
            replace(row, mode="migrate").get_weft_command(program_directory),
            row.get_weft_command(program_directory, "growable"),
            row.get_command(program_directory / "bench-go")]))
        if row.worker_count == 1:
            del commands["`migrate`"]
        medians = dict(zip(commands, measure_medians(list(commands.values()), round_count)))
        print_row(row.get_label(), row.worker_count,
                  *(format_value(medians.get(column), row.unit) for column in columns))


def compare_tracing(rows: list[Row], program_directory: Path, round_count: int) -> None:
    print_header("Workload", "Tracing off", "Tracing on")
    with tempfile.NamedTemporaryFile() as trace_file:
        for row in rows:
            command = row.get_weft_command(program_directory)
            traced_command = ("env", f"WEFT_TRACE={trace_file.name}") + command
            medians = measure_medians([command, traced_command], round_count)
            print_row(row.get_label(), *(format_value(value, row.unit) for value in medians))


def compare_linkages(rows: list[Row], program_directory: Path, round_count: int) -> None:
    print_header("Workload", *LINKAGES)
    for row in rows:
        commands = [row.get_weft_command(program_directory, linkage)
                    for linkage in LINKAGES.values()]
        medians = measure_medians(commands, round_count)
        print_row(row.get_label(), *(format_value(value, row.unit) for value in medians))


TABLES = [
    (compare_programs, PROGRAM_ROWS),
    (compare_worker_counts, LOAD_BALANCING_ROWS),
    (compare_compilers, GROWABLE_ROWS),
    (compare_tracing, TRACING_ROWS),
    (compare_linkages, LINKAGE_ROWS),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program_directory", type=Path, help="directory of the bench-* programs")
    parser.add_argument("workloads", nargs="*", help="workloads to run; all by default")
    parser.add_argument("--rounds", type=int, default=5, help="runs of each program per row")
    args = parser.parse_intermixed_args()
    known_names = ({row.workload for row in PEER_ROWS}
                   | {row.workload for _, rows in TABLES for row in rows}
                   | {workload.name for workload in servers.WORKLOADS}
                   | set(latency.TABLES)
                   | {"calls", "direct_reads", "fork_join", "hooks", "scaling", "shared_machine"})
    selected_names = set(args.workloads) or known_names
    if args.rounds < 1:
        parser.error(f"--rounds is {args.rounds}, expected at least 1")
    if unknown_names := selected_names - known_names:
        parser.error(f"unknown workloads: {' '.join(sorted(unknown_names))}; "
                     f"expected any of: {' '.join(sorted(known_names))}")

    program_directory = args.program_directory.resolve()
    ratios: dict[Row, float] = {}
    if peer_rows := [row for row in PEER_ROWS if row.workload in selected_names]:
        ratios |= compare_with_peers(peer_rows, PEERS, program_directory, args.rounds)
    if "fork_join" in selected_names:
        ratios |= compare_fork_join(program_directory, args.rounds)
    if ratios:
        write_chart({row.get_label().replace("`", ""): ratio for row, ratio in ratios.items()
                     if row.is_charted}, program_directory / "speed.svg")
    if "shared_machine" in selected_names:
        compare_under_load(PEER_ROWS, program_directory, args.rounds)
    for compare_rows, rows in TABLES:
        if selected_rows := [row for row in rows if row.workload in selected_names]:
            compare_rows(selected_rows, program_directory, args.rounds)
    for name, table in latency.TABLES.items():
        if name in selected_names:
            latency.print_table(table, program_directory, args.rounds)
    if server_workloads := [workload for workload in servers.WORKLOADS
                            if workload.name in selected_names]:
        servers.compare_servers(server_workloads, program_directory, args.rounds)
    if "direct_reads" in selected_names:
        compare_direct_reads(program_directory, args.rounds)
    if "hooks" in selected_names:
        compare_hooks(program_directory, args.rounds)
    if "scaling" in selected_names:
        compare_counts(program_directory, args.rounds)
    if "calls" in selected_names:
        compare_calls(program_directory, args.rounds)


if __name__ == "__main__":
    main()
