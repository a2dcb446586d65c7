"""Makes a failing recipe simpler, one key at a time."""

from collections.abc import Iterator
from typing import Callable

from .recipes import Recipe, without

# Values to try, from the simplest. The defaults are reached by leaving the key out.
SIMPLER = {"threads": ["2", "16"], "depth": ["10000", "100000"], "nodes": ["3", "8", "64"], "size": ["small"]}


def without_phase(recipe: Recipe, index: int) -> Recipe:
    def rest(value: str) -> str:
        values = value.split(",")
        values = values[:index] + values[index + 1 :] or values
        return ",".join(values) if len(set(values)) > 1 else values[0]

    return {key: rest(value) for key, value in recipe.items()}


def simpler(recipe: Recipe) -> Iterator[Recipe]:
    phases = max((value.count(",") + 1 for value in recipe.values()), default=1)
    if phases > 1:
        yield from (without_phase(recipe, index) for index in range(phases))
    yield from (without(recipe, key) for key in recipe)
    for key, value in recipe.items():
        for choice in SIMPLER.get(key, []):
            if choice == value or (choice.isdigit() and value.isdigit() and int(choice) > int(value)):
                break
            yield {**recipe, key: choice}


def shrink(recipe: Recipe, fails: Callable[[Recipe], bool]) -> Recipe:
    """Returns a recipe that `fails`, and of which no simpler one does."""
    while True:
        smaller = next(filter(fails, simpler(recipe)), None)
        if smaller is None:
            return recipe
        recipe = smaller
