"""Assigns events to collections by the rules of TraceEvent, the library behind PerfView."""

from dataclasses import dataclass, field
from types import SimpleNamespace

from gc_events import BACKGROUND, named

SUSPENSION_FOR_GC, SUSPENSION_IN_A_CYCLE = 1, 6
UNASSIGNED = {"GCAllocationTick", "GCTriggered", "BulkType"}


@dataclass
class Collection:
    start: SimpleNamespace
    pause: SimpleNamespace
    triggers: list  # the reasons that were announced earlier in its pause
    inside: "Collection | None"
    events: list = field(default_factory=list)
    pauses: int = 0
    complete: bool = False

    @property
    def background(self):
        return self.start.type == BACKGROUND

    def only(self, name):
        found = named(self.events, name)
        assert len(found) == 1, f"{len(found)} of {name} for {self.start}"
        return found[0]


def analyse(events):
    """Returns the collections by number.

    No event but the start says which collection it is about. Each goes to the latest one until that is
    complete, and then to the background collection.
    """
    collections, triggers = {}, []
    latest = cycle = pause = None
    for event in events:
        current = latest if latest and not latest.complete else cycle
        if event.name == "GCSuspendEEBegin":
            if event.reason in (SUSPENSION_FOR_GC, SUSPENSION_IN_A_CYCLE):
                pause, triggers = event, []
        elif event.name == "GCRestartEEEnd":
            if pause and pause.thread == event.thread:
                pause = None
                if current:
                    current.pauses += 1
                    current.complete = not current.background and bool(named(current.events, "GCHeapStats"))
        elif event.name == "GCTriggered":
            triggers.append(event.reason)
        elif event.name == "GCStart":
            # TraceEvent drops any other start.
            if pause and pause.reason == SUSPENSION_FOR_GC and event.number not in collections:
                latest = collections[event.number] = Collection(event, pause, triggers.copy(), cycle)
                if latest.background:
                    cycle = latest
        elif current and event.name not in UNASSIGNED:
            current.events.append(event)
            if current is cycle and event.name == "GCHeapStats":
                cycle.complete, cycle = True, None
    return collections
