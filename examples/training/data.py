"""Noisy points on two interleaved spirals."""

import math
import random

Row = tuple[float, float, int]
"""x, y, and which spiral: 0 or 1."""


def spirals(count: int, seed: int) -> list[Row]:
    rng, rows = random.Random(seed), []
    for i in range(count):
        radius = rng.uniform(0.2, 2)
        angle = 3 * radius + math.pi * (i % 2)
        rows.append(
            (rng.gauss(radius * math.cos(angle), 0.2), rng.gauss(radius * math.sin(angle), 0.2), i % 2)
        )
    return rows
