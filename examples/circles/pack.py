"""Place 26 circles in the unit square, and print them as one line of JSON: [[x, y, radius], ...]."""

import json

COUNT = 26


def pack() -> list[tuple[float, float, float]]:
    """Equal circles on a grid of six columns."""
    cell = 1 / 6
    radius = cell / 2 - 1e-12  # the validator forgives no rounding error
    return [((i % 6 + 0.5) * cell, (i // 6 + 0.5) * cell, radius) for i in range(COUNT)]


if __name__ == "__main__":
    print(json.dumps(pack()))
