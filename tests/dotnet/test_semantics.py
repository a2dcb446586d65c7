"""What a program can observe of its collector. Each case has a process of its own, with the verifier on."""

import unittest

from harness import program


class Semantics(unittest.TestCase):
    def check(self, topic):
        cases = program(topic).output.split()
        self.assertTrue(cases)
        for case in cases:
            with self.subTest(case):
                program(topic, case, CLRHEAP_HeapVerify="1", CLRHEAP_GCCountedTime="1")

    def test_generations(self):
        self.check("Generations")

    def test_layout(self):
        self.check("Layout")

    def test_handles(self):
        self.check("Handles")

    def test_finalizers(self):
        self.check("Finalizers")

    def test_unloading(self):
        self.check("Unloading")

    def test_counters(self):
        self.check("Counters")

    def test_background(self):
        self.check("Background")

    def test_control(self):
        self.check("Control")
