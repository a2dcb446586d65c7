#!/usr/bin/env python3
"""Hunts for programs that make the collector break its promises about cost. See README.md."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from driver import chart, reports
from driver.checks import Checker, Verdict
from driver.comparison import Comparer, Comparison
from driver.generator import FIRST_VM_SEED, generate
from driver.programs import BadRecipe
from driver.recipes import Recipe, parse, read_named, spell
from driver.shrink import shrink

HERE = Path(__file__).resolve().parent
DEFAULT_SEEDS = [range(1, 21), range(FIRST_VM_SEED, FIRST_VM_SEED + 10)]


def seed_range(text: str) -> range:
    first, _, last = text.partition("-")
    seeds = range(int(first), int(last or first) + 1)
    if not seeds:
        raise ValueError(text)
    return seeds


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--seeds",
        type=seed_range,
        nargs="+",
        metavar="N[-M]",
        help="with no other choice: 1-20 10000-10009, and the fixed recipes",
    )
    add("--fixed", nargs="*", metavar="NAME", help="these recipes of fixed.txt, or all")
    add(
        "--recipe", action="append", default=[], metavar="WORDS", help="a recipe of your own; may be repeated"
    )
    add("--list", action="store_true", help="only print the recipes")
    add("--scale", type=int, default=1, help="check both runs at this many times their size")
    add("--no-checks", action="store_true", help="leave out the checks on counters")
    add("--no-shrink", action="store_true", help="do not shrink the first failure of each check")
    add("--boehm", action="store_true", help="also time each recipe beside Boehm's collector, one at a time")
    add("--reruns", type=int, default=2, help="how often to run an outlier again (default: 2)")
    add("--chart", type=Path, metavar="SVG", help="draw the spread of the ratios to Boehm's; implies --boehm")
    add("--json", type=Path, metavar="FILE", help="save every run's figures")
    add("--jobs", type=int, default=os.cpu_count(), help="how many recipes to check at once")
    add("--timeout", type=float, default=30, metavar="SECONDS", help="for one run (default: 30)")
    add("--programs", type=Path, default=HERE.parents[1] / "build/tests/cliffs", help="where they were built")
    add("--verbose", action="store_true", help="also print what passes")
    options = parser.parse_args()
    options.boehm |= bool(options.chart)
    options.verbose |= bool(options.recipe)
    if options.seeds is None and options.fixed is None and not options.recipe:
        options.seeds, options.fixed = DEFAULT_SEEDS, []
    return options


def choose_recipes(options: argparse.Namespace) -> dict[str, Recipe]:
    recipes = {f"recipe {index}": parse(text) for index, text in enumerate(options.recipe, 1)}
    if options.fixed is not None:
        fixed = read_named(HERE / "fixed.txt")
        if unknown := set(options.fixed) - set(fixed):
            raise BadRecipe(f"fixed.txt has no {', '.join(sorted(unknown))}")
        recipes.update({name: fixed[name] for name in options.fixed or fixed})
    seeds = (seed for seeds in options.seeds or [] for seed in seeds)
    return {**recipes, **{f"seed {seed}": generate(seed) for seed in seeds}}


def find_program(options: argparse.Namespace, name: str, remedy: str) -> Path:
    path: Path = options.programs / name
    if not path.exists():
        sys.exit(f"{path} is missing: {remedy}")
    return path


def shrink_failure(checker: Checker, check: str, recipe: Recipe) -> str:
    smallest = shrink(recipe, lambda simpler: check in checker.check(simpler).breaches)
    return f"{check} fails with: {reports.command(smallest)}"


def check_all(
    checker: Checker, recipes: dict[str, Recipe], options: argparse.Namespace
) -> dict[str, Verdict]:
    verdicts: dict[str, Verdict] = {}
    first_failures: dict[str, Recipe] = {}
    with ThreadPoolExecutor(options.jobs) as pool:
        for name, verdict in zip(recipes, pool.map(checker.check, recipes.values())):
            verdicts[name] = verdict
            first_failures = {**dict.fromkeys(verdict.breaches, verdict.recipe), **first_failures}
            if verdict.breaches or options.verbose:
                print(reports.describe_verdict(name, verdict), flush=True)
        print(f"\n{reports.summarise_verdicts(list(verdicts.values()))}\n", flush=True)
        if not options.no_shrink:
            for line in pool.map(partial(shrink_failure, checker), first_failures, first_failures.values()):
                print(line, flush=True)
    return verdicts


def compare_all(comparer: Comparer, recipes: dict[str, Recipe], verbose: bool) -> dict[str, Comparison]:
    comparisons = {}
    for name, recipe in recipes.items():
        if comparison := comparer.compare(recipe):
            comparisons[name] = comparison
            if comparison.is_outlier or verbose:
                print(reports.describe_comparison(name, comparison), flush=True)
    print(f"\n{reports.summarise_comparisons(list(comparisons.values()))}")
    if left_out := len(recipes) - len(comparisons):
        print(f"\nBoehm's collector could not run {left_out} more.")
    return comparisons


def main(options: argparse.Namespace) -> bool:
    recipes = choose_recipes(options)
    if options.list:
        print("\n".join(f"{name}: {spell(recipe)}" for name, recipe in recipes.items()))
        return True
    ours = find_program(options, "cliff", "run `make cliffs`")
    boehm = options.boehm and find_program(options, "cliff_boehm", "install libgc-dev, and run `make cliffs`")

    verdicts, comparisons = {}, {}
    if not options.no_checks:
        verdicts = check_all(Checker(ours, options.timeout, options.scale), recipes, options)
    if boehm:
        comparisons = compare_all(
            Comparer(ours, boehm, options.timeout, options.reruns), recipes, options.verbose
        )
    if options.chart:
        chart.draw(list(comparisons.values()), options.chart)
    if options.json:
        reports.save(verdicts, comparisons, options.json)
    broken = any(verdict.breaches for verdict in verdicts.values())
    return not broken and not any(comparison.is_outlier for comparison in comparisons.values())


if __name__ == "__main__":
    try:
        sys.exit(0 if main(parse_options()) else 1)
    except BadRecipe as error:
        sys.exit(f"bad recipe: {error}")
