"""The work of a cycle's pauses, for what only .NET has. Time is counted from work."""

import re
import tempfile
import unittest

from harness import program

# In KiB: what a pause may do within a goal of 1 ms.
SLICE = 2734


class Pauses(unittest.TestCase):
    def test_living_ref_counted_handles_are_spread_over_many(self):
        with tempfile.NamedTemporaryFile("r") as log:
            settings = {"CLRHEAP_GCPauseGoal": "1", "CLRHEAP_GCCountedTime": "1", "CLRHEAP_GCLog": log.name}
            program("Pauses", "WrappersThatOnlyNativeCodeHolds", **settings)
            since_blocking = re.split(r"gen 2 \(asked\).*(?<!concurrent cycle)\n", log.read())[-1]
        self.assertIn("ends a concurrent cycle", since_blocking)
        self.assertLess(max(map(int, re.findall(r"cycle \d+ us (\d+)K", since_blocking))), SLICE)
