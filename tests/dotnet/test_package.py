"""An app outside the checkout references the NuGet package from a local feed, and sets no variable."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
import zipfile
from pathlib import Path

from harness import LIBRARY, QUIET, ROOT, runtime, sdk

sys.path.append(str(ROOT / "cmake"))
import pack_nuget  # noqa: E402

PROJECT_BUILD = Path(os.environ["PROJECT_BUILD"])
VERSION = os.environ["VERSION"]
FEED = PROJECT_BUILD / "nuget"

REFERENCE = f'<PackageReference Include="ClrHeap" Version="{VERSION}" />'
PROGRAM = """
for (int i = 0; i < 3; i++) System.GC.Collect();
string maps = System.IO.File.ReadAllText("/proc/self/maps");
string collector = maps.Contains(System.AppContext.BaseDirectory + "libclrheap.so") ? "clrheap"
    : maps.Contains("libclrheap") ? "another folder's clrheap" : "stock";
System.Console.WriteLine($"{collector} on {System.Environment.Version.Major}");
"""
# Has the SDK ask for the versions of the packs that `stand_in_for_packs` makes.
OFFLINE = """<Project>
  <ItemGroup>
    <KnownFrameworkReference Update="Microsoft.NETCore.App" TargetingPackVersion="{version}.0.0"
                             LatestRuntimeFrameworkVersion="{version}.0.0" />
    <KnownAppHostPack Update="Microsoft.NETCore.App" AppHostPackVersion="{version}.0.0" />
  </ItemGroup>
</Project>"""
PROPERTIES = {
    "AllowMissingPrunePackageData": "true",
    "DisableTransitiveFrameworkReferenceDownloads": "true",
    "NuGetAudit": "false",
    "RunAnalyzers": "false",
    "UseSharedCompilation": "false",
    "_RequiresILLinkPack": "false",
}


def setUpModule():
    subprocess.run([os.environ["CMAKE"], "--build", PROJECT_BUILD, "--target", "nuget"], check=True)


def install_of(version):
    return runtime(version).folder.parents[2]


def stand_in_for_packs(packs, version):
    """The SDK downloads what an app compiles against and what a self-contained one ships. Both are made here
    from the installed runtime."""
    shared = runtime(version).folder
    host = max((install_of(version) / "host/fxr").glob(f"{version}.*/libhostfxr.so"))
    native = [host, *shared.glob("*.so")]
    managed = list(shared.glob("*.dll"))
    for name, index, files in [
        ("Ref", "FrameworkList.xml", managed),
        ("Runtime.linux-x64", "RuntimeList.xml", managed + native),
    ]:
        pack = packs / f"Microsoft.NETCore.App.{name}/{version}.0.0"
        inside = f"ref/net{version}.0"
        for folder in ["data", inside]:
            (pack / folder).mkdir(parents=True)
        entries = ""
        for file in files:
            (pack / inside / file.name).symlink_to(file)
            kind = "Native" if file in native else "Managed"
            entries += (
                f'<File Type="{kind}" Path="{inside}/{file.name}" AssemblyName="{file.stem}"'
                f' PublicKeyToken="" AssemblyVersion="{version}.0.0.0" FileVersion="0.0.0.0" />'
            )
        (pack / "data" / index).write_text(f"<FileList>{entries}</FileList>")
    launcher = packs / f"Microsoft.NETCore.App.Host.linux-x64/{version}.0.0"
    launcher.parent.mkdir()
    launcher.symlink_to(max(sdk().parents[1].glob("packs/Microsoft.NETCore.App.Host.*/10.*")))


class App:
    """Cases that share one app, so that it is compiled once."""

    version = 10
    through_library = False

    @classmethod
    def setUpClass(cls):
        if not runtime(cls.version):
            outcome = AssertionError if os.environ.get("REQUIRE_DOTNET") else unittest.SkipTest
            raise outcome(f"no `dotnet` on PATH has .NET {cls.version}")
        # The name is there to catch a path that is not quoted or escaped.
        cls.folder = Path(tempfile.mkdtemp(prefix="clrheap usér ")).resolve()
        cls.addClassCleanup(shutil.rmtree, cls.folder)
        stand_in_for_packs(cls.folder / "packs", cls.version)
        (cls.folder / "Directory.Build.targets").write_text(OFFLINE.format(version=cls.version))
        sources = f'<packageSources><clear /><add key="local" value="{FEED}" /></packageSources>'
        (cls.folder / "nuget.config").write_text(f"<configuration>{sources}</configuration>")
        if cls.through_library:
            cls.write_project("Parts", "Library", REFERENCE)
            cls.write_project("App", "Exe", '<ProjectReference Include="../Parts/Parts.csproj" />')
        else:
            cls.write_project("App", "Exe", REFERENCE)
        (cls.folder / "App/Program.cs").write_text(PROGRAM)

    @classmethod
    def write_project(cls, name, kind, reference):
        properties = {
            **PROPERTIES,
            "NetCoreTargetingPackRoot": cls.folder / "packs",
            "OutputType": kind,
            "TargetFramework": f"net{cls.version}.0",
        }
        lines = "".join(f"<{key}>{value}</{key}>" for key, value in properties.items())
        (cls.folder / name).mkdir()
        (cls.folder / name / f"{name}.csproj").write_text(
            f'<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup>{lines}</PropertyGroup>'
            f"<ItemGroup>{reference}</ItemGroup></Project>"
        )

    def call(self, *command, fails=False, release=None):
        settings = ("CLRHEAP_", "DOTNET_", "COMPLUS_")
        environment = {
            **{name: value for name, value in os.environ.items() if not name.upper().startswith(settings)},
            **QUIET,
            "DOTNET_ROOT_X64": install_of(release or self.version),
            # Or NuGet would use an older build of the same version from its cache.
            "NUGET_PACKAGES": self.folder / "packages",
        }
        del environment["VERSION"]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode != 0, fails, done.stdout + done.stderr)
        return done.stdout

    def run_project(self, *options):
        return self.call("dotnet", "run", "--project", "App", *options)

    def publish(self, *options, **how):
        """Into the folder `out`. Returns the log."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        return self.call("dotnet", "publish", "App", "-c", "Debug", "-o", "out", *options, **how)

    def check_moved(self, name):
        app = (self.folder / "out").rename(self.folder / name) / "App"
        self.assertEqual(self.call(app), f"clrheap on {self.version}\n")

    def test_dotnet_run(self):
        self.assertEqual(self.run_project(), f"clrheap on {self.version}\n")


class Net10(App, unittest.TestCase):
    def test_publish(self):
        self.assertNotIn("CLRHEAP", self.publish())
        self.check_moved("portable")

    def test_publish_as_a_single_self_contained_file(self):
        self.publish("-r", "linux-x64", "--self-contained", "-p:PublishSingleFile=true")
        self.assertFalse((self.folder / "out/App.dll").exists())
        self.check_moved("single")

    def test_another_platform_keeps_the_stock_collector(self):
        log = self.publish("-r", "linux-musl-x64", "-p:UseAppHost=false")
        self.assertRegex(log, "CLRHEAP001: App keeps the stock .* linux-musl-x64")
        self.assertFalse((self.folder / "out/libclrheap.so").exists())
        self.assertEqual(self.call("dotnet", "out/App.dll"), "stock on 10\n")

    def test_opting_out(self):
        self.assertEqual(self.run_project("-p:UseClrHeap=false"), "stock on 10\n")


class Net9ThroughAClassLibrary(App, unittest.TestCase):
    version = 9
    through_library = True

    def test_publish(self):
        self.assertNotIn("CLRHEAP", self.publish())
        self.check_moved("portable")
        self.assertEqual(list((self.folder / "Parts").rglob("libclrheap.so")), [])


class Net8(App, unittest.TestCase):
    version = 8

    def test_publish_runs_in_place_and_says_so(self):
        self.assertIn("CLRHEAP002", self.publish("-p:RollForward=Major"))
        self.assertEqual(self.call(self.folder / "out/App"), "clrheap on 8\n")
        self.assertEqual(self.call(self.folder / "out/App", release=10), "clrheap on 10\n")

    def test_publish_for_a_named_folder_keeps_the_other_settings(self):
        named = f"-p:ClrHeapAppDirectory={self.folder}/deployed"
        self.assertNotIn("CLRHEAP", self.publish(named, "-p:TieredPGO=false"))
        settings = json.loads((self.folder / "out/App.runtimeconfig.json").read_text())
        self.assertIs(settings["runtimeOptions"]["configProperties"]["System.Runtime.TieredPGO"], False)
        self.check_moved("deployed")

    def test_a_relative_folder_is_refused(self):
        self.assertIn("CLRHEAP003", self.publish("-p:ClrHeapAppDirectory=app", fails=True))

    def test_publish_self_contained(self):
        self.assertNotIn("CLRHEAP", self.publish("-r", "linux-x64", "--self-contained"))
        self.check_moved("self-contained")


class Contents(unittest.TestCase):
    def test_the_licence_and_the_notices_are_packed(self):
        with zipfile.ZipFile(FEED / f"ClrHeap.{VERSION}.nupkg") as package:
            self.assertEqual(package.read("LICENSE.txt"), (ROOT / "LICENSE").read_bytes())
            self.assertIn(b"\nserde_json ", package.read("third-party-notices.txt"))

    @unittest.skipIf(
        pack_nuget.numbers(os.confstr("CS_GNU_LIBC_VERSION").split()[1]) < [2, 34], "glibc is old"
    )
    def test_a_library_for_a_newer_glibc_is_refused(self):
        with self.assertRaisesRegex(SystemExit, r"needs glibc .*2\.34"):
            pack_nuget.check_glibc(Path(LIBRARY))
