"""Builds and runs a user's project in a folder outside the checkout."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
BUILD = Path(os.environ["PROJECT_BUILD"])
VERSION = os.environ["VERSION"]
SONAME = "libclrheap.so." + VERSION.split(".")[0]
DECLARED = set(re.findall(r"(\w+)\(", re.sub("//.*", "", (ROOT / "include/clrheap.h").read_text())))
CC, CARGO, CMAKE = (os.environ[name] for name in ["CC", "CARGO", "CMAKE"])
CPACK, CTEST = (Path(CMAKE).with_name(name) for name in ["cpack", "ctest"])


def run(*command, fails=False, cwd=None, **variables):
    """What a command prints, on both streams."""
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    result = subprocess.run(
        command, cwd=cwd, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert (result.returncode != 0) == fails, f"{command} gave {result.returncode}:\n{result.stdout}"
    return result.stdout


HOST = run(Path(CARGO).with_name("rustc"), "--print", "host-tuple").strip()


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


class Case(unittest.TestCase):
    def setUp(self):
        # The space is there to catch a path that is not quoted.
        self.folder = Path(tempfile.mkdtemp(prefix="clrheap user "))
        self.addCleanup(shutil.rmtree, self.folder)
        self.project = shutil.copytree(HERE / "consumer", self.folder / "project")

    def check_program(self, program, shared, **variables):
        self.assertEqual(run(program, **variables), "kept\n")
        self.assertEqual(f"[{SONAME}]" in run("readelf", "--dynamic", program), shared)

    def check_cargos_library(self, folder):
        """As the README links it."""
        link = ["-L", folder, "-lclrheap", f"-Wl,-rpath,{folder}"]
        run(CC, "-I", ROOT / "include", self.project / "main.c", *link, "-o", self.folder / "first")
        self.check_program(self.folder / "first", shared=True)

    def check_consumer(self, build, *options, **variables):
        """Builds C and C++ on each library and runs all four. Returns what the build printed."""
        run(CMAKE, "-S", self.project, "-B", build, *options, **variables)
        log = run(CMAKE, "--build", build, "--parallel", "2", **variables)
        for language in ["c", "cpp"]:
            self.check_program(build / f"{language}_clrheap", shared=True)
            self.check_program(build / f"{language}_static", shared=False)
        return log
