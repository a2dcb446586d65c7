"""Pauses as clrheap's log gives them, under the default pause goal and under the lowest."""

import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from .measure import Job, interleave, run_once
from .peers import Command
from .results import Figures, Outcome, Results, quantile
from .utilisation import minimum_utilisation
from .workloads import CHECKSUMS, PROGRAM_OF

DEFAULT_GOAL_MS, LOW_GOAL_MS = 4, 1
AT_LOW_GOAL = f", goal {LOW_GOAL_MS}"  # ends the name of a peer
LINE_START = re.compile(r"^\[([\d.]+)s\] #\d+ gen \d+ \(([^)]*)\): pause ([\d.]+) ms", re.MULTILINE)


class Pause(NamedTuple):
    start_ms: float
    ms: float
    is_asked: bool


def parse(log: str) -> list[Pause]:
    lines = LINE_START.findall(log)
    return sorted(Pause(float(start) * 1e3, float(ms), reason == "asked") for start, reason, ms in lines)


def figures_of(pauses: list[Pause], goal_ms: float) -> Figures:
    """A pause that the program asked for blocks by contract, so it is counted apart."""
    asked = [pause.ms for pause in pauses if pause.is_asked]
    gaps = [(pause.start_ms, pause.ms) for pause in pauses if not pause.is_asked]
    ordered = sorted(ms for _, ms in gaps)
    return {
        "pauses": len(ordered),
        "met": sum(ms <= goal_ms for ms in ordered) / len(ordered) if ordered else 1,
        "p99_pause_ms": quantile(ordered, 0.99) if ordered else 0,
        "max_pause_ms": max(ordered, default=0),
        "mmu": minimum_utilisation(gaps),
        "asked": len(asked),
        "max_asked_ms": max(asked, default=0),
    }


def run_twice(command: Command, timeout: float, checksum: str, goal_ms: float) -> Outcome:
    """Once for the time, and once for the log, whose writing takes time."""
    timed = run_once(command, timeout, checksum)
    if isinstance(timed, str):
        return timed
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        logged = run_once(["env", f"CLRHEAP_GCLog={log}", *command], timeout, checksum)
        if isinstance(logged, str):
            return logged
        pauses = parse(log.read_text()) if log.exists() else []
    if logged["gcs"] and not pauses:  # which would otherwise pass for a perfect score
        return "UNREADABLE-LOG"
    return {**timed, **figures_of(pauses, goal_ms)}


def measure(job: Job) -> Results:
    by_workload = {workload: job.commands(PROGRAM_OF[workload]) for workload in job.workloads}

    def run(workload: str, peer: str) -> Outcome:
        if peer.endswith(AT_LOW_GOAL):
            goal_ms, setting = LOW_GOAL_MS, [f"CLRHEAP_GCPauseGoal={LOW_GOAL_MS}"]
        else:
            goal_ms, setting = DEFAULT_GOAL_MS, ["-u", "CLRHEAP_GCPauseGoal"]
        command = ["env", *setting, *by_workload[workload][peer.removesuffix(AT_LOW_GOAL)], workload]
        return run_twice(command, job.timeout, CHECKSUMS[workload], goal_ms)

    peers = [peer + suffix for peer in [*job.peers, *job.added] for suffix in ("", AT_LOW_GOAL)]
    return interleave(job, peers, run)
