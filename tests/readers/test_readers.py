"""Each file is read by the tool that it is meant for: pprof, or the loaders of Chrome's DevTools."""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
LEAK = HERE.parent.parent / "examples/lisp/programs/leak.lisp"
REQUESTS = 50_000
SESSION_BYTES = 824
SNAPSHOT = "a.heapsnapshot"
SKIPPED = 77


def run(*command, folder=None, **settings):
    environment = {**os.environ, **{f"CLRHEAP_{key}": value for key, value in settings.items()}}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def devtools(kind, path):
    return json.loads(run("node", HERE / "devtools.mjs", kind, path))


def pprof(path, *options):
    return run("go", "tool", "pprof", *options, path)


def totals(path, index):
    """The cumulative figure of each function."""
    top = pprof(path, "-top", "-nodefraction=0", "-unit=B", f"-sample_index={index}")
    return {name: int(total) for total, name in re.findall(r"% +(\d+)B? +\S+%  (.*)", top)}


class Program(unittest.TestCase):
    @classmethod
    def run_once(cls, *command, **settings):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run(*command, folder=cls.folder, **settings)


class Leak(Program):
    """The walkthrough of docs/diagnostics.md."""

    @classmethod
    def setUpClass(cls):
        files = {f"GC{name}": name.lower() for name in ["Log", "Timeline", "Profile", "Census"]}
        cls.run_once(
            os.environ["CLRLISP"], LEAK, GCSampleInterval="16K", GCHeapCount="2", GCSnapshot=SNAPSHOT, **files
        )

    def test_the_profile_tells_what_is_kept_from_what_is_churned(self):
        allocated, kept = (totals(self.folder / "profile", index) for index in ["alloc_space", "inuse_space"])
        self.assertAlmostEqual(allocated["render"] / (REQUESTS * 8056), 1, delta=0.04)
        self.assertAlmostEqual(kept["open-session"] / (REQUESTS * SESSION_BYTES), 1, delta=0.13)
        self.assertNotIn("render", kept)
        self.assertGreater(kept["handle-request"], kept["open-session"])

    def test_the_profile_is_gzipped(self):
        self.assertIn(b"open-session", gzip.decompress((self.folder / "profile").read_bytes()))

    def test_the_snapshot_names_the_variable_that_holds_the_leak(self):
        classes = devtools("snapshot", self.folder / SNAPSHOT)
        self.assertEqual(classes["Vector"]["bytes"], REQUESTS * SESSION_BYTES)
        self.assertGreater(classes["Table"]["retained"], REQUESTS * SESSION_BYTES)
        holders = [holder for _, holder in classes["Vector"]["retainers"]]
        self.assertEqual(holders[:5], ["Pair", "Pair", "Entries", "Table", "Symbol"])
        self.assertEqual(holders[-1], "(registered root)")

    def test_the_snapshot_agrees_with_the_census(self):
        rows = [line.split(maxsplit=2) for line in (self.folder / "census").read_text().splitlines()[1:]]
        census = {json.loads(name): (int(size), int(count)) for size, count, name in rows}
        census["(string)"] = census.pop("System.String")
        classes = devtools("snapshot", self.folder / SNAPSHOT)
        self.assertEqual({name: (it["bytes"], it["count"]) for name, it in classes.items()}, census)

    def test_the_timeline_has_each_pause_of_the_log_with_its_phases(self):
        threads = devtools("timeline", self.folder / "timeline")
        logged = re.findall(r"#(\d+) (gen \d) \((.*?)\)", (self.folder / "log").read_text())
        pauses = [(str(it["args"]["index"]), it["name"], it["args"]["reason"]) for it in threads["pauses"]]
        self.assertEqual(pauses, logged)
        records = json.loads((self.folder / "timeline").read_text())
        slices = [it for it in records if (it["ph"], it["tid"]) == ("X", 1)]
        written = [it["name"] for it in slices if "index" not in it["args"]]
        self.assertEqual([phase for pause in threads["pauses"] for phase in pause["phases"]], written)
        # A phase of under a microsecond, such as `defragment` with nothing to move, is left out.
        long = set(re.findall(r"[;,] (\w+) \d{2,} us \d+K", (self.folder / "log").read_text())) - {"serial"}
        self.assertLessEqual({"stop", "roots", "trace", "sweep"} | long, set(written))
        helped = {it["name"] for it in threads["helper 1"]}
        self.assertIn("trace", helped)
        self.assertLessEqual(helped, set(written))
        self.assertEqual({it["name"] for it in threads["marker"]}, {"mark"})

    def test_the_timeline_counts_the_heap(self):
        records = json.loads((self.folder / "timeline").read_text())
        sizes = [sum(it["args"].values()) for it in records if (it["ph"], it["name"]) == ("C", "heap")]
        logged = re.findall(r"(\d+)K -> (\d+)K", (self.folder / "log").read_text())
        self.assertEqual(
            [-(-size // 1024) for size in sizes], [int(size) for pair in logged for size in pair]
        )


class AwkwardText(Program):
    TYPE = 'a "type"\n\\ \ufffd'

    @classmethod
    def setUpClass(cls):
        cls.run_once(os.environ["AWKWARD"])

    def test_in_the_snapshot(self):
        classes = devtools("snapshot", self.folder / SNAPSHOT)
        self.assertEqual(set(classes), {self.TYPE, "(string)"})
        self.assertEqual((classes[self.TYPE]["count"], classes[self.TYPE]["retained"]), (1, 48 + 40))
        self.assertEqual(classes["(string)"]["name"], '"\n\\\0\ufffd]')
        self.assertEqual(classes["(string)"]["retainers"], [["2", self.TYPE], ["0", "(stack)"]])

    def test_in_the_profile_that_is_written_at_exit(self):
        raw = pprof(self.folder / "profile", "-raw")
        self.assertIn(self.TYPE, raw)
        self.assertIn('a "function"\n\ufffd a file.x:7', raw)
        self.assertRegex(raw, r"\n +2 +96 +1 +48: ")


class Piped(Program):
    """What a pipe gets is one whole document, however many collections there were."""

    def piped(self, key):
        command = ["sh", "-c", '"$0" "$1" 2>&1 >/dev/null | cat >piped', os.environ["CLRLISP"], LEAK]
        self.run_once(*command, GCLog="log", GCSampleInterval="16K", **{key: "stderr"})
        return self.folder / "piped"

    def test_the_profile(self):
        allocated = totals(self.piped("GCProfile"), "alloc_space")
        self.assertAlmostEqual(allocated["render"] / (REQUESTS * 8056), 1, delta=0.04)

    def test_the_timeline(self):
        pauses = devtools("timeline", self.piped("GCTimeline"))["pauses"]
        self.assertEqual(len(pauses), len((self.folder / "log").read_text().splitlines()))


class Forked(Program):
    def test_the_child_has_allocated_only_its_own_and_holds_what_it_inherited(self):
        self.run_once(os.environ["FORKING"], GCProfile="%p.pprof", GCSampleInterval="1")
        figures = [
            [totals(path, index) for index in ["alloc_objects", "inuse_objects"]]
            for path in self.folder.glob("*.pprof")
        ]
        parent = [{"before": 1, "parent": 1}] * 2
        self.assertCountEqual(figures, [parent, [{"child": 1}, {"before": 1, "child": 1}]])

    def test_each_has_a_whole_timeline(self):
        self.run_once(os.environ["FORKING"], GCTimeline="%p.json")
        timelines = [devtools("timeline", path)["pauses"] for path in self.folder.glob("*.json")]
        pauses = [[(it["args"]["index"], it["name"]) for it in pauses] for pauses in timelines]
        self.assertCountEqual(pauses, [[(1, "gen 0"), (2, "gen 0")], [(2, "gen 1")]])


if __name__ == "__main__":
    if not (shutil.which("go") and shutil.which("node") and os.environ.get("DEVTOOLS")):
        print("this needs `go` and `node` on PATH, and DEVTOOLS set: see .ci/run")
        sys.exit(1 if os.environ.get("REQUIRE_READERS") else SKIPPED)
    unittest.main()
