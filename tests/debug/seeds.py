#!/usr/bin/env python3
"""Tests deterministic scheduling: WEFT_SEED and tools/weft-seeds."""

import re
import unittest

from support import BUGS_EXAMPLE, ROOT, build_debuggee, run_command

WEFT_SEEDS = ROOT / "tools/weft-seeds"


class Seeds(unittest.TestCase):
    def test_seed_search_finds_reproducible_ordering_bug(self):
        statuses = [run_command(BUGS_EXAMPLE, "order").returncode for _ in range(100)]
        self.assertEqual(statuses, [0] * 100)
        search_output = run_command(WEFT_SEEDS, BUGS_EXAMPLE, "order").stdout
        seed = re.search(r"Seed (\d+) failed", search_output)[1]
        print("found at seed", seed)
        for _ in range(10):
            result = run_command(BUGS_EXAMPLE, "order", WEFT_SEED=seed)
            self.assertEqual(result.stdout, "overdrawn: -20\n")
        self.assertIn("All 3 seeds", run_command(WEFT_SEEDS, "-n3", "true").stdout)

    def test_seed_determines_output_with_or_without_tracing(self):
        outputs_by_seed = [
            {run_command(build_debuggee(), "select", WEFT_SEED=str(seed), WEFT_TRACE=path).stdout
             for path in ("", "", "select.json")} for seed in range(10)]
        self.assertEqual([len(outputs) for outputs in outputs_by_seed], [1] * 10)
        self.assertEqual(len(set.union(*outputs_by_seed)), 10)

    def test_virtual_clock_skips_sleeps(self):
        for backend in ("epoll", ""):
            result = run_command(build_debuggee(), "sleep_one_hour", WEFT_SEED="1", WEFT_IO=backend)
            self.assertEqual((result.returncode, result.stdout), (0, "3600\n"))


if __name__ == "__main__":
    unittest.main()
