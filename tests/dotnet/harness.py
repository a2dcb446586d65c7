"""Runs `dotnet` on clrheap. As a script it builds the programs, or runs one module of tests.

RELEASE picks the .NET that the programs run on. Any `dotnet` on PATH may have it, and the first has the SDK.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
LIBRARY = os.environ["LIBCLRHEAP"]
NEWEST = 10
RELEASE = int(os.environ.get("RELEASE") or NEWEST)
BUILD = Path(os.environ["PROGRAMS_BUILD"], "" if RELEASE == NEWEST else str(RELEASE))
PROGRAMS = BUILD / "out/Programs.dll"
SKIPPED = 77

# No network, no diagnostic socket, and no process left behind.
QUIET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_NOLOGO": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "0",
    "DOTNET_EnableDiagnostics_IPC": "0",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_CLI_HOME": str(BUILD),
    "MSBUILDDISABLENODEREUSE": "1",
}


class Run(NamedTuple):
    output: str
    collections: dict  # by the name of each .NET process


class Runtime(NamedTuple):
    command: str
    folder: Path


@functools.cache
def runtime(release=RELEASE):
    for command in filter(None, (shutil.which("dotnet", path=folder) for folder in os.get_exec_path())):
        listed = subprocess.run([command, "--list-runtimes"], capture_output=True, text=True).stdout
        if found := re.findall(rf"^Microsoft.NETCore.App ({release}\.\S+) \[(.*)\]$", listed, re.MULTILINE):
            version, parent = found[-1]
            return Runtime(command, Path(parent, version))
    return None


def loading():
    """The variable that loads clrheap. .NET 8 takes only a name, which it appends to its own folder."""
    if RELEASE == 8:
        return {"DOTNET_GCName": os.path.relpath(LIBRARY, runtime().folder.resolve())}
    return {"DOTNET_GCPath": LIBRARY}


def start(*arguments, command=None, **variables):
    """Runs `dotnet` with the given variables and none of the caller's GC settings."""
    tuning = ("CLRHEAP_", "DOTNET_GC", "COMPLUS_")
    inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith(tuning)}
    environment = {**inherited, **QUIET, **variables}
    command = [command or runtime().command, *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=400)


def dotnet(*arguments, collector="clrheap", **variables):
    """Runs a command that must succeed, with each of its processes on `collector`."""
    if collector == "clrheap":
        variables = {**loading(), **variables}
    with tempfile.TemporaryDirectory() as folder:
        done = start(*arguments, DOTNET_STARTUP_HOOKS=str(PROGRAMS), COLLECTOR_REPORTS=folder, **variables)
        reports = [path.read_text().split() for path in Path(folder).iterdir()]
    assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
    assert {loaded for _, loaded, _ in reports} == {collector}, reports
    return Run(done.stdout, {name: int(count) for name, _, count in reports})


def program(*arguments, **variables):
    return dotnet(PROGRAMS, *arguments, **variables)


@functools.cache
def sdk():
    listed = start("--list-sdks", command="dotnet").stdout
    version, sdks = re.findall(rf"^({NEWEST}\.\S+) \[(.*)\]$", listed, re.MULTILINE)[-1]
    return Path(sdks, version)


def compiler():
    return sdk() / "Roslyn/bincore/csc.dll"


def native_library(name, folder):
    """Compiles one of the C files here."""
    library = Path(folder, f"{name}.so")
    options = ["-std=gnu2x", "-O1", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    subprocess.run([os.environ.get("CC", "cc"), *options, HERE / f"{name}.c", "-o", library], check=True)
    return library


def build_programs():
    # From a copy, because dotnet writes beside the project file.
    source = BUILD / "source"
    shutil.rmtree(source, ignore_errors=True)
    shutil.copytree(HERE / "programs", source)
    older = {
        "TargetFramework": f"net{RELEASE}.0",
        "LangVersion": "latest",
        "DisableImplicitFrameworkReferences": "true",
        "CustomBeforeMicrosoftCommonTargets": HERE / "older.targets",
        "RuntimeFolder": runtime().folder,
        "RuntimeVersion": runtime().folder.name,
    }
    properties = {
        "Configuration": "Release",
        "OutDir": f"{PROGRAMS.parent}/",
        **(older if RELEASE != NEWEST else {}),
    }
    options = [f"-p:{name}={value}" for name, value in properties.items()]
    done = start("msbuild", source, "-restore", *options, command="dotnet")
    print(done.stdout, done.stderr)
    return done.returncode


if __name__ == "__main__":
    if not runtime():
        print(f"no `dotnet` on PATH has .NET {RELEASE}")
        sys.exit(1 if os.environ.get("REQUIRE_DOTNET") else SKIPPED)
    if sys.argv[1] == "programs":
        sys.exit(build_programs())
    unittest.main(module=f"test_{sys.argv[1]}", argv=[sys.argv[0], *sys.argv[2:]])
