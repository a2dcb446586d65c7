"""The steps of a port, and what each is to reach against Boehm."""

from collections.abc import Iterator
from typing import NamedTuple

from .peers import original
from .results import Results, Runs, median, ratio, table


class Target(NamedTuple):
    """As ratios to Boehm's."""

    wall: float
    cpu: float


TARGETS = {
    "clrheap-no-barriers": Target(wall=1.0, cpu=1.2),
    "clrheap-never-move": Target(wall=0.9, cpu=1.1),
    "clrheap-conservative": Target(wall=0.7, cpu=1.0),
}
MEMORY_OVER_BOEHM, MEMORY_ALLOWANCE_MB = 1.2, 12


def misses(peers: dict[str, Runs], peer: str) -> Iterator[tuple[str, str, str]]:
    """On one workload: each figure that is past its target, with the two values."""
    runs, boehm, target = peers[peer], peers.get("boehm", []), TARGETS[original(peer)]
    for figure, key, most in [("Wall time", "wall_ms", target.wall), ("CPU time", "cpu_ms", target.cpu)]:
        share = ratio(runs, boehm, key)
        if share and round(share, 2) > most:
            yield figure, f"{share:.2f}", f"{most:.2f}"
    used, boehms, dotnets = (median(each, "rss_mb") for each in (runs, boehm, peers.get("dotnet", [])))
    if used and boehms:
        most = min(boehms * MEMORY_OVER_BOEHM + MEMORY_ALLOWANCE_MB, dotnets or float("inf"))
        if round(used) > round(most):
            yield "Peak RSS, MB", f"{used:.0f}", f"{most:.0f}"


def shortfalls(results: Results) -> list[str]:
    """Nothing, unless Boehm ran."""
    if not any("boehm" in peers for peers in results.values()):
        return []
    rows = [
        [workload, peer, *miss]
        for workload, peers in results.items()
        for peer in peers
        if original(peer) in TARGETS
        for miss in misses(peers, peer)
    ]
    headings = ["Workload", "Peer", "Figure", "Measured", "Target"]
    return [table("Past the target:", headings, rows) if rows else "No figure is past its target."]
