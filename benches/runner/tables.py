"""Each section's results as Markdown."""

import statistics
from collections.abc import Iterator
from typing import Optional

from .pauses import AT_LOW_GOAL, DEFAULT_GOAL_MS
from .peers import uses_clrheap
from .results import UNSUPPORTED, Results, Runs, cell, failure, median, ratio, series, shown, spread, table
from .steps import shortfalls
from .utilisation import WINDOW_MS
from .workloads import SERVICES, STALLS, TENTH_OF

Column = tuple[str, str, str]  # a heading, a key and a format
MMU: Column = (f"MMU, {WINDOW_MS} ms", "mmu", ".0%")


def by_workload(results: Results, baseline: str, caption: str, key: str, style: str = ".0f") -> str:
    """One figure, with a row for each workload and a column for each peer."""
    peers = list(next(iter(results.values())))
    rows = [
        [workload, *(cell(runs, key, style, by_peer.get(baseline)) for runs in by_peer.values())]
        for workload, by_peer in results.items()
    ]
    ratios = f", and in brackets the ratio to {baseline}" if baseline in peers else ""
    return table(f"{caption}{ratios}:", ["Workload", *peers], rows)


def by_peer(results: Results, baseline: str, caption: str, columns: list[Column]) -> str:
    """The only workload, with a row for each peer."""
    (peers,) = results.values()
    rows = [
        [peer, *(cell(runs, key, style, peers.get(baseline)) for _, key, style in columns)]
        for peer, runs in peers.items()
    ]
    ratios = f" In brackets is the ratio to {baseline}." if baseline in peers else ""
    return table(caption + ratios, ["Peer", *headings_of(columns)], rows)


def measured(results: Results) -> Iterator[tuple[str, str, Runs]]:
    """Each workload and peer with its runs, unless the peer cannot run it."""
    for workload, peers in results.items():
        yield from ((workload, peer, runs) for peer, runs in peers.items() if runs != [UNSUPPORTED])


def cells(runs: Runs, columns: list[Column]) -> list[str]:
    return [cell(runs, key, style) for _, key, style in columns]


def headings_of(columns: list[Column]) -> list[str]:
    return [heading for heading, _, _ in columns]


def summary(results: Results, baseline: str) -> str:
    rows = []
    for peer in next(iter(results.values())):
        shares = (ratio(peers[peer], peers.get(baseline, []), "wall_ms") for peers in results.values())
        ratios = [share for share in shares if share]
        spreads = [spread(peers[peer], "wall_ms") for peers in results.values()]
        mean = statistics.geometric_mean(ratios) if ratios else None
        widest = max((value for value in spreads if value is not None), default=None)
        worst = max(ratios, default=None)
        rows.append([peer, str(len(ratios)), shown(mean, ".2f"), shown(worst, ".2f"), shown(widest, ".0%")])
    headings = ["Peer", "Workloads compared", "Geometric mean", "Worst ratio", "Widest spread"]
    return table(f"Wall time against {baseline}, over the workloads:", headings, rows)


def throughput(results: Results, baseline: str) -> list[str]:
    figures = {"Wall time in ms": "wall_ms", "CPU time in ms": "cpu_ms", "Peak RSS in MB": "rss_mb"}
    blocks = [by_workload(results, baseline, caption, key) for caption, key in figures.items()]
    if "cache" in results:
        blocks.append(
            by_workload({"cache": results["cache"]}, baseline, "Longest stall in ms", "max_ms", ".1f")
        )
    if baseline in next(iter(results.values())):
        blocks.append(summary(results, baseline))
    return blocks


def steps(results: Results, baseline: str) -> list[str]:
    return [*throughput(results, baseline), *shortfalls(results)]


def wall_times(results: Results, baseline: str) -> list[str]:
    return [by_workload(results, baseline, "Wall time in ms", "wall_ms"), summary(results, baseline)]


def longest_stalls(results: Results, baseline: str) -> str:
    rows = []
    for workload, peer, runs in measured(results):
        each = series(runs, "max_ms")
        extremes = f"{min(each):.1f}-{max(each):.1f}" if len(each) > 1 else "-"
        share = None if peer == baseline else ratio(runs, results[workload].get(baseline, []), "max_ms")
        growth = ratio(runs, results.get(TENTH_OF.get(workload, ""), {}).get(peer, []), "max_ms")
        ratios = [shown(share, ".3f"), shown(growth, ".2f")]
        rows.append([workload, peer, cell(runs, "max_ms", ".2f"), extremes, *ratios, *cells(runs, [MMU])])
    headings = ["Workload", "Peer", "Longest", "Range of runs", f"Over {baseline}", "10x over 1x", MMU[0]]
    return table("The longest stall in ms, and the minimum mutator utilisation:", headings, rows)


def batch_times(results: Results) -> str:
    columns = [
        ("Median", "p50_ms", ".2f"),
        ("p99", "p99_ms", ".2f"),
        ("p99.9", "p999_ms", ".2f"),
        ("p99.99", "p9999_ms", ".2f"),
        ("Over 1 ms", "over_1ms", ".0f"),
        ("Over 10 ms", "over_10ms", ".0f"),
        ("Full collections", "full_gcs", ".0f"),
        ("Wall ms", "wall_ms", ".0f"),
        ("RSS MB", "rss_mb", ".0f"),
    ]
    rows = [[workload, peer, *cells(runs, columns)] for workload, peer, runs in measured(results)]
    return table(
        "The time of a batch of 64 operations in ms:", ["Workload", "Peer", *headings_of(columns)], rows
    )


def stalls(results: Results, baseline: str) -> list[str]:
    if not any(measured(results)):
        return ["None of the chosen peers can run these workloads."]
    blocks = [longest_stalls(results, baseline), batch_times(results)]
    for workload, peer, runs in measured(results):
        full, least = median(runs, "full_gcs"), STALLS[workload].full_collections
        if uses_clrheap(peer) and full is not None and full < least:
            blocks.append(f"On `{workload}`, {peer} ran {full:.0f} full collections of the {least} intended.")
    return blocks


def cost_of_goal(peers: dict[str, Runs], peer: str) -> Optional[float]:
    """Wall time at the low goal over the same peer's at the default."""
    default = peer.removesuffix(AT_LOW_GOAL)
    return None if peer == default else ratio(peers[peer], peers[default], "wall_ms")


def pause_summary(results: Results) -> str:
    rows = []
    for peer in next(iter(results.values())):
        met = {w: share for w, peers in results.items() if (share := median(peers[peer], "met")) is not None}
        costs = {w: cost for w, peers in results.items() if (cost := cost_of_goal(peers, peer))}
        worst = min(met, key=met.__getitem__, default=None)
        dearest = max(costs, key=costs.__getitem__, default=None)
        rows.append(
            [
                peer,
                f"{sum(share >= 0.99 for share in met.values())} of {len(results)}",
                f"{met[worst]:.2%} ({worst})" if worst else "-",
                f"{statistics.geometric_mean(costs.values()):.2f}" if costs else "-",
                f"{costs[dearest]:.2f} ({dearest})" if dearest else "-",
            ]
        )
    headings = ["Peer", "99% met the goal", "Least share", "Time over default, mean", "Most"]
    return table("Over the workloads. The mean is geometric:", headings, rows)


def pauses(results: Results, _baseline: str) -> list[str]:
    columns = [
        ("Pauses", "pauses", ".0f"),
        ("Met the goal", "met", ".2%"),
        ("p99", "p99_pause_ms", ".2f"),
        ("Longest", "max_pause_ms", ".2f"),
        MMU,
        ("Asked", "asked", ".0f"),
        ("Longest asked", "max_asked_ms", ".1f"),
        ("Wall", "wall_ms", ".0f"),
    ]
    rows = [
        [workload, peer, *cells(runs, columns), shown(cost_of_goal(results[workload], peer), ".2f")]
        for workload, peer, runs in measured(results)
    ]
    caption = (
        f"Times are in ms, and the default goal is {DEFAULT_GOAL_MS}. "
        "Pauses that the program asked for count only in their own columns:"
    )
    headings = ["Workload", "Peer", *headings_of(columns), "Over default"]
    return [table(caption, headings, rows), pause_summary(results)]


def exports(results: Results, baseline: str) -> list[str]:
    caption = "`FastAllocateString` and `AllocateNewArray` against `GC_malloc_atomic`, in ns per call"
    return [by_workload(results, baseline, caption, "call_ns", ".1f")]


def scaling(results: Results, _baseline: str) -> list[str]:
    rows = []
    for peer in next(iter(results.values())):
        once, tenfold = (results.get(size, {}).get(peer, []) for size in ("live-1x", "live-10x"))
        for pause, key in {"Full collection": "full_ms", "Young, 128 KB survive": "young_ms"}.items():
            growth = failure(once + tenfold) or shown(ratio(tenfold, once, key), ".2f")
            rows.append([peer, pause, cell(once, key, ".3f"), cell(tenfold, key, ".3f"), growth])
    return [table("The median pause in ms:", ["Peer", "Pause", "64 MB live", "640 MB live", "Growth"], rows)]


def instructions(results: Results, _baseline: str) -> list[str]:
    caption = "`trees` under callgrind, with one collector thread and no concurrent marking."
    return [by_peer(results, "clrheap", caption, [("Million instructions", "millions", ",.0f")])]


def startup(results: Results, baseline: str) -> list[str]:
    columns = [("Start to exit, ms", "wall_ms", ".2f"), ("Peak RSS, MB", "rss_mb", ".1f")]
    return [by_peer(results, baseline, "A process that allocates one string.", columns)]


def compiler(results: Results, baseline: str) -> list[str]:
    columns = [
        ("Total pause, ms", "paused_ms", ".0f"),
        ("Collections", "gcs", ".0f"),
        ("Wall ms", "wall_ms", ".0f"),
        ("Peak RSS, MB", "rss_mb", ".0f"),
    ]
    return [by_peer(results, baseline, "50,000 generated lines, with server GC off.", columns)]


def service(results: Results, baseline: str) -> list[str]:
    columns = [
        ("p50", "p50_ms", ".2f"),
        ("p99", "p99_ms", ".1f"),
        ("p99.9", "p999_ms", ".1f"),
        ("Max", "max_ms", ".1f"),
        ("Failed", "failed", ".0f"),
        ("Peak RSS, MB", "rss_mb", ".0f"),
        ("Final RSS, MB", "final_rss_mb", ".0f"),
        ("CPU s", "cpu_s", ".1f"),
        ("Gen 2 collections", "full_gcs", ".0f"),
    ]
    blocks = []
    for workload, peers in results.items():
        load = SERVICES[workload]
        limit = f"a hard limit of {load.limit >> 20:,} MiB" if load.limit else "no limit"
        caption = f"{load.rate:,} requests a second for {load.window_s} s, with {limit}. Latencies are in ms."
        blocks.append(by_peer({workload: peers}, baseline, caption, columns))
        for peer, runs in peers.items():
            if 0 in series(runs, "full_gcs"):
                blocks.append(f"A run of {peer} never collected generation 2, so it leaves that cost out.")
    return blocks
