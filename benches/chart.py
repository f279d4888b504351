"""Draws F1 against tokens a second as SVG, from what the row `tag-student` of peers.py recorded.

python benches/chart.py target/peers/every-1/chart.json > docs/chart.svg
"""

import argparse
import json
import math
from html import escape
from pathlib import Path
from typing import Any

WIDTH, HEIGHT = 640, 360
LEFT, RIGHT, TOP, BOTTOM = 56, 608, 44, 304
OURS, THEIRS, INK, GRID = "#0b62c4", "#666666", "#222222", "#e2e2e2"


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = INK) -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}">{escape(words)}</text>'


def draw(record: dict[str, Any]) -> str:
    points = record["points"]
    slowest = math.floor(min(math.log10(point["speed"]) for point in points))
    fastest = math.floor(max(math.log10(point["speed"]) for point in points)) + 1
    worst = 5 * math.floor(min(point["f1"] for point in points) / 5 - 0.2)
    best = 5 * math.ceil(max(point["f1"] for point in points) / 5 + 0.2)

    def x_of(speed: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(speed) - slowest) / (fastest - slowest)

    def y_of(f1: float) -> float:
        return float(BOTTOM - (BOTTOM - TOP) * (f1 - worst) / (best - worst))

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">',
        f"<title>{escape(record['title'])}: F1 against tokens a second</title>",
        '<rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 24, f"Test F1. {record['title']}", "start"),
        text((LEFT + RIGHT) / 2, HEIGHT - 12, f"Tokens a second ({record['machine']})"),
    ]
    for power in range(slowest, fastest + 1):
        x = x_of(10**power)
        parts.append(f'<path d="M{x:.0f} {TOP}V{BOTTOM}" stroke="{GRID}"/>')
        parts.append(text(x, BOTTOM + 18, f"{10**power:,}"))
    for f1 in range(worst, best + 1, 5):
        y = y_of(f1)
        parts.append(f'<path d="M{LEFT} {y:.0f}H{RIGHT}" stroke="{GRID}"/>')
        parts.append(text(LEFT - 8, y + 4, str(f1), "end"))
    for point in points:
        x = x_of(point["speed"])
        y = y_of(point["f1"])
        colour = OURS if point["ours"] else THEIRS
        parts.append(f'<circle cx="{x:.0f}" cy="{y:.0f}" r="5" fill="{colour}"/>')
        # A label points to the middle, so that it stays in the picture.
        label = f"{'Ours: ' if point['ours'] else ''}{point['name']}, {point['f1']:.1f}"
        if x < (LEFT + RIGHT) / 2:
            parts.append(text(x + 10, y + 4, label, "start", colour))
        else:
            parts.append(text(x - 10, y + 4, label, "end", colour))
    return "\n".join([*parts, "</svg>"])


def main() -> None:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("record", type=Path, help="a chart.json")
    print(draw(json.loads(parser.parse_args().record.read_text("utf-8"))))


if __name__ == "__main__":
    main()
