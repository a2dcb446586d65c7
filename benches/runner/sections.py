"""The sections of the report: what each runs, on which peers and how often."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Callable, NamedTuple

from . import crowding, pauses, probes, service, stalls, steps, tables, workloads
from .measure import Job, run_program, run_suite_and_shapes
from .peers import PEERS
from .results import Results


class Section(NamedTuple):
    title: str
    workloads: list[str]
    measure: Callable[[Job], Results]
    render: Callable[[Results, str], list[str]]
    able_peers: list[str]
    default_peers: list[str]
    baseline: str
    runs: int
    heavy: Mapping[str, Collection[str]] = {}  # workloads that only some of the default peers run
    chart: str = ""  # the file that its wall times are drawn in


def peers_of(*kinds: str) -> list[str]:
    return [name for name, peer in PEERS.items() if peer.kind in kinds]


C_PEERS = peers_of("clrheap", "boehm", "mimalloc")


def crowded(title: str, measure: Callable[[Job], Results]) -> Section:
    peers = ["clrheap-conservative", "boehm"]
    return Section(title, list(workloads.PROGRAM_OF), measure, tables.wall_times, C_PEERS, peers, "boehm", 2)


SECTIONS = {
    "suite": Section(
        "The nine workloads",
        list(workloads.SUITE),
        partial(run_program, "workloads"),
        tables.throughput,
        able_peers=C_PEERS + peers_of("dotnet", "java"),
        default_peers=["clrheap", "dotnet", "dotnet-clrheap", "boehm", "mimalloc"],
        baseline="dotnet",
        runs=3,
        chart="performance.svg",
    ),
    "shapes": Section(
        "Other shapes",
        list(workloads.SHAPES),
        partial(run_program, "shapes"),
        tables.throughput,
        able_peers=C_PEERS,
        default_peers=["clrheap", "boehm", "mimalloc"],
        baseline="boehm",
        runs=2,
    ),
    "steps": Section(
        "The steps of a port",
        list(workloads.PROGRAM_OF),
        run_suite_and_shapes,
        tables.steps,
        able_peers=C_PEERS + peers_of("dotnet"),
        default_peers=[*steps.TARGETS, "boehm", "dotnet"],
        baseline="boehm",
        runs=3,
        chart="steps.svg",
    ),
    "one-cpu": crowded("One CPU", crowding.on_one_cpu),
    "busy": crowded("Every CPU busy", crowding.on_busy_cpus),
    "stalls": Section(
        "Stalls",
        list(workloads.STALLS),
        stalls.measure,
        tables.stalls,
        able_peers=C_PEERS + peers_of("dotnet", "floor"),
        default_peers=["clrheap", "dotnet", "dotnet-clrheap", "boehm", "floor"],
        baseline="dotnet",
        runs=3,
        heavy={
            "cache-10x": ["clrheap", "dotnet", "dotnet-clrheap", "floor"],
            "cache-10x-limit": ["clrheap", "floor"],
        },
    ),
    "pauses": Section(
        "The pause goal",
        list(workloads.PROGRAM_OF),
        pauses.measure,
        tables.pauses,
        able_peers=peers_of("clrheap"),
        default_peers=["clrheap"],
        baseline="clrheap",
        runs=3,
    ),
    "exports": Section(
        "Exported calls",
        list(workloads.EXPORTS),
        partial(run_program, "exports"),
        tables.exports,
        able_peers=peers_of("clrheap", "boehm"),
        default_peers=["clrheap", "boehm"],
        baseline="boehm",
        runs=2,
    ),
    "scaling": Section(
        "Ten times the live data",
        list(workloads.SCALING),
        partial(run_program, "scaling"),
        tables.scaling,
        able_peers=peers_of("clrheap"),
        default_peers=["clrheap"],
        baseline="clrheap",
        runs=3,
    ),
    "instructions": Section(
        "Conservative stacks and tagged slots",
        ["instructions"],
        probes.count_instructions,
        tables.instructions,
        able_peers=peers_of("clrheap"),
        default_peers=["clrheap", "clrheap-conservative", "clrheap-tagged"],
        baseline="clrheap",
        runs=1,
    ),
    "startup": Section(
        "Start-up",
        ["startup"],
        probes.time_startup,
        tables.startup,
        able_peers=["clrheap", "boehm"],
        default_peers=["clrheap", "boehm"],
        baseline="boehm",
        runs=3,
    ),
    "compiler": Section(
        "The C# compiler",
        ["compiler"],
        probes.time_compiler,
        tables.compiler,
        able_peers=[peer for peer in peers_of("dotnet") if peer != "dotnet-server"],
        default_peers=["dotnet", "dotnet-clrheap"],
        baseline="dotnet",
        runs=1,
    ),
    "service": Section(
        "A cache service",
        list(workloads.SERVICES),
        service.measure,
        tables.service,
        able_peers=peers_of("dotnet"),
        default_peers=["dotnet", "dotnet-server", "dotnet-clrheap"],
        baseline="dotnet",
        runs=1,
    ),
}
