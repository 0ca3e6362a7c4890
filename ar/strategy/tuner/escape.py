"""Where to start again once a climb has stalled."""

import math
from collections.abc import Iterator, Sequence
from random import Random

from ar.strategy.tuner.climb import Sample
from ar.strategy.tuner.space import Space, Vector


def restarts(
    space: Space, samples: Sequence[Sample], peaks: Sequence[Sample], rng: Random
) -> Iterator[Vector]:
    """A cross of the best peak with another, or a point far from everything tried."""
    best, *others = sorted(peaks, key=lambda peak: peak.loss)
    mates = [peak for peak in others if math.dist(peak.x, best.x) > 0.1]
    if mates and rng.random() < 0.3:
        mate = min(rng.choices(mates, k=2), key=lambda peak: peak.loss)
        yield tuple(rng.choice(pair) for pair in zip(best.x, mate.x, strict=True))
    # Few draws, because the furthest of many is always a corner.
    draws = [space.draw(rng) for _ in range(4)]
    yield from sorted(draws, key=lambda x: -min(math.dist(x, sample.x) for sample in samples[-500:]))


def kicks(space: Space, x: Vector, rng: Random) -> Iterator[Vector]:
    """`x` with ever more knobs redrawn, for when all its neighbours have been tried."""
    for count in range(2, len(x) + 1):
        for _ in range(10):
            chosen = rng.sample(range(len(x)), count)
            yield tuple(axis.draw(rng) if i in chosen else x[i] for i, axis in enumerate(space.axes))
