#!/usr/bin/env python3
"""Tests tools/weft-gdb.py, as embedded in the library."""

import unittest

from support import (BUILD_DIRECTORY, PENDING_TASKS_PATTERN, SPAWN_LINE, UNWIND_VARIANTS,
                     WAIT_SUBJECT_PATTERNS, WORK_DIRECTORY, build_debuggee, match_in_order,
                     require_tool, run_command)

INSPECTION_COMMANDS = ("weft fibers", "weft bt all", "weft fiber receiver", "print local_value",
                       "up", "print padding[0]", "weft fiber", "bt", "weft bt 999")


def run_gdb(program, *commands, core_file=None):
    options = [word for command in commands for word in ("-ex", command)]
    result = run_command("gdb", "-nx", "-batch", "-iex",
                         f"add-auto-load-safe-path {program}:{BUILD_DIRECTORY}", *options, program,
                         *([core_file] if core_file else []), DEBUGINFOD_URLS="")
    return result.stdout + result.stderr


@require_tool("gdb")
class GdbCommands(unittest.TestCase):
    def check_inspection_output(self, output):
        for pattern in (
                rf'"receiver" waits to receive on channel 0x\w+; spawned at \S*.c:{SPAWN_LINE}',
                r'"two\\x0alines .* waits to read from descriptor \d+',
                rf'"unstarted" has not started; spawned at \S*.c:{SPAWN_LINE}',
                match_in_order('"main" is running', "raise_sigtrap"),
                PENDING_TASKS_PATTERN,
                match_in_order(r'"receiver"[^\n]*\n  #', "receive_item", *["recurse"] * 4,
                               "receive_nested"),
                match_in_order(r'"in_coroutine"[^\n]*\n  #', "receive_item", "receive_nested",
                               "resume_coroutine"),
                match_in_order(r"\$1 = 1042", r"\$2 = 0", "raise_sigtrap"),
                "There is no fiber 999"):
            self.assertRegex(output, pattern)
        self.assertNotRegex(output,
                            r"\n  #\d+ +(weft_(detail_|arch_|fiber_main|context_root)|__more)")
        self.assertNotIn("Python Exception", output)

    def test_commands_inspect_live_process_and_gcore_file(self):
        for variant in UNWIND_VARIANTS:
            with self.subTest(variant):
                program, core_file = build_debuggee(variant), WORK_DIRECTORY / f"{variant}.core"
                output = run_gdb(program, "run trap", *INSPECTION_COMMANDS, f"gcore {core_file}",
                                 "weft fiber receiver", "continue")
                self.check_inspection_output(output)
                self.assertIn("resumed", output)
                self.check_inspection_output(
                    run_gdb(program, *INSPECTION_COMMANDS, core_file=core_file))

    def test_commands_inspect_kernel_core_file(self):
        run_command("bash", "-c", f"ulimit -c unlimited; exec {build_debuggee()} trap")
        core_file = next(WORK_DIRECTORY.glob("core*"), None)
        if not core_file:
            self.skipTest("the kernel wrote no core file to the working directory")
        self.check_inspection_output(
            run_gdb(build_debuggee(), *INSPECTION_COMMANDS, core_file=core_file))

    def test_fiber_list_formats_wait_subjects(self):
        output = run_gdb(build_debuggee(), "run wait_subjects >/dev/null", "weft fibers")
        for pattern in WAIT_SUBJECT_PATTERNS:
            self.assertRegex(output, pattern)


if __name__ == "__main__":
    unittest.main()
