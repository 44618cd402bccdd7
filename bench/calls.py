"""Prints the cost of every public call, from bench-calls-* and the equivalent Go benchmarks."""

import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from tables import format_value, print_header, print_row

# Each column's program, its kind of caller, and its number of sleeping background fibers.
COLUMNS = {
    "Fiber": ("bench-calls-static", "fiber", "10"),
    "10,000 fibers": ("bench-calls-static", "fiber", "10000"),
    "1,000,000 fibers": ("bench-calls-static", "fiber", "1000000"),
    "Two workers": ("bench-calls-static", "workers", "10"),
    "Shared library": ("bench-calls-shared", "fiber", "10"),
    "Non-worker thread": ("bench-calls-static", "thread", "10"),
    "Non-worker thread, shared library, 1,000,000 fibers":
        ("bench-calls-shared", "thread", "1000000"),
    "Go": ("bench-go", "calls", "10"),
}


def format_label(description: str) -> str:
    """Formats "CALL CALL...[: NOTE]" with each call as Markdown code."""
    names, _, note = description.partition(":")
    return " ".join(f"`{name}`" for name in names.split()) + (f":{note}" if note else "")


def create_certificate(directory: str) -> None:
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                   "-subj /CN=localhost -addext subjectAltName=DNS:localhost "
                   "-keyout key.pem -out cert.pem".split(),
                   cwd=directory, check=True, capture_output=True)


def compare_calls(program_directory: Path, round_count: int) -> None:
    labels: dict[str, str] = {}
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as data_directory:
        create_certificate(data_directory)
        for _ in range(round_count):
            for column, (program, *arguments) in COLUMNS.items():
                output = subprocess.check_output(
                    [str(program_directory / program), *arguments, data_directory],
                    text=True, timeout=300)
                for line in output.splitlines():
                    name, description, nanoseconds = line.split("\t")
                    labels.setdefault(name, format_label(description))
                    samples[name, column].append(float(nanoseconds))
    medians = {key: statistics.median(values) for key, values in samples.items()}
    print_header("Calls, ns per iteration", *COLUMNS)
    for name, label in labels.items():
        print_row(label, *(format_value(medians.get((name, column))) for column in COLUMNS))
