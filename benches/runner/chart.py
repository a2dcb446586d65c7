"""Draws wall times, as ratios to a baseline, in an SVG bar chart."""

from itertools import cycle
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from .results import UNSUPPORTED, Results, failure, ratio

WIDTH, LEFT, TOP, BAR, GAP, LEGEND_COLUMNS = 780, 120, 48, 13, 12, 4
PIXELS_PER_UNIT = 380
LONGEST = 1.5  # a longer bar is cut short, so that one slow peer does not flatten the rest
COLOURS = ["#0b5cad", "#6db3f2", "#d9822b", "#8a939b", "#3c9a5f", "#a45cb5", "#c9b037", "#c2453c"]


def add(parent: Element, tag: str, text: str = "", **attributes: object) -> None:
    SubElement(
        parent, tag, {key.replace("_", "-"): str(value) for key, value in attributes.items()}
    ).text = text


def draw(results: Results, baseline: str, path: Path) -> None:
    def ran_most(peer: str) -> bool:
        return sum(peers[peer] == [UNSUPPORTED] for peers in results.values()) < len(results) / 2

    peers = [peer for peer in next(iter(results.values())) if peer != baseline and ran_most(peer)]
    colours = dict(zip(peers, cycle(COLOURS)))
    top = TOP + 20 * ((len(peers) - 1) // LEGEND_COLUMNS) + 36
    group = BAR * len(peers) + GAP
    height = top + group * len(results) + 8
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", width=str(WIDTH), height=str(height))
    svg.attrib.update({"viewBox": f"0 0 {WIDTH} {height}", "font-family": "sans-serif", "font-size": "13"})
    add(svg, "rect", width=WIDTH, height=height, fill="white")
    add(svg, "text", f"Wall time as a ratio to {baseline} (shorter is faster)", x=LEFT, y=24, font_size=16)
    for index, (peer, colour) in enumerate(colours.items()):
        x, y = LEFT + 160 * (index % LEGEND_COLUMNS), TOP + 20 * (index // LEGEND_COLUMNS)
        add(svg, "rect", x=x, y=y - 10, width=11, height=11, fill=colour)
        add(svg, "text", peer, x=x + 16, y=y)
    for tick, label, colour in [(0, "0", "#999"), (0.5, "0.5", "#e4e4e4"), (1, f"1 = {baseline}", "#999")]:
        x = LEFT + round(tick * PIXELS_PER_UNIT)
        add(svg, "rect", x=x, y=top - 6, width=1, height=height - top - 6, fill=colour)
        add(svg, "text", label, x=x, y=top - 11, text_anchor="middle", font_size=11, fill="#555")
    for row, (workload, by_peer) in enumerate(results.items()):
        y = top + row * group
        add(svg, "text", workload, x=LEFT - 10, y=y + (group - GAP) // 2 + 4, text_anchor="end")
        for peer, colour in colours.items():
            share = ratio(by_peer[peer], by_peer[baseline], "wall_ms")
            length = round(min(share or 0, LONGEST) * PIXELS_PER_UNIT)
            label = failure(by_peer[peer]) or "not run"
            if share is not None:
                label = f"{share:.2f}" + (" (cut)" if share > LONGEST else "")
                add(svg, "rect", x=LEFT, y=y, width=length, height=BAR - 2, fill=colour)
            add(svg, "text", label, x=LEFT + length + 5, y=y + BAR - 3, font_size=11)
            y += BAR
    indent(svg)
    ElementTree(svg).write(path, encoding="utf-8")
