"""Tests that the hunt can find what it looks for. CLIFF_PROGRAMS names the folder of the interpreters."""

import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

from driver import chart, generator, pauses
from driver.bounds import GB, MB, SLICE
from driver.checks import NEVER, Checker, judge, judge_pauses
from driver.comparison import Comparison
from driver.programs import BadRecipe, Exit, Run, run
from driver.recipes import Recipe, parse, spell
from driver.shrink import shrink

PROGRAMS = Path(os.environ["CLIFF_PROGRAMS"])
OURS, BOEHM = PROGRAMS / "cliff", PROGRAMS / "cliff_boehm"
TIMEOUT = 60


def healthy(tenths: int, **changes: int) -> Run:
    scaled = {"live": 2 * MB, "allocated": 20 * MB, "work": 20 * MB, "peak_committed": 6 * MB}
    figures = {
        "root_words": 0,
        "cycles": 0,
        "full_collections": 2,
        "limit": 0,
        "watched": 8,
        "still_young": 0,
    }
    figures |= {"settled_work": 30_000, "settled_cards": 0, "settled_nursery": MB}
    figures |= {"committed_at_drop": 50 * MB, "dead_after": GB, "shrunk_after": 2 * GB}
    return Run(Exit.DONE, figures | {name: tenths * value for name, value in scaled.items()} | changes)


def paced(tenths: int, slices: float = 1, **changes: int) -> Run:
    figures = {"live": tenths * 6 * MB, "limit": 0, "blocking_work": 0, "fallback_work": 0}
    return Run(Exit.DONE, figures | {"pause_work": int(slices * SLICE)} | changes)


def timed(milliseconds: int, megabytes: int, checksum: int = 1) -> list[Run]:
    return [
        Run(Exit.DONE, {"wall_us": 1000 * milliseconds, "resident": megabytes * MB, "checksum": checksum})
    ]


class DoctoredCounters(unittest.TestCase):
    def test_healthy_figures_pass(self) -> None:
        self.assertEqual(judge({}, healthy(1), healthy(10)).breaches, {})

    def test_each_check_fails_alone(self) -> None:
        for check, large in [
            ("work.growth", healthy(10, work=560 * MB)),
            ("work.per_byte", Run(Exit.TOO_MUCH_WORK, {})),
            ("progress.age", healthy(10, still_young=1)),
            ("progress.cards", healthy(10, settled_cards=1000)),
            ("progress.work", healthy(10, settled_work=MB)),
            ("memory.peak", healthy(10, peak_committed=100 * MB)),
            ("memory.drop", healthy(10, shrunk_after=NEVER)),
            ("memory.drop", healthy(10, shrunk_after=10 * GB)),
            ("memory.limit", Run(Exit.OUT_OF_MEMORY, {})),
            ("death", healthy(10, dead_after=NEVER)),
            ("death", healthy(10, dead_after=5 * GB)),
            ("run.broken", Run(Exit.CRASHED, {})),
            ("run.timeout", Run(Exit.TIMED_OUT, {})),
        ]:
            with self.subTest(check):
                self.assertEqual(list(judge({}, healthy(1), large).breaches), [check])

    def test_work_that_is_linear_can_be_too_much(self) -> None:
        verdict = judge({}, healthy(1, work=200 * MB), healthy(10, work=2000 * MB))
        self.assertEqual(list(verdict.breaches), ["work.per_byte"])

    def test_a_small_run_without_work_excuses_only_a_little(self) -> None:
        self.assertFalse(judge({}, healthy(1, work=0), healthy(10)).breaches)
        self.assertIn("work.growth", judge({}, healthy(1, work=0), healthy(10, work=560 * MB)).breaches)

    def test_only_the_change_to_cycles_excuses_twice_the_work(self) -> None:
        large = healthy(100, work=5000 * MB, cycles=1)
        self.assertFalse(judge({}, healthy(10), large).breaches)
        self.assertIn("work.growth", judge({}, healthy(10, cycles=1), large).breaches)
        large = healthy(100, work=3000 * MB, cycles=1)
        self.assertFalse(judge({}, healthy(10, cycles=1), large).breaches)
        self.assertIn("work.growth", judge({}, healthy(10, cycles=2), large).breaches)

    def test_a_run_past_the_small_sizes_excuses_nothing(self) -> None:
        self.assertFalse(judge({}, healthy(10), healthy(100, work=2500 * MB)).breaches)
        self.assertIn("work.growth", judge({}, healthy(10), healthy(100, work=2800 * MB)).breaches)

    def test_after_a_run_with_no_full_collection_the_next_size_decides(self) -> None:
        def breaches(full_collections: int, largest_work: int) -> list[str]:
            runs = {
                1: healthy(1, full_collections=full_collections),
                10: healthy(10, work=600 * MB),
                100: healthy(100, work=largest_work),
            }
            with mock.patch.object(Checker, "measure", lambda _, recipe, tenths: runs[tenths]):
                return list(Checker(OURS, TIMEOUT).check({"step": "full"}).breaches)

        self.assertEqual(breaches(0, 7500 * MB), [])
        self.assertEqual(breaches(0, 8000 * MB), ["work.growth"])
        self.assertEqual(breaches(1, 6000 * MB), ["work.growth"])


class DoctoredPauses(unittest.TestCase):
    def test_each_check_fails_alone(self) -> None:
        for checks, small, large in [
            ([], paced(1, 2), paced(10, 2.9)),
            (["pause.slice"], paced(1, 2.5), paced(10, 3.1)),
            (["pause.slice"], paced(1, 3.1), paced(10)),
            (["pause.slice"], paced(1, 2.5), paced(10, blocking_work=9 * MB)),
            (["pause.growth"], paced(1), paced(10, 2.1)),
            (["pause.fallback"], paced(1), paced(10, fallback_work=3 * MB)),
            (["pause.fallback"], paced(1), paced(10, fallback_work=3 * MB, limit=76 * MB)),
            (["memory.limit"], paced(1), Run(Exit.OUT_OF_MEMORY, {})),
        ]:
            with self.subTest(checks):
                self.assertEqual(list(judge_pauses(small, large)), checks)

    def test_a_nearly_full_limit_excuses_only_blocking_collections(self) -> None:
        blocked = paced(10, limit=74 * MB, fallback_work=60 * MB, blocking_work=60 * MB)
        self.assertFalse(judge_pauses(paced(1), blocked))
        self.assertIn("pause.slice", judge_pauses(paced(1), paced(10, 4, limit=74 * MB)))

    def test_growth_is_judged_from_a_whole_slice_and_a_heap_of_several(self) -> None:
        self.assertFalse(judge_pauses(paced(1, 0.1), paced(10, 1.4)))
        self.assertFalse(judge_pauses(paced(1, live=2 * MB), paced(10, 2.9)))

    def test_only_a_host_without_barriers_is_exempt(self) -> None:
        steps = ["blocks", "mixed", "full", "inplace", "moving", "exact"]
        self.assertEqual([step for step in steps if not pauses.is_promised({"step": step})], steps[:3])


class RealFaults(unittest.TestCase):
    checker = Checker(OURS, TIMEOUT)

    def breaches(self, words: str, **settings: str) -> dict[str, str]:
        recipe = parse(words)
        small = self.checker.measure(recipe, 1, **settings)
        return judge(recipe, small, small).breaches

    def test_a_tiny_nursery_under_many_roots_is_too_much_work(self) -> None:
        self.assertIn(
            "work.per_byte", self.breaches("hold=block life=brief live=480 alloc=960", GCgen0size="64K")
        )

    def test_a_huge_nursery_is_too_much_memory(self) -> None:
        self.assertIn("memory.peak", self.breaches("life=brief live=1 alloc=2000", GCgen0size="64M"))

    def test_side_memory_counts_as_committed(self) -> None:
        self.assertIn(
            "memory.peak", self.breaches("life=brief side=1024 live=1 alloc=2000", GCgen0size="64M")
        )

    def test_a_limit_under_the_live_data_fails_an_allocation(self) -> None:
        self.assertIn("memory.limit", self.breaches("life=grow live=400 alloc=400", GCHeapHardLimit="16M"))

    def test_without_concurrency_pauses_follow_the_heap_and_the_trace_is_blamed(self) -> None:
        recipe = parse("life=grow shape=chain live=60 alloc=60")
        runs = (self.checker.measure_pauses(recipe, tenths, ConcurrentGC="0") for tenths in (1, 10))
        breaches = judge_pauses(*runs)
        self.assertRegex(breaches["pause.slice"], r"#\d+ gen 2 \(budget\), trace ")
        self.assertIn("pause.growth", breaches)

    def test_the_hosts_roots_are_not_held_against_a_pause(self) -> None:
        result = self.checker.measure_pauses(parse("hold=block life=grow live=48 alloc=48"), 10)
        self.assertGreater(8 * result["root_words"], 2 * SLICE)
        self.assertLess(pauses.longest(result).work, 2 * SLICE)

    def test_without_concurrency_a_limit_that_refuses_memory_brings_a_fallback(self) -> None:
        recipe = parse("live=16 alloc=100 size=small")  # not every object fits the holes
        result = self.checker.measure_pauses(recipe, 10, GCHeapHardLimit="24M", ConcurrentGC="0")
        self.assertIn("no room", judge_pauses(result, result)["pause.fallback"])

    def test_an_audit_that_runs_out_of_patience_says_never(self) -> None:
        result = run(OURS, parse("life=grow live=2 alloc=2 patience=0.001 rest=1"), TIMEOUT)
        self.assertEqual((result["dead_after"], result["shrunk_after"]), (NEVER, NEVER))


class Interpreter(unittest.TestCase):
    BASES = [
        "life=random,lifo,fifo shape=graph,table,queue size=small,tiny nodes=1,8 mutate=30 live=2 alloc=30",
        "shape=splay,chain life=random,lifo size=medium,small nodes=5 body=list threads=2 depth=1000 "
        "live=2 alloc=30",
    ]

    def checksum(self, program: Path, words: str) -> int:
        result = run(program, parse(words), TIMEOUT)
        self.assertEqual(result.exit, Exit.DONE, result.message)
        return result["checksum"]

    def test_what_is_read_back_does_not_depend_on_how_it_is_kept(self) -> None:
        # A kind that takes more room would leave fewer items, so each list is of one size.
        for base in self.BASES:
            for variants in [
                ["hold=array", "hold=tagged", "hold=interior", "hold=traced", "type=traced", "pin=heap"],
                ["hold=pins append=16", "pin=undone append=16"],
                ["hold=vector weak=slots", "hold=vectors weak=longslots"],
                ["hold=stacks weak=entries side=64"],
                ["nodes=64 nulls=1", "nodes=64 type=own"],
                [f"hold={root}" for root in generator.ROOTS if root not in ("handles", "pinned")],
                ["hold=handles", "hold=pinned"],
                ["weak=short", "weak=long"],
                ["type=release", "type=finalizer"],
                ["type=weakfield swaps=1", "type=tagbyte swaps=1"],
                ["hold=ephemerons"],
                ["hold=dependents"],
            ]:
                with self.subTest(base=base, variants=variants):
                    steps = ["full", "inplace", "exact"]
                    recipes = [f"{base} {variant} step={step}" for variant in variants for step in steps]
                    self.assertEqual(len({self.checksum(OURS, recipe) for recipe in recipes}), 1)

    def test_blocks_read_back_the_same_however_they_are_held_or_freed(self) -> None:
        for base in self.BASES:
            for step in generator.BLOCK_STEPS:
                for variants in [
                    ["hold=array", "hold=interior free=100", "hold=pins free=50"],
                    ["hold=vector type=finalizer", "hold=vectors type=finalizer free=100"],
                ]:
                    with self.subTest(base=base, step=step, variants=variants):
                        recipes = [f"{base} append=16 {variant} step={step}" for variant in variants]
                        self.assertEqual(len({self.checksum(OURS, recipe) for recipe in recipes}), 1)

    @unittest.skipUnless(BOEHM.exists(), "Boehm's collector is not installed")
    def test_boehm_reads_back_the_same(self) -> None:
        for base in self.BASES:
            for variant in [
                "hold=globals weak=slots",
                "hold=handles type=finalizer",
                "hold=tagbyte class=call",
                "hold=stacks weak=hashed append=64",
                "hold=vector step=blocks append=64 free=100",
            ]:
                words = f"{base} {variant}"
                self.assertEqual(self.checksum(BOEHM, words), self.checksum(OURS, words), words)

    def test_the_large_run_allocates_what_was_asked_and_ten_times_the_small(self) -> None:
        small, large = (run(OURS, parse(f"{self.BASES[0]} tenths={tenths}"), TIMEOUT) for tenths in (1, 10))
        self.assertAlmostEqual(large["allocated"] / (30 * MB), 1, delta=0.05)
        for figure in ("allocated", "live"):
            self.assertAlmostEqual(large[figure] / small[figure], 10, delta=0.5)

    def test_a_bad_word_is_refused_by_name(self) -> None:
        for word in ["life=long", "colour=red", "threads=0", "live=much", "size=small,,tiny"]:
            with self.assertRaisesRegex(BadRecipe, word.partition("=")[0]):
                run(OURS, parse(word), TIMEOUT)


class Generator(unittest.TestCase):
    def test_a_few_hundred_seeds_reach_every_kind(self) -> None:
        seeds = range(generator.FIRST_VM_SEED - 300, generator.FIRST_VM_SEED + 100)
        recipes = [generator.generate(seed) for seed in seeds]
        for key, kinds in [
            ("hold", generator.SLOTS + generator.ROOTS + generator.VM_HOLDS),
            ("weak", generator.WEAKS + generator.VM_WEAKS),
            ("pin", [*generator.PINS, "undone"]),
            ("step", generator.BLOCK_STEPS),
            ("append", ["16"]),
            ("free", ["100"]),
            ("side", ["1024"]),
            ("size", list(generator.PAYLOAD_BYTES)),
            ("threads", ["2", "16", "64"]),
            ("depth", ["1000000"]),
        ]:
            seen = {value for recipe in recipes for value in recipe.get(key, "").split(",")}
            self.assertLessEqual(set(kinds), seen)


class Shrinker(unittest.TestCase):
    def test_it_keeps_only_what_the_failure_needs(self) -> None:
        def fails(recipe: Recipe) -> bool:
            return "queue" in recipe.get("shape", "") and int(recipe.get("threads", 1)) > 2

        recipe = parse(
            "life=grow,fifo,lifo shape=table,queue,chain size=huge,tiny nodes=8 threads=64 pin=call"
        )
        self.assertEqual(spell(shrink(recipe, fails)), "shape=queue threads=16")

    def test_only_the_sizes_are_left_when_everything_fails(self) -> None:
        for seed in range(50):
            self.assertLessEqual(set(shrink(generator.generate(seed), lambda _: True)), {"live", "alloc"})

    def test_it_stops_when_its_time_is_up(self) -> None:
        recipe = parse("life=grow,fifo pin=call")
        self.assertEqual(shrink(recipe, lambda _: True, seconds=0), recipe)


class Comparisons(unittest.TestCase):
    def test_each_target_makes_an_outlier(self) -> None:
        boehm = timed(100, 40)
        self.assertFalse(Comparison({}, timed(129, 75), boehm).is_outlier)
        for ours in [timed(131, 40), timed(100, 77), timed(100, 40, checksum=2), [Run(Exit.TIMED_OUT, {})]]:
            self.assertTrue(Comparison({}, ours, boehm).is_outlier)

    def test_one_slow_run_of_three_is_not_believed(self) -> None:
        ours = timed(300, 40) + timed(90, 40) + timed(100, 40)
        self.assertFalse(Comparison({}, ours, 3 * timed(100, 40)).is_outlier)

    def test_the_chart_counts_those_within_the_target(self) -> None:
        runs = [timed(1, 1), timed(130, 40), timed(200, 40), [Run(Exit.TIMED_OUT, {})]]
        with tempfile.NamedTemporaryFile(suffix=".svg") as file:
            chart.draw([Comparison({}, ours, timed(100, 40)) for ours in runs], Path(file.name))
            self.assertIn("2 of 4 within 1.3", "".join(ElementTree.parse(file.name).getroot().itertext()))


if __name__ == "__main__":
    unittest.main()
