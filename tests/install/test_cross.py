"""What `cmake --install` gives for another platform, used by a project that is built and run for that one."""

import os
import re
import shlex
from pathlib import Path

from harness import BUILD, CMAKE, DECLARED, ROOT, VERSION, Case, files_in, run

CACHE = dict(re.findall(r"^(\w+):\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
IS_SHARED = CACHE["CLRHEAP_SHARED"] == "ON"
IS_WINDOWS = "windows" in CACHE["CLRHEAP_RUST_TARGET"]
LIBRARIES = {"lib/libclrheap.a"}
if IS_WINDOWS:
    LIBRARIES = {"bin/clrheap.dll", "lib/libclrheap.dll.a", "lib/libclrheap_static.a"}
elif IS_SHARED:
    LIBRARIES |= {f"lib/libclrheap.so{ending}" for ending in ["", "." + VERSION.split(".")[0], "." + VERSION]}


def headers_of(binary):
    return run(os.environ["OBJDUMP"], "--private-headers", binary)


class Cross(Case):
    def setUp(self):
        super().setUp()
        run(CMAKE, "--install", BUILD, "--prefix", self.folder / "first")
        self.prefix = (self.folder / "first").rename(self.folder / "moved")

    def check_program(self, program, shared):
        program = program.with_suffix(".exe") if IS_WINDOWS else program
        self.assertEqual(run(CACHE["CMAKE_CROSSCOMPILING_EMULATOR"], program), "kept\n")
        needs_it = re.search(r"(NEEDED|DLL Name:) +(lib)?clrheap\.", headers_of(program))
        self.assertEqual(bool(needs_it), shared and IS_SHARED)

    def test_the_files(self):
        files = files_in(self.prefix)
        self.assertEqual({it for it in files if Path(it).parent.name in ["bin", "lib"]}, LIBRARIES)
        self.assertEqual(files_in(self.prefix / "include"), files_in(ROOT / "include"))
        for path in [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]:
            self.assertNotIn(f"{ROOT}/", path.read_text())

    def test_find_package(self):
        names = ["CMAKE_TOOLCHAIN_FILE", "CMAKE_EXE_LINKER_FLAGS", "ZIG"]
        options = [f"-D{name}={CACHE[name]}" for name in names if name in CACHE]
        self.check_consumer(self.folder / "build", f"-DCMAKE_PREFIX_PATH={self.prefix}", *options)

    if IS_WINDOWS:

        def test_the_dll_exports_what_the_header_declares_and_needs_only_windows(self):
            headers = headers_of(self.prefix / "bin/clrheap.dll")
            self.assertEqual(set(re.findall(r"^\t\[ *\d+\] (\w+)$", headers, re.MULTILINE)), DECLARED)
            self.assertNotRegex(headers, "DLL Name: lib")

        def test_pkg_config(self):
            for name, shared in [("clrheap", True), ("clrheap-static", False)]:
                flags = run(
                    "pkg-config", "--cflags", "--libs", name, PKG_CONFIG_PATH=self.prefix / "lib/pkgconfig"
                )
                program = self.prefix / "bin/program.exe"
                run(os.environ["CC"], self.project / "main.c", *shlex.split(flags), "-o", program)
                self.check_program(program, shared)
