#!/usr/bin/env python3
"""Builds the peers, runs the workloads interleaved, and prints their medians as Markdown."""

import argparse
import json
import re
import shlex
import sys
import tempfile
from pathlib import Path

from runner import chart
from runner.measure import Job
from runner.peers import PEERS, Builder, with_libraries
from runner.results import Results, failure
from runner.sections import SECTIONS, Section
from runner.workloads import NAMES


def named_library(entry: str) -> tuple[str, Path]:
    name, equals, path = entry.partition("=")
    if not equals or not re.fullmatch(r"[\w.-]+", name):
        raise argparse.ArgumentTypeError(f"{entry!r} is not NAME=PATH, with one word for a name")
    library = Path(path).expanduser().resolve()
    if not library.is_file():
        raise argparse.ArgumentTypeError(f"{library} is not a file")
    return name, library


def home_of(workload: str) -> str:
    return next(name for name, section in SECTIONS.items() if workload in section.workloads)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS)
    parser.add_argument(
        "--workloads", nargs="+", choices=NAMES, help="alone, these also choose their sections"
    )
    parser.add_argument("--peers", nargs="*", choices=PEERS, help="each section has a default")
    parser.add_argument(
        "--add",
        action="append",
        default=[],
        metavar="NAME=COMMAND",
        help="also run a program that is already built, in one section; the workload name is appended",
    )
    parser.add_argument(
        "--library",
        action="append",
        default=[],
        type=named_library,
        metavar="NAME=PATH",
        help="also run clrheap's peers on another build of libclrheap.so, as PEER@NAME",
    )
    parser.add_argument("--baseline", help="the peer that ratios are taken to; each section has a default")
    parser.add_argument(
        "--runs", type=int, help="runs of each workload; by default 3, or fewer of heavy ones"
    )
    parser.add_argument("--timeout", type=float, default=180, help="seconds allowed to one run")
    parser.add_argument("--json", type=Path, help="write every run's figures here, by section")
    parser.add_argument(
        "--charts", type=Path, help="draw in this folder the sections that run whole on their default peers"
    )
    parser.add_argument("--build-dir", type=Path, help="keep the builds here, so that the next run is quick")
    args = parser.parse_args(words)
    if args.runs is not None and args.runs < 1:
        parser.error(f"--runs is {args.runs}, but must be at least 1")
    for entry in args.add:
        if "=" not in entry:
            parser.error(f"--add {entry!r} is not NAME=COMMAND")
    args.add = {name: shlex.split(command) for name, command in (entry.split("=", 1) for entry in args.add)}
    args.library = dict(args.library)
    if args.baseline and args.baseline not in [*with_libraries(PEERS, args.library), *args.add]:
        parser.error(f"--baseline {args.baseline!r} is not a peer")
    homes = {workload: home_of(workload) for workload in NAMES if workload in (args.workloads or [])}
    args.sections = list(
        dict.fromkeys(args.sections or homes.values() or (["suite"] if args.add else SECTIONS))
    )
    for workload, home in homes.items():
        if not any(workload in SECTIONS[name].workloads for name in args.sections):
            parser.error(f"the workload {workload} is in the section {home}, which --sections leaves out")
    if args.add and (len(args.sections) > 1 or SECTIONS[args.sections[0]].workloads[0] not in NAMES):
        parser.error("--add names one program, so it needs exactly one section, and one that has workloads")
    return args


def job_for(section: Section, builder: Builder, args: argparse.Namespace) -> Job:
    wanted = section.default_peers if args.peers is None else args.peers
    peers = with_libraries([peer for peer in wanted if peer in section.able_peers], args.library)
    workloads = [w for w in section.workloads if w in (args.workloads or [])] or section.workloads
    heavy = section.heavy if args.peers is None and not args.add else {}
    return Job(builder, peers, args.add, workloads, args.runs or section.runs, args.timeout, heavy)


def is_whole(section: Section, results: Results) -> bool:
    """A partial run must not replace a chart in the docs."""
    return all(list(results.get(workload, {})) == section.default_peers for workload in section.workloads)


def main() -> int:
    args = parse_arguments(sys.argv[1:])
    everything: dict[str, Results] = {}
    with tempfile.TemporaryDirectory() as scratch:
        builder = Builder(Path(args.build_dir or scratch).resolve(), args.library)
        for name in args.sections:
            section = SECTIONS[name]
            job = job_for(section, builder, args)
            results = section.measure(job) if job.peers or job.added else {}
            if not any(results.values()):
                continue
            blocks = section.render(results, args.baseline or section.baseline)
            print(f"## {section.title}", *blocks, sep="\n\n", end="\n\n", flush=True)
            everything[name] = results
            if args.json:
                args.json.write_text(json.dumps(everything))
            if args.charts and section.chart and is_whole(section, results):
                chart.draw(results, section.baseline, args.charts / section.chart)
    if not everything:
        sys.exit("none of the chosen peers can run the chosen sections")
    by_peers = (by_peer for results in everything.values() for by_peer in results.values())
    return any(failure(runs) for by_peer in by_peers for runs in by_peer.values())


if __name__ == "__main__":
    sys.exit(main())
