"""Tests of the runner's arithmetic and of its choice of what to run. The expected values are worked out."""

import os
import re
import tempfile
import unittest
from pathlib import Path
from typing import Callable, Optional

from run import job_for, parse_arguments
from runner import crowding, pauses, stalls, steps, tables
from runner.measure import Job, interleave
from runner.pauses import Pause
from runner.peers import ROOT, Builder
from runner.results import Figures, Results, Runs, median, quantile
from runner.sections import SECTIONS
from runner.utilisation import gaps_in, minimum_utilisation
from runner.workloads import STALLS, SUITE


def rows_of(table: str) -> list[list[str]]:
    lines = [line for line in table.splitlines() if line.startswith("|")]
    return [[text.strip() for text in line.strip("|").split("|")] for line in lines[2:]]


class Utilisation(unittest.TestCase):
    def test_no_gaps(self) -> None:
        self.assertEqual(minimum_utilisation([]), 1)

    def test_gaps_far_apart_do_not_add(self) -> None:
        self.assertAlmostEqual(minimum_utilisation([(0, 1), (20, 3), (40, 2)]), 0.7)

    def test_a_gap_as_long_as_the_window_leaves_nothing(self) -> None:
        self.assertEqual(minimum_utilisation([(5, 10)]), 0)
        self.assertEqual(minimum_utilisation([(5, 400)]), 0)

    def test_many_short_gaps_add(self) -> None:
        self.assertAlmostEqual(minimum_utilisation([(start, 0.9) for start in range(100)]), 0.1)

    def test_the_window_slides_and_cuts_a_gap(self) -> None:
        # From 7 to 17: all of the first gap, and 2 of the second.
        self.assertAlmostEqual(minimum_utilisation([(7, 3), (15, 4)]), 0.5)

    def test_another_window(self) -> None:
        self.assertAlmostEqual(minimum_utilisation([(7, 3), (15, 4)], window=20), 0.65)

    def test_gaps_with_one_rounded_start_follow_each_other(self) -> None:
        # They lie from 0 to 4 and from 4 to 7, and the third from 9 to 11.
        self.assertAlmostEqual(minimum_utilisation([(0, 4), (0, 3), (9, 2)]), 0.2)

    def test_a_batch_loses_what_it_takes_beyond_the_median(self) -> None:
        self.assertEqual(gaps_in([1, 4, 0.5, 1, 1.5]), [(2, 3), (7.5, 0.5)])


class Stalls(unittest.TestCase):
    def test_quantiles_are_by_nearest_rank(self) -> None:
        self.assertEqual([quantile(range(1, 201), share) for share in (0.5, 0.99, 0.999)], [100, 198, 200])
        self.assertEqual(quantile([7], 0.99), 7)

    def test_assists_too_short_for_the_longest_stall_show_in_the_utilisation(self) -> None:
        figures = stalls.figures_of([0.125] * 100 + [0.5] * 40 + [0.125] * 100)
        self.assertEqual((figures["p50_ms"], figures["max_ms"], figures["over_1ms"]), (0.125, 0.5, 0))
        self.assertAlmostEqual(figures["mmu"], 0.25)

    def test_both_collectors_get_the_same_limit(self) -> None:
        self.assertEqual(stalls.limit_settings(STALLS["cache-1x"]), [])
        self.assertEqual(
            stalls.limit_settings(STALLS["cache-1x-limit"]),  # 304.5 MiB
            ["CLRHEAP_GCHeapHardLimit=319291392", "DOTNET_GCHeapHardLimit=13080000"],
        )

    def test_ratios_are_of_medians_under_the_same_limit(self) -> None:
        longest = {
            "cache-1x": {"clrheap": [2, 90, 1], "dotnet": [50]},
            "cache-10x": {"clrheap": [3]},
            "cache-1x-limit": {"clrheap": [4], "dotnet": [200]},
            "cache-10x-limit": {"clrheap": [10]},
        }
        results: Results = {
            workload: {peer: [{"max_ms": ms} for ms in runs] for peer, runs in peers.items()}
            for workload, peers in longest.items()
        }
        rows = rows_of(tables.longest_stalls(results, "dotnet"))
        self.assertEqual(
            [row[2:6] for row in rows if row[1] == "clrheap"],
            [
                ["2.00", "1.0-90.0", "0.040", "-"],
                ["3.00", "-", "-", "1.50"],
                ["4.00", "-", "0.020", "-"],
                ["10.00", "-", "-", "2.50"],
            ],
        )


class Pauses(unittest.TestCase):
    def test_only_the_start_of_a_line_is_read(self) -> None:
        log = (
            "[0.125s] #1 gen 0 (budget): pause 0.250 ms, 8K -> 4K; off the CPU 0.1 ms (asked)\n"
            "something else\n"
            "[0.500250s] #2 gen 2 (asked): pause 60.000 ms\n"
            "[1.000s] #3 gen 2 (still no room): pause 7.5 ms; blocking, as a last resort\n"
        )
        self.assertEqual(
            [(round(start, 3), ms, is_asked) for start, ms, is_asked in pauses.parse(log)],
            [(125, 0.25, False), (500.25, 60, True), (1000, 7.5, False)],
        )

    def test_asked_pauses_are_counted_apart(self) -> None:
        unasked = [Pause(0, 0.5, False), Pause(20, 1, False), Pause(25, 1.5, False), Pause(200, 0.5, False)]
        self.assertEqual(
            pauses.figures_of(sorted([*unasked, Pause(50, 60, True)]), goal_ms=1),
            {"pauses": 4, "met": 0.75, "p99_pause_ms": 1.5, "max_pause_ms": 1.5, "mmu": 0.75}
            | {"asked": 1, "max_asked_ms": 60},
        )

    def test_no_pause_misses_no_goal(self) -> None:
        figures = pauses.figures_of([], goal_ms=1)
        self.assertEqual((figures["pauses"], figures["met"], figures["mmu"]), (0, 1, 1))

    def test_collections_without_a_log_are_a_failure(self) -> None:
        self.assertEqual(pauses.run_twice(["echo", "checksum=1 gcs=3"], 10, "1", 1), "UNREADABLE-LOG")

    def test_the_default_goal_is_the_library_s(self) -> None:
        page = (ROOT / "docs/configuration.md").read_text()
        defaults = re.findall(r"^\| GCPauseGoal \|(?:[^|]*\|){3} (\S+) \|", page, re.MULTILINE)
        self.assertEqual(defaults, [str(pauses.DEFAULT_GOAL_MS)])

    def test_the_summary_names_the_worst_workloads(self) -> None:
        results: Results = {
            "small": {"a": [{"wall_ms": 100, "met": 1}], "a, goal 1": [{"wall_ms": 200, "met": 1}]},
            "fifo": {"a": [{"wall_ms": 400, "met": 1}], "a, goal 1": [{"wall_ms": 200, "met": 0.5}]},
        }
        low = rows_of(tables.pause_summary(results))[1]
        self.assertEqual(low, ["a, goal 1", "1 of 2", "50.00% (fifo)", "1.00", "2.00 (small)"])


class Steps(unittest.TestCase):
    def misses(self, peer: str, figures: Figures, **others: Runs) -> list[tuple[str, str, str]]:
        boehm: Runs = [{"wall_ms": 200, "cpu_ms": 400, "rss_mb": 100}]
        return list(steps.misses({peer: [figures], "boehm": boehm, **others}, peer))

    def test_each_step_has_its_own_targets(self) -> None:
        figures: Figures = {"wall_ms": 180, "cpu_ms": 460, "rss_mb": 132}
        self.assertEqual(self.misses("clrheap-no-barriers", figures), [])
        self.assertEqual(self.misses("clrheap-never-move@old", figures), [("CPU time", "1.15", "1.10")])
        self.assertEqual(
            self.misses("clrheap-conservative", figures),
            [("Wall time", "0.90", "0.70"), ("CPU time", "1.15", "1.00")],
        )

    def test_memory_is_held_to_the_lower_of_two_bounds(self) -> None:
        for dotnet_mb, most in [(500, "132"), (90, "90")]:
            found = self.misses("clrheap-no-barriers", {"rss_mb": 133}, dotnet=[{"rss_mb": dotnet_mb}])
            self.assertEqual(found, [("Peak RSS, MB", "133", most)])

    def test_nothing_is_judged_without_boehm(self) -> None:
        self.assertEqual(steps.shortfalls({"fifo": {"clrheap-conservative": [{"wall_ms": 1}]}}), [])


class Service(unittest.TestCase):
    def test_a_run_that_never_collects_generation_2_is_named(self) -> None:
        peers: dict[str, Runs] = {"a": [{"full_gcs": 1}], "b": [{"full_gcs": n} for n in (2, 0, 2)]}
        _table, *notes = tables.service({"service": peers}, "a")
        self.assertEqual([note.partition(" never")[0] for note in notes], ["A run of b"])


class Crowding(unittest.TestCase):
    def report(self, measure: Callable[[Job], Results], figure: str) -> Optional[float]:
        """Measures a program that prints what the shell makes of `figure`."""
        program = ["sh", "-c", f"echo checksum={SUITE['small']} figure={figure}"]
        with tempfile.TemporaryDirectory() as folder:
            job = Job(Builder(Path(folder), {}), [], {"shell": program}, ["small"], 1, 60, {})
            return median(measure(job)["small"]["shell"], "figure")

    def test_one_cpu(self) -> None:
        self.assertEqual(self.report(crowding.on_one_cpu, "$(nproc)"), 1)

    def test_each_cpu_has_a_spinner_until_the_end(self) -> None:
        children = Path(f"/proc/self/task/{os.getpid()}/children").resolve()
        spinners_and_program = self.report(crowding.on_busy_cpus, f"$(wc -w < {children})")
        self.assertEqual(spinners_and_program, len(os.sched_getaffinity(0)) + 1)
        self.assertEqual(children.read_text(), "")


class Choice(unittest.TestCase):
    def job(self, section: str, *words: str) -> Job:
        with tempfile.TemporaryDirectory() as folder:
            args = parse_arguments(["--sections", section, *words])
            return job_for(SECTIONS[section], Builder(Path(folder), args.library), args)

    def test_a_workload_alone_chooses_its_first_section(self) -> None:
        self.assertEqual(parse_arguments(["--workloads", "fifo", "cache"]).sections, ["suite", "shapes"])

    def test_a_section_runs_only_the_chosen_workloads(self) -> None:
        self.assertEqual(self.job("pauses", "--workloads", "fifo", "cache").workloads, ["cache", "fifo"])

    def test_another_library_runs_wherever_clrheap_does(self) -> None:
        job = self.job("stalls", "--runs", "1", "--library", f"old={__file__}")
        results = interleave(job, job.peers, lambda _workload, _peer: {})
        self.assertEqual(list(results["cache-10x-limit"]), ["clrheap", "clrheap@old", "floor"])
        self.assertEqual(
            list(results["cache-10x"]),
            ["clrheap", "clrheap@old", "dotnet", "dotnet-clrheap", "dotnet-clrheap@old", "floor"],
        )


if __name__ == "__main__":
    unittest.main()
