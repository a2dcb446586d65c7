"""Recipes as text. A key that is left out has the program's default."""

from pathlib import Path

Recipe = dict[str, str]


def parse(text: str) -> Recipe:
    pairs = (word.partition("=") for word in text.split())
    return {key: value for key, _, value in pairs}


def spell(recipe: Recipe) -> str:
    return " ".join(f"{key}={value}" for key, value in recipe.items())


def without(recipe: Recipe, unwanted: str) -> Recipe:
    return {key: value for key, value in recipe.items() if key != unwanted}


def read_named(path: Path) -> dict[str, Recipe]:
    """Reads lines of `name: recipe`, among comments."""
    lines = (line.partition("#")[0].partition(":") for line in path.read_text().splitlines())
    return {name.strip(): parse(text) for name, colon, text in lines if colon}
