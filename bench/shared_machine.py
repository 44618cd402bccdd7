"""Compares weft with Go on two workers, while two busy loops compete for the same two cores."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from rows import Row, compare_with_peers

CORE_COUNT = 2
PEERS = ("Go",)
MEMORY_UNITS = ("B", "MiB")

# Exits once it is orphaned, because a signal can end the parent without running its cleanup.
BUSY_LOOP = """
import os, sys
while os.getppid() == int(sys.argv[1]):
    sum(range(1_000_000))
"""


@contextmanager
def run_busy_loops() -> Iterator[None]:
    """Restricts the loops, and the processes that the block starts, to CORE_COUNT cores."""
    with ExitStack() as cleanup:
        cores = os.sched_getaffinity(0)
        cleanup.callback(os.sched_setaffinity, 0, cores)
        os.sched_setaffinity(0, sorted(cores)[:CORE_COUNT])
        for _ in range(CORE_COUNT):
            process = cleanup.enter_context(
                subprocess.Popen([sys.executable, "-c", BUSY_LOOP, str(os.getpid())]))
            cleanup.callback(process.kill)
        yield


def compare_under_load(rows: list[Row], program_directory: Path, round_count: int) -> None:
    """Runs those of `rows` that measure time on two workers and have Go as a peer."""
    selected_rows = [replace(row, peers=PEERS) for row in rows
                     if row.worker_count == CORE_COUNT and "Go" in row.peers
                     and row.unit not in MEMORY_UNITS]
    with run_busy_loops():
        compare_with_peers(selected_rows, PEERS, program_directory, round_count,
                           heading=f"Workload, beside {CORE_COUNT} busy processes")
