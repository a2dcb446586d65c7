"""Gives names and fields to the runtime's events about the collector, in a 64-bit process."""

from collections import namedtuple
from types import SimpleNamespace

import nettrace

# Keywords
GC, HANDLES, EXCEPTIONS, TYPES = 0x1, 0x2, 0x8000, 0x80000
HEAP_DUMP, MOVEMENT, HEAP_COLLECT, TYPE_NAMES = 0x100000, 0x400000, 0x800000, 0x1000000

# GCStart's types and reasons
BLOCKING, BACKGROUND, FOREGROUND = range(3)
SMALL_ALLOCATION, INDUCED, LARGE_ALLOCATION, NOT_FORCED, COMPACTING, AGGRESSIVE = 0, 1, 4, 7, 10, 17

Generation = namedtuple(
    "Generation",
    "before listed_before loose_before after listed_after loose_after came_in pinned moved budget",
)


def rows(layout):
    return lambda fields, count: fields.rows(layout, count)


def generations(fields, count):
    return [Generation(*row) for row in fields.rows("10Q", count)]


def types(fields, count):
    def one():
        identity, name = fields.unpack("QQIIB")[0], fields.text()
        fields.rows("Q", fields.one("I"))  # its parameters
        return identity, name

    return [one() for _ in range(count)]


def statics(fields, count):
    return [(fields.unpack("QQQI")[1], fields.text()) for _ in range(count)]


# Each field is `name:format`, where z is a string. A third item reads the `count` values that follow.
BULK = "index:I count:I _:H"
LAYOUTS = {
    1: ("GCStart", "number:I depth:I reason:I type:I"),
    2: ("GCEnd", "number:I depth:I"),
    3: ("GCRestartEEEnd", ""),
    4: (
        "GCHeapStats",
        "size0:Q promoted0:Q size1:Q promoted1:Q size2:Q promoted2:Q size3:Q promoted3:Q "
        "_:Q finalizable:Q pinned:I _:I handles:I _:H size4:Q promoted4:Q",
    ),
    9: ("GCSuspendEEBegin", "reason:I"),
    10: ("GCAllocationTick", "short_amount:I kind:I _:H amount:Q _:Q type:z heap:I address:Q size:Q"),
    15: ("BulkType", "count:I _:H", types),
    16: ("GCBulkRootEdge", BULK, rows("QBIQ")),
    17: ("GCBulkRootConditionalWeakTableElementEdge", BULK, rows("QQQ")),
    18: ("GCBulkNode", BULK, rows("QQQQ")),
    19: ("GCBulkEdge", BULK, rows("QI")),
    21: ("GCBulkSurvivingObjectRanges", BULK, rows("QQ")),
    22: ("GCBulkMovedObjectRanges", BULK, rows("QQQ")),
    23: ("GCGenerationRange", "generation:B start:Q used:Q reserved:Q"),
    35: ("GCTriggered", "reason:I"),
    38: ("GCBulkRootStaticVar", "count:I _:Q _:H", statics),
    202: ("GCMarkWithType", "heap:I _:H kind:I bytes:Q"),
    204: ("GCPerHeapHistory", "_:H _:48s _:20s heap:I _:Q count:I", generations),
    205: (
        "GCGlobalHeapHistory",
        "budget:Q heaps:i depth:I _:I reason:I mechanisms:I _:H mode:I load:I _:I _:I count:I",
        rows("I"),
    ),
}


def decode(record):
    name, layout, *tail = LAYOUTS[record.id]
    fields = nettrace.Cursor(record.payload)
    event = SimpleNamespace(name=name, thread=record.thread, time=record.time)
    for field, form in (it.split(":") for it in layout.split()):
        setattr(event, field, fields.text() if form == "z" else fields.one(form))
    if tail:
        event.values = tail[0](fields, event.count)
    return event


def read(path):
    records = nettrace.read(path)
    return [
        decode(it) for it in records if it.provider == "Microsoft-Windows-DotNETRuntime" and it.id in LAYOUTS
    ]


def named(events, name):
    return [event for event in events if event.name == name]


def values(events, name):
    return [value for event in named(events, name) for value in event.values]
