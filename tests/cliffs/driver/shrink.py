"""Makes a failing recipe simpler, one key at a time."""

import time
from collections.abc import Iterator
from typing import Callable

from .recipes import Recipe, without

# Values to try, from the simplest, if a key cannot be left out.
SIMPLER = {"threads": ["2", "16"], "depth": ["10000", "100000"], "nodes": ["3", "8", "64"], "size": ["small"]}
# Without these a recipe would often be bigger, and no simpler.
SIZES = ("live", "alloc")
SECONDS = 30


def count_phases(recipe: Recipe) -> int:
    return max((value.count(",") + 1 for value in recipe.values()), default=1)


def without_phase(recipe: Recipe, index: int) -> Recipe:
    def rest(value: str) -> str:
        values = value.split(",")
        values = values[:index] + values[index + 1 :] or values
        return ",".join(values) if len(set(values)) > 1 else values[0]

    return {key: rest(value) for key, value in recipe.items()}


def simpler(recipe: Recipe, key: str) -> Iterator[Recipe]:
    yield without(recipe, key)
    value = recipe[key]
    for choice in SIMPLER.get(key, []):
        if choice == value or (choice.isdigit() and value.isdigit() and int(choice) > int(value)):
            break
        yield {**recipe, key: choice}


def shrink(recipe: Recipe, fails: Callable[[Recipe], bool], seconds: float = SECONDS) -> Recipe:
    """Tries each phase and each key once, since a try takes four runs, and starts none after `seconds`."""
    deadline = time.monotonic() + seconds

    def still_fails(candidate: Recipe) -> bool:
        return time.monotonic() < deadline and fails(candidate)

    for index in reversed(range(count_phases(recipe))):
        if count_phases(recipe) > 1 and still_fails(shorter := without_phase(recipe, index)):
            recipe = shorter
    # The last keys are the rare features, and the first are those that keep a run short.
    for key in [key for key in reversed(recipe) if key not in SIZES]:
        recipe = next(filter(still_fails, simpler(recipe, key)), recipe)
    return recipe
