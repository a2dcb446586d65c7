"""Judges the Pause promise, on runs with a low pause goal, and names the stages that are to blame."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from . import bounds
from .bounds import KB, MB
from .programs import Run
from .recipes import Recipe


class Pause(NamedTuple):
    work: int
    line: str


def is_promised(recipe: Recipe) -> bool:
    """Without barriers, every collection is a full one that blocks."""
    return recipe.get("step") not in ("full", "blocks", "mixed")


def quote_log(run: Run, log: str) -> None:
    for name, index in run.figures.items():
        if name.endswith("_index") and (found := re.search(rf"#{index} gen .*", log)):
            run.lines[name] = found[0]


def describe(line: str) -> str:
    """Which collection a line of the log is of, and the stages that did a tenth of its work or more."""
    stages = {name: int(work) * KB for name, work in re.findall(r"(\w+) \d+ us (\d+)K,", line)}
    heavy = [name for name in stages if 10 * stages[name] >= sum(stages.values())]
    blamed = [f"{name} {stages[name] / MB:.1f}" for name in sorted(heavy, key=lambda name: -stages[name])]
    roots = [
        f"of which host roots {int(it) * KB / MB:.1f}" for it in re.findall(r"host roots (\d{4,})K", line)
    ]
    kind = re.findall(r"(?:begins|ends) a concurrent cycle|last resort", line)
    return ", ".join([line.partition(":")[0], *kind, *blamed, *roots])


def is_nearly_full(run: Run) -> bool:
    return run["limit"] != 0 and run["live"] >= bounds.NEARLY_FULL * run["limit"]


def longest(run: Run) -> Pause:
    kinds = ["pause"] if is_nearly_full(run) else ["pause", "blocking"]
    return max(Pause(run[f"{kind}_work"], run.lines.get(f"{kind}_index", "")) for kind in kinds)


def check_run(run: Run) -> Iterator[tuple[str, str]]:
    pause, most = longest(run), bounds.SLICES_PER_PAUSE * bounds.SLICE
    if pause.work > most:
        yield "pause.slice", f"{pause.work / MB:.1f} MB of work, over {most / MB:.1f}: {describe(pause.line)}"
    # A heap that is collected within one slice has no use for a cycle.
    if run["fallback_work"] > bounds.SLICE and not is_nearly_full(run):
        yield "pause.fallback", f"it blocks as a last resort: {describe(run.lines.get('fallback_index', ''))}"


def check_growth(small: Run, large: Run) -> Iterator[tuple[str, str]]:
    before, after = longest(small), longest(large)
    # What threads hold for a moment counts as alive, and is the same in both runs.
    is_scaled = bounds.MANY_SLICES <= small["live"] <= large["live"] / 2
    comparable = is_scaled and is_nearly_full(small) == is_nearly_full(large)
    if comparable and after.work > bounds.PAUSE_GROWTH * max(before.work, bounds.SLICE):
        yield (
            "pause.growth",
            f"{before.work / MB:.1f} then {after.work / MB:.1f} MB of work: {describe(after.line)}",
        )
