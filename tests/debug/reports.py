#!/usr/bin/env python3
"""Tests the reports that weft prints: dumps, deadlocks, stalls and invalid settings."""

import os
import signal
import subprocess
import unittest

from support import (BUGS_EXAMPLE, PENDING_TASKS_PATTERN, SPAWN_LINE, UNWIND_VARIANTS,
                     WAIT_SUBJECT_PATTERNS, WORK_DIRECTORY, build_debuggee, match_in_order,
                     run_command)


class Reports(unittest.TestCase):
    def check_parked_fibers(self, dump):
        self.assertRegex(dump, match_in_order(
            '"receiver" waits to receive', r"receive_item \(\S*debuggee.c:", "recurse",
            "receive_nested", "spawned in", f":{SPAWN_LINE}"))
        self.assertRegex(dump,
                         match_in_order('"in_coroutine"', "receive_nested", "resume_coroutine"))

    def test_dump_groups_fibers_by_backtrace(self):
        for variant in UNWIND_VARIANTS:
            with self.subTest(variant):
                dump = run_command(build_debuggee(variant), "dump_many", "1000").stdout
                self.check_parked_fibers(dump)
                self.assertRegex(dump, match_in_order('"main" is running', "dump_many_fibers"))
                self.assertRegex(dump, match_in_order("and 5 more", "receive_nested", "and 985",
                                                      "receive_directly"))

    def test_dump_formats_wait_subjects(self):
        dump = run_command(build_debuggee(), "wait_subjects").stdout
        for pattern in WAIT_SUBJECT_PATTERNS:
            self.assertRegex(dump, pattern)

    def test_dump_lists_pending_tasks_of_running_fiber(self):
        dump = run_command(build_debuggee(), "dump_tasks").stdout
        self.assertRegex(dump, PENDING_TASKS_PATTERN)
        self.assertEqual(dump.count("  pending task "), 3)
        self.assertRegex(dump, r"fiber \d+ waits in a sleep")

    def test_dump_of_million_fibers_is_under_80_lines(self):
        result = run_command(build_debuggee("growable"), "dump_many", "1000000")
        print(result.stderr)
        self.assertIn("and 989995 more", result.stdout)
        self.assertLess(result.stdout.count("\n"), 80)

    def test_dump_tolerates_concurrently_running_fibers(self):
        for variant in ("gcc", "growable"):
            result = run_command(build_debuggee(variant), "dump_running")
            self.assertEqual((result.returncode, result.stdout.count("on 3 workers")), (0, 10))

    def test_sigquit_dumps_only_if_enabled(self):
        for setting in ("", "1"):
            with subprocess.Popen([build_debuggee(), "wait_for_signal"],
                                  env=os.environ | {"WEFT_SIGQUIT": setting},
                                  stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                  errors="replace", cwd=WORK_DIRECTORY,
                                  preexec_fn=lambda: signal.signal(signal.SIGQUIT, signal.SIG_DFL)
                                  ) as process:
                process.stdout.readline()
                process.send_signal(signal.SIGQUIT)
                dump = process.stderr.readline()
                while setting and dump.count("spawned in") < 4:
                    dump += process.stderr.readline()
                process.terminate()
                self.assertEqual(process.wait(), -signal.SIGTERM if setting else -signal.SIGQUIT)
        self.check_parked_fibers(dump)

    def test_deadlock_report_names_mutex_owners(self):
        result = run_command(BUGS_EXAMPLE, "hang")
        self.assertEqual(result.returncode, 1)
        for waiter, owner in (("rent", "refund"), ("refund", "rent")):
            self.assertRegex(result.stderr,
                             rf'"{waiter}" waits for mutex 0x\w+, held by fiber \d+ "{owner}"')

    def test_watchdog_reports_each_stalled_fiber_once(self):
        for variant in ("gcc", "unoptimised", "growable"):
            result = run_command(build_debuggee(variant), "stall", WEFT_WATCHDOG="100")
            self.assertEqual(result.returncode, 0, result.stdout)
            self.assertRegex(result.stderr, match_in_order(
                '"cpu_bound" has held worker 0', "spin_on_cpu", "run_cpu_bound",
                '"in_syscall" has held worker 0', "block_thread", r" run_blocking_call \("))
            self.assertEqual(result.stderr.count("has held"), 2)
        result = run_command(build_debuggee(), "select", WEFT_WATCHDOG="60000ms")
        self.assertEqual(result.stderr, "")

    def test_invalid_settings_are_rejected(self):
        for name, value in (("SEED", "-1"), ("WATCHDOG", "soon"), ("TRACE", "/absent/trace")):
            result = run_command(BUGS_EXAMPLE, "order", **{f"WEFT_{name}": value})
            self.assertEqual(result.returncode, 1)
            self.assertIn(f'"{value}"', result.stderr)


if __name__ == "__main__":
    unittest.main()
