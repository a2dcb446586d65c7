"""What `cmake --install` and `cpack` give, used from a place other than the one it was installed to."""

import json
import re
import shlex
import shutil
import unittest
from pathlib import Path

from harness import (
    BUILD,
    CARGO,
    CC,
    CMAKE,
    CPACK,
    DECLARED,
    HERE,
    HOST,
    ROOT,
    SONAME,
    VERSION,
    Case,
    files_in,
    run,
)

DOCUMENTED = {*DECLARED, "GC_Initialize", "GC_VersionInfo"}
CACHE = (BUILD / "CMakeCache.txt").read_text()
CARGO_OUTPUT = Path(re.search("CLRHEAP_CARGO_TARGET_DIR:PATH=(.*)", CACHE)[1], "release")
NOTICES = {"copyright", "third-party-notices.txt", "COPYRIGHT-library.html"}


def exports(*arguments):
    return set(re.findall(r"^[0-9a-f]+ \w (.*)", run("nm", "--defined-only", *arguments), re.MULTILINE))


def library_folder(prefix):
    (archive,) = prefix.rglob("libclrheap.a")
    return archive.parent


def linked_crates():
    """By another way than the build's: a walk of cargo's graph that stops at macros and build tools."""
    options = ["--quiet", "--locked", "--format-version=1", "--filter-platform", HOST]
    metadata = json.loads(run(CARGO, "metadata", *options, cwd=ROOT))
    packages = {package["id"]: package for package in metadata["packages"]}
    nodes = {node["id"]: node for node in metadata["resolve"]["nodes"]}

    def below(crate):
        for edge in nodes[crate]["deps"]:
            is_macro = any("proc-macro" in it["kind"] for it in packages[edge["pkg"]]["targets"])
            if not is_macro and any(it["kind"] is None for it in edge["dep_kinds"]):
                yield packages[edge["pkg"]]
                yield from below(edge["pkg"])

    return {f"{it['name']} {it['version']}": it for it in below(metadata["resolve"]["root"])}


class Installed(Case):
    def setUp(self):
        super().setUp()
        run(CMAKE, "--install", BUILD, "--prefix", self.folder / "first")
        self.prefix = (self.folder / "first").rename(self.folder / "moved")
        self.lib = library_folder(self.prefix)
        self.program = self.folder / "program"

    def pkg_config(self, *arguments):
        return shlex.split(run("pkg-config", *arguments, PKG_CONFIG_PATH=self.lib / "pkgconfig"))

    def compile(self, *flags):
        run(CC, self.project / "main.c", *flags, "-o", self.program)

    def test_the_files(self):
        self.assertEqual(files_in(self.prefix / "include"), files_in(ROOT / "include"))
        self.assertEqual((self.lib / "libclrheap.so").resolve().name, f"libclrheap.so.{VERSION}")
        self.assertIn("MIT License", (self.prefix / "share/doc/clrheap/copyright").read_text())
        dynamic = run("readelf", "--dynamic", self.lib / SONAME)
        self.assertIn(f"soname: [{SONAME}]", dynamic)
        self.assertIn("NODELETE", dynamic)
        self.assertNotRegex(dynamic, "RPATH|RUNPATH|TEXTREL")
        self.assertRegex(run("readelf", "--wide", "--segments", self.lib / SONAME), r"GNU_STACK.* RW  ")

    def test_the_notices_have_each_linked_crate_with_its_own_licence_files(self):
        self.assertEqual(files_in(self.prefix / "share/doc/clrheap"), NOTICES)
        notices = (self.prefix / "share/doc/clrheap/third-party-notices.txt").read_text()
        _, *parts = re.split(r"^=+\n(\S+ \S+): (.*)\n=+\n", notices, flags=re.MULTILINE)
        listed = dict(zip(parts[::3], zip(parts[1::3], parts[2::3], strict=True), strict=True))
        crates = linked_crates()
        self.assertEqual(set(listed), set(crates))
        for name, crate in crates.items():
            licence, text = listed[name]
            self.assertEqual(licence, crate["license"])
            folder = Path(crate["manifest_path"]).parent
            files = [*folder.glob("*LICEN[CS]E*"), *folder.glob("COPY*")]
            self.assertTrue(files and all(path.read_text() in text for path in files), name)
        self.assertNotIn(str(Path.home()), notices)

    def test_the_notices_have_the_standard_library(self):
        folder, rustc = self.prefix / "share/doc/clrheap", Path(CARGO).with_name("rustc")
        self.assertIn(run(rustc, "--version").strip(), (folder / "third-party-notices.txt").read_text())
        self.assertIn("The Rust Standard Library", (folder / "COPYRIGHT-library.html").read_text())

    def test_no_file_names_the_checkout_or_the_prefix(self):
        for path in [*self.lib.rglob("*.cmake"), *self.lib.rglob("*.pc")]:
            for place in [ROOT, BUILD, self.folder]:
                self.assertNotIn(f"{place}/", path.read_text())

    def test_only_the_documented_symbols_are_exported(self):
        self.assertEqual(exports("--dynamic", self.lib / SONAME), DOCUMENTED)
        self.assertEqual(exports("--extern-only", self.lib / "libclrheap.a"), DOCUMENTED)
        self.assertEqual(exports("--dynamic", CARGO_OUTPUT / "libclrheap.so"), DOCUMENTED)

    def test_find_package(self):
        options = [f"-DCMAKE_PREFIX_PATH={self.prefix}", f"-DWANTED_VERSION={VERSION}"]
        self.check_consumer(self.folder / "build", *options)

    def test_find_package_refuses_a_later_version(self):
        options = [f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DWANTED_VERSION=99"]
        log = run(CMAKE, "-S", self.project, "-B", self.folder / "build", *options, fails=True)
        self.assertIn(f"version: {VERSION}", log)

    def test_pkg_config(self):
        self.assertEqual(self.pkg_config("--modversion", "clrheap"), [VERSION])
        self.compile(*self.pkg_config("--cflags", "--libs", "clrheap"))
        self.check_program(self.program, shared=True, LD_LIBRARY_PATH=self.lib)

    def test_the_c_headers_are_c99(self):
        flags = ["-std=c99", "-pedantic-errors", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
        source = self.folder / "store.c"
        source.write_text(
            "#include <clrheap_inline.h>\n"
            "void store(ClrThread *thread, void **slot) { CLR_STORE(thread, *slot, NULL); }\n"
        )
        run(CC, *flags, *self.pkg_config("--cflags", "clrheap"), "-fsyntax-only", source)

    def test_pkg_config_for_the_archive(self):
        self.compile(*self.pkg_config("--cflags", "--libs", "clrheap-static"))
        self.check_program(self.program, shared=False)

    def test_pkg_config_for_a_fully_static_program(self):
        self.compile("-static", *self.pkg_config("--static", "--cflags", "--libs", "clrheap"))
        self.check_program(self.program, shared=False)

    def test_the_archive_goes_into_a_shared_library(self):
        plugin = self.folder / "libplugin.so"
        flags = self.pkg_config("--cflags", "--libs", "clrheap-static")
        run(CC, "-shared", "-fPIC", self.project / "main.c", *flags, "-o", plugin)
        self.assertIn("NODELETE", run("readelf", "--dynamic", plugin))
        run(CC, plugin, "-o", self.program)
        self.check_program(self.program, shared=False)

    def test_the_archive_links_beside_another_rust_library(self):
        neighbour = self.folder / "libneighbour.a"
        rustc = [Path(CARGO).with_name("rustc"), "--edition=2024", "--crate-type=staticlib"]
        run(*rustc, HERE / "neighbour.rs", "-o", neighbour)
        ours = self.pkg_config("--cflags", "--libs", "clrheap-static")
        whole = ["-Wl,--whole-archive", self.lib / "libclrheap.a", "-Wl,--no-whole-archive"]
        for libraries in [[neighbour, *ours], [*ours, neighbour], [neighbour, *whole, *ours]]:
            with self.subTest(libraries=libraries):
                run(CC, HERE / "beside_neighbour.c", *libraries, "-o", self.program)
                self.check_program(self.program, shared=False)


class FromCargo(Case):
    def test_a_program_runs_on_the_library_where_it_is(self):
        self.check_cargos_library(CARGO_OUTPUT)

    def test_a_program_that_was_linked_with_no_soname_runs(self):
        (self.folder / "empty.c").touch()
        run(CC, "-shared", "empty.c", "-o", "libclrheap.so", cwd=self.folder)
        link = ["-L.", "-Wl,--no-as-needed,--unresolved-symbols=ignore-all", "-lclrheap", "-fPIC"]
        source = ["-I", ROOT / "include", self.project / "main.c"]
        run(CC, "-shared", *source, *link, "-o", "main.so", cwd=self.folder)
        run(CC, self.folder / "main.so", *link, "-o", "old", cwd=self.folder)
        self.assertIn("[libclrheap.so]", run("readelf", "--dynamic", self.folder / "old"))
        self.check_program(self.folder / "old", shared=False, LD_LIBRARY_PATH=CARGO_OUTPUT)


class Packages(Case):
    def pack(self, generator, pattern):
        run(CPACK, "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", self.folder)
        (package,) = self.folder.glob(pattern)
        return package

    def test_the_tarball(self):
        run("tar", "xf", self.pack("TGZ", f"clrheap-{VERSION}-linux-*.tar.gz"), cwd=self.project)
        (prefix,) = self.project.glob("clrheap-*")
        self.assertEqual(
            library_folder(prefix), prefix / re.search("CMAKE_INSTALL_LIBDIR:PATH=(.*)", CACHE)[1]
        )
        self.assertEqual(files_in(prefix / "share/doc/clrheap"), NOTICES)
        self.check_consumer(self.folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")

    @unittest.skipUnless(shutil.which("dpkg-shlibdeps") and shutil.which("file"), "needs dpkg-dev and file")
    def test_the_deb(self):
        package = self.pack("DEB", f"clrheap_{VERSION}_*.deb")
        self.assertIn("libc6 (>= ", run("dpkg-deb", "--field", package, "Depends"))
        run("dpkg-deb", "--control", package, self.folder / "control")
        self.assertEqual((self.folder / "control/triggers").read_text(), "activate-noawait ldconfig\n")
        run("dpkg-deb", "--extract", package, self.folder / "root")
        prefix = self.folder / "root/usr"
        lib = prefix / "lib" / run("dpkg-architecture", "--query", "DEB_HOST_MULTIARCH").strip()
        self.assertEqual(list((prefix / "lib").iterdir()), [lib])
        self.assertEqual(files_in(prefix / "share/doc/clrheap"), NOTICES)
        self.assertEqual(run("dpkg-deb", "--field", package, "Package"), "clrheap\n")
        self.check_consumer(self.folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
        flags = run("pkg-config", "--cflags", "--libs", "clrheap", PKG_CONFIG_PATH=lib / "pkgconfig")
        run(CC, self.project / "main.c", *shlex.split(flags), "-o", self.folder / "program")
        self.check_program(self.folder / "program", shared=True, LD_LIBRARY_PATH=lib)
