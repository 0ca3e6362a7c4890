"""The geometry of the report's charts, in percent of the plot, so that one drawing fits any screen."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import quantiles

from ar.records import Decision, Epoch

BAND = 2
"""The noise band's half-width, in standard deviations of one run."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    whole: bool = False
    """Whether it counts attempts."""

    def at(self, value: float) -> float:
        # Halved first, because the distance between two floats may not be one.
        share = (value / 2 - self.low / 2) / (self.high / 2 - self.low / 2)
        return round(100 * min(1.0, max(0.0, share)), 2)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    @property
    def ticks(self) -> list[float]:
        rough = max(self.high / 7 - self.low / 7, self.whole)
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
        return [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]


@dataclass(frozen=True)
class Dot:
    attempt: int
    x: float
    y: float | None
    """From the top. None for an attempt that gave no value."""
    kept: bool
    beyond: bool = False
    """Drawn at the edge, because it lies outside the scale."""


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    dots: list[Dot]
    line: str = ""
    band: str = ""
    """Like `line`, the points of an SVG shape."""


def origin(epoch: Epoch) -> float | None:
    """Where an epoch's line begins. Another tool's log may have no baseline."""
    if not epoch.imported:
        return epoch.start.value
    return epoch.baseline.value if epoch.samples and not epoch.baseline.attempt else None


def progress(epoch: Epoch, decisions: Sequence[Decision], deviation: float) -> Chart:
    """One epoch's attempts, in the order of their numbers. `deviation` is of one run, as a gain."""
    first, last = decisions[0].attempt - 1, decisions[-1].attempt
    steps = [(each.attempt, each.value) for each in decisions if each.promoted]
    levels = [(number, value) for number, value in [(first, origin(epoch)), *steps] if value is not None]
    ends = [number for number, _ in levels[1:]] + [last]
    line = [(n, value) for (start, value), end in zip(levels, ends, strict=False) for n in (start, end)]

    def edge(side: int) -> list[tuple[int, float]]:
        shift = side * BAND * deviation
        return [
            (n, value * math.exp(min(shift, 9)) if epoch.relative else value + shift) for n, value in line
        ]

    band = edge(1) + edge(-1)[::-1] if deviation else []
    values = [each.value for each in decisions if each.value is not None]
    x, y = Axis(first, last, whole=True), _axis(values, [value for _, value in line + band])
    dots = [_dot(x, y, each.attempt, each.attempt, each.value, each.promoted) for each in decisions]
    return Chart(x, y, dots, _points(x, y, line), _points(x, y, band))


def front(points: dict[int, tuple[float, float]], best: Collection[int]) -> Chart:
    x, y = (
        _axis([each[side] for each in points.values()], [points[n][side] for n in best]) for side in (0, 1)
    )
    return Chart(x, y, [_dot(x, y, n, *each, n in best) for n, each in points.items()])


def agreement(points: dict[int, tuple[float, float]], kept: Collection[int]) -> Chart:
    """Predicted against measured, with the line on which they would be equal."""
    x, y = (
        _axis([each[side] for each in points.values()], [0, *(points[n][side] for n in kept)])
        for side in (0, 1)
    )
    equal = [(value, value) for value in (max(x.low, y.low), min(x.high, y.high))]
    return Chart(x, y, [_dot(x, y, n, *each, n in kept) for n, each in points.items()], _points(x, y, equal))


def _axis(values: Sequence[float], needed: Sequence[float]) -> Axis:
    """Spans all of `needed`, and `values` but for the wild ones, which would flatten the rest into a line."""
    if len(values) >= 8:
        lower, _, upper = quantiles(values, n=4)
        lower, upper = min([lower, *needed]), max([upper, *needed])
        reach = (upper - lower) * 0.6
        values = [each for each in values if lower - reach <= each <= upper + reach or not reach]
    shown = [each for each in (*values, *needed) if abs(each) < 1e307] or [0.0]
    low, high = min(shown), max(shown)
    margin = high / 20 - low / 20
    if margin <= max(abs(high) * 1e-13, 1e-300):
        margin = abs(high) / 20 if abs(high) > 1e-290 else 1.0
    return Axis(low - margin, high + margin)


def _dot(x: Axis, y: Axis, attempt: int, across: float, up: float | None, kept: bool) -> Dot:
    if up is None:
        return Dot(attempt, x.at(across), None, kept)
    return Dot(attempt, x.at(across), round(100 - y.at(up), 2), kept, not (x.holds(across) and y.holds(up)))


def _points(x: Axis, y: Axis, points: Sequence[tuple[float, float]]) -> str:
    return " ".join(f"{x.at(across)},{100 - y.at(up):.2f}" for across, up in points)
