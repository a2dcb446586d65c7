"""A cache behind Kestrel, under a fixed load from another process."""

import json
import select
import subprocess
import sys
import tempfile
from array import array
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple, Optional

from .measure import Job, fields_of, interleave, run_once
from .peers import BENCHES, Builder, Command, c_compiler
from .results import Outcome, Results, quantile
from .workloads import SERVICES, Service

QUANTILES = {"p50_ms": 0.5, "p99_ms": 0.99, "p999_ms": 0.999, "max_ms": 1}


class Collector(NamedTuple):
    """As the service describes its own. The stock one has no path."""

    path: str
    server: bool
    concurrent: bool
    limit: int


def collector_of(variables: Command, limit: int) -> Collector:
    """What a peer's variables ask for."""
    asked = dict(variable.split("=", 1) for variable in variables)
    server, concurrent = asked.get("DOTNET_gcServer") == "1", asked.get("DOTNET_gcConcurrent") != "0"
    return Collector(asked.get("DOTNET_GCPath", ""), server, concurrent, limit)


def build_load(builder: Builder) -> Path:
    program = builder.out / "load"
    if not builder.step([*c_compiler(), f"{BENCHES}/extra/service/load.c", "-o", str(program)]):
        sys.exit("the service's load did not build")
    return program


def apply_load(load: Path, port: int, service: Service, timeout: float) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "latencies")
        arguments = [load, port, service.entries, service.rate, service.warm_up_s, service.window_s, file]
        outcome = run_once(list(map(str, arguments)), timeout)
        if isinstance(outcome, str):
            return outcome
        if outcome.pop("wrong"):
            return "WRONG-ANSWER"
        ordered = sorted(array("d", file.read_bytes()))
    return {**outcome, **{key: quantile(ordered, share) for key, share in QUANTILES.items()}}


def run_service(
    command: Command, expected: Optional[Collector], load: Path, service: Service, timeout: float
) -> Outcome:
    limit = [f"DOTNET_GCHeapHardLimit={service.limit:X}"] if service.limit else []
    words = ["env", *limit, *command, str(service.entries)]
    with ExitStack() as stack:
        pipe = subprocess.PIPE
        server = stack.enter_context(subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True))
        stack.callback(server.kill)
        assert server.stdout
        if not select.select([server.stdout], [], [], timeout)[0]:
            return "TIMEOUT"
        if not (line := server.stdout.readline()):
            return f"FAILED({server.wait()})"
        ready = json.loads(line)
        if expected and (found := Collector(**ready["collector"])) != expected:
            print(f"the service has {found}, not {expected}", file=sys.stderr)
            return "WRONG-COLLECTOR"
        outcome = apply_load(load, ready["port"], service, timeout)
        try:
            report, _ = server.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            return "TIMEOUT"
    if server.returncode:
        return f"FAILED({server.returncode})"
    if isinstance(outcome, str):
        return outcome
    return {**outcome, **{key: float(value) for key, value in fields_of(report).items()}}


def measure(job: Job) -> Results:
    commands = job.commands("service")
    load = build_load(job.builder)

    def run(workload: str, peer: str) -> Outcome:
        service = SERVICES[workload]
        expected = None if peer in job.added else collector_of(job.builder.variables(peer), service.limit)
        return run_service(commands[peer], expected, load, service, job.timeout)

    return interleave(job, commands, run)
