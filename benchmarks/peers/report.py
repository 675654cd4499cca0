"""Samples as a line of a Markdown table."""

from statistics import median
from typing import NamedTuple

from benchmarks.peers.environments import KAVACH
from benchmarks.peers.rows import Figure

HEADER = "| Work | Kavach | Against | Ratio | Target | Others |\n|---|---|---|---|---|---|"


class Result(NamedTuple):
    figure: Figure
    samples: dict[str, list[float]]

    def ranked(self) -> list[tuple[str, float]]:
        """The median of each entry but Kavach, the best first."""
        medians = [(label, median(values)) for label, values in self.samples.items() if label != KAVACH]
        return sorted(medians, key=lambda entry: entry[1], reverse=self.figure.more_is_better)

    def ours(self) -> float:
        return median(self.samples[KAVACH])


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(figure: Figure, ratio: float) -> str:
    if figure.target is None:
        return "none"
    bound, holds = ("least", ratio >= figure.target) if figure.more_is_better else ("most", ratio <= figure.target)
    return f"at {bound} {figure.target}: {'holds' if holds else '**missed**'}"


def line(result: Result) -> str:
    figure, ours = result.figure, result.ours()
    ranked = result.ranked()
    ratio = ours / ranked[0][1]
    best, *others = (f"{label}: {number(value)}" for label, value in ranked)
    cells = figure.title, f"{number(ours)} {figure.unit}", best, f"{ratio:.2f}", verdict(figure, ratio)
    return f"| {' | '.join(cells)} | {'; '.join(others)} |"
