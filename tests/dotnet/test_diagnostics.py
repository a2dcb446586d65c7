"""The log, the timeline, the profile, the snapshot and the census of a .NET program."""

import json
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import compiler, program, runtime, start

KEPT, DROPPED = 200_000, 2_000_000


class Diagnostics(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        names = ["Log", "Timeline", "Profile", "Snapshot", "Census"]
        files = {f"DOTNET_GC{name}": str(cls.folder / name) for name in names}
        run = program("Leak", "Run", CLRHEAP_GCSampleInterval="2K", **files)
        cls.kept, cls.dropped, *cls.others, cls.emitted = run.output.splitlines()
        cls.collections = run.collections["Programs"]

    def read(self, name):
        return (self.folder / name).read_text()

    def test_each_collection_is_in_the_log_and_the_timeline(self):
        self.assertEqual(len(self.read("Log").splitlines()), self.collections)
        self.assertIn("gen 2 (asked)", self.read("Log"))
        pauses = [it for it in json.loads(self.read("Timeline")) if "reason" in it["args"]]
        self.assertEqual(len(pauses), self.collections)

    def test_the_census_and_the_snapshot_have_what_is_kept(self):
        self.assertRegex(self.read("Census"), f' {24 * KEPT} +{KEPT}  "{re.escape(self.kept)}"')
        self.assertNotIn(self.dropped, self.read("Census"))
        snapshot = json.loads(self.read("Snapshot"))
        self.assertEqual(snapshot["nodes"][1::5].count(snapshot["strings"].index(self.kept)), KEPT)
        self.assertEqual(3 * sum(snapshot["nodes"][4::5]), len(snapshot["edges"]))
        self.assertIn("x" * 20, snapshot["strings"])

    def test_types_have_the_names_that_the_program_knows(self):
        names = re.findall(r'"(.*)"', self.read("Census"))
        self.assertLessEqual({"Leak+Kept", *self.others}, set(names))
        self.assertEqual([name for name in names if name.startswith("MethodTable")], [self.emitted])

    def test_no_type_gets_the_name_of_one_that_was_unloaded(self):
        plugins, census = [], self.folder / "Reloaded"
        for name in ["First", "Other"]:
            source = self.folder / f"{name}.cs"
            source.write_text(f"public class {name} {{ }}")
            plugins.append(source.with_suffix(".dll"))
            core = f"-reference:{runtime().folder / 'System.Private.CoreLib.dll'}"
            done = start(compiler(), "-target:library", core, f"-out:{plugins[-1]}", source, command="dotnet")
            self.assertEqual(done.returncode, 0, done.stdout)
        self.assertEqual(program("Leak", "Reload", census, *plugins, DOTNET_GCCensus=str(census)).output, "")

    @unittest.skipUnless(shutil.which("go"), "pprof comes with Go")
    def test_the_profile_counts_what_the_runtime_allocates_inline(self):
        command = ["go", "tool", "pprof", "-top", "-sample_index=alloc_objects", self.folder / "Profile"]
        top = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        counts = {name: int(count) for count, name in re.findall(r"% +(\d+) +\S+%  (.*)", top)}
        self.assertAlmostEqual(counts[self.kept] / KEPT, 1, delta=0.13)
        self.assertAlmostEqual(counts[self.dropped] / DROPPED, 1, delta=0.04)
