"""Shared by the tests of the debugging tools. Each is run as SCRIPT BUILD_DIRECTORY [TEST...]."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD_DIRECTORY = Path(sys.argv.pop(1)).resolve()
ROOT = Path(__file__).resolve().parents[2]
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
WORK_DIRECTORY = Path(TEMPORARY_DIRECTORY.name)
BUGS_EXAMPLE = BUILD_DIRECTORY / "examples/bugs"
DEBUGGEE_SOURCE = ROOT / "tests/debug/debuggee.c"

COMPILE_COMMANDS = {
    "gcc": ["gcc", "-O2"],
    "unoptimised": ["gcc", "-O0"],
    "clang": ["clang-22", "-O2"],
    "growable": [BUILD_DIRECTORY / "bin/weft-cc", "-O2"],
    "frame_pointers": ["gcc", "-O2", "-fno-omit-frame-pointer"],
    "hooks": ["gcc", "-O2", "-u", "weft_hooks", BUILD_DIRECTORY / "libweft-hooks.a"],
}
UNWIND_VARIANTS = ("gcc", "unoptimised", "clang", "growable", "hooks")


def find_line_number(text):
    lines = DEBUGGEE_SOURCE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


SPAWN_LINE = find_line_number("the spawn site")

# What both a dump and gdb must print for the wait_subjects scenario.
WAIT_SUBJECT_PATTERNS = (
    r'"locker" waits for mutex 0x\w+, held by a non-worker thread[;\n]',
    r'"joiner" waits to join fiber \d+ "sleeper"[;\n]',
    r'"sleeper" waits in a sleep[;\n]',
    rf"spawned [^\n]*debuggee.c:{find_line_number('on a user stack')}\b",
)

# What follows the status of the fiber that has called spawn_tasks.
PENDING_TASKS_PATTERN = (r'"main" is running[^\n]*\n'
                         r"  pending task run_newest_task \(\S*debuggee.c:\d+\)\n"
                         r"(  pending task run_older_task \(\S*debuggee.c:\d+\)\n){2}"
                         r"  and 2 older pending tasks\n")


def build_debuggee(variant="gcc"):
    """Compiles debuggee.c, once for each `variant`, and returns the executable's path."""
    program = WORK_DIRECTORY / variant
    if not program.exists():
        support = ROOT / "tests/support"
        subprocess.run([*COMPILE_COMMANDS[variant], "-std=gnu23", "-g", "-D_GNU_SOURCE",
                        "-DHARNESS_WITHOUT_MAIN", f"-I{ROOT}/include", f"-I{support}",
                        DEBUGGEE_SOURCE, support / "harness.c", support / "fibers.c",
                        BUILD_DIRECTORY / "libweft.a", "-luring", "-o", program,
                        *os.environ.get("WEFT_TEST_LIBRARIES", "").split()], check=True)
    return program


def run_command(*command, **environment):
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True,
                          errors="replace", timeout=120, cwd=WORK_DIRECTORY)


def require_tool(name):
    return unittest.skipUnless(shutil.which(name), f"{name} is not installed")


def match_in_order(*patterns):
    return re.compile(".*?".join(patterns), re.DOTALL)
