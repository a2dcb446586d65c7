"""What a native profiler hears of collections. Each test holds for the stock collector too."""

import tempfile
import unittest
from collections import Counter, defaultdict
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from harness import RELEASE, native_library, program
from watching import SETTINGS, Ranges, attach, facts

ID = "{6f1b2d0e-93c4-4a57-8d21-5be07c3a9f48}"
MONITOR_GC, BASIC_GC = 0x80, 0x10 << 32
STACK, FINALIZER, HANDLE = 1, 2, 3
PINNING, WEAK, INTERIOR = 1, 2, 4
LARGE_HEAP, PINNED_HEAP = 3, 4


def setUpModule():
    global folder, profiler
    folder = Path(unittest.enterModuleContext(tempfile.TemporaryDirectory()))
    profiler = native_library("profiler", folder)


class Object(NamedTuple):
    kind: int
    size: int
    frozen: int
    first_word: int
    references: list


def bounds(numbers):
    return Ranges(zip(numbers[2::3], numbers[3::3], numbers[4::3]))


class Collection:
    """The lines from a GarbageCollectionStarted to the next one."""

    def __init__(self, started):
        self.condemned = {generation for generation in range(5) if started[0] >> generation & 1}
        self.induced = started[1] == 1
        self.before = bounds(started)
        self.lines = defaultdict(list)
        self.order = []

    @cached_property
    def after(self):
        return bounds(self.lines["finished"][0])

    @cached_property
    def objects(self):
        return {address: Object(*rest[:4], rest[4:]) for address, *rest in self.lines["object"]}

    @cached_property
    def survivors(self):
        """Has (from, to, length)."""
        return self.lines["moved"] + [[start, start, length] for start, length in self.lines["survived"]]

    def of(self, kind):
        return [address for address, it in self.objects.items() if it.kind == kind]


def listen(collector, case, mask, late=False, **settings):
    """Returns the log's lines and the facts."""
    log = folder / "log"
    variables = {"collector": collector, "PROFILER_LOG": str(log), "PROFILER_MASK": str(mask), **settings}
    if late:
        told = attach("Profile", case, profiler, ID, **variables)
    else:
        variables.update(
            CORECLR_ENABLE_PROFILING="1", CORECLR_PROFILER=ID, CORECLR_PROFILER_PATH=str(profiler)
        )
        told = facts(program("Watched", case, **SETTINGS, **variables))
    return [
        (word, list(map(int, numbers))) for word, *numbers in map(str.split, log.read_text().splitlines())
    ], told


def collections(lines):
    found = []
    for word, numbers in lines:
        if word == "started":
            found.append(Collection(numbers))
        # A profiler may attach in the middle of a collection.
        elif found:
            found[-1].lines[word].append(numbers)
            if found[-1].order[-1:] != [word]:
                found[-1].order.append(word)
    return found


class Following:
    """With COR_PRF_MONITOR_GC a profiler follows each object from one heap walk to the next."""

    def test_survivors_come_before_the_walk_and_the_walk_before_the_end(self):
        self.assertGreaterEqual(len(self.collections), 9)
        for it in self.collections:
            self.assertRegex(
                " ".join(it.order),
                "^(allocated )?((queued|moved|survived) )+root (dependent )?object asked finished$",
            )
            self.assertEqual(len(it.objects), len(it.lines["object"]), "an object was reported twice")

    def test_the_ranges_predict_each_walk(self):
        (payload,) = self.told["Payload"]
        fates = Counter()
        for index, (earlier, it) in enumerate(zip(self.collections, self.collections[1:])):
            sources = Ranges((start, length, to - start) for start, to, length in it.survivors)
            for address, old in earlier.objects.items():
                shift, generation = sources.get(address, old.size), it.before.get(address)
                where = (
                    f"{address:#x} of generation {generation} in collection {index + 1}, of {it.condemned}"
                )
                if shift is None and not old.frozen and generation in it.condemned:
                    fates["died"] += 1
                    continue
                fates["spared" if shift is None else "moved" if shift else "stayed"] += 1
                new = it.objects.get(address + (shift or 0))
                self.assertEqual(new and (new.kind, new.size), (old.kind, old.size), where)
                if old.kind == payload:
                    self.assertEqual(new.first_word, old.first_word, where)
        self.assertEqual(set(fates), {"died", "spared", "moved", "stayed"})

    def test_a_walk_has_only_survivors_and_what_was_not_condemned(self):
        for it in self.collections:
            targets = Ranges((to, length, True) for _, to, length in it.survivors)
            for address, found in it.objects.items():
                if not found.frozen and not targets.get(address, found.size):
                    self.assertNotIn(it.before.get(address), {None, *it.condemned}, f"{address:#x} {found}")

    def test_the_bounds_cover_each_object_and_agree_with_its_generation(self):
        seen = set()
        for it in self.collections:
            for address, generation, *_ in it.lines["asked"]:
                self.assertEqual(it.after.get(address, it.objects[address].size), generation, hex(address))
                seen.add(generation)
        self.assertLessEqual({1, 2, LARGE_HEAP, PINNED_HEAP}, seen)

    def test_enumerated_references_are_those_of_the_walk(self):
        for it in self.collections:
            self.assertTrue(any(len(line) > 2 for line in it.lines["asked"]))
            for address, _, *references in it.lines["asked"]:
                self.assertEqual(references, it.objects[address].references)

    def test_after_a_full_collection_roots_and_references_lead_to_objects(self):
        full = [it for it in self.collections if 2 in it.condemned]
        self.assertGreaterEqual(len(full), 3)
        for it in full:
            targets = {target for found in it.objects.values() for target in found.references}
            targets |= {address for address, _, _ in it.lines["root"] if address}
            self.assertEqual(targets - it.objects.keys(), set())


class FromTheStart(Following):
    @classmethod
    def setUpClass(cls):
        lines, cls.told = listen(cls.collector, "Profiled", MONITOR_GC)
        cls.collections = collections(lines)
        cls.garden = cls.collections[cls.told["garden"][0] - 1]

    def planted(self, name):
        return self.garden.of(self.told[name][0])

    def test_each_collection_is_reported_with_its_generations(self):
        counts = self.told["last"][:3]
        counted = self.collections[: counts[0]]
        self.assertEqual([sum(n in it.condemned for it in counted) for n in (0, 2)], counts[::2])
        kinds = {(max(it.condemned), it.induced) for it in counted}
        self.assertLessEqual({(self.automatic, False), (0, True), (1, True), (PINNED_HEAP, True)}, kinds)

    def test_the_profiler_turns_background_collections_off(self):
        self.assertEqual(self.told["background"], [0])

    def test_roots_have_their_kinds(self):
        held = defaultdict(set)
        for address, kind, flags in self.garden.lines["root"]:
            held[address].add((kind, flags))
        for name, root in [
            ("OnStack", (STACK, 0)),
            ("ByInteriorPointer", (STACK, INTERIOR)),
            ("ByStrongHandle", (HANDLE, 0)),
            ("ByPinnedHandle[]", (HANDLE, PINNING)),
            ("AwaitsFinalizer", (FINALIZER, 0)),
        ]:
            with self.subTest(name):
                self.assertEqual(
                    {frozenset(held[address]) for address in self.planted(name)}, {frozenset([root])}
                )

    def test_a_weak_table_reports_its_pairs(self):
        pairs = dict(self.garden.lines["dependent"])
        self.assertEqual(len(self.planted("TableKey")), 7)
        self.assertCountEqual([pairs[key] for key in self.planted("TableKey")], self.planted("TableValue"))

    def test_the_dead_are_not_walked(self):
        for name in ["DeadOld", "DeadYoung", "DeadSuppressed"]:
            self.assertEqual(self.planted(name), [], name)

    def test_large_and_pinned_objects_have_their_own_generations(self):
        for name, generation in [("InLargeArray[]", LARGE_HEAP), ("OnPinnedHeap[]", PINNED_HEAP)]:
            self.assertEqual([self.garden.after.get(address) for address in self.planted(name)], [generation])

    def test_a_dead_finalizable_object_is_queued_by_its_address_before_it_moves(self):
        (kind,) = self.told["AwaitsFinalizer"]
        followed = set()
        for it in self.collections:
            sources = Ranges((start, length, to - start) for start, to, length in it.survivors)
            followed |= {address for address, queued in it.lines["queued"] if queued == kind}
            followed = {address + (sources.get(address) or 0) for address in followed}
            if it is self.garden:
                break
        self.assertEqual(len(followed), 3)
        self.assertCountEqual(followed, self.planted("AwaitsFinalizer"))
        queued = {queued for it in self.collections for _, queued in it.lines["queued"]}
        self.assertNotIn(self.told["DeadSuppressed"][0], queued)

    def test_new_objects_are_counted_by_class(self):
        counts = Counter()
        for it in self.collections:
            counts.update(dict(it.lines["allocated"]))
        self.assertEqual(counts[self.told["DeadYoung"][0]], 50)
        self.assertNotIn(self.told["DeadOld"][0], dict(self.garden.lines["allocated"]))


class Attached(Following):
    """The profiler attaches while background collections follow one another."""

    @classmethod
    def setUpClass(cls):
        lines, cls.told = listen(cls.collector, "ProfiledLate", MONITOR_GC, late=True)
        cls.collections = collections(lines)

    def test_the_profiler_turns_background_collections_off(self):
        before, after = self.told["background"]
        self.assertGreater(before, 0)
        self.assertEqual(after, before)


class Basic:
    """COR_PRF_HIGH_BASIC_GC gives only starts, ends and bounds."""

    @classmethod
    def setUpClass(cls):
        cls.lines, cls.told = listen(cls.collector, "ProfiledLightly", BASIC_GC)

    def test_background_collections_stay_on(self):
        self.assertGreater(self.told["background"][0], 0)

    @unittest.skipIf(RELEASE < 9, "EnumerateGCHeapObjects came with .NET 9")
    def test_the_heap_can_be_walked_between_collections(self):
        _, told = listen(self.collector, "Counted", BASIC_GC)
        self.assertEqual(told["counts"], list(range(100, 2001, 100)))

    def test_each_start_has_an_end(self):
        self.assertEqual({word for word, _ in self.lines}, {"started", "finished"})
        running = list(accumulate(1 if word == "started" else -1 for word, _ in self.lines))
        self.assertEqual(set(running), {0, 1, 2}, "collections nest only inside a background collection")
        self.assertEqual(running[2 * self.told["last"][0] - 1], 0)

    def test_the_starts_agree_with_the_collection_counts(self):
        counts = self.told["last"][:3]
        started = [Collection(numbers) for word, numbers in self.lines if word == "started"][: counts[0]]
        self.assertEqual(
            [sum(generation in it.condemned for it in started) for generation in range(3)], counts
        )

    def test_the_bounds_cover_large_and_pinned_objects(self):
        for _, numbers in self.lines:
            self.assertEqual(
                [bounds(numbers).get(it) for it in self.told["still"]], [LARGE_HEAP, PINNED_HEAP]
            )


class StockFromTheStart(FromTheStart, unittest.TestCase):
    collector, automatic = "stock", 0


class ClrheapFromTheStart(FromTheStart, unittest.TestCase):
    # Whatever it counts for, an automatic young collection may free objects of generation 1.
    collector, automatic = "clrheap", 1


class ClrheapUnderStress(Following, unittest.TestCase):
    """Each pause moves every object that can move, the young ones twice."""

    @classmethod
    def setUpClass(cls):
        stress = {"CLRHEAP_GCStress": "997", "CLRHEAP_HeapVerify": "1"}
        lines, cls.told = listen("clrheap", "ProfiledBriefly", MONITOR_GC, **stress)
        cls.collections = collections(lines)


class StockAttached(Attached, unittest.TestCase):
    collector = "stock"


class ClrheapAttached(Attached, unittest.TestCase):
    collector = "clrheap"


class StockBasic(Basic, unittest.TestCase):
    collector = "stock"


class ClrheapBasic(Basic, unittest.TestCase):
    collector = "clrheap"
