"""The heap dump that dotnet-gcdump takes of a running process, beside that of the stock collector."""

import re
import unittest
from collections import Counter, defaultdict, deque
from functools import cache
from itertools import dropwhile, islice
from typing import NamedTuple

import gc_events as gc
from gc_events import named, values
from watching import Ranges, record

SNAPSHOT = gc.GC | gc.HEAP_COLLECT | gc.HEAP_DUMP | gc.TYPE_NAMES | gc.TYPES
ROOT_KINDS = ["stack", "finalizer", "handle"]
PINNING, WEAK = 1, 2
FROZEN_SEGMENT = 4 << 20

# The count and the size of each. Nothing else of the namespace is alive.
PLANTED = {
    "Cache": (1, 24),
    "Leaked": (5000, 24),
    "Leaked[]": (1, 24 + 8 * 8192),
    "Payload": (5000, 24),
    "OnStack": (1, 24),
    "ByInteriorPointer": (1, 24),
    "ByStrongHandle": (1, 24),
    "ByPinnedHandle[]": (1, 24 + 8 * 10),
    "TableKey": (7, 24),
    "TableKey[]": (1, 24 + 8 * 7),
    "TableValue": (7, 24),
    "InLargeArray": (12_000, 24),
    "InLargeArray[]": (1, 24 + 8 * 12_000),
    "OnPinnedHeap[]": (1, 24 + 8 * 500),
    "AwaitsFinalizer": (3, 24),
}


class Node(NamedTuple):
    type: str
    size: int
    edges: list


class Dump:
    """The graph as dotnet-gcdump builds it."""

    def __init__(self, events, told):
        self.told = told
        # The tool stops at the end of the first full collection that is not in the background.
        starts = named(events, "GCStart")
        self.start = next(it for it in starts if it.depth == 2 and it.type != gc.BACKGROUND)
        end = next(it for it in named(events, "GCEnd") if it.number == self.start.number)
        self.earlier = events[: events.index(self.start)]
        self.events = events[len(self.earlier) : events.index(end)]

        names = dict(values(events, "BulkType"))
        # Edges carry no source. Each node takes its number of them in turn.
        edges = iter(values(self.events, "GCBulkEdge"))
        self.nodes = {
            address: Node(names[kind], size, [target for target, _ in islice(edges, count)])
            for address, size, kind, count in values(self.events, "GCBulkNode")
        }

        self.roots = defaultdict(set)
        for address, name in values(self.events, "GCBulkRootStaticVar"):
            self.roots[address].add(f"static {name}")
        for address, kind, flags, _ in values(self.events, "GCBulkRootEdge"):
            if address and not flags & WEAK:
                self.roots[address].add(ROOT_KINDS[kind] + (" pinning" if flags & PINNING else ""))
        pairs = values(self.events, "GCBulkRootConditionalWeakTableElementEdge")
        self.dependents = [(key, value) for key, value, _ in pairs if key]

    def of(self, name):
        return [address for address, node in self.nodes.items() if node.type == f"Planted.{name}"]

    def frozen(self, address):
        """The program has so few frozen objects that they share one segment."""
        return abs(address - self.told["literal"][0]) < FROZEN_SEGMENT

    def parents(self, roots):
        """Returns, for each node that `roots` lead to, the one before it on a shortest path."""
        parents, queue = dict.fromkeys(roots), deque(roots)
        while queue:
            source = queue.popleft()
            for target in self.nodes[source].edges:
                if target not in parents:
                    parents[target] = source
                    queue.append(target)
        return parents


@cache
def quiet_dump(collector):
    return Dump(*record("Dump", "Garden", SNAPSHOT, collector=collector))


class Complete:
    def test_the_collection_is_one_that_the_tool_accepts(self):
        self.assertEqual((self.dump.start.type, self.dump.start.reason), (gc.BLOCKING, gc.INDUCED))

    def test_nodes_and_edges_come_once_and_in_order(self):
        for name in ["GCBulkNode", "GCBulkEdge"]:
            indexes = [event.index for event in named(self.dump.events, name)]
            self.assertEqual(indexes, list(range(max(len(indexes), 1))), name)
        nodes = values(self.dump.events, "GCBulkNode")
        self.assertEqual(len(nodes), len(self.dump.nodes))
        self.assertEqual(sum(count for *_, count in nodes), len(values(self.dump.events, "GCBulkEdge")))

    def test_the_living_have_their_counts_and_sizes_and_the_dead_are_absent(self):
        found = Counter((node.type, node.size) for node in self.dump.nodes.values())
        # A List<T> keeps an empty array for all lists to share.
        del found["Planted.Leaked[]", 24]
        planted = {key: count for key, count in found.items() if re.fullmatch(r"Planted\.[\w\[\]]+", key[0])}
        self.assertEqual(
            planted, {(f"Planted.{name}", size): count for name, (count, size) in PLANTED.items()}
        )

    def test_the_leak_has_a_path_from_its_static_field(self):
        dump = self.dump
        parents = dump.parents(
            [address for address, roots in dump.roots.items() if "static leakingCache" in roots]
        )
        paths = Counter()
        for address in dump.of("Payload"):
            path = []
            while address:
                path.insert(0, dump.nodes[address].type)
                address = parents[address]
            paths[" > ".join(path).replace("Planted.", "")] += 1
        self.assertEqual(
            paths, {"Cache > System.Collections.Generic.List`1[Leaked] > Leaked[] > Leaked > Payload": 5000}
        )

    def test_each_kind_of_root_holds_its_object(self):
        for name, root in [
            ("OnStack", "stack"),
            ("ByInteriorPointer", "stack"),
            ("ByStrongHandle", "handle"),
            ("ByPinnedHandle[]", "handle pinning"),
            ("AwaitsFinalizer", "finalizer"),
            ("InLargeArray[]", "static largeArray"),
            ("OnPinnedHeap[]", "static pinnedArray"),
        ]:
            with self.subTest(name):
                self.assertEqual(
                    [self.dump.roots.get(it) for it in self.dump.of(name)], [{root}] * PLANTED[name][0]
                )

    def test_a_large_array_has_an_edge_for_each_element(self):
        (array,) = self.dump.of("InLargeArray[]")
        self.assertEqual(sorted(self.dump.nodes[array].edges), sorted(self.dump.of("InLargeArray")))

    def test_a_weak_table_leads_from_each_key_to_its_value(self):
        pairs = dict(self.dump.dependents)
        self.assertEqual(len(self.dump.of("TableKey")), 7)
        self.assertCountEqual([pairs[key] for key in self.dump.of("TableKey")], self.dump.of("TableValue"))

    def test_every_edge_and_root_leads_to_a_node(self):
        targets = {target for node in self.dump.nodes.values() for target in node.edges}
        targets |= {address for address, *_ in values(self.dump.events, "GCBulkRootEdge")}
        targets |= {*self.dump.roots, *(address for pair in self.dump.dependents for address in pair)}
        self.assertEqual(targets - self.dump.nodes.keys() - {0}, set())

    def test_a_frozen_object_is_a_node(self):
        self.assertEqual(self.dump.nodes[self.dump.told["literal"][0]].type, "System.String")

    def test_every_node_is_reachable_or_frozen(self):
        dump = self.dump
        reached = dump.parents([*dump.roots, *(value for _, value in dump.dependents if value)])
        rest = {
            node.type
            for address, node in dump.nodes.items()
            if address not in reached and not dump.frozen(address)
        }
        self.assertEqual(rest, set())


class Quiet(Complete):
    @classmethod
    def setUpClass(cls):
        cls.dump = quiet_dump(cls.collector)


class DuringACycle(Complete):
    @classmethod
    def setUpClass(cls):
        # A request can fall between two cycles.
        for _ in range(20):
            cls.dump = Dump(*record("Dump", "GardenDuringCycles", SNAPSHOT, collector=cls.collector))
            if any(end.depth == 2 for end in named(cls.dump.earlier, "GCEnd")):
                return
        raise AssertionError("no background collection ended between the request and the dump")


class WithMovement:
    """Generation ranges come only with the keyword that PerfView adds."""

    def test_the_ranges_that_follow_the_nodes_cover_them(self):
        dump = Dump(*record("Dump", "Garden", SNAPSHOT | gc.MOVEMENT, collector=self.collector))
        later = named(dropwhile(lambda event: event.name != "GCBulkNode", dump.events), "GCGenerationRange")
        ranges = Ranges((it.start, it.used, it.generation) for it in later)
        generations = defaultdict(set)
        for address, node in dump.nodes.items():
            if not dump.frozen(address):
                generations[node.type].add(ranges.get(address, node.size))
        self.assertLessEqual(set().union(*generations.values()), {0, 1, 2, 3, 4})
        for name, generation in [("InLargeArray", 2), ("InLargeArray[]", 3), ("OnPinnedHeap[]", 4)]:
            self.assertEqual(generations[f"Planted.{name}"], {generation}, name)


class Comparison(unittest.TestCase):
    def test_the_totals_are_close_to_those_of_the_stock_collector(self):
        ours, stock = quiet_dump("clrheap"), quiet_dump("stock")
        for name, total, tolerance in [
            ("nodes", lambda dump: len(dump.nodes), 0.01),
            ("bytes", lambda dump: sum(node.size for node in dump.nodes.values()), 0.02),
            ("edges", lambda dump: sum(len(node.edges) for node in dump.nodes.values()), 0.01),
            ("roots", lambda dump: len(dump.roots), 0.1),
        ]:
            with self.subTest(name):
                self.assertAlmostEqual(total(ours) / total(stock), 1, delta=tolerance)


class StockQuiet(Quiet, unittest.TestCase):
    collector = "stock"


class ClrheapQuiet(Quiet, unittest.TestCase):
    collector = "clrheap"


class StockDuringACycle(DuringACycle, unittest.TestCase):
    collector = "stock"


class ClrheapDuringACycle(DuringACycle, unittest.TestCase):
    collector = "clrheap"


class StockWithMovement(WithMovement, unittest.TestCase):
    collector = "stock"


class ClrheapWithMovement(WithMovement, unittest.TestCase):
    collector = "clrheap"
