"""Runs programs, and reads their figures."""

import subprocess
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Callable, Optional

from .peers import Builder, Command, original
from .results import UNSUPPORTED, Outcome, Results
from .workloads import CHECKSUMS, PROGRAM_OF


@dataclass
class Job:
    """What one section is to measure."""

    builder: Builder
    peers: list[str]
    added: dict[str, Command]
    workloads: list[str]
    runs: int
    timeout: float
    heavy: Mapping[str, Collection[str]]  # workloads that only some of the peers run

    def includes(self, workload: str, peer: str) -> bool:
        return workload not in self.heavy or original(peer) in self.heavy[workload]

    def commands(self, program: str) -> dict[str, Command]:
        return {**self.builder.commands(program, self.peers), **self.added}


def fields_of(output: str) -> dict[str, str]:
    return dict(word.split("=", 1) for word in output.split() if "=" in word)


def run_once(command: Command, timeout: float, checksum: Optional[str] = None) -> Outcome:
    """`command` may begin with settings of variables."""
    try:
        done = subprocess.run(["env", *command], stdout=subprocess.PIPE, text=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        return "TIMEOUT"
    if done.returncode:
        print(done.stdout, end="", file=sys.stderr)
        return f"FAILED({done.returncode})"
    if done.stdout.strip() == UNSUPPORTED:
        return UNSUPPORTED
    fields = fields_of(done.stdout)
    if fields.pop("checksum", None) != checksum:
        return "WRONG-CHECKSUM"
    return {key: float(value) for key, value in fields.items()}


def interleave(job: Job, peers: Collection[str], run: Callable[[str, str], Outcome]) -> Results:
    """Calls `run(workload, peer)` in rounds, so that a drift in the machine's speed falls on all alike."""
    results: Results = {
        workload: {peer: [] for peer in peers if job.includes(workload, peer)} for workload in job.workloads
    }
    for turn in range(job.runs):
        print(f"round {turn + 1} of {job.runs}: {' '.join(results)}", file=sys.stderr)
        for workload, by_peer in results.items():
            for peer in reversed(by_peer) if turn % 2 else by_peer:
                runs = by_peer[peer]
                if not runs or isinstance(runs[-1], dict):
                    runs.append(run(workload, peer))
    return results


def run_program(program: str, job: Job) -> Results:
    commands = job.commands(program)

    def run(workload: str, peer: str) -> Outcome:
        return run_once([*commands[peer], workload], job.timeout, CHECKSUMS[workload])

    return interleave(job, commands, run)


def run_suite_and_shapes(job: Job, launcher: Sequence[str] = ()) -> Results:
    commands = {workload: job.commands(PROGRAM_OF[workload]) for workload in job.workloads}

    def run(workload: str, peer: str) -> Outcome:
        if peer not in commands[workload]:
            return UNSUPPORTED
        command = [*launcher, "env", *commands[workload][peer], workload]
        return run_once(command, job.timeout, CHECKSUMS[workload])

    return interleave(job, dict.fromkeys(peer for by_peer in commands.values() for peer in by_peer), run)
