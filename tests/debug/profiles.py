#!/usr/bin/env python3
"""Tests that perf can follow a fiber's frame pointers."""

import unittest

from support import build_debuggee, require_tool, run_command


@require_tool("perf")
class Profiles(unittest.TestCase):
    def test_samples_contain_only_running_fibers_frames(self):
        record_command = "perf record -o perf.data -e cpu-clock:u -g".split()
        if run_command(*record_command, build_debuggee("frame_pointers"), "alternate").returncode:
            self.skipTest("perf record failed")
        samples = run_command("perf", "script", "-i", "perf.data", "-F", "ip,sym").stdout
        all_stacks = [set(sample.split()[1::2]) for sample in samples.split("\n\n")]
        for name, other_name in (("left", "right"), ("right", "left")):
            stacks = [stack for stack in all_stacks if f"{name}_work" in stack]
            self.assertGreater(sum(f"{name}_fiber" in stack for stack in stacks), 0.9 * len(stacks))
            self.assertFalse(any(stack & {f"{other_name}_fiber", "[unknown]"} for stack in stacks))


if __name__ == "__main__":
    unittest.main()
