"""Judges the counters of a recipe's runs by the promises."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from . import bounds, pauses
from .bounds import MB
from .programs import Exit, Run, run
from .recipes import Recipe

NEVER = -1

# The name of a check, which begins with its promise, and what was seen.
Breach = tuple[str, str]

CHECK_OF_EXIT = {
    Exit.TOO_MUCH_WORK: "work.per_byte",
    Exit.OUT_OF_MEMORY: "memory.limit",
    Exit.TIMED_OUT: "run.timeout",
}


@dataclass
class Verdict:
    recipe: Recipe
    small: Run
    large: Run
    breaches: dict[str, str]
    # The small and the large run again, with a low pause goal.
    paced: Optional[tuple[Run, Run]] = None

    @property
    def finished(self) -> bool:
        return self.small.exit == self.large.exit == Exit.DONE

    @property
    def longest_pauses(self) -> list[int]:
        """The work of the small run's and of the large run's, if both have ended."""
        if not self.paced or any(each.exit != Exit.DONE for each in self.paced):
            return []
        return [pauses.longest(each).work for each in self.paced]


def megabytes(size: float) -> str:
    return f"{size / MB:,.0f} MB"


def work_per_byte(run: Run) -> float:
    return run["work"] / run["allocated"]


def work_bound(recipe: Recipe) -> float:
    bound = bounds.work_under_limit(float(recipe["limit"])) if "limit" in recipe else bounds.WORK
    return bound * (bounds.DEATHS_WITH_FINALIZER if recipe.get("type") == "finalizer" else 1)


def growth(small: Run, large: Run, least: float = 1e-9) -> float:
    """How many times the work ten times the allocation takes."""
    return 10 * work_per_byte(large) / max(work_per_byte(small), least)


def judged_growth(small: Run, large: Run) -> float:
    least = bounds.SMALL_HEAP_WORK if small["live"] < bounds.SMALL_HEAP else bounds.LEAST_WORK
    if large["cycles"]:
        blocking = 1 - small["cycles"] / max(small["full_collections"], 1)
        least = max(least, (1 + (bounds.CYCLE_WORK - 1) * blocking) * work_per_byte(small))
    return growth(small, large, least)


def check_growth(small: Run, large: Run) -> Iterator[Breach]:
    # A tiny limit is raised to what any heap needs, which gives the small run more than its share of room.
    comparable = large["limit"] >= 9 * small["limit"]
    counted = judged_growth(small, large)
    if comparable and counted > bounds.GROWTH:
        per_byte = f"{work_per_byte(small):.2f} then {work_per_byte(large):.2f} for each byte"
        yield "work.growth", f"{counted:.0f} times the work (raw {growth(small, large):.0f}): {per_byte}"


def check_work(recipe: Recipe, run: Run) -> Iterator[Breach]:
    if work_per_byte(run) > work_bound(recipe):
        yield "work.per_byte", f"{work_per_byte(run):.1f} bytes of work for each byte allocated"


def has_immovable_objects(recipe: Recipe) -> bool:
    pinning_holds = ("locals", "globals", "conservative", "fibers", "pinned", "pins")
    pins = "pin" in recipe or recipe.get("hold") in pinning_holds
    return pins or "threads" in recipe or "depth" in recipe or recipe.get("step") == "inplace"


def check_progress(recipe: Recipe, run: Run) -> Iterator[Breach]:
    if run["still_young"]:
        yield "progress.age", f"{run['still_young']} of {run['watched']} survivors are still young"
    if "settled_work" not in run.figures:  # every collection was full
        return
    if run["settled_cards"] > bounds.SETTLED_CARDS:
        yield "progress.cards", f"{run['settled_cards']:,} cards stay dirty"
    most = (
        bounds.SETTLED_WORK
        + bounds.SETTLED_WORK_PER_ROOT * run["root_words"]
        + bounds.SETTLED_WORK_PER_NURSERY_BYTE * run["settled_nursery"]
        + bounds.RESIDENTS_PER_NURSERY_BYTE * run["settled_nursery"] * has_immovable_objects(recipe)
    )
    if run["settled_work"] > most:
        yield (
            "progress.work",
            f"a young collection of garbage costs {run['settled_work']:,}, over {most:,.0f}",
        )


def check_peak(run: Run) -> Iterator[Breach]:
    alive = run["live"] + 8 * run["root_words"]
    if run["peak_committed"] > bounds.MEMORY_PER_LIVE_BYTE * alive + bounds.MEMORY:
        yield "memory.peak", f"{megabytes(run['peak_committed'])} committed for {megabytes(alive)} alive"


def check_drop(recipe: Recipe, run: Run) -> Iterator[Breach]:
    def lateness(name: str, most: float) -> Optional[str]:
        if run[name] == NEVER:
            return f"not after {megabytes(bounds.PATIENCE)}"
        return f"only after {megabytes(run[name])}, over {megabytes(most)}" if run[name] > most else None

    to_die = bounds.allocation_to_die(run["committed_at_drop"])
    if late := lateness("dead_after", to_die):
        yield "death", f"dropped objects are found dead {late}"
    to_free = to_die * (bounds.DEATHS_WITH_FINALIZER if recipe.get("type") == "finalizer" else 1)
    if late := lateness("shrunk_after", to_free + bounds.ALLOCATION_TO_SHRINK):
        yield "memory.drop", f"{megabytes(run['committed_at_drop'])} go back {late}"


def failure_of(run: Run) -> Breach:
    return CHECK_OF_EXIT.get(run.exit, "run.broken"), run.message


def check_run(recipe: Recipe, run: Run) -> Iterator[Breach]:
    if run.exit != Exit.DONE:
        yield failure_of(run)
        return
    yield from check_work(recipe, run)
    yield from check_progress(recipe, run)
    yield from check_peak(run)
    yield from check_drop(recipe, run)


def judge(recipe: Recipe, small: Run, large: Run) -> Verdict:
    verdict = Verdict(recipe, small, large, {})
    for size, each in (("small", small), ("large", large)):
        verdict.breaches.update((check, f"{seen} ({size} run)") for check, seen in check_run(recipe, each))
    if verdict.finished and (recipe.get("growth") != "scaled" or small["live"] >= bounds.SMALL_HEAP):
        verdict.breaches.update(check_growth(small, large))
    return verdict


def is_growth_in_doubt(verdict: Verdict) -> bool:
    """A run with no full collection has yet to pay for its old objects, so the next size is to tell."""
    return "work.growth" in verdict.breaches and not verdict.small["full_collections"]


def judge_pauses(small: Run, large: Run) -> dict[str, str]:
    breaches: dict[str, str] = {}
    for size, each in (("small", small), ("large", large)):
        found = pauses.check_run(each) if each.exit == Exit.DONE else [failure_of(each)]
        breaches.update((check, f"{seen} ({size} run, low goal)") for check, seen in found)
    if small.exit == large.exit == Exit.DONE:
        breaches.update(pauses.check_growth(small, large))
    return breaches


@dataclass
class Checker:
    program: Path
    timeout: float
    # Of the small run, in tenths of the recipe.
    size: int = 1

    def measure(self, recipe: Recipe, tenths: int, **settings: str) -> Run:
        options = {
            "tenths": str(tenths),
            "patience": str(bounds.PATIENCE // MB),
            "rest": str(bounds.MEMORY_AT_REST // MB),
        }
        words = {"maxwork": str(bounds.HOPELESS * work_bound(recipe)), **recipe, **options}
        return run(self.program, words, self.timeout, {"GCCountedTime": "1", **settings})

    def measure_pauses(self, recipe: Recipe, tenths: int, **settings: str) -> Run:
        """The bounds on work are for the default goal, so no `maxwork` ends this run."""
        with tempfile.NamedTemporaryFile("r", suffix=".log") as log:
            settings = {"GCPauseGoal": str(bounds.PAUSE_GOAL), "GCLog": log.name, **settings}
            result = self.measure({**recipe, "maxwork": "0"}, tenths, **settings)
            pauses.quote_log(result, log.read())
        return result

    def check(self, recipe: Recipe) -> Verdict:
        sizes = self.size, 10 * self.size
        verdict = judge(recipe, *(self.measure(recipe, tenths) for tenths in sizes))
        if is_growth_in_doubt(verdict):
            larger = judge(recipe, verdict.large, self.measure(recipe, 100 * self.size))
            del verdict.breaches["work.growth"]
            verdict.breaches.update(larger.breaches)
        if pauses.is_promised(recipe):
            small, large = (self.measure_pauses(recipe, tenths) for tenths in sizes)
            verdict.paced = small, large
            verdict.breaches = {**judge_pauses(small, large), **verdict.breaches}
        return verdict
