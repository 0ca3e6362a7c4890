"""The units that gains are measured in, and how far two runs of the same code disagree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from ar.records import Direction

WINDOW = 80
"""How many recent differences describe the noise: enough to be steady, few enough to follow the load."""

_CAP = 2.5  # times the median difference; one stalled run must not blunt the next 80 decisions
_PADDING = 1.1  # makes up for the cap, and for the error of an estimate from few runs
_ROUNDING = 1e-13  # the same sum taken in another order is a tie, not a gain
_THROUGH_ZERO = 40.0  # stands in for the infinite log ratio of a value that reaches or crosses zero


@dataclass(frozen=True)
class Scale:
    """Turns two values of a metric into a gain, which is positive when the second is better."""

    direction: Direction
    relative: bool
    """Whether gains are log ratios. The noise of times and sizes grows with the value."""

    @property
    def sign(self) -> int:
        return 1 if self.direction == Direction.HIGHER else -1

    def gain(self, old: float, new: float) -> float:
        if math.isclose(old, new, rel_tol=_ROUNDING):
            return 0.0
        if not self.relative:
            return self.sign * (new - old)
        same_side = min(old, new) > 0 or max(old, new) < 0
        size = abs(math.log(abs(new)) - math.log(abs(old))) if same_side else _THROUGH_ZERO
        return math.copysign(size, self.sign * (new - old))

    def percent(self, gain: float, reference: float) -> float:
        """A gain as a percentage of the value it started from. Any move away from zero counts as 100%."""
        if gain == 0:
            return 0.0
        if reference == 0 or (self.relative and abs(gain) >= _THROUGH_ZERO):
            return math.copysign(100.0, gain)
        if not self.relative:
            return 100 * gain / abs(reference)
        growth = self.sign if reference > 0 else -self.sign
        return 100 * growth * math.expm1(growth * gain)

    def margin(self, percent: float, reference: float) -> float:
        """The gain of improving on `reference` by `percent`."""
        return self.gain(reference, reference + self.sign * abs(reference) * percent / 100)


def scale_for(direction: Direction, calibration_values: Sequence[float]) -> Scale:
    return Scale(direction, relative=min(calibration_values, default=0) > 0)


def differences(scale: Scale, values: Sequence[float]) -> list[float]:
    """Gains between consecutive runs of the same code. Slow drift cancels here as it does in a pair."""
    return [scale.gain(old, new) for old, new in pairwise(values)]


def spread(differences: Sequence[float]) -> float:
    """How far apart two runs of the same code tend to be: the unit of evidence in the decision rules."""
    recent = differences[-WINDOW:]
    # Coarse scores often tie, and a median of zero would cap every difference to nothing.
    sizes = [abs(difference) for difference in recent if difference]
    if not sizes:
        return 0.0
    cap = _CAP * median(sizes)
    return _PADDING * math.hypot(*(min(size, cap) for size in sizes)) / math.sqrt(len(recent))


def run_noise(differences: Sequence[float]) -> float:
    """The standard deviation of one run, leaving out spikes and drift."""
    return spread(differences) / _PADDING / math.sqrt(2)


def detectable(differences: Sequence[float]) -> float:
    """The gain that the paired rule, at its default settings, keeps about nine times in ten."""
    return 2 * run_noise(differences)
