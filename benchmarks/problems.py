"""Test problems for the tuner. The seed moves the optimum and the start; the best loss is always 0."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from ar.strategy.knobs import Knob, parse_knob
from ar.strategy.tuner import Point

Function = Callable[[Sequence[float]], float]


@dataclass(frozen=True)
class Problem:
    knobs: Sequence[Knob]
    start: Point
    loss: Callable[[Point], float]
    noise: float = 0.0
    """The standard deviation added to each loss that a strategy sees."""


def sphere(z: Sequence[float]) -> float:
    return sum(v * v for v in z)


def ellipsoid(z: Sequence[float]) -> float:
    return sum(100 ** (i / (len(z) - 1)) * v * v for i, v in enumerate(z))


def rosenbrock(z: Sequence[float]) -> float:
    x = [0.4 * v + 1 for v in z]
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in zip(x, x[1:], strict=False))


def lopsided(z: Sequence[float]) -> float:
    """Steep on one side and nearly straight on the other, as a loss is in the learning rate."""
    return sum((i + 1) * (math.exp(0.6 * v) - 0.6 * v - 1) for i, v in enumerate(z))


def rastrigin(z: Sequence[float]) -> float:
    return sum(v * v + 10 * (1 - math.cos(2 * math.pi * v)) for v in z)


def continuous(function: Function, size: int, rng: Random, rotate: bool = False, noise: float = 0) -> Problem:
    knobs = [parse_knob(f"x{i}=-5.0..5.0") for i in range(size)]
    optimum = [rng.uniform(-3, 3) for _ in knobs]
    start: Point = {knob.name: round(rng.uniform(-4, 4), 2) for knob in knobs}
    rotation = _rotation(size, rng) if rotate else None

    def loss(point: Point) -> float:
        z = [float(point[knob.name]) - best for knob, best in zip(knobs, optimum, strict=True)]
        return function([_dot(row, z) for row in rotation] if rotation else z)

    return Problem(knobs, start, loss, noise * loss(start))


def lattice(rng: Random) -> Problem:
    """A rotated bowl over six integers."""
    knobs = [parse_knob(f"n{i}=0..30") for i in range(6)]
    optimum, rotation = [rng.randint(5, 25) for _ in knobs], _rotation(6, rng)

    def loss(point: Point) -> float:
        z = [int(point[knob.name]) - best for knob, best in zip(knobs, optimum, strict=True)]
        return sum((1 + 2 * i) * _dot(row, z) ** 2 for i, row in enumerate(rotation))

    return Problem(knobs, {knob.name: rng.randint(0, 30) for knob in knobs}, loss)


def mixed(rng: Random) -> Problem:
    """A configuration file: unordered choices, flags and sizes, with costs that have corners."""
    specs = ["a=p,q,r,s,t", "b=p,q,r,s", "c=true,false", "d=true,false", "e=1,2,4,8,16,32,64"]
    listed = [parse_knob(spec) for spec in specs]
    sizes = [parse_knob(f"n{i}=1..1024:log") for i in range(3)]
    costs = {
        k.name: dict(zip(k.choices, rng.sample(range(len(k.choices)), len(k.choices)), strict=True))
        for k in listed
    }
    optimum = {knob.name: round(2 ** rng.uniform(2, 9)) for knob in sizes}

    def loss(point: Point) -> float:
        chosen = sum(cost[point[name]] for name, cost in costs.items())
        missed = sum(abs(math.log2(int(point[name]) / best)) for name, best in optimum.items())
        return (1 + 0.3 * chosen) * (1 + missed) - 1

    start: Point = {knob.name: rng.choice(knob.choices) for knob in listed}
    start |= {knob.name: 2 ** rng.randint(0, 10) for knob in sizes}
    return Problem([*listed, *sizes], start, loss)


def wells(rng: Random) -> Problem:
    """Eight basins of different depths over four floats. The start is in the shallowest."""
    knobs = [parse_knob(f"x{i}=-5.0..5.0") for i in range(4)]
    centres = [[rng.uniform(-4, 4) for _ in knobs] for _ in range(8)]

    def loss(point: Point) -> float:
        x = [float(point[knob.name]) for knob in knobs]
        return min(depth + 2 * math.dist(x, centre) ** 2 for depth, centre in enumerate(centres))

    start: Point = {k.name: round(c + rng.uniform(-1, 1), 2) for k, c in zip(knobs, centres[-1], strict=True)}
    return Problem(knobs, start, loss)


def traps(rng: Random) -> Problem:
    """Four groups of three flags. Within a group, each single step towards the best setting is worse."""
    knobs = [parse_knob(f"f{i}=false,true") for i in range(12)]
    hidden = [(knob.name, rng.random() < 0.5) for knob in rng.sample(knobs, len(knobs))]

    def loss(point: Point) -> float:
        right = [sum(point[name] == best for name, best in hidden[i : i + 3]) for i in range(0, 12, 3)]
        return float(sum(0 if count == 3 else count + 1 for count in right))

    return Problem(knobs, {knob.name: rng.random() < 0.5 for knob in knobs}, loss)


FAMILIES: dict[str, dict[str, Callable[[Random], Problem]]] = {
    "shifted": {
        "lopsided": lambda rng: continuous(lopsided, 8, rng),
        "rosenbrock": lambda rng: continuous(rosenbrock, 8, rng),
    },
    "rotated": {
        "rotated ellipsoid": lambda rng: continuous(ellipsoid, 8, rng, rotate=True),
        "rotated lopsided": lambda rng: continuous(lopsided, 6, rng, rotate=True),
    },
    "noisy": {
        "noisy sphere": lambda rng: continuous(sphere, 6, rng, noise=0.02),
        "noisy ellipsoid": lambda rng: continuous(ellipsoid, 4, rng, rotate=True, noise=0.005),
    },
    "discrete": {"lattice": lattice, "mixed": mixed},
    "deceptive": {"wells": wells, "traps": traps, "rastrigin": lambda rng: continuous(rastrigin, 4, rng)},
}


def _dot(a: Sequence[float], b: Sequence[float]) -> float:
    return sum(x * y for x, y in zip(a, b, strict=True))


def _rotation(size: int, rng: Random) -> list[list[float]]:
    rows: list[list[float]] = []
    for _ in range(size):
        row = [rng.gauss(0, 1) for _ in range(size)]
        for earlier in rows:
            along = _dot(row, earlier)
            row = [v - along * e for v, e in zip(row, earlier, strict=True)]
        rows.append([v / math.hypot(*row) for v in row])
    return rows
