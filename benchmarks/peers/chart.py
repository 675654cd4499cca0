"""A pair of bars for each figure: Kavach and the best peer. The colours read on white and on black."""

from collections.abc import Sequence
from html import escape

from benchmarks.peers.environments import KAVACH, PINS
from benchmarks.peers.report import Result, number

OURS, GREY = "#2f81f7", "#768390"
WIDTH, LEFT, LONGEST, PAIR = 780, 290, 290, 44


def svg(results: Sequence[Result]) -> str:
    pairs = [result for result in results if result.ranked()[0][0] in PINS]
    shapes = []
    for index, result in enumerate(pairs):
        top, figure = 8 + index * PAIR, result.figure
        better = "more" if figure.more_is_better else "less"
        shapes.append(f'<text x="4" y="{top + 12}" font-weight="bold">{escape(figure.title)}</text>')
        shapes.append(f'<text x="4" y="{top + 28}">{better} is better</text>')
        bars = [(KAVACH, result.ours()), result.ranked()[0]]
        for (label, value), y, colour in zip(bars, (top, top + 16), (OURS, GREY), strict=True):
            length = round(LONGEST * value / max(value for _, value in bars))
            words = f"{label} {number(value)} {figure.unit}"
            shapes.append(f'<rect x="{LEFT}" y="{y + 1}" width="{length}" height="13" fill="{colour}"/>')
            shapes.append(f'<text x="{LEFT + length + 6}" y="{y + 12}" fill="{colour}">{escape(words)}</text>')
    frame = f'viewBox="0 0 {WIDTH} {8 + len(pairs) * PAIR}" width="{WIDTH}" font-family="sans-serif" font-size="12"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {frame} fill="{GREY}">'
    return "\n".join([opening, "<title>Kavach and the best peer</title>", *shapes, "</svg>\n"])
