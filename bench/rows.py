"""Describes a workload as a table row, and compares weft with its peers on such rows."""

from dataclasses import dataclass, replace
from pathlib import Path

from tables import Command, format_ratio, format_value, measure_medians, print_header, print_row

SERIAL_COLUMN = "Serial ÷ workers"


@dataclass(frozen=True)
class Row:
    """A table row: one workload with its parameters."""

    title: str
    workload: str
    size: int
    worker_count: int
    unit: str
    peers: tuple[str, ...] = ()
    mode: str = ""
    is_growable: bool = False
    is_charted: bool = False
    serial_workload: str = ""  # the same computation without concurrency

    def get_command(self, program: Path) -> Command:
        return (str(program), self.workload, str(self.size), str(self.worker_count))

    def get_weft_command(self, program_directory: Path, linkage: str = "inline") -> Command:
        linkage = "growable" if self.is_growable else linkage
        return self.get_command(program_directory / f"bench-{linkage}") + (self.mode,)

    def get_label(self) -> str:
        title = f"{self.title}, growable" if self.is_growable else self.title
        return f"{title}, `{self.mode}`" if self.mode else title


def compare_with_peers(rows: list[Row], peers: tuple[str, ...], program_directory: Path,
                       round_count: int, heading: str = "Workload") -> dict[Row, float]:
    """Prints a column for each of `peers`, and returns each row's best peer ÷ weft."""
    has_serial_column = any(row.serial_workload for row in rows)
    columns = ("weft", *peers, *([SERIAL_COLUMN] if has_serial_column else []))
    print_header(heading, "Workers", *columns, "Best peer ÷ weft")
    ratios = {}
    for row in rows:
        commands = {"weft": row.get_weft_command(program_directory)} | {
            peer: row.get_command(program_directory / f"bench-{peer.lower()}")
            for peer in row.peers}
        if row.serial_workload:
            serial_row = replace(row, workload=row.serial_workload, worker_count=1)
            commands[SERIAL_COLUMN] = serial_row.get_weft_command(program_directory)
        medians = dict(zip(commands, measure_medians(list(commands.values()), round_count)))
        if row.serial_workload:
            medians[SERIAL_COLUMN] /= row.worker_count
        ratios[row] = min(medians[peer] for peer in row.peers) / medians["weft"]
        print_row(row.get_label(), row.worker_count,
                  *(format_value(medians.get(column), row.unit) for column in columns),
                  format_ratio(ratios[row]))
    return ratios
