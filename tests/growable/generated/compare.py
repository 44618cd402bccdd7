#!/usr/bin/env python3
"""Builds generated programs with weft-cc and with the compiler that it wraps, and compares what
they print. The seed decides the program, its optimisation level and its other flags."""

import argparse
import itertools
import os
import random
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generator import FUNCTION_COUNT, generate_sources

DIRECTORY = Path(__file__).resolve().parent
ROOT = DIRECTORY.parents[2]
OPTIMISATION_LEVELS = ["-O0", "-O1", "-O2", "-O3", "-Os", "-Oz", "-Og"]
OPTIONAL_FLAGS = [
    "-fno-omit-frame-pointer",
    "-fPIC",
    "-g",
    "-fexceptions",
    "-ffunction-sections",
    "-fstack-protector-strong",
    "-fstack-clash-protection",
]
CPU_FLAGS = {
    "x86_64": ["-march=native", "-mstackrealign"],
    "aarch64": ["-march=armv8.2-a+sve"],
    "riscv64": ["-march=rv64gc_zba_zbb"],
}


def run_command(command, directory, **environment):
    result = subprocess.run(
        command,
        cwd=directory,
        env=os.environ | environment,
        text=True,
        capture_output=True,
        timeout=300,
    )
    if result.returncode:
        raise RuntimeError(
            f"status {result.returncode} from {shlex.join(map(str, command))}\n"
            f"{result.stderr[-2000:]}"
        )
    return result.stdout


class Toolchain:
    def __init__(self, weft_cc, compiler, emulator, directory):
        self.weft_cc = weft_cc
        self.compiler = shlex.split(compiler)
        self.emulator = shlex.split(emulator)
        self.is_clang = "clang" in self.compiler[0]
        self.cpu = run_command(self.compiler + ["-dumpmachine"], directory).split("-")[0]
        self.directory = directory
        driver = self.compiler + ["-std=gnu23", "-O2", "-c", DIRECTORY / "driver.c"]
        run_command(driver + ["-o", "non-split-driver.o"], directory)
        run_command(
            driver
            + ["-DWEFT_GROWABLE", f"-I{ROOT}/include", f"-I{ROOT}/src", "-o", "growable-driver.o"],
            directory,
        )

    def check_seed(self, seed):
        rng = random.Random(seed)
        level = OPTIMISATION_LEVELS[seed % len(OPTIMISATION_LEVELS)]
        flags = ["-std=gnu23", "-w", "-Wno-psabi", f"-I{DIRECTORY}", level]
        flags += [flag for flag in OPTIONAL_FLAGS + CPU_FLAGS[self.cpu] if rng.random() < 0.3]
        if self.is_clang and self.cpu == "x86_64" and "-fstack-clash-protection" in flags:
            flags.append("-mstack-probe-size=65536")  # as weft's targets do; see docs/building.md
        # Without AVX, clang's callers and variadic callees disagree about 32-byte vectors.
        has_wide_vectors = not self.is_clang or self.cpu != "x86_64" or "-march=native" in flags
        sources = []
        for index, text in enumerate(
            generate_sources(seed, self.cpu, self.is_clang, has_wide_vectors)
        ):
            sources.append(f"part{index}.c")
            (self.directory / sources[-1]).write_text(text)
        (self.directory / "flags").write_text(shlex.join(flags))
        non_split_object = sources[-1].replace(".c", ".o")

        run_command(self.compiler + flags + ["-c", sources[-1]], self.directory)
        inputs = flags + sources[:-1] + [non_split_object]
        run_command(
            self.compiler + inputs + ["non-split-driver.o", "-o", "non-split"], self.directory
        )
        expected = run_command(self.emulator + ["./non-split"], self.directory)
        run_command(
            [self.weft_cc] + inputs + ["growable-driver.o", "-o", "growable", "-Wl,-z,now"],
            self.directory,
            WEFT_CC=" ".join(self.compiler),
        )
        actual = run_command(self.emulator + ["./growable"], self.directory, WEFT_TORTURE="1")
        if actual != expected or expected.count("\n") < FUNCTION_COUNT:
            raise RuntimeError("the outputs differ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weft_cc", type=lambda path: Path(path).absolute())
    parser.add_argument("compiler", help="the real compiler, with any flags")
    parser.add_argument("--emulator", default="")
    parser.add_argument("--seed", type=int, default=1, help="the first seed")
    parser.add_argument(
        "--count", type=int, default=len(OPTIMISATION_LEVELS), help="the number of seeds"
    )
    parser.add_argument("--seconds", type=float, help="run for this long instead")
    arguments = parser.parse_args()

    directory = Path(tempfile.mkdtemp(prefix="weft-generated-"))
    toolchain = Toolchain(arguments.weft_cc, arguments.compiler, arguments.emulator, directory)
    start = time.monotonic()
    for count in itertools.count(1):
        seed = arguments.seed + count - 1
        try:
            toolchain.check_seed(seed)
        except RuntimeError as error:
            sys.exit(f"seed {seed} failed, and its files are in {directory}: {error}")
        if (
            time.monotonic() - start > arguments.seconds
            if arguments.seconds
            else count == arguments.count
        ):
            break
    shutil.rmtree(directory)
    print(f"{count} programs of {FUNCTION_COUNT} functions match, from seed {arguments.seed}")


if __name__ == "__main__":
    main()
