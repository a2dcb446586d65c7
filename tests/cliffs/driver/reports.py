"""What the driver prints and saves."""

import json
import shlex
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from runner.results import table

from . import bounds
from .checks import Verdict, growth, judged_growth, megabytes, work_per_byte
from .comparison import Comparison, median
from .recipes import Recipe, spell


def command(recipe: Recipe) -> str:
    return "make cliffs ARGS=" + shlex.quote(f'--recipe "{spell(recipe)}"')


def describe_verdict(name: str, verdict: Verdict) -> str:
    lines = [f"{'FAIL' if verdict.breaches else 'ok  '} {name}: {spell(verdict.recipe)}"]
    if verdict.finished:
        small, large = verdict.small, verdict.large
        lines.append(
            f"work {work_per_byte(small):.2f} then {work_per_byte(large):.2f} for each byte, "
            f"{growth(small, large):.1f} times; {large['collections']} collections, "
            f"{large['full_collections']} full; "
            f"{megabytes(large['peak_committed'])} for {megabytes(large['live'])}"
        )
    if verdict.longest_pauses:
        before, after = (work / bounds.SLICE for work in verdict.longest_pauses)
        lines.append(f"longest pause {before:.1f} then {after:.1f} slices")
    return "\n     ".join(lines + [f"{check}: {seen}" for check, seen in verdict.breaches.items()])


def describe_comparison(name: str, comparison: Comparison) -> str:
    def figures(key: str, unit: float) -> str:
        return f"{median(comparison.ours, key) / unit:.0f} against {median(comparison.boehm, key) / unit:.0f}"

    return (
        f"{'OVER' if comparison.is_outlier else 'ok  '} {name}: {spell(comparison.recipe)}\n"
        f"     time {comparison.time_ratio:.2f} ({figures('wall_us', 1000)} ms), "
        f"memory {comparison.memory_ratio:.2f} ({figures('resident', bounds.MB)} MB) {comparison.fault}"
    ).rstrip()


def spread(caption: str, rows: dict[str, list[float]]) -> str:
    shares = {"Least": 0.0, "Median": 0.5, "90%": 0.9, "99%": 0.99, "Most": 1.0}
    cells = [
        [name, *(f"{sorted(values)[round(share * (len(values) - 1))]:.2f}" for share in shares.values())]
        for name, values in rows.items()
        if values
    ]
    return table(caption, ["Figure", *shares], cells)


def summarise_verdicts(verdicts: list[Verdict]) -> str:
    counts = Counter(check for verdict in verdicts for check in verdict.breaches)
    tally = "".join(f", {count} fail {check}" for check, count in sorted(counts.items()))
    passed = sum(not verdict.breaches for verdict in verdicts)
    pairs = [(each.small, each.large) for each in verdicts if each.finished]
    rows = {
        "Growth of the work, raw": [growth(*pair) for pair in pairs],
        "Growth of the work, as judged": [judged_growth(*pair) for pair in pairs],
        "Work for each byte, small run": [work_per_byte(small) for small, _ in pairs],
        "Work for each byte, large run": [work_per_byte(large) for _, large in pairs],
        "Peak over live data, large run": [large["peak_committed"] / large["live"] for _, large in pairs],
        "Longest pause in slices, large run": [
            each.longest_pauses[1] / bounds.SLICE for each in verdicts if each.longest_pauses
        ],
    }
    return spread(f"{passed} of {len(verdicts)} recipes keep every promise{tally}.", rows)


def summarise_comparisons(comparisons: list[Comparison]) -> str:
    rows = {
        "Wall time": [each.time_ratio for each in comparisons],
        "Peak memory beyond the allowance": [each.memory_ratio for each in comparisons],
    }
    within = sum(not each.is_outlier for each in comparisons)
    return spread(f"{within} of {len(comparisons)} recipes are within the targets. Ratios to Boehm's:", rows)


def save(verdicts: dict[str, Verdict], comparisons: dict[str, Comparison], path: Path) -> None:
    runs = {
        "checks": {name: asdict(verdict) for name, verdict in verdicts.items()},
        "comparisons": {name: asdict(comparison) for name, comparison in comparisons.items()},
    }
    path.write_text(json.dumps(runs, indent=1) + "\n")
