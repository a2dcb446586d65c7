"""The trace that dotnet-trace takes of a running process. Each test holds for the stock collector too."""

import unittest
from collections import Counter
from itertools import takewhile

import gc_events as gc
from gc_analysis import analyse
from gc_events import named, values
from watching import Ranges, record

GC_VERBOSE = gc.GC | gc.HANDLES | gc.EXCEPTIONS
STACK, HANDLES, OLDER, MARK_KINDS = 0, 2, 3, 10
CONCURRENT, COMPACTION = 1, 2
SMALL, LARGE, PINNED = range(3)


def raced(events):
    """Whether one thread wrote a history while another had suspended the program."""
    suspender = None
    for event in events:
        if event.name == "GCSuspendEEBegin":
            suspender = event.thread
        elif event.name == "GCRestartEEEnd":
            suspender = None
        elif event.name.endswith("History") and suspender not in (None, event.thread):
            return True
    return False


class Verbose:
    @classmethod
    def setUpClass(cls):
        for _ in range(10):
            cls.events, cls.told = record("Trace", "EveryReason", GC_VERBOSE, collector=cls.collector)
            # The stock collector writes a cycle's histories without its lock, so a viewer may misfile them.
            if cls.collector != "stock" or not raced(cls.events):
                break
        cls.collections = analyse(cls.events)
        cls.numbers = range(cls.told["first"][0] + 1, cls.told["last"][0] + 1)

    def all(self):
        return [self.collections[number] for number in self.numbers]

    def during(self, phase):
        before, after, _ = self.told[phase]
        return [self.collections[number] for number in range(before + 1, after + 1)]

    def test_each_collection_has_a_number_of_its_own_and_is_complete(self):
        for name in ["GCStart", "GCEnd"]:
            numbers = [it.number for it in named(self.events, name) if it.number in self.numbers]
            self.assertEqual(numbers if name == "GCStart" else sorted(numbers), list(self.numbers), name)
        self.assertEqual(
            set(self.numbers) - self.collections.keys(), set(), "starts outside a suspension for GC"
        )
        for it in self.all():
            end = it.only("GCEnd")
            self.assertEqual((end.number, end.depth, it.complete), (it.start.number, it.start.depth, True))

    def test_the_starts_agree_with_the_collection_counts(self):
        for generation in range(3):
            counted = self.told["last"][generation] - self.told["first"][generation]
            self.assertEqual(sum(it.start.depth >= generation for it in self.all()), counted, generation)

    def test_the_events_of_a_collection_are_in_order(self):
        for it in self.all():
            marks = "(GCMarkWithType )" + ("*" if it.background else "+")
            order = " ".join(event.name for event in it.events)
            self.assertRegex(
                order, f"^{marks}GCGlobalHeapHistory GCPerHeapHistory GCEnd GCHeapStats$", it.start
            )

    def test_the_trigger_and_the_history_repeat_the_start(self):
        for it in self.all():
            history = it.only("GCGlobalHeapHistory")
            self.assertIn(it.start.reason, it.triggers)
            self.assertEqual((history.reason, history.depth), (it.start.reason, it.start.depth))
            self.assertEqual(bool(history.mechanisms & CONCURRENT), it.background)

    def test_the_histories_have_the_shape_that_is_indexed_without_a_check(self):
        for it in self.all():
            history, heap = it.only("GCGlobalHeapHistory"), it.only("GCPerHeapHistory")
            times = 5 if it.background else 8 if history.mechanisms & COMPACTION else 7
            self.assertEqual((history.heaps, history.count, heap.heap, heap.count), (1, times, 0, 5))
            for mark in named(it.events, "GCMarkWithType"):
                self.assertEqual(mark.heap, 0)
                self.assertLess(mark.kind, MARK_KINDS)

    def test_marks_name_their_roots(self):
        for it in self.all():
            if not it.background:
                kinds = {mark.kind for mark in named(it.events, "GCMarkWithType")}
                self.assertLessEqual({STACK, HANDLES} | ({OLDER} if it.start.depth < 2 else set()), kinds)

    def test_sizes_agree_with_the_memory_info(self):
        number, size, promoted = self.told["heap"]
        it = self.collections[number]
        stats, generations = vars(it.only("GCHeapStats")), it.only("GCPerHeapHistory").values
        sizes = [stats[f"size{generation}"] for generation in range(5)]
        self.assertEqual([generation.after for generation in generations], sizes)
        self.assertAlmostEqual(sum(sizes) / size, 1, delta=0.02)
        self.assertAlmostEqual(sum(stats[f"promoted{n}"] for n in range(5)) / promoted, 1, delta=0.02)
        self.assertAlmostEqual(
            sum(mark.bytes for mark in named(it.events, "GCMarkWithType")) / promoted, 1, delta=0.1
        )

    def test_the_histories_show_what_was_allocated(self):
        before, after, allocated = self.told["small"]
        young = [self.collections[n].only("GCPerHeapHistory").values[0] for n in range(before, after + 2)]
        found = sum(it.before - it.listed_before - it.loose_before for it in young[1:])
        left = sum(it.after - it.listed_after - it.loose_after for it in young[:-1])
        self.assertAlmostEqual((found - left) / allocated, 1, delta=0.1)

    def test_allocation_is_the_reason_of_automatic_collections(self):
        self.assertEqual({it.start.reason for it in self.during("small")}, {gc.SMALL_ALLOCATION})
        self.assertIn(0, [it.start.depth for it in self.during("small")])
        self.assertEqual({it.start.reason for it in self.during("large")}, {gc.LARGE_ALLOCATION})

    def test_induced_collections_say_how_they_were_asked_for(self):
        for phase, depth, reason in [
            ("induced0", 0, gc.INDUCED),
            ("induced1", 1, gc.INDUCED),
            ("induced2", 2, gc.INDUCED),
            ("compacting", 2, gc.COMPACTING),
            ("aggressive", 2, gc.AGGRESSIVE),
            ("unforced", 2, gc.NOT_FORCED),
        ]:
            with self.subTest(phase):
                started = [(it.start.depth, it.start.reason) for it in self.during(phase)]
                # A young collection may share the first pause of a background collection.
                self.assertEqual(started[: 1 if phase == "unforced" else None], [(depth, reason)])
        self.assertTrue(self.during("compacting")[0].only("GCGlobalHeapHistory").mechanisms & COMPACTION)

    def test_a_background_collection_spans_its_pauses_and_other_collections(self):
        later = [it for it in self.during("nested") if it.inside and it.pause is not it.inside.pause]
        self.assertIn(gc.NOT_FORCED, [it.inside.start.reason for it in later])
        for it in self.all():
            if it.background:
                self.assertEqual((it.start.depth, it.inside), (2, None))
            elif it.inside and it.pause is not it.inside.pause:
                self.assertEqual(it.start.type, gc.FOREGROUND)
                self.assertLess(it.start.depth, 2)
                self.assertLess(it.only("GCEnd").time, it.inside.only("GCEnd").time)
            else:
                self.assertEqual(it.start.type, gc.BLOCKING)

    def ticks(self, after, before):
        begin, end = self.collections[after].start.time, self.collections[before].start.time
        return [tick for tick in named(self.events, "GCAllocationTick") if begin < tick.time < end]

    def test_ticks_name_what_was_allocated(self):
        for phase, kind, name, size, interval in [
            ("small", SMALL, "Small", 64, 105_000),
            ("medium", SMALL, "Medium[]", 3224, 105_000),
            ("large", LARGE, "Large[]", 240_024, 240_024),
            ("pinned", PINNED, "Pinned[]", 8024, 105_000),
        ]:
            with self.subTest(phase):
                before, after, allocated = self.told[phase]
                ticks = self.ticks(before, after + 1)
                own = [tick for tick in ticks if (tick.kind, tick.type) == (kind, name)]
                self.assertGreater(len(own), 0.9 * len(ticks), Counter((it.kind, it.type) for it in ticks))
                self.assertAlmostEqual(sum(tick.amount for tick in own) / allocated, 1, delta=0.05)
                self.assertAlmostEqual(allocated / len(own) / interval, 1, delta=0.2)
                for tick in own:
                    self.assertEqual((tick.short_amount, tick.heap), (tick.amount, 0))
                    self.assertAlmostEqual(tick.size, size, delta=32)
                    self.assertNotEqual(tick.address, 0)

    def test_ticks_add_up_to_all_that_was_allocated(self):
        first, last = self.told["first"], self.told["last"]
        total = sum(tick.amount for tick in self.ticks(first[0], last[0]))
        self.assertAlmostEqual(total / (last[3] - first[3]), 1, delta=0.02)


class Movement:
    @classmethod
    def setUpClass(cls):
        events, told = record("Trace", "Movement", gc.GC | gc.MOVEMENT, collector=cls.collector)
        cls.collections = analyse(events)
        step = 1 + told["known"][0]
        cls.places = [told["places"][at : at + step] for at in range(0, len(told["places"]), step)]

    def test_the_ranges_lead_from_each_old_address_to_the_new_one(self):
        fates = set()
        for (before, *addresses), (after, *expected) in zip(self.places, self.places[1:]):
            for it in map(self.collections.get, range(before + 1, after + 1)):
                moved = values(it.events, "GCBulkMovedObjectRanges")
                stayed = values(it.events, "GCBulkSurvivingObjectRanges")
                ranges = Ranges(
                    [(old, size, new - old) for old, new, size in moved] + [(*row, 0) for row in stayed]
                )
                shifts = [ranges.get(address) for address in addresses]
                # A viewer takes an object for dead if its generation was collected and no range has it.
                if it.start.depth == 2:
                    self.assertNotIn(None, shifts, it.start)
                fates |= {(it.background, shift != 0) for shift in shifts if shift is not None}
                addresses = [address + (shift or 0) for address, shift in zip(addresses, shifts)]
            self.assertEqual(addresses, expected, f"collections {before + 1} to {after}")
        self.assertEqual(fates, {(False, True), (False, False), (True, False)})

    def test_generation_ranges_hold_the_objects_before_and_after(self):
        for (before, *old), (after, *new) in zip(self.places, self.places[1:]):
            for number, addresses, side in [(before + 1, old, 1), (after, new, -1)]:
                events = [it for it in self.collections[number].events if "Range" in it.name][::side]
                run = takewhile(lambda event: event.name == "GCGenerationRange", events)
                ranges = Ranges((it.start, it.used, it.generation) for it in run)
                self.assertNotIn(None, map(ranges.get, addresses), f"collection {number}")


class StockVerbose(Verbose, unittest.TestCase):
    collector = "stock"


class ClrheapVerbose(Verbose, unittest.TestCase):
    collector = "clrheap"


class StockMovement(Movement, unittest.TestCase):
    collector = "stock"


class ClrheapMovement(Movement, unittest.TestCase):
    collector = "clrheap"
