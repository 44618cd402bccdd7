"""Compares virtual threads with system threads. Redis runs on a separate core."""

import os
import socket
import subprocess
from pathlib import Path

from tables import format_value, measure_medians, print_header, print_row, raise_descriptor_limit


def find_free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def compare_thread_operations(program_directory: Path, round_count: int) -> None:
    threads, fibers = (str(program_directory / f"bench-{kind}-threads")
                       for kind in ("system", "virtual"))
    one_core = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
    print_header("Operation", "Threads", "Threads, one core", "Virtual threads", "One worker")
    for label, workload, thread_count, fiber_count in (
            ("Spawn and join", "spawn", "20000", "2000000"),
            ("Round trip on a condition variable", "round_trip", "20000", "1000000"),
            ("Uncontended mutex", "mutex", "20000000", "20000000")):
        times = measure_medians(
            [(threads, workload, thread_count), (*one_core, threads, workload, thread_count),
             (fibers, workload, fiber_count), (fibers, workload, fiber_count, "1")], round_count)
        print_row(label, *(format_value(value, "ns") for value in times))
    thread_size, fiber_size = measure_medians(
        [(threads, "park", "10000"), (fibers, "park", "100000")], 1)
    print_row("Memory while parked", format_value(thread_size / 1000, "kB"), "",
              format_value(fiber_size / 1000, "kB"), "")


def compare_hooks(program_directory: Path, round_count: int) -> None:
    compare_thread_operations(program_directory, round_count)
    raise_descriptor_limit()
    cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
    clients = [("taskset", "-c", cores[0], str(program_directory / f"bench-{kind}"))
               for kind in ("threads", "hooks")]
    port = find_free_port()
    command = ["taskset", "-c", cores[-1], "redis-server", "--bind", "127.0.0.1", "--port", port,
               "--save", "", "--tcp-backlog", "4096"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout and any("Ready to accept" in line for line in server.stdout)
            request_times = measure_medians(
                [client + ("redis", "1000", port) for client in clients], round_count)
        finally:
            server.kill()
    call_times = measure_medians(
        [client + ("calls", "100000000") for client in clients], round_count)
    print_header("Workload", "Threads, no hooks", "With hooks")
    print_row("1,000 hiredis clients, CPU per request",
              *(format_value(value, "µs") for value in request_times))
    print_row("libc call outside a fiber", *(format_value(value, "ns") for value in call_times))
