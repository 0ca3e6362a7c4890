"""The knobs as a unit cube, so that the search need not know their types or scales."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from ar.records import KnobValue
from ar.strategy.knobs import Knob

Point = dict[str, KnobValue]
Vector = tuple[float, ...]


@dataclass(frozen=True)
class Observation:
    """One measured setting of the knobs."""

    point: Point
    loss: float | None
    """Lower is better. None: it crashed or failed its checks."""


@dataclass(frozen=True)
class Axis:
    """One knob, mapped to the interval from 0 to 1."""

    knob: Knob

    @cached_property
    def ordered(self) -> bool:
        """Whether a value says something about its neighbours. Two values are always in order."""
        choices = self.knob.choices
        return len(choices) <= 2 or not any(isinstance(choice, str) for choice in choices)

    @cached_property
    def choices(self) -> Sequence[KnobValue]:
        numeric = not any(isinstance(choice, str) for choice in self.knob.choices)
        return sorted(self.knob.choices, key=float) if numeric else self.knob.choices

    @cached_property
    def size(self) -> int | None:
        """How many values there are; None for a float."""
        if self.knob.integer:
            return int(self.knob.high - self.knob.low) + 1
        return len(self.choices) or None

    @cached_property
    def _ends(self) -> tuple[float, float]:
        knob = self.knob
        return (math.log(knob.low), math.log(knob.high)) if knob.log else (knob.low, knob.high)

    def encode(self, value: KnobValue | None) -> float | None:
        """Where `value` lies; None if the knob can't take it."""
        if self.choices:
            return self.choices.index(value) / (len(self.choices) - 1) if value in self.choices else None
        if value is None or isinstance(value, str) or not self.knob.low <= value <= self.knob.high:
            return None
        if self.knob.integer and value != int(value):
            return None
        low, high = self._ends
        return ((math.log(value) if self.knob.log else value) - low) / (high - low)

    def nearest(self, value: KnobValue | None) -> float:
        """Where the closest value that the knob can take lies."""
        if value is not None and not isinstance(value, str) and math.isfinite(value):
            numbers = [choice for choice in self.choices if not isinstance(choice, str)]
            if numbers:
                value = min((abs(number - value), number) for number in numbers)[1]
            elif not self.choices:
                value = min(max(round(value) if self.knob.integer else value, self.knob.low), self.knob.high)
        place = self.encode(value)
        return self.snap(0.5, 0.01) if place is None else place

    def decode(self, place: float, slack: float = 1e-14) -> KnobValue:
        """The value at `place`: for a float, the shortest one within `slack` of it."""
        knob, place = self.knob, min(max(place, 0.0), 1.0)
        if self.choices:
            return self.choices[round(place * (len(self.choices) - 1))]
        low, high = self._ends
        value = low + place * (high - low)
        value = min(max(math.exp(value) if knob.log else value, knob.low), knob.high)
        if knob.integer:
            return int(min(max(round(value), knob.low), knob.high))
        allowed = slack * (high - low) * (value if knob.log else 1.0)
        for short in itertools.chain([0.0], (float(f"{value:.{digits}e}") for digits in range(16))):
            if abs(short - value) <= allowed and knob.low <= short <= knob.high:
                return short
        return float(value)

    def snap(self, place: float, slack: float) -> float:
        """The place of the value that `decode` gives."""
        return self.encode(self.decode(place, slack)) or 0.0

    def draw(self, rng: Random) -> float:
        if self.size and not self.knob.log:
            return self.snap(rng.randrange(self.size) / (self.size - 1), 0.0)
        return self.snap(rng.random(), 0.002)

    def gap(self, place: float) -> float:
        """The distance to the next value; 0 for a float."""
        if self.size is None:
            return 0.0
        if not self.knob.log:
            return 1 / (self.size - 1)
        return math.log1p(1 / float(self.decode(place))) / (self._ends[1] - self._ends[0])

    def values(self, limit: int) -> Sequence[KnobValue]:
        """Up to `limit` distinct values: all of them, if there are no more than that."""
        if self.choices:
            return self.choices
        if self.size:
            return range(int(self.knob.low), int(self.knob.low) + min(self.size, limit))
        return list(dict.fromkeys(self.decode(step / limit) for step in range(limit + 1)))


class Space:
    """The cube, and the points of it that have been tried."""

    def __init__(self, knobs: Sequence[Knob], tried: Sequence[Observation]) -> None:
        self.axes = [Axis(knob) for knob in knobs]
        self._names = [knob.name for knob in knobs]
        self._tried = {tuple(map(seen.point.get, self._names)) for seen in tried}
        # The trip through the cube can cost a float its last digits, and an unmoved knob must not change.
        self._floats: list[dict[float, float]] = [{} for _ in knobs]

    def encode(self, point: Point) -> Vector | None:
        """Where `point` lies; None if a knob is missing or out of range."""
        places = [axis.encode(point.get(axis.knob.name)) for axis in self.axes]
        for axis, floats, place in zip(self.axes, self._floats, places, strict=True):
            if axis.size is None and place is not None:
                floats[place] = float(point[axis.knob.name])
        return None if None in places else tuple(place or 0.0 for place in places)

    def nearest(self, point: Point) -> Vector:
        return tuple(axis.nearest(point.get(axis.knob.name)) for axis in self.axes)

    def decode(self, vector: Sequence[float]) -> Point:
        return {
            axis.knob.name: floats[x] if x in floats else axis.decode(x)
            for axis, floats, x in zip(self.axes, self._floats, vector, strict=True)
        }

    def is_new(self, point: Point) -> bool:
        return tuple(map(point.get, self._names)) not in self._tried

    def draw(self, rng: Random) -> Vector:
        return tuple(axis.draw(rng) for axis in self.axes)

    def untried(self, rng: Random) -> Iterator[Point]:
        """Untried points: random ones, then in order, so that a nearly full space is still finished."""
        yield from filter(self.is_new, (self.decode(self.draw(rng)) for _ in range(50)))
        grid = itertools.product(*(axis.values(len(self._tried) + 1) for axis in self.axes))
        yield from (dict(zip(self._names, row, strict=True)) for row in grid if row not in self._tried)
