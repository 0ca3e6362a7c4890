"""SymPy: numbers can only refute a claim, and only algebra can prove it. This runs in the child."""

import itertools
import random
import time
from collections.abc import Iterator
from typing import Any

import sympy

from ar import files
from ar.research.checkers.statements import Relation, Statement, parse
from ar.research.checkers.trial import Result, Trial

Point = dict[Any, Any]

_SIGNS = {"==": {0}, "!=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}
"""Those that `left - right` may have."""
_FIRST_LOOK, _POINTS = 40, 2000


def decide(trial: Trial) -> Result:
    statement = parse(files.read_text(trial.file))
    stop = time.monotonic() + min(10, 0.7 * trial.seconds_left)
    tried, proved = 0, None
    for point in itertools.takewhile(lambda _: time.monotonic() < stop, _points(statement)):
        if not _admits(statement, point):
            continue
        for claim in statement.claims:
            if _holds(claim, point) is False:
                left, right = (_at(side, point).evalf(12) for side in (claim.left, claim.right))
                values = ", ".join(f"{name} = {value}" for name, value in point.items())
                return Result(
                    "refuted", f"The left side is {left} and the right {right}.", values or "always"
                )
        tried += 1
        if tried == _FIRST_LOOK and (proved := _proves(statement)):
            break
    if not tried:
        return Result("unknown", "No point was found where the assumptions hold and both sides are defined.")
    if proved or (proved is None and _proves(statement)):
        where = ", wherever both sides are defined and real" if statement.parts else ""
        return Result("proved", f"Shown symbolically{where}.")
    return Result("unknown", f"SymPy found no proof, and no counterexample among {tried} points.")


def _points(statement: Statement) -> Iterator[Point]:
    """Small values first, then the statement's own numbers and their neighbours, then seeded random ones."""
    variables, half = list(statement.variables.values()), sympy.S.Half
    relations = statement.assumptions + statement.claims
    numbers = {
        n for each in relations for side in (each.left, each.right) for n in side.atoms(sympy.Rational)
    }
    small = [sympy.Integer(n) for n in (0, 1, -1, 2, -2, 3)]
    near = [sign * n + step for n in sorted(numbers) for step in (0, 1, -1, half, -half) for sign in (1, -1)]
    pool, chance = list(dict.fromkeys([*small, half, -half, *near])), random.Random(0)

    def draw() -> Any:
        if chance.random() < 0.4:
            return chance.choice(pool)
        return sympy.Rational(chance.randint(-200, 200), chance.choice([1, 7, 30, 1000]))

    grid = itertools.islice(
        itertools.product(pool if len(variables) == 1 else small, repeat=len(variables)), 216
    )
    drawn = ([draw() for _ in variables] for _ in range(_POINTS if variables else 0))
    for values in itertools.chain(grid, drawn):
        point = {x: sympy.floor(v) if x.is_integer else v for x, v in zip(variables, values, strict=True)}
        for each in statement.assumptions:
            if each.operator == "==" and each.left in point:
                point[each.left] = _at(each.right, point)
        yield point


def _at(expression: Any, point: Point) -> Any:
    try:
        return expression.subs(point).doit()
    except (ArithmeticError, TypeError, ValueError):
        return sympy.nan


def _admits(statement: Statement, point: Point) -> bool:
    return (
        all(value.is_integer if x.is_integer else value.is_real for x, value in point.items())
        and all(_holds(each, point) for each in statement.assumptions)
        and all(_at(part, point).is_real for part in statement.parts)
    )


def _holds(relation: Relation, point: Point) -> bool | None:
    """None where the difference cannot be told from zero, or is no real number."""
    gap = _at(relation.left, point) - _at(relation.right, point)
    if not gap.is_Rational:
        # Rounding noise changes with the precision, and a true difference does not.
        rough, gap = gap.evalf(30), gap.evalf(60)
        if not (
            rough.is_Float and gap.is_Float and rough.is_comparable and abs(rough - gap) < abs(gap) / 1e20
        ):
            return None
    return int(sympy.sign(gap)) in _SIGNS[relation.operator]


def _proves(statement: Statement) -> bool:
    changes = _changes_of_variable(statement)
    for claim in statement.claims:
        gap = (claim.left - claim.right).doit()
        forms = itertools.chain(_forms(gap), _forms(gap.subs(changes).doit()) if changes else ())
        if not any(_possible_signs(form) <= _SIGNS[claim.operator] for form in forms):
            return False
    return True


def _changes_of_variable(statement: Statement) -> list[tuple[Any, Any]]:
    """SymPy reasons only from a symbol's sign, so `x > a` becomes x = a + p with p positive."""
    changes: list[tuple[Any, Any]] = []
    for each in statement.assumptions:
        left, right, signs = each.left.subs(changes), each.right.subs(changes), _SIGNS[each.operator]
        for x, bound, direction in ((left, right, 1), (right, left, -1)):
            if x not in statement.variables.values() or bound.has(x):
                continue
            kind = {"integer" if x.is_integer and bound.is_integer else "real": True}
            if signs == {0}:
                step = 0
            elif signs == {-1, 1}:
                continue
            else:
                kind["nonnegative" if 0 in signs else "positive"] = True
                step = sum(signs) * sympy.Dummy(**kind)
            changes.append((x, bound + direction * step))
            break
    return changes


def _forms(gap: Any) -> Iterator[Any]:
    yield gap
    yield (expanded := sympy.expand(gap))
    yield sympy.factor(expanded)
    yield sympy.simplify(gap)
    yield sympy.simplify(sympy.expand_trig(expanded))


def _possible_signs(form: Any) -> set[int]:
    if not form.is_extended_real:
        return {-1, 0, 1}
    if len(form.free_symbols) == 1 and form.is_polynomial():
        polynomial = sympy.Poly(form, *form.free_symbols)
        if (polynomial.domain.is_ZZ or polynomial.domain.is_QQ) and not polynomial.count_roots():
            return {int(sympy.sign(polynomial.LC()))}
    answers = {-1: form.is_extended_negative, 0: form.is_zero, 1: form.is_extended_positive}
    return {sign for sign, possible in answers.items() if possible is not False}
