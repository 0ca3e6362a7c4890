"""Moves of one knob: opening probes, parabolic steps and jumps."""

import math
from collections.abc import Iterator
from random import Random

from ar.strategy.tuner.climb import FIRST_RADIUS, Climb
from ar.strategy.tuner.space import Axis, Space, Vector


def opening_moves(space: Space, climb: Climb, rng: Random) -> Iterator[Vector]:
    """Show each knob at a second value, then a third: the least that reveals slope and curvature."""
    seen = [len({sample.x[i] for sample in climb.samples}) for i in range(len(space.axes))]
    for i in sorted(range(len(seen)), key=seen.__getitem__):
        axis = space.axes[i]
        if seen[i] < min(axis.size or 3, 3):
            places = (
                _steps(axis, climb, i, FIRST_RADIUS, rng) if axis.ordered else _jumps(axis, climb, i, rng)
            )
            yield from _along(space, climb, i, places)


def line_moves(space: Space, climb: Climb, rng: Random, jump_share: float) -> Iterator[Vector]:
    """Moves of the knob that has waited longest, then of the others."""
    for i in sorted(range(len(space.axes)), key=lambda i: climb.last_moved.get(i, 0)):
        axis = space.axes[i]
        if axis.ordered and rng.random() > jump_share:
            yield from _along(space, climb, i, _steps(axis, climb, i, climb.radius, rng))
        yield from _along(space, climb, i, _jumps(axis, climb, i, rng))


def _along(space: Space, climb: Climb, i: int, places: Iterator[float]) -> Iterator[Vector]:
    x = climb.best.x
    for place in places:
        yield (*x[:i], space.axes[i].snap(place, 0.03 * min(abs(place - x[i]), 0.1)), *x[i + 1 :])


def _steps(axis: Axis, climb: Climb, i: int, radius: float, rng: Random) -> Iterator[float]:
    here, profile = climb.best.x[i], climb.profiles.get(i, {})
    left = max((place for place in profile if place < here), default=None)
    right = min((place for place in profile if place > here), default=None)
    if left is not None and right is not None:
        yield here + _inside(left - here, profile[left], right - here, profile[right])
    elif left is not None:
        yield here + 1.3 * (here - left)
    elif right is not None:
        yield here - 1.3 * (right - here)
    sign = rng.choice((-1, 1))
    for step in (max(radius, axis.gap(here)), axis.gap(here) or radius / 2):
        yield here + sign * step
        yield here - sign * step


def _inside(left: float, left_loss: float, right: float, right_loss: float) -> float:
    """The next offset to try between two worse neighbours, at offsets `left` < 0 < `right`."""
    wider = left if -left > right else right
    bend = right_loss / right - left_loss / left
    if math.isfinite(bend) and bend > 0:
        vertex = (right - (right - left) * right_loss / right / bend) / 2
        if abs(vertex) > 0.03 * abs(wider):
            return vertex
    # Golden section, for when the parabola would only creep or one neighbour failed.
    return 0.382 * wider


def _jumps(axis: Axis, climb: Climb, i: int, rng: Random) -> Iterator[float]:
    """Places beyond the local basin, first those furthest from what has been tried."""
    tried = {sample.x[i] for sample in climb.samples[-200:]}
    if axis.size and axis.size <= 64:
        places = [axis.nearest(value) for value in axis.values(axis.size)]
        rng.shuffle(places)
    else:
        # The next basin is usually near, so most jumps are short.
        spread = rng.choice((0.1, 0.1, 0.4))
        places = [_reflect(rng.gauss(climb.best.x[i], spread)) for _ in range(3)]
    yield from sorted(places, key=lambda place: -min(abs(place - other) for other in tried))


def _reflect(place: float) -> float:
    """Fold a place back into the interval; clipping would pile the jumps up at its ends."""
    return abs((place + 1) % 2 - 1)
