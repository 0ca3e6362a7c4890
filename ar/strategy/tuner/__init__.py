"""The numeric tuner: which setting of the knobs to measure next."""

from collections.abc import Sequence
from random import Random

from ar.strategy.knobs import Knob
from ar.strategy.tuner.space import Observation, Point, Space

__all__ = ["SAMPLERS", "Observation", "Point", "suggest"]

SAMPLERS = ("default", "hill", "tpe", "cmaes")


def suggest(
    knobs: Sequence[Knob],
    current: Observation,
    history: Sequence[Observation],
    rng: Random,
    *,
    noise: float = 0.0,
    sampler: str = "default",
) -> Point | None:
    """An untried point, or None when a finite space is used up."""
    space = Space(knobs, [*history, current])
    for _ in range(50):
        vector = list(space.nearest(current.point))
        i = rng.randrange(len(vector))
        vector[i] = space.axes[i].snap(vector[i] + rng.gauss(0, 0.2), 0.002)
        if space.is_new(point := space.decode(vector)):
            return point
    return next(space.untried(rng), None)
