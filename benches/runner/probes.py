"""Measurements taken from outside a process: its instructions, its start-up, and the C# compiler's pauses."""

import importlib
import os
import re
import shutil
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .measure import Job, interleave, run_once
from .peers import LIBRARY, ROOT
from .results import Outcome, Results
from .workloads import SUITE

# Valgrind stretches time and runs one thread at once, so whatever follows the clock or spins is turned off.
STEADY = ["CLRHEAP_GCHeapCount=1", "CLRHEAP_gcConcurrent=false", "CLRHEAP_GCPauseGoal=60000"]
STARTS = 200


def count_instructions(job: Job) -> Results:
    if not shutil.which("valgrind"):
        print("skipping the instruction counts: they need valgrind", file=sys.stderr)
        return {}
    commands = job.builder.commands("workloads", job.peers)

    def count(peer: str) -> Outcome:
        profile = job.builder.out / f"callgrind.{peer}"
        callgrind = ["valgrind", "--quiet", "--tool=callgrind", f"--callgrind-out-file={profile}"]
        outcome = run_once([*STEADY, *callgrind, *commands[peer], "trees"], job.timeout, SUITE["trees"])
        if isinstance(outcome, str):
            return outcome
        return {"millions": int(re.findall(r"^summary: (\d+)", profile.read_text(), re.MULTILINE)[0]) / 1e6}

    with ThreadPoolExecutor() as pool:  # a count does not depend on what runs beside it
        return {"instructions": {peer: [run] for peer, run in zip(commands, pool.map(count, commands))}}


def time_startup(job: Job) -> Results:
    commands = job.builder.commands("startup", job.peers)

    def run(_workload: str, peer: str) -> Outcome:
        memory = run_once([*commands[peer], "--memory"], job.timeout)
        if isinstance(memory, str):
            return memory
        times = []
        for _ in range(STARTS):
            before = time.perf_counter()
            _, status = os.waitpid(os.posix_spawn(commands[peer][0], commands[peer], os.environ), 0)
            times.append(time.perf_counter() - before)
            if status:
                return f"FAILED({os.waitstatus_to_exitcode(status)})"
        return {"wall_ms": statistics.median(times) * 1e3, **memory}

    return interleave(job, commands, run)


def time_compiler(job: Job) -> Results:
    peers = list(job.builder.commands("stalls", job.peers))  # which also holds the start-up hook
    if not peers:
        return {}
    # The source is that of the compiler's test, whose harness reads these variables when it is imported.
    os.environ.update(LIBCLRHEAP=str(LIBRARY), PROGRAMS_BUILD=str(job.builder.out))
    sys.path.append(str(ROOT / "tests/dotnet"))
    generator = importlib.import_module("test_compiler")
    variables = ["DOTNET_gcServer=0", f"DOTNET_STARTUP_HOOKS={job.builder.assembly('stalls')}"]
    with tempfile.TemporaryDirectory() as folder:
        words = [*generator.compiler_command(), f"-out:{folder}/Generated.dll"]
        command = [*variables, "dotnet", *map(str, words + generator.write_sources(Path(folder)))]
        return interleave(
            job, peers, lambda _, peer: run_once([*job.builder.variables(peer), *command], job.timeout)
        )
