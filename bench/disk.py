"""Measures random O_DIRECT reads of 4 KiB at a depth of 128, beside fio and Go."""

import json
import os
import resource
import statistics
import struct
import subprocess
import tempfile
from pathlib import Path

from tables import Command, format_value, print_header, print_row

BLOCK_SIZE = 4096
BLOCK_COUNT = 16384
READ_COUNT = 128_000

FIO_COMMAND = ("fio", "--name=reads", "--filename=blocks", "--readonly", "--rw=randread",
               "--direct=1", f"--bs={BLOCK_SIZE}", "--ioengine=io_uring", "--iodepth=128",
               "--iodepth_batch_submit=128", "--iodepth_batch_complete_max=128", "--norandommap",
               f"--io_size={READ_COUNT * BLOCK_SIZE}", "--gtod_reduce=1", "--output-format=json")


def create_block_file(path: Path) -> None:
    with path.open("wb") as file:
        for index in range(BLOCK_COUNT):
            file.write(struct.pack("l", index).ljust(BLOCK_SIZE, b"\0"))
        file.flush()
        os.fsync(file.fileno())


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_reads(command: Command, directory: str) -> tuple[float, float]:
    """Returns the wall time and CPU time per read, in microseconds. fio's exclude its startup."""
    start_cpu_seconds = get_child_cpu_seconds()
    output = subprocess.check_output(command, cwd=directory, timeout=120)
    if command != FIO_COMMAND:
        return float(output) / 1e3, (get_child_cpu_seconds() - start_cpu_seconds) * 1e6 / READ_COUNT
    job = json.loads(output)["jobs"][0]
    wall_time = 1e6 / job["read"]["iops"]
    return wall_time, wall_time * (job["usr_cpu"] + job["sys_cpu"]) / 100


def compare_direct_reads(program_directory: Path, round_count: int) -> None:
    def get_command(name: str, worker_count: int) -> Command:
        return (str(program_directory / name), "direct_reads", str(READ_COUNT), str(worker_count))

    commands = {
        "weft, io_uring": ("env", "WEFT_IO=uring", *get_command("bench-inline", 1)),
        "weft, thread pool": ("env", "WEFT_IO=epoll", *get_command("bench-inline", 1)),
        "fio": FIO_COMMAND,
        "Go, 1 processor": get_command("bench-go", 1),
        "Go, 2 processors": get_command("bench-go", 2),
    }
    samples: dict[str, list[tuple[float, float]]] = {name: [] for name in commands}
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        create_block_file(Path(directory) / "blocks")
        for _ in range(round_count):
            for name, command in commands.items():
                samples[name].append(measure_reads(command, directory))
    print_header("Per read", *commands)
    for index, metric in enumerate(("Wall time", "CPU")):
        print_row(metric, *(format_value(statistics.median(run[index] for run in runs), "µs")
                            for runs in samples.values()))
