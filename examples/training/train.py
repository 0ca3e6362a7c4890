"""A network with one hidden layer, trained by stochastic gradient descent."""

import math
import random
from collections.abc import Callable

HIDDEN = 6
LEARNING_RATE = 0.003
INIT_SCALE = 0.3
WEIGHT_DECAY = 0.001
ANNEAL = False

STEPS = 30_000


def train(rows: list[tuple[float, float, int]]) -> Callable[[float, float], float]:
    """Returns a function that gives the probability that a point's label is 1."""
    rng = random.Random(0)
    units = [[rng.gauss(0, INIT_SCALE) for _ in range(3)] + [0.0] for _ in range(HIDDEN)]

    def forward(x: float, y: float) -> tuple[list[float], float]:
        hidden = [math.tanh(a * x + b * y + bias) for a, b, bias, _ in units]
        logit = sum(unit[3] * h for unit, h in zip(units, hidden, strict=True))
        return hidden, (1 + math.tanh(logit / 2)) / 2

    for step in range(STEPS):
        x, y, label = rng.choice(rows)
        hidden, probability = forward(x, y)
        rate = LEARNING_RATE * (1 - step / STEPS if ANNEAL else 1)
        error, keep = rate * (probability - label), 1 - rate * WEIGHT_DECAY
        for unit, h in zip(units, hidden, strict=True):
            a, b, bias, out = unit
            back = error * out * (1 - h * h)
            unit[:] = keep * a - back * x, keep * b - back * y, bias - back, keep * out - error * h
    return lambda x, y: forward(x, y)[1]
