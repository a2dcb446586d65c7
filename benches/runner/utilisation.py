"""Minimum mutator utilisation (MMU): the share of its worst window of time that a program had to itself."""

import statistics
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

WINDOW_MS = 10
Gap = tuple[float, float]  # the start and the length of a time in which the program made no progress


def minimum_utilisation(gaps: Sequence[Gap], window: float = WINDOW_MS) -> float:
    """The gaps are in order. One whose start was rounded back into its predecessor is taken to follow it."""
    starts, ends = [], []
    end = 0.0
    for start, length in gaps:
        starts.append(max(start, end))
        end = starts[-1] + length
        ends.append(end)
    lost_before = [0, *accumulate(length for _, length in gaps)]
    most_lost = 0.0
    # Any window can slide to the start of a gap without gaining time, so only those are tried.
    for first, start in enumerate(starts):
        last = bisect_right(starts, start + window, first) - 1
        overhang = max(0, ends[last] - start - window)
        most_lost = max(most_lost, lost_before[last + 1] - lost_before[first] - overhang)
    return max(0, 1 - most_lost / window)


def gaps_in(batches: Sequence[float]) -> list[Gap]:
    """From the times of consecutive batches of equal work: whatever one takes beyond the median is a gap."""
    usual = statistics.median(batches)
    starts = accumulate(batches, initial=0.0)
    return [(start + usual, time - usual) for start, time in zip(starts, batches) if time > usual]
