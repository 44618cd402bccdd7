"""Measures wake delays, and the cost of the monitor and of the metrics."""

from dataclasses import dataclass
from pathlib import Path

from tables import Command, format_value, measure_medians, print_header, print_row


@dataclass(frozen=True)
class Run:
    """One program's arguments. With `has_spares`, weft runs with `migrate` and spare workers."""

    workload: str
    size: int
    worker_count: int = 2
    has_spares: bool = False
    program: str = "bench-inline"

    def get_command(self, program_directory: Path) -> Command:
        command = (str(program_directory / self.program), self.workload, str(self.size))
        if self.has_spares:
            return ("env", f"WEFT_WORKERS={self.worker_count}", *command, "0", "migrate")
        return (*command, str(self.worker_count))


@dataclass(frozen=True)
class Table:
    """Each row is a title, a unit, and a run for each column after the first."""

    columns: tuple[str, ...]
    rows: list[tuple[str, str, list[Run]]]


TABLES = {
    "wake_delay": Table(
        ("p99 wake delay, 2 workers", "weft, `migrate`", "Go"),
        [(title, "µs", [Run(workload, 40, has_spares=True), Run(workload, 40, program="bench-go")])
         for title, workload in (("Beside blocking system calls", "delay_beside_blocking"),
                                 ("Beside computing fibers", "delay_beside_computing"))]),
    "priorities": Table(
        ("p99 wake delay beside 10,000 low-priority fibers", "1 worker", "2 workers"),
        [(f"At {priority} priority", "µs",
          [Run(f"delay_at_{priority}_priority", 10_000, worker_count) for worker_count in (1, 2)])
         for priority in ("high", "low")]),
    "monitor": Table(
        ("The monitor thread", "Idle process", "2 busy workers"),
        [(title, unit, [Run(workload, busy_count, has_spares=True) for busy_count in (0, 2)])
         for title, unit, workload in (("Share of a core", "%", "monitor_cpu"),
                                       ("Wake-ups a second", "", "monitor_wakeups"))]),
    "scrape": Table(
        ("Reading every metric", "10 fibers", "1,000,000 fibers"),
        [(title, "µs",
          [Run("scrape", fiber_count, has_spares=has_spares) for fiber_count in (10, 1_000_000)])
         for title, has_spares in (("2 workers", False), ("2 workers and 256 spare", True))]),
}


def print_table(table: Table, program_directory: Path, round_count: int) -> None:
    print_header(*table.columns)
    for title, unit, runs in table.rows:
        medians = measure_medians([run.get_command(program_directory) for run in runs], round_count)
        print_row(title, *(format_value(median, unit) for median in medians))
