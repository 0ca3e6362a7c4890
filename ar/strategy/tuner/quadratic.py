"""Fit a quadratic to scattered, possibly noisy values, and minimise it in a box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from operator import mul

Row = Sequence[float]

# Prior variances, against 1 for an interaction of two knobs: the fit explains the values by slopes
# and each knob's own curvature first.
_SLOPE = 10.0
_CURVATURE = 3.0
# How far the loss may be from a quadratic, one unit from the origin. The likeliest is used.
_MISFITS = (0.001, 0.03, 0.3)


@dataclass(frozen=True)
class Quadratic:
    """g·s + s·Hs / 2, in no particular unit."""

    gradient: Row
    hessian: Sequence[Row]

    def at(self, s: Row) -> float:
        return _dot(self.gradient, s) + _dot(s, [_dot(row, s) for row in self.hessian]) / 2

    def minimum(self, lows: Row, highs: Row, radius: float) -> list[float]:
        """A low point in the box and within about `radius` of the origin."""
        lows, highs = [max(low, -radius) for low in lows], [min(high, radius) for high in highs]
        s = self._descend([0.0] * len(lows), lows, highs, 0.0)
        # A ridge pulls the step in from the corners of the box, where the fit knows least.
        ridge = math.hypot(*self.gradient) / radius / 256
        for _ in range(12):
            if math.hypot(*s) <= 1.1 * radius:
                break
            s, ridge = self._descend(s, lows, highs, ridge), 2 * ridge
        return s

    def _descend(self, s: list[float], lows: Row, highs: Row, ridge: float) -> list[float]:
        """Coordinate descent, which takes bounds and negative curvature in its stride."""
        for _ in range(100):
            before = list(s)
            for i, row in enumerate(self.hessian):
                bend = row[i] + ridge
                slope = self.gradient[i] + _dot(row, s) - row[i] * s[i]
                if bend > 0:
                    s[i] = min(max(-slope / bend, lows[i]), highs[i])
                else:
                    s[i] = min((slope * v + bend * v * v / 2, v) for v in (lows[i], highs[i]))[1]
            if math.dist(s, before) <= 1e-3 * math.hypot(*s):
                break
        return s


def fit(points: Sequence[Row], values: Row, noise: float) -> Quadratic | None:
    """The quadratic that best explains `values` near the origin; None if they say nothing.

    This is least-Frobenius-norm interpolation made tolerant: a Gaussian prior on the coefficients,
    and an allowance for each value that grows with the noise and with the cube of its distance.
    So it needs no well-placed points, and far ones inform the curvature without bending the fit.
    """
    lengths = [math.hypot(*s) for s in points]
    sizes = sorted(abs(v) / (1 + r * r) for v, r in zip(values, lengths, strict=True))
    unit = max(sizes[len(sizes) * 3 // 4], noise)
    if not 0 < unit < math.inf:
        return None
    ys = [value / unit for value in values]
    squares = [[v * v for v in s] for s in points]
    kernel = [
        [
            _SLOPE * (1 + (inner := sum(map(mul, s, t)))) + inner * inner + _CURVATURE * sum(map(mul, s2, t2))
            for t, t2 in zip(points[: i + 1], squares, strict=False)
        ]
        for i, (s, s2) in enumerate(zip(points, squares, strict=True))
    ]
    doubts = [r**6 + y * y for r, y in zip(lengths, ys, strict=True)]
    floor = (noise / unit) ** 2 + 1e-9
    fits = [_solve(kernel, [floor + misfit**2 * d for d in doubts], ys) for misfit in _MISFITS]
    _, weights = min(fits)
    columns = list(zip(*points, strict=True))
    weighted = [list(map(mul, weights, column)) for column in columns]
    gradient = [_SLOPE * sum(row) for row in weighted]
    hessian = [[2 * _dot(row, column) for column in columns] for row in weighted]
    for i, row in enumerate(hessian):
        row[i] *= 1 + _CURVATURE
    usable = weights and math.isfinite(sum(gradient) + sum(map(sum, hessian)))
    return Quadratic(gradient, hessian) if usable else None


def _solve(kernel: Sequence[Row], variances: Row, ys: Row) -> tuple[float, list[float]]:
    """By Cholesky: how unlikely `ys` are, and the weights w with (kernel + variances) w = ys."""
    factor: list[list[float]] = []
    zs: list[float] = []
    for entries, variance, y in zip(kernel, variances, ys, strict=True):
        row: list[float] = []
        for entry, above in zip(entries, factor, strict=False):
            row.append((entry - sum(map(mul, row, above))) / above[-1])
        pivot = entries[-1] + variance - _dot(row, row)
        if not 0 < pivot < math.inf:
            return math.inf, []
        zs.append((y - _dot(row, zs)) / math.sqrt(pivot))
        factor.append([*row, math.sqrt(pivot)])
    surprise = len(zs) * math.log(_dot(zs, zs) + 1e-300) / 2 + sum(math.log(row[-1]) for row in factor)
    for i in reversed(range(len(zs))):
        zs[i] /= factor[i][i]
        zs[:i] = [z - zs[i] * entry for z, entry in zip(zs[:i], factor[i], strict=False)]
    return surprise, zs


def _dot(a: Row, b: Row) -> float:
    return float(sum(map(mul, a, b)))
