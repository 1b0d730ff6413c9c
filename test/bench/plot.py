"""Draws latency and bandwidth by size as SVG, from what `./dev bench sizes --json FILE` wrote."""

import json
import math
import sys
from html import escape
from pathlib import Path

WIDTH, HEIGHT, MARGIN = 380, 260, 50
COLOURS = {"Oriel": "#0b62d6", "best peer": "#d1495b", "floor": "#888888"}


def series_of(figures):
    """Nanoseconds by size, for each line."""
    series = {name: {} for name in COLOURS}
    figures.pop("wall", None)
    for case, times in figures.items():
        size = int(case.rsplit(":", 1)[1])
        for who, ns in times.items():
            line = series[next((name for name in COLOURS if who.startswith(name)), "best peer")]
            line[size] = min(ns, line.get(size, ns))
    return series


def text(x, y, words, anchor="middle", colour="#222222"):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def panel(left, title, series):
    values = [math.log10(value) for line in series.values() for value in line.values()]
    low, high = math.floor(min(values)), math.ceil(max(values))

    def x_of(size):
        return left + (math.log2(size) - 3) / 19 * WIDTH

    def y_of(value):
        return MARGIN + HEIGHT - (math.log10(value) - low) / (high - low) * HEIGHT

    yield text(left + WIDTH / 2, MARGIN - 20, title)
    for power in range(low, high + 1):
        yield f'<path d="M{left} {y_of(10**power):.0f}h{WIDTH}" stroke="#dddddd"/>'
        yield text(left - 6, y_of(10**power) + 4, f"{10**power:,}", "end")
    for size, label in {
        8: "8 B",
        256: "256 B",
        8 << 10: "8 KiB",
        256 << 10: "256 KiB",
        4 << 20: "4 MiB",
    }.items():
        yield text(x_of(size), MARGIN + HEIGHT + 18, label)
    for index, (name, line) in enumerate(series.items()):
        points = " ".join(f"{x_of(size):.0f},{y_of(value):.0f}" for size, value in sorted(line.items()))
        yield f'<polyline points="{points}" fill="none" stroke="{COLOURS[name]}" stroke-width="2"/>'
        yield text(left + 8, MARGIN + 16 + 16 * index, name, "start", COLOURS[name])


def main():
    times = series_of(json.loads(Path(sys.argv[1]).read_text())["sizes"])
    rates = {name: {size: size / ns for size, ns in line.items()} for name, line in times.items()}
    size = f'width="{2 * WIDTH + 200}" height="{HEIGHT + 2 * MARGIN}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} fill="white"/>', *panel(80, "Put and flush, ns", times), sep="\n")
    print(*panel(WIDTH + 160, "Bandwidth, GB/s", rates), "</svg>", sep="\n")


if __name__ == "__main__":
    main()
