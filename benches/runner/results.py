"""The figures of runs, and their Markdown."""

import math
import statistics
from collections.abc import Sequence
from typing import Optional, Union

Figures = dict[str, float]
Outcome = Union[Figures, str]  # a word says why there are no figures
Runs = list[Outcome]
Results = dict[str, dict[str, Runs]]  # by workload, then by peer
UNSUPPORTED = "unsupported"


def quantile(ordered: Sequence[float], share: float) -> float:
    """The least of the values that `share` of them do not exceed."""
    return ordered[math.ceil(len(ordered) * share) - 1]


def series(runs: Runs, key: str) -> list[float]:
    """One figure of every run, or nothing if any run lacks it."""
    values = [run[key] for run in runs if isinstance(run, dict) and key in run]
    return values if len(values) == len(runs) else []


def median(runs: Runs, key: str) -> Optional[float]:
    values = series(runs, key)
    return statistics.median(values) if values else None


def ratio(runs: Runs, baseline: Runs, key: str) -> Optional[float]:
    value, base = median(runs, key), median(baseline, key)
    return value / base if value is not None and base else None


def spread(runs: Runs, key: str) -> Optional[float]:
    values, middle = series(runs, key), median(runs, key)
    return (max(values) - min(values)) / middle if middle and len(values) > 1 else None


def failure(runs: Runs) -> Optional[str]:
    return next((run for run in runs if isinstance(run, str) and run != UNSUPPORTED), None)


def shown(value: Optional[float], style: str) -> str:
    return "-" if value is None else format(value, style)


def cell(runs: Runs, key: str, style: str, baseline: Optional[Runs] = None) -> str:
    """The median, with its ratio to the baseline's in brackets."""
    text = failure(runs) or shown(median(runs, key), style)
    share = None if runs is baseline else ratio(runs, baseline or [], key)
    return text if share is None else f"{text} ({share:.2f})"


def table(caption: str, headings: list[str], rows: list[list[str]]) -> str:
    """Padded, so that it reads in a terminal too. Figures are set to the right."""
    lines = [[text.replace("|", "\\|") for text in row] for row in [headings, *rows]]
    widths = [max(4, *map(len, column)) for column in zip(*lines)]
    is_label = [all(text[:1].isalpha() for text in column) for column in zip(*rows)]
    lines.insert(1, ["-" * (width - 1) + ("-" if label else ":") for width, label in zip(widths, is_label)])

    def line(row: list[str]) -> str:
        cells = zip(row, widths, is_label)
        return "| " + " | ".join(t.ljust(w) if label else t.rjust(w) for t, w, label in cells) + " |"

    return "\n".join([caption, "", *map(line, lines)])
