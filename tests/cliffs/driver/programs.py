"""Runs the interpreter on a recipe, and reads its figures."""

import os
import subprocess
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Optional

from .recipes import Recipe, spell, without


class Exit(IntEnum):
    """As in program/outcome.hpp, and two ways to end without a word."""

    DONE = 0
    BROKEN = 1
    BAD_RECIPE = 2
    UNSUPPORTED = 3
    OUT_OF_MEMORY = 4
    TOO_MUCH_WORK = 5
    CRASHED = -1
    TIMED_OUT = -2


class BadRecipe(Exception):
    pass


@dataclass
class Run:
    exit: Exit
    figures: dict[str, int]
    message: str = ""
    # The log's lines of the collections that figures name, by those figures.
    lines: dict[str, str] = field(default_factory=dict)

    def __getitem__(self, name: str) -> int:
        return self.figures[name]


def run(program: Path, recipe: Recipe, timeout: float, settings: Optional[dict[str, str]] = None) -> Run:
    environment = {**os.environ, **{f"CLRHEAP_{key}": value for key, value in (settings or {}).items()}}
    command = [str(program.absolute()), spell(without(recipe, "growth"))]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, env=environment)
    except subprocess.TimeoutExpired:
        return Run(Exit.TIMED_OUT, {}, f"not done in {timeout:.0f} s")
    message = done.stderr.strip()
    if done.returncode == Exit.BAD_RECIPE:
        raise BadRecipe(message)
    if not Exit.DONE <= done.returncode <= max(Exit):
        return Run(Exit.CRASHED, {}, f"status {done.returncode}. {message}".strip())
    pairs = (word.partition("=") for word in done.stdout.split())
    return Run(Exit(done.returncode), {name: int(value) for name, _, value in pairs}, message)
