"""Compiles the public headers with clang in its MSVC mode, and looks for what only clang would accept."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
C = ["/TC", "/std:c11"]
CPP = ["/TP", "/std:c++17", "/EHsc", "/permissive-"]
COMPILER = [
    os.environ["CLANG"],
    *[
        "--driver-mode=cl",
        "--target=x86_64-pc-windows-msvc",
        "/W4",
        "/WX",
    ],
    *["-Wpedantic", "-Wvla", "-Wno-language-extension-token"],
    # libraries.h takes __GNUC__ away again. The next keeps intrin.h from declaring MSVC's setjmp.
    *["/clang:-fgnuc-version=4.2.1", "/clang:-ffreestanding", f"/FI{HERE / 'libraries.h'}"],
    f"/I{ROOT / 'include'}",
    *(f"/imsvc{folder}" for folder in os.environ["LIBRARY_HEADERS"].split(":")),
]
# Clang keeps its extensions in every mode, and each has a name such as these.
EXTENSION = r"\b(?:__\w+|(?:gnu|clang)::\w+|asm\b|typeof\b)"
# The last three come from the standard macros offsetof, NULL and stderr.
ALLOWED = {
    "__FUNCSIG__",
    "__assume",
    "__declspec",
    "__forceinline",
    "__int64",
    "__typeof__",
    "__builtin_offsetof",
    "__null",
    "__acrt_iob_func",
}


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, f"{command} gave {result.returncode}:\n{result.stderr}"
    return result.stdout


def extensions_in(source, language):
    """The names that MSVC lacks, in what is left of `source` and the public headers after preprocessing."""
    _, *parts = re.split(
        r'^# \d+ "(.*)".*$', run(*COMPILER, *language, "/E", "--", source), flags=re.MULTILINE
    )
    own = [
        text
        for path, text in zip(parts[::2], parts[1::2], strict=True)
        if Path(path) == source or Path(path).is_relative_to(ROOT / "include")
    ]
    return set(re.findall(EXTENSION, "".join(own))) - ALLOWED


class Headers(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def compile(self, source, language, *flags):
        self.assertEqual(extensions_in(source, language), set())
        run(*COMPILER, *language, *flags, "/c", f"/Fo{self.folder / 'code.obj'}", "--", source)
        return self.folder / "code.obj"

    def test_c_runs_on_the_dll(self):
        # The stack's guard would need MSVC's runtime.
        code = self.compile(HERE / "probe.c", C, "/O2", "/GS-")
        run(os.environ["CC"], code, os.environ["IMPORT_LIBRARY"], "-o", self.folder / "probe.exe")
        run(os.environ["LAUNCHER"], self.folder / "probe.exe")

    def test_cpp(self):
        self.compile(HERE / "probe.cpp", CPP)

    def test_no_header_hides_an_extension_in_a_macro(self):
        macros = run(*COMPILER, *CPP, "/E", "/clang:-dM", "--", HERE / "probe.cpp")
        public = re.findall(r"^#define CLR_.*", macros, re.MULTILINE)
        self.assertTrue(public)
        self.assertEqual(set(re.findall(EXTENSION, "\n".join(public))) - ALLOWED - {"__VA_ARGS__"}, set())

    def test_what_only_gcc_and_clang_have_is_refused(self):
        source = self.folder / "bad.c"
        for code, complaint in [
            ("int f(int n) { return (int)__builtin_expect(n, 0); }", "__builtin_expect"),
            ("int f(int *p) { return __atomic_load_n(p, 0); }", "__atomic_load_n"),
            ("__attribute__((unused)) static int n;", "__attribute__"),
            ("__thread int n;", "__thread"),
            ("int f(void) { return ({ 1; }); }", "statement expression"),
            ("int f(int n) { int a[n]; return a[0] = 1; }", "variable length array"),
            ("#ifndef __GNUC__\n#error no __GNUC__\n#endif", "no __GNUC__"),
        ]:
            with self.subTest(code=code), self.assertRaisesRegex(AssertionError, complaint):
                source.write_text(code + "\n")
                self.compile(source, C)
