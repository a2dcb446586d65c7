"""Stalls as a program sees them: it times its own batches of work, so any collector is measured alike."""

import tempfile
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Optional

from .measure import Job, interleave, run_once
from .peers import Command, kind_of
from .results import UNSUPPORTED, Figures, Outcome, Results, quantile
from .utilisation import gaps_in, minimum_utilisation
from .workloads import STALLS, Cache

QUANTILES = {"p50_ms": 0.5, "p99_ms": 0.99, "p999_ms": 0.999, "p9999_ms": 0.9999}
WITHOUT_LIMITS = ("boehm", "mimalloc")


def figures_of(batches: Sequence[float]) -> Figures:
    ordered = sorted(batches)
    return {
        **{key: quantile(ordered, share) for key, share in QUANTILES.items()},
        "max_ms": ordered[-1],
        "over_1ms": sum(ms > 1 for ms in ordered),
        "over_10ms": sum(ms > 10 for ms in ordered),
        "mmu": minimum_utilisation(gaps_in(batches)),
    }


def run_batches(command: Command, timeout: float, checksum: Optional[str] = None) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        times = Path(folder, "times")
        outcome = run_once([f"BATCH_TIMES={times}", *command], timeout, checksum)
        if isinstance(outcome, str):
            return outcome
        if not times.exists():
            return "NO-BATCH-TIMES"
        return {**outcome, **figures_of(array("d", times.read_bytes()))}


def limit_settings(cache: Cache) -> Command:
    if not cache.limit:
        return []
    return [f"CLRHEAP_GCHeapHardLimit={cache.limit}", f"DOTNET_GCHeapHardLimit={cache.limit:X}"]


def measure(job: Job) -> Results:
    commands = {**job.builder.commands("stalls", job.peers), **job.added}
    floor_ms: dict[str, float] = {}

    def run(workload: str, peer: str) -> Outcome:
        cache = STALLS[workload]
        if peer == "floor":
            if workload not in floor_ms:
                return UNSUPPORTED
            arguments = [str(cache.entries), str(floor_ms[workload])]
            return run_batches([*commands[peer], *arguments], job.timeout)
        if cache.limit and peer not in job.added and kind_of(peer) in WITHOUT_LIMITS:
            return UNSUPPORTED
        command = [*limit_settings(cache), *commands[peer], cache.argument]
        outcome = run_batches(command, job.timeout, cache.checksum)
        if isinstance(outcome, dict):  # a longer run meets more noise, so the floor lasts as long
            floor_ms.setdefault(workload, outcome["wall_ms"])
        return outcome

    return interleave(job, sorted(commands, key=lambda peer: peer == "floor"), run)
