"""A seeded search for a point where a claim is false."""

import ast
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any

from ar.errors import ArError
from ar.measure.expressions import COMPARISONS, evaluate, parse
from ar.research.workbench.arguments import Arguments, number, numbers

Point = dict[str, float]


def falsify(arguments: Arguments) -> dict[str, Any]:
    claim = parse(arguments.text("claim"))
    ranges = arguments.mapping("ranges", lambda value, what: numbers(value, what, 2, 2))
    integers = arguments.names("integers")
    for name in integers:
        if name not in ranges:
            raise ArError(f"The integer {name!r} has no range. Add it to `ranges`.")
        ranges[name] = [math.ceil(ranges[name][0]), math.floor(ranges[name][1])]
    if empty := [name for name, (low, high) in ranges.items() if low > high]:
        raise ArError(f"The range of {empty[0]!r} is empty. Give it as [low, high].")
    tolerance = abs(number(arguments.get("tolerance", 1e-9), "tolerance"))
    samples = arguments.whole("samples", 2_000, 1, 20_000)
    rng = Random(arguments.whole("seed", 0, 0, 2**32))
    tested, undefined, failure = 0, 0, None
    for drawn in itertools.islice(_points(ranges, samples, rng), samples):
        point: Point = {name: round(value) if name in integers else value for name, value in drawn.items()}
        try:
            holds = _holds(claim, point, tolerance)
        except ArError as error:
            undefined, failure = undefined + 1, error
            continue
        tested += 1
        if holds is False:
            return {"refuted": True, "counterexample": point, "tested": tested, "undefined": undefined}
    if failure and not tested:
        raise failure
    return {"refuted": False, "counterexample": None, "tested": tested, "undefined": undefined}


def _holds(node: ast.expr, point: Point, tolerance: float) -> bool | None:
    """None where the sides differ by so little that rounding could have decided the comparison."""
    match node:
        case ast.BoolOp():
            decisive, unsure = isinstance(node.op, ast.Or), False
            for part in node.values:
                verdict = _holds(part, point, tolerance)
                if verdict is decisive:
                    return decisive
                unsure |= verdict is None
            return None if unsure else not decisive
        case ast.UnaryOp(op=ast.Not()):
            verdict = _holds(node.operand, point, tolerance)
            return None if verdict is None else not verdict
        case ast.IfExp():
            verdict = _holds(node.test, point, tolerance)
            return (
                None if verdict is None else _holds(node.body if verdict else node.orelse, point, tolerance)
            )
        case ast.Compare():
            sides = [evaluate(ast.unparse(side), point) for side in (node.left, *node.comparators)]
            verdicts = [
                None if _too_close(a, b, tolerance) else COMPARISONS[type(op)](a, b)
                for op, (a, b) in zip(node.ops, itertools.pairwise(sides), strict=True)
            ]
            return False if False in verdicts else None if None in verdicts else True
        case ast.Constant(value=bool() as truth):
            return truth
    raise ArError(f"{ast.unparse(node)!r} is not a claim. State a comparison, such as `x**2 >= x`.")


def _too_close(a: float, b: float, tolerance: float) -> bool:
    return a != b and math.isclose(a, b, rel_tol=tolerance, abs_tol=tolerance)


def _points(ranges: Mapping[str, Sequence[float]], samples: int, rng: Random) -> Iterator[Point]:
    """Edges and special values first, then draws that are uniform or crowd towards those values."""
    special = {
        name: [x for x in dict.fromkeys([low, high, 0.0, 1.0, -1.0, (low + high) / 2]) if low <= x <= high]
        for name, (low, high) in ranges.items()
    }
    for corner in itertools.islice(itertools.product(*special.values()), samples // 4):
        yield dict(zip(ranges, corner, strict=True))

    def draw(name: str) -> float:
        low, high = ranges[name]
        anywhere, anchor = rng.uniform(low, high), rng.choice(special[name])
        return anywhere if rng.random() < 0.6 else anchor + (anywhere - anchor) * 10 ** rng.uniform(-8, 0)

    while True:
        yield {name: draw(name) for name in ranges}
