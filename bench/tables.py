"""Runs benchmark commands and prints their results as Markdown tables."""

import resource
import statistics
import subprocess

Command = tuple[str, ...]


def measure_medians(commands: list[Command], round_count: int) -> list[float]:
    """Runs the commands interleaved, `round_count` times each, and returns each one's median."""
    samples: list[list[float]] = [[] for _ in commands]
    for _ in range(round_count):
        for command, command_samples in zip(commands, samples):
            command_samples.append(float(subprocess.check_output(command, timeout=120)))
    return [statistics.median(command_samples) for command_samples in samples]


def raise_descriptor_limit() -> None:
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))


def format_value(value: float | None, unit: str = "") -> str:
    """Returns an empty cell for None, which means that the value was not measured."""
    if value is None:
        return ""
    decimal_places = 2 if value < 9.995 else 1 if value < 99.95 else 0
    return f"{value:,.{decimal_places}f} {unit}".rstrip()


def format_ratio(ratio: float) -> str:
    return f"{ratio:.2f}×"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
