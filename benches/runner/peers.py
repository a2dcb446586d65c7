"""The peers, and how each builds and starts a program."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Optional

BENCHES = Path(__file__).resolve().parent.parent
ROOT = BENCHES.parent
LIBRARY = ROOT / "target/release/libclrheap.so"
Command = list[str]


class Peer(NamedTuple):
    kind: str  # an adapter, or "dotnet", "java" or "floor"
    variables: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # for the C compiler, or for `java`


def port(flags: str) -> Peer:
    """A VM that has got as far as those flags, and leaves its stack to be scanned."""
    return Peer("clrheap", options=("-DCONSERVATIVE_STACKS=1", f"-DPORT_FLAGS={flags}"))


PEERS = {
    "clrheap": Peer("clrheap"),
    "clrheap-no-barriers": port("CLR_HEAP_NO_BARRIERS|CLR_HEAP_NEVER_MOVE"),
    "clrheap-never-move": port("CLR_HEAP_NEVER_MOVE"),
    "clrheap-conservative": port("0"),
    "clrheap-tagged": Peer("clrheap", options=("-DTAGGED_SLOTS=1",)),
    "dotnet": Peer("dotnet"),
    "dotnet-clrheap": Peer("dotnet"),
    "dotnet-server": Peer("dotnet", ("DOTNET_gcServer=1",)),
    "dotnet-noconc": Peer("dotnet", ("DOTNET_gcConcurrent=0",)),
    "dotnet-gen0-64m": Peer("dotnet", ("DOTNET_gcConcurrent=0", "DOTNET_GCgen0size=4000000")),
    "boehm": Peer("boehm"),
    "boehm-64m": Peer("boehm", ("GC_INITIAL_HEAP_SIZE=64M", "BOEHM_PARALLEL_MARK=1")),
    "mimalloc": Peer("mimalloc"),
    "java-parallel": Peer("java", options=("-XX:+UseParallelGC",)),
    "java-g1": Peer("java", options=("-XX:+UseG1GC",)),
    "floor": Peer("floor"),
}
NEEDS = {
    "dotnet": "`dotnet` from the .NET 10 SDK on PATH",
    "boehm": "libgc-dev",
    "mimalloc": "libmimalloc-dev",
    "java": "JDK 17",
    "floor": "a C compiler",
}
C_FLAGS = {
    "boehm": ["-DBOEHM", "-lgc"],
    "mimalloc": ["-lmimalloc"],
}
CSHARP_FOLDERS = {"workloads": "csharp", "stalls": "extra/csharp", "service": "extra/service"}


def c_compiler() -> Command:
    return [os.environ.get("CC", "cc"), "-O2"]


def original(peer: str) -> str:
    """`PEER@NAME` is that peer on another build of the library."""
    return peer.partition("@")[0]


def kind_of(peer: str) -> str:
    return PEERS[original(peer)].kind


def uses_clrheap(peer: str) -> bool:
    return "clrheap" in original(peer)


def with_libraries(peers: Iterable[str], libraries: Iterable[str]) -> list[str]:
    """Each peer that uses clrheap is followed by itself on each of the other builds."""
    suffixes = ["", *(f"@{name}" for name in libraries)]
    return [peer + suffix for peer in peers for suffix in (suffixes if uses_clrheap(peer) else [""])]


class Builder:
    """Builds programs into `out`, each at most once. `libraries` are other builds of clrheap, by name."""

    def __init__(self, out: Path, libraries: dict[str, Path]) -> None:
        out.mkdir(parents=True, exist_ok=True)
        self.out = out
        self.libraries = libraries
        self.succeeded: dict[tuple[str, ...], bool] = {}

    def commands(self, program: str, peers: list[str]) -> dict[str, Command]:
        """The command of each peer that has `program`, and builds it."""
        commands = {}
        for name in peers:
            if kind_of(name) == "dotnet" and program not in CSHARP_FOLDERS:
                continue
            cargo = ["cargo", "build", "--release", "--target-dir", str(ROOT / "target")]
            if uses_clrheap(name) and not self.step(cargo):
                sys.exit("clrheap did not build")
            if command := self.build(program, name):
                commands[name] = [*self.variables(name), *command]
            elif (kind := kind_of(name)) == "clrheap":
                sys.exit(f"{program} did not build for {name}")
            else:
                print(f"skipping {name}: it did not build, and needs {NEEDS[kind]}", file=sys.stderr)
        return commands

    def variables(self, peer: str) -> Command:
        is_hosted = uses_clrheap(peer) and kind_of(peer) == "dotnet"
        collector = [f"DOTNET_GCPath={self.library(peer)}"] if is_hosted else []
        return [*PEERS[original(peer)].variables, *collector]

    def library(self, peer: str) -> Path:
        """Another build gets a folder of links, since the loader asks for it by its SONAME."""
        name = peer.partition("@")[2]
        if not name:
            return LIBRARY
        folder = self.out / f"library-{name}"
        folder.mkdir(exist_ok=True)
        for link in (folder / own.name for own in LIBRARY.parent.glob(f"{LIBRARY.name}*")):
            link.unlink(missing_ok=True)
            link.symlink_to(self.libraries[name])
        return folder / LIBRARY.name

    def c_flags(self, peer: str) -> Command:
        if kind_of(peer) != "clrheap":
            return C_FLAGS[kind_of(peer)]
        folder = self.library(peer).parent
        return [f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lclrheap"]

    def assembly(self, program: str) -> Path:
        return self.out / f"dotnet-{program}/{program.title()}.dll"

    def build(self, program: str, name: str) -> Optional[Command]:
        kind, _, options = PEERS[original(name)]
        cc = c_compiler()
        if kind == "dotnet":
            for folder in CSHARP_FOLDERS.values():  # a copy, because dotnet writes beside the project file
                shutil.copytree(BENCHES / folder, self.out / folder, dirs_exist_ok=True)
            project, assembly = self.out / CSHARP_FOLDERS[program], self.assembly(program)
            step = ["dotnet", "build", str(project), "-c", "Release", "-o", str(assembly.parent)]
            command = ["dotnet", str(assembly)]
        elif kind == "java":
            step = ["javac", "-d", f"{self.out}/java", f"{BENCHES}/java/Workloads.java"]
            command = ["java", *options, "-cp", f"{self.out}/java", "Workloads"]
        elif kind == "floor":
            command = [f"{self.out}/floor"]
            step = [*cc, f"{BENCHES}/extra/floor.c", "-o", *command]
        else:
            source = BENCHES / ("c" if program == "workloads" else "extra") / f"{program}.c"
            command = [f"{self.out}/{program}-{name if kind == 'clrheap' else kind}"]
            flags = ["-fno-strict-aliasing", "-pthread", f"-I{BENCHES}", *options]
            step = [*cc, *flags, f'-DADAPTER="adapter_{kind}.h"', str(source)]
            step += ["-o", *command, *self.c_flags(name)]
        return command if self.step(step) else None

    def step(self, command: Command) -> bool:
        key = tuple(command)
        if key not in self.succeeded:
            is_installed = shutil.which(command[0]) is not None
            self.succeeded[key] = is_installed and not subprocess.call(command, cwd=ROOT, stdout=sys.stderr)
        return self.succeeded[key]
