"""Times a recipe's large run on clrheap and on Boehm's collector."""

import math
import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from . import bounds
from .programs import Exit, Run, run
from .recipes import Recipe, without


def median(runs: list[Run], name: str) -> float:
    return statistics.median(each.figures.get(name, math.inf) for each in runs)


@dataclass
class Comparison:
    recipe: Recipe
    ours: list[Run] = field(default_factory=list)
    boehm: list[Run] = field(default_factory=list)

    @property
    def time_ratio(self) -> float:
        return median(self.ours, "wall_us") / median(self.boehm, "wall_us")

    @property
    def memory_ratio(self) -> float:
        """Of what is resident beyond the allowance."""
        beyond = max(0, median(self.ours, "resident") - bounds.RESIDENT_ALLOWANCE)
        return beyond / median(self.boehm, "resident")

    @property
    def fault(self) -> str:
        runs = self.ours + self.boehm
        failures = [
            each.message or each.exit.name for each in runs if each.exit not in (Exit.DONE, Exit.TIMED_OUT)
        ]
        if failures:
            return failures[0]
        checksums = {each["checksum"] for each in runs if each.exit == Exit.DONE}
        return "the checksums differ" if len(checksums) > 1 else ""

    @property
    def is_outlier(self) -> bool:
        within = self.time_ratio <= bounds.TIME_RATIO and self.memory_ratio <= bounds.RESIDENT_RATIO
        return bool(self.fault) or not within


@dataclass
class Comparer:
    ours: Path
    boehm: Path
    timeout: float
    reruns: int

    def compare(self, recipe: Recipe) -> Optional[Comparison]:
        """Returns None if Boehm's collector cannot run the recipe. Neither gets a limit."""
        result = Comparison(without(recipe, "limit"))
        for _ in range(1 + self.reruns):
            boehm = run(self.boehm, result.recipe, self.timeout)
            if boehm.exit != Exit.DONE:
                return result if result.ours else None
            result.boehm.append(boehm)
            result.ours.append(
                run(self.ours, result.recipe, min(self.timeout, 1 + 10 * boehm["wall_us"] / 1e6))
            )
            if not result.is_outlier:
                break
        return result
