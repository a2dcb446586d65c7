"""Loading the collector, and the settings that reach it."""

import ctypes
import json
import os
import resource
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from harness import HERE, LIBRARY, PROGRAMS, dotnet, program, start

MIB = 1 << 20


def reported(properties=None, **variables):
    """What the program reports with `properties` added to its runtimeconfig.json."""
    config = json.loads(PROGRAMS.with_suffix(".runtimeconfig.json").read_text())
    config["runtimeOptions"]["configProperties"].update(properties or {})
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "app.runtimeconfig.json")
        path.write_text(json.dumps(config))
        run = dotnet("exec", "--runtimeconfig", path, PROGRAMS, "Settings", "Print", **variables)
    return json.loads(run.output)


def offer_version(callbacks, major, minor):
    """Makes the runtime's two start-up calls, and exits with whether the second failed."""
    library = ctypes.CDLL(LIBRARY)
    library.GC_VersionInfo((ctypes.c_uint32 * 6)(callbacks))
    results = [ctypes.byref(ctypes.c_void_p()) for _ in range(2)]
    variables = ctypes.create_string_buffer(bytes([major, minor]), 512)
    sys.exit(3 if library.GC_Initialize(None, *results, variables) < 0 else 0)


class Loading(unittest.TestCase):
    def test_the_runtimeconfig_can_name_the_library(self):
        self.assertEqual(reported({"System.GC.Path": LIBRARY}, DOTNET_GCPath="")["GCPath"], LIBRARY)

    def test_an_untested_runtime_is_refused(self):
        for callbacks, major, minor in [(0, 5, 1), (3, 5, 3), (4, 5, 6), (4, 6, 5), (5, 5, 5)]:
            script = f"import test_settings; test_settings.offer_version({callbacks}, {major}, {minor})"
            done = subprocess.run([sys.executable, "-Bc", script], cwd=HERE, capture_output=True, text=True)
            self.assertEqual(done.returncode, 3, done.stderr)
            self.assertIn(f"has GC interface {major}.{minor} with callbacks {callbacks}", done.stderr)
            self.assertIn("only .NET 8 to 10 on x86_64 are supported", done.stderr)

    def test_a_bad_setting_stops_start_up_and_is_named(self):
        done = start(PROGRAMS, "Settings", "Print", DOTNET_GCPath=LIBRARY, CLRHEAP_GCHeapHardLimit="plenty")
        self.assertNotEqual(done.returncode, 0)
        self.assertRegex(done.stderr, "clrheap: .*plenty.*CLRHEAP_GCHeapHardLimit")


class Settings(unittest.TestCase):
    def test_each_source_sets_the_limit(self):
        for values in [
            reported({"System.GC.HeapHardLimit": 200 * MIB}),
            reported(DOTNET_GCHeapHardLimit="C800000"),
            reported(CLRHEAP_GCHeapHardLimit="200M"),
            reported({"System.GC.HeapHardLimit": 100 * MIB}, DOTNET_GCHeapHardLimit="C800000"),
            reported(DOTNET_GCHeapHardLimit="6400000", CLRHEAP_GCHeapHardLimit="200M"),
        ]:
            self.assertEqual(values["GCHeapHardLimit"], 200 * MIB)
            self.assertEqual(values["TotalAvailableMemoryBytes"], 200 * MIB)

    def test_the_large_object_threshold_applies(self):
        values = reported({"System.GC.LOHThreshold": 120_000})
        self.assertEqual((values["LOHThreshold"], values["GenerationOf100K"]), (120_000, 0))

    def test_an_app_may_ask_for_server_gc(self):
        self.assertEqual(reported({"System.GC.Server": True})["IsServerGC"], len(os.sched_getaffinity(0)) > 1)

    def test_a_full_heap_throws_and_recovers(self):
        program("Settings", "ExhaustTheLimit", DOTNET_GCHeapHardLimit=f"{32 * MIB:x}")

    def test_the_verifier_finds_a_missed_barrier(self):
        for variable in ["CLRHEAP_HeapVerify", "DOTNET_HeapVerify"]:
            done = start(PROGRAMS, "Settings", "SkipTheBarrier", DOTNET_GCPath=LIBRARY, **{variable: "1"})
            self.assertNotEqual(done.returncode, 0)
            self.assertRegex(
                done.stderr, r'a store missed the write barrier: .* the "System.Object\[]".* the "Box"'
            )


class Memory(unittest.TestCase):
    def test_buffers_cost_what_is_written(self):
        program("Settings", "AllocateSparseBuffers")

    def test_a_program_that_sleeps_gets_back_what_it_has_dropped(self):
        program("Settings", "DropAndSleep")

    def test_it_runs_in_three_gigabytes_of_addresses(self):
        before = resource.getrlimit(resource.RLIMIT_AS)
        resource.setrlimit(resource.RLIMIT_AS, (3_000_000 << 10, before[1]))
        self.addCleanup(resource.setrlimit, resource.RLIMIT_AS, before)
        program("Mixture", "Run", 300)


class Diagnostics(unittest.TestCase):
    def test_a_crash_leaves_a_dump(self):
        with tempfile.TemporaryDirectory() as folder:
            dump = Path(folder, "core")
            asking = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": str(dump)}
            done = start(PROGRAMS, "NoSuchTopic", DOTNET_GCPath=LIBRARY, **asking)
            self.assertIn("Dump successfully written", done.stdout + done.stderr)
            self.assertLess(dump.stat().st_size, 500 * MIB)

    def test_a_program_runs_while_it_is_traced(self):
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace")
            program(
                *("Mixture", "Run", 300),
                CLRHEAP_HeapVerify="1",
                DOTNET_EnableEventPipe="1",
                DOTNET_EventPipeOutputPath=str(trace),
                # Collections, handles, heap dumps and sampled allocations.
                DOTNET_EventPipeConfig="Microsoft-Windows-DotNETRuntime:0x80001f80003:5",
            )
            self.assertGreater(trace.stat().st_size, 100_000)
