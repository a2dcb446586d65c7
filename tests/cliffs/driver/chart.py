"""Draws the spread of the ratios to Boehm's collector, as two histograms in an SVG."""

import math
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, indent

from runner.chart import add

from . import bounds
from .comparison import Comparison

WIDTH, LEFT, PANEL, TALLEST = 780, 40, 190, 110
LEAST, MOST = -4, 3  # powers of two; a ratio beyond them is drawn at the edge
BARS_PER_DOUBLING, PIXELS_PER_DOUBLING = 8, 100
WITHIN, BEYOND = "#0b5cad", "#c2453c"


def doublings(ratio: float) -> float:
    return math.log2(min(max(ratio, 2.0**LEAST), 2.0**MOST))


def x_of(power: float) -> float:
    return round(LEFT + (power - LEAST) * PIXELS_PER_DOUBLING, 1)


def draw_histogram(svg: Element, top: int, title: str, ratios: list[float], target: float) -> None:
    base = top + 45 + TALLEST
    within = sum(ratio <= target for ratio in ratios)
    add(svg, "text", f"{title}: {within} of {len(ratios)} within {target}", x=LEFT, y=top + 24, font_size=16)
    for power in range(LEAST, MOST + 1):
        colour = "#e4e4e4" if power else "#999"
        add(svg, "rect", x=x_of(power), y=base - TALLEST, width=1, height=TALLEST + 4, fill=colour)
        label = f"1/{2**-power}" if power < 0 else str(2**power)
        add(svg, "text", label, x=x_of(power), y=base + 18, text_anchor="middle", font_size=11, fill="#555")
    # Bars are counted from the target, so that none lies on both sides of it.
    edge = doublings(target)
    bars = Counter(math.ceil((doublings(ratio) - edge) * BARS_PER_DOUBLING) for ratio in ratios)
    for bar, count in sorted(bars.items()):
        x, height = x_of(edge + (bar - 1) / BARS_PER_DOUBLING), max(2, TALLEST * count // max(bars.values()))
        width, colour = PIXELS_PER_DOUBLING / BARS_PER_DOUBLING - 1, BEYOND if bar > 0 else WITHIN
        add(svg, "rect", x=x, y=base - height, width=width, height=height, fill=colour)
        add(svg, "text", str(count), x=x + width / 2, y=base - height - 3, text_anchor="middle", font_size=8)
    add(svg, "rect", x=x_of(edge), y=base - TALLEST, width=1, height=TALLEST, fill=BEYOND)


def draw(comparisons: list[Comparison], path: Path) -> None:
    height = 2 * PANEL
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(WIDTH), height=str(height))
    svg.attrib.update({"viewBox": f"0 0 {WIDTH} {height}", "font-family": "sans-serif"})
    add(svg, "rect", width=WIDTH, height=height, fill="white")
    times, memories = [each.time_ratio for each in comparisons], [each.memory_ratio for each in comparisons]
    memory = f"Programs by peak memory, less {bounds.RESIDENT_ALLOWANCE // bounds.MB} MB, over Boehm's"
    draw_histogram(svg, 0, "Programs by wall time over Boehm's", times, bounds.TIME_RATIO)
    draw_histogram(svg, PANEL, memory, memories, bounds.RESIDENT_RATIO)
    indent(svg)
    ElementTree(svg).write(path, encoding="utf-8")
