"""Measures weft's servers and its peers' with bench-load. Client and server use separate cores."""

import os
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tables import format_ratio, format_value, print_header, print_row, raise_descriptor_limit

# In the order in which bench-load prints them.
METRICS = CPU, USER, WALL, P99 = ("CPU", "user time", "wall time", "p99 latency")

WEFT_URING, WEFT_EPOLL, BASELINE = "weft, io_uring", "weft, epoll", "Raw io_uring"
PEERS = ("Go", "Tokio")
# Each implementation is a column of the table.
PROGRAMS = {WEFT_URING: "bench-inline", WEFT_EPOLL: "bench-inline", BASELINE: "bench-baseline",
            "Go": "bench-go", "Tokio": "bench-tokio"}


@dataclass(frozen=True)
class Workload:
    """A server and its load. It produces one table row for each of `metrics`."""

    name: str
    title: str
    server: str
    pattern: str
    connection_count: int
    metrics: tuple[str, ...] = (CPU,)
    compared_with: tuple[str, ...] = PEERS
    seconds: float = 1


WORKLOADS = [
    Workload("responder", "responder, 256 connections", "serve_replies", "requests", 256,
             (CPU, USER, P99), (BASELINE, *PEERS), seconds=4),
    Workload("responder", "responder, 8,000 connections", "serve_replies", "requests", 8000,
             compared_with=(BASELINE, *PEERS), seconds=2),
    Workload("http", "HTTP example; Go serves from memory", "serve_http", "requests", 256,
             compared_with=("Go",), seconds=2),
    Workload("http", "HTTP example; Go uses `FileServer`", "serve_files", "requests", 256,
             compared_with=("Go",)),
    Workload("one_connection", "round trip on one connection", "serve_replies", "requests", 1,
             (WALL,), (BASELINE, *PEERS)),
    Workload("bulk", "bulk echo, per MiB", "serve_echo", "stream", 1, (CPU, WALL)),
    Workload("churn", "connect, request and close", "serve_replies", "churn", 32),
    Workload("pipelined", "64 B lines, pipelined 16 deep", "serve_lines", "pipeline", 64),
]


def get_server_command(implementation: str, workload: Workload,
                       program_directory: Path) -> list[str]:
    if implementation in (WEFT_URING, WEFT_EPOLL) and workload.name == "http":
        return [str(program_directory.parent / "examples/http_server"), ".", "127.0.0.1:0"]
    return [str(program_directory / PROGRAMS[implementation]), workload.server, "0", "1"]


def start_load(implementation: str, workload: Workload, program_directory: Path,
               document_root: str, processes: ExitStack) -> "subprocess.Popen[str]":
    """Starts a server and its bench-load, which `processes` will end, and returns the latter."""
    def start_process(core: int, command: list[str]) -> "subprocess.Popen[str]":
        backend = "epoll" if implementation == WEFT_EPOLL else "uring"
        process = processes.enter_context(subprocess.Popen(
            ["taskset", "-c", str(core), *command], cwd=document_root, text=True,
            env=os.environ | {"WEFT_IO": backend}, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        processes.callback(process.kill)
        return process

    cores = sorted(os.sched_getaffinity(0))
    server = start_process(cores[0],
                           get_server_command(implementation, workload, program_directory))
    assert server.stdout
    port = server.stdout.readline().strip().rpartition(":")[2]
    load = start_process(cores[-1], [
        str(program_directory / "bench-load"), workload.pattern, str(workload.connection_count),
        str(workload.seconds), port, str(server.pid)])
    assert load.stdout and load.stdout.readline() == "\n", "bench-load could not connect"
    return load


def run_slice(load: "subprocess.Popen[str]") -> dict[str, float] | None:
    """After the last slice, returns the value of each metric in microseconds."""
    assert load.stdin and load.stdout
    print(file=load.stdin, flush=True)
    line = load.stdout.readline()
    return None if line == "\n" else dict(zip(METRICS, map(float, line.split()), strict=True))


def measure_servers(implementations: list[str], workload: Workload, program_directory: Path,
                    document_root: str) -> dict[str, dict[str, float]]:
    """Runs the workload once on each implementation, one slice of each in turn."""
    results: dict[str, dict[str, float]] = {}
    with ExitStack() as processes:
        loads = {name: start_load(name, workload, program_directory, document_root, processes)
                 for name in implementations}
        while len(results) < len(loads):
            for name, load in loads.items():
                if name not in results and (metrics := run_slice(load)):
                    results[name] = metrics
    return results


def print_metric(title: str, metric: str, samples: dict[str, list[dict[str, float]]]) -> None:
    medians = {implementation: statistics.median(run[metric] for run in runs)
               for implementation, runs in samples.items()}
    best_peer = min(medians[peer] for peer in PEERS if peer in medians)
    print_row(title, metric, *(format_value(medians.get(column), "µs") for column in PROGRAMS),
              format_ratio(best_peer / medians[WEFT_URING]))


def compare_servers(workloads: list[Workload], program_directory: Path, round_count: int) -> None:
    raise_descriptor_limit()
    print_header("Workload", "Metric", *PROGRAMS, "Best peer ÷ weft")
    with tempfile.TemporaryDirectory() as document_root:
        (Path(document_root) / "hello.txt").write_text("Hello, world!")
        time.sleep(2)  # the HTTP example does not cache a recently modified file
        for workload in workloads:
            samples: dict[str, list[dict[str, float]]] = {
                name: [] for name in (WEFT_URING, WEFT_EPOLL, *workload.compared_with)}
            for _ in range(round_count):
                results = measure_servers(list(samples), workload, program_directory, document_root)
                for implementation, runs in samples.items():
                    runs.append(results[implementation])
            for metric in workload.metrics:
                print_metric(workload.title, metric, samples)
