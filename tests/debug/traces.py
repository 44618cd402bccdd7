#!/usr/bin/env python3
"""Tests the files that WEFT_TRACE writes."""

import collections
import json
import os
import subprocess
import unittest
import urllib.request

from support import BUILD_DIRECTORY, ROOT, WORK_DIRECTORY, build_debuggee, run_command


def read_events(file_name):
    return json.loads((WORK_DIRECTORY / file_name).read_text())


class Traces(unittest.TestCase):
    def read_checked_slices(self, file_name):
        """Checks that slices do not overlap, and that each flow runs forward between two slices."""
        events = read_events(file_name)
        slice_events = [event for event in events if event["ph"] == "X"]
        tracks = collections.defaultdict(list)
        for event in slice_events:
            start = round(event["ts"] * 1000)
            tracks[event["pid"], event["tid"]].append((start, start + round(event["dur"] * 1000)))
        for intervals in tracks.values():
            endpoints = [time for interval in sorted(intervals) for time in interval]
            self.assertEqual(endpoints, sorted(endpoints), "slices overlap")
        flows = collections.defaultdict(dict)
        for event in events:
            if event["ph"] in "sf":
                time = round(event["ts"] * 1000)
                self.assertNotIn(event["ph"], flows[event["id"]])
                flows[event["id"]][event["ph"]] = time
                self.assertTrue(any(start <= time <= end
                                    for start, end in tracks[event["pid"], event["tid"]]))
        self.assertTrue(flows)
        for flow in flows.values():
            self.assertLessEqual(flow["s"], flow["f"])
        return slice_events

    def test_http_server_trace_is_consistent(self):
        command = [BUILD_DIRECTORY / "examples/http_server", ROOT, "127.0.0.1:0"]
        settings = {"WEFT_TRACE": str(WORK_DIRECTORY / "http.json"), "WEFT_WORKERS": "2"}
        with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE,
                              text=True) as server:
            try:
                url = f"http://{server.stdout.readline().split()[-1]}/README.md"
                for _ in range(200):
                    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
            finally:
                server.terminate()
        fiber_ids = {event["args"]["id"] for event in self.read_checked_slices("http.json")}
        self.assertGreater(len(fiber_ids), 200)

    def test_flow_ids_are_unique(self):
        run_command(build_debuggee(), "wake", "2000", WEFT_TRACE="wake.json")
        events = read_events("wake.json")
        starts, ends = ([event["id"] for event in events if event["ph"] == phase] for phase in "sf")
        self.assertGreaterEqual(len(starts), 8000)
        self.assertEqual(len(set(starts)), len(starts))
        self.assertEqual(sorted(ends), sorted(starts))
        self.assertLess(max(starts), 2**53)

    def test_names_are_escaped_and_exit_completes_file(self):
        run_command(build_debuggee(), "exit", WEFT_TRACE="exit.json")
        names = {event["name"] for event in self.read_checked_slices("exit.json")}
        self.assertEqual(names, {"main", "receiver", "in_coroutine", 'two\nlines "\ufffd\\ \xe9'})


if __name__ == "__main__":
    unittest.main()
