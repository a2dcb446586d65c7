"""Runs a case of Watched.cs under a tool, and reads what the case tells."""

import tempfile
from bisect import bisect_right
from pathlib import Path

import gc_events
from harness import program, sdk

# The stock collector sizes its young budget by the processor's cache, so runs would differ by machine.
SETTINGS = {"DOTNET_GCgen0size": "400000"}


def facts(run):
    """Returns the numbers of each line by its name. Lines of one name are joined."""
    told = {}
    for name, *numbers in map(str.split, run.output.splitlines()):
        told.setdefault(name, []).extend(map(int, numbers))
    return told


def attach(tool, case, *arguments, **variables):
    client = sdk() / "Extensions/Microsoft.Diagnostics.NETCore.Client.dll"
    # The diagnostic socket goes into TMPDIR.
    with tempfile.TemporaryDirectory() as folder:
        return facts(
            program("Tracer", tool, client, case, *arguments, TMPDIR=folder, **SETTINGS, **variables)
        )


def record(tool, case, keywords, **variables):
    """Returns the events and the facts."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "events.nettrace")
        told = attach(tool, case, file, keywords, **variables)
        return gc_events.read(file), told


class Ranges:
    """Ranges of addresses that must not overlap, each given as (start, length, value)."""

    def __init__(self, ranges):
        self.ranges = sorted(it for it in ranges if it[1])
        self.starts = [start for start, _, _ in self.ranges]
        for (start, length, _), following in zip(self.ranges, self.starts[1:]):
            assert start + length <= following, f"the ranges at {start:#x} and {following:#x} overlap"

    def get(self, address, size=1):
        """Returns the value of the range that holds all of these bytes, or None."""
        index = bisect_right(self.starts, address) - 1
        if index < 0:
            return None
        start, length, value = self.ranges[index]
        return value if address + size <= start + length else None
