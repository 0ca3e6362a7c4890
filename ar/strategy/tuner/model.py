"""Moves of many knobs at once, to the minimum of a local quadratic model."""

import math
from collections.abc import Iterator
from random import Random

from ar.strategy.tuner.climb import FIRST_RADIUS, Climb
from ar.strategy.tuner.quadratic import fit
from ar.strategy.tuner.space import Space, Vector

_MOST_SAMPLES = 80  # The fit is cubic in this.


def model_moves(space: Space, climb: Climb, rng: Random, noise: float) -> Iterator[Vector]:
    """The model's minimum, then points close to it. Flags and unordered choices stay as they are."""
    best = climb.best
    free = [i for i, axis in enumerate(space.axes) if axis.ordered and axis.size != 2]
    fixed = [i for i in range(len(best.x)) if i not in free]
    usable = [s for s in climb.samples if s.loss < math.inf and all(s.x[i] == best.x[i] for i in fixed)]
    size = len(free)
    if not free or len(usable) < size + 2:
        return
    usable.sort(key=lambda sample: math.dist(sample.x, best.x))
    usable = usable[: _MOST_SAMPLES if noise else min((size + 1) * (size + 4) // 2, _MOST_SAMPLES)]
    # Under noise, near points differ by chance alone, so the model has to stay wide.
    narrowest = FIRST_RADIUS if noise else 1e-9
    scale = max(math.dist(usable[min(2 * size, len(usable) - 1)].x, best.x), narrowest)
    offsets = [[(sample.x[i] - best.x[i]) / scale for i in free] for sample in usable]
    model = fit(offsets, [sample.loss - best.loss for sample in usable], noise)
    if model is None:
        return

    gaps = [space.axes[i].gap(best.x[i]) for i in free]
    radius = max(climb.radius, narrowest / 2, 2 * min(gaps))
    lows, highs = [-best.x[i] / scale for i in free], [(1 - best.x[i]) / scale for i in free]
    step = [scale * s for s in model.minimum(lows, highs, radius / scale)]
    slack = 0.005 * math.hypot(*step) + 1e-12

    def rounded(dither: float) -> Vector:
        x = list(best.x)
        for i, change, gap in zip(free, step, gaps, strict=True):
            place = x[i] + change + dither * gap * rng.uniform(-1, 1)
            if abs(place - x[i]) > slack:
                x[i] = space.axes[i].snap(place, slack)
        return tuple(x)

    # In a slanted valley the nearest whole numbers are seldom the best ones.
    moves = [rounded(0.0), *(rounded(0.9) for _ in range(30 if any(gaps) else 0))]
    yield from sorted(moves, key=lambda x: model.at([(x[i] - best.x[i]) / scale for i in free]))[:5]
