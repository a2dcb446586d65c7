"""Runs the clrlisp that the CLRLISP variable names, under LAUNCHER if that is not empty."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

COMMAND = [it for it in [os.environ.get("LAUNCHER"), os.environ["CLRLISP"]] if it]
IS_WINDOWS = COMMAND[-1].endswith(".exe")
STRESS = {"CLRHEAP_GCStress": "1", "CLRHEAP_HeapVerify": "1"}
ROOT_MODES = ([], ["--conservative"])
needs_byte_arguments = unittest.skipIf(IS_WINDOWS, "Windows has no arguments that are bytes")


def clrlisp(*arguments, settings=None, **options):
    return subprocess.run(
        [*COMMAND, *arguments],
        env={**os.environ, **(settings or {})},
        capture_output=True,
        encoding="utf-8",
        check=False,
        **options,
    )


class LispTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def save(self, content, name="a file"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def assert_printed(self, result, expected):
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(result.stdout, expected)

    def assert_failed(self, result, cause, status=1):
        self.assertIn(cause, result.stderr)
        self.assertEqual(result.returncode, status)
