"""Threads that mix async, exceptions, locks, weak tables, pins, finalizers and unloading, or move boxes."""

import tempfile
import unittest

from harness import LIBRARY, native_library, program


def collections(rounds, **variables):
    return program("Mixture", "Run", rounds, DOTNET_TieredCompilation="1", **variables).collections[
        "Programs"
    ]


class Stress(unittest.TestCase):
    def test_moving_everything(self):
        self.assertGreater(collections(200, CLRHEAP_GCStress="13"), 3000)

    def test_moving_everything_under_the_verifier(self):
        self.assertGreater(collections(200, CLRHEAP_GCStress="101", CLRHEAP_HeapVerify="1"), 400)

    def test_a_tiny_nursery_in_an_app_that_asks_for_server_gc(self):
        self.assertGreater(collections(10_000, CLRHEAP_GCgen0size="64K", DOTNET_gcServer="1"), 1000)

    def test_references_that_move_during_cycles_of_many_pauses(self):
        run = program("Rewiring", "Run", 20, CLRHEAP_GCPauseGoal="1")
        self.assertGreater(run.collections["Programs"], 100)

    def test_a_thread_that_no_pause_waits_for_may_wait_for_cycles(self):
        with tempfile.TemporaryDirectory() as folder:
            library = str(native_library("go_between", folder))
            program("Outsider", "Run", library, DOTNET_GCPath=library, COLLECTOR=LIBRARY)
