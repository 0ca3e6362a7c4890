"""Where the search stands, worked out afresh from the history so that nothing has to be stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from ar.strategy.tuner.space import Space, Vector

FIRST_RADIUS = 0.2
_LARGEST_RADIUS = 0.4
_SMALLEST_RADIUS = 1e-6


@dataclass(frozen=True)
class Sample:
    """An observation in the unit cube. A failure has an infinite loss."""

    x: Vector
    loss: float


@dataclass
class Climb:
    """One descent from one starting point. Mutable only while `replay` builds it."""

    best: Sample
    samples: list[Sample]
    away: bool = False
    """It began at a restart and has not beaten the earlier climbs."""
    radius: float = FIRST_RADIUS
    """How far from `best` the model is trusted."""
    idle: int = 0
    """Samples since the last progress."""
    line_wins: list[bool] = field(default_factory=list)
    model_wins: list[bool] = field(default_factory=list)
    last_moved: dict[int, int] = field(default_factory=dict)
    """For each axis, when it was last tried alone."""
    profiles: dict[int, dict[float, float]] = field(default_factory=dict)
    """For each axis, the loss at places tried along it, less the loss at `best`."""

    def add(self, sample: Sample) -> None:
        best = self.best
        moved = [i for i, (a, b) in enumerate(zip(sample.x, best.x, strict=True)) if a != b]
        step, won = math.dist(sample.x, best.x), sample.loss < best.loss
        self.samples.append(sample)
        if len(moved) == 1:
            self._add_to_profile(moved[0], sample)
            self.line_wins.append(won)
            if won:
                self.radius = max(self.radius, min(step, FIRST_RADIUS))
        elif moved:
            self.model_wins.append(won)
            radius = (
                max(0.7 * self.radius, 1.6 * step)
                if won
                else 0.6 * max(min(step, self.radius), self.radius / 2)
            )
            self.radius = min(max(radius, _SMALLEST_RADIUS), _LARGEST_RADIUS)
            if won:
                self.profiles.clear()
        if won:
            self.best = sample

    def _add_to_profile(self, axis: int, sample: Sample) -> None:
        # A profile outlives moves along other axes, as if the knobs' effects added up.
        self.last_moved[axis] = len(self.samples)
        if math.isinf(self.best.loss):
            return
        change = sample.loss - self.best.loss
        profile = self.profiles.setdefault(axis, {self.best.x[axis]: 0.0})
        profile[sample.x[axis]] = change
        if change < 0:
            self.profiles[axis] = {place: loss - change for place, loss in profile.items()}


def replay(
    space: Space, samples: Sequence[Sample], noise: float, escape: bool
) -> tuple[Climb | None, list[Sample]]:
    """The climb in progress (None if a restart is due) and the best sample of each climb so far.

    After a stall, restarts alternate with further spells at home, the best climb so far.
    """
    patience = _patience(space) * (3 if noise else 1.5)
    home = Climb(samples[0], [samples[0]])
    climb: Climb | None = home
    mark, restarts, peaks = home.best, 0, []
    for sample in samples[1:]:
        if climb is None:
            climb, mark = Climb(sample, [sample], away=True), sample
        else:
            climb.add(sample)
            climb.idle += 1
        # Progress is a move, not a gain: the last digits of a local optimum can improve for ever.
        far_enough = 0.03 if climb.away else 0.002
        if climb.best.loss < mark.loss and math.dist(climb.best.x, mark.x) > far_enough:
            mark, climb.idle = climb.best, 0
        if climb.away and climb.best.loss < home.best.loss:
            peaks.append(home.best)
            home, restarts, climb.away = climb, 0, False
        if escape and climb.idle >= (_patience(space) / 2 if climb.away else patience):
            if climb.away:
                peaks.append(climb.best)
            restarts = (restarts + 1) % 2
            climb, mark, home.idle = (None if restarts else home), home.best, 0
    return climb, [*peaks, home.best]


def _patience(space: Space) -> int:
    """Enough samples to try each knob's neighbours and a jump or two."""
    return 2 + sum(min((axis.size or 5) - 1, 4 if axis.ordered else 12) for axis in space.axes)
