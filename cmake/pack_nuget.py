"""Links the library again for an old glibc, and packs it with the files of nuget/."""

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path
from string import Template
from zipfile import ZIP_DEFLATED, ZipFile

ROOT = Path(__file__).resolve().parent.parent
# The oldest that .NET 10 runs on.
GLIBC = "2.27"


def link(zig: Path, compiler: str, code: Path, library: Path) -> None:
    """Zig knows which functions each glibc had, and in which library. A newer one is an undefined symbol."""
    # The unwinder that the runtime has loaded, and not a copy of Zig's.
    unwinder = subprocess.check_output([compiler, "-print-file-name=libgcc_s.so.1"], text=True).strip()
    cache = str(library.parent / "zig-cache")
    options = ["-target", f"x86_64-linux-gnu.{GLIBC}", "-shared", "-O2", "-s", "-rtlib=none"]
    linked = subprocess.run(
        [str(zig), "cc", *options, "-Wl,-z,defs,-z,nodelete,-z,now", str(code), unwinder, "-o", str(library)],
        env={**os.environ, "ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
    )
    if linked.returncode:
        sys.exit(f"the library does not link against glibc {GLIBC}")


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def check_glibc(library: Path) -> None:
    listing = subprocess.check_output(["readelf", "--version-info", "--wide", library], text=True)
    needed = set(re.findall(r"\bGLIBC_([\w.]+)", listing))
    # The versions that are not numbers, such as ABI_DT_RELR, are all newer or private.
    newer = sorted(it for it in needed if not it[0].isdigit() or numbers(it) > numbers(GLIBC))
    if newer:
        sys.exit(f"{library} needs glibc {', '.join(newer)}, but the package must run on {GLIBC}")


def pack(package: Path, version: str, library: Path, notices: list[Path]) -> None:
    manifest = Template((ROOT / "nuget/ClrHeap.nuspec").read_text()).substitute(version=version, glibc=GLIBC)
    files = {
        "[Content_Types].xml": ROOT / "nuget/content-types.xml",
        # Unlike `build`, this folder also reaches an app through its class libraries.
        "buildTransitive/ClrHeap.targets": ROOT / "nuget/ClrHeap.targets",
        # Not under `runtimes`, from where the SDK would copy it to a folder that the runtime does not search.
        "linux-x64/libclrheap.so": library,
        "LICENSE.txt": ROOT / "LICENSE",
        **{path.name: path for path in notices},
    }
    with ZipFile(package, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr("ClrHeap.nuspec", manifest)
        for name, path in files.items():
            archive.write(path, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--version", required=True)
    parser.add_argument("--compiler", required=True, help="the system's C compiler")
    parser.add_argument("--zig", required=True, type=Path)
    parser.add_argument("--code", required=True, type=Path, help="the library as one object file")
    parser.add_argument("--notices", required=True, type=Path, nargs="+")
    parser.add_argument("--work", required=True, type=Path, help="a folder for the library and Zig's cache")
    parser.add_argument("--feed", required=True, type=Path, help="the folder for the package")
    given = parser.parse_args()

    package = given.feed / f"ClrHeap.{given.version}.nupkg"
    library = given.work / "libclrheap.so"
    for output in [package, library]:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.unlink(missing_ok=True)
    link(given.zig, given.compiler, given.code, library)
    check_glibc(library)
    pack(package, given.version, library, given.notices)
    print(package)


if __name__ == "__main__":
    main()
