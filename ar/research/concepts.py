"""A small search for a composite that explains a column, judged on rows that the search never saw."""

import itertools
import keyword
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from ar.errors import ArError
from ar.measure.expressions import CONSTANTS, Functions, evaluate, variables

MIN_ROWS = 15
MAX_INPUTS = 8
SEARCHED_ROWS = 100
ROUNDS = 3
BEAM = 12
CANDIDATES_PER_ROUND = 4_000
CALLS_PER_ROUND = 150
SIZE_PENALTY = 1.03  # each further operation must earn a 3% smaller error
ADOPT_BELOW = 0.3
MARGIN = 0.8  # a concept's held-out error must be under this share of a straight line's
EXACT = 1e-9

Row = Mapping[str, float]
_UNARY: Mapping[str, Callable[[float], float]] = {
    "({} ** 2)": lambda x: x**2,
    "(1 / {})": lambda x: 1 / x,
    "sqrt({})": math.sqrt,
    "log({})": math.log,
    "exp({})": math.exp,
    "sin({})": math.sin,
    "cos({})": math.cos,
    "abs({})": abs,
}
_BINARY: Mapping[str, Callable[[float, float], float]] = {
    "({} * {})": operator.mul,
    "({} / {})": operator.truediv,
    "({} + {})": operator.add,
    "({} - {})": operator.sub,
}


@dataclass(frozen=True)
class Concept:
    """Errors are relative to predicting the training mean: 0 is exact, 1 is no better."""

    parameters: tuple[str, ...]
    expression: str
    train_error: float
    holdout_error: float
    adopted: bool
    why: str


@dataclass(frozen=True)
class _Term:
    text: str
    size: int
    values: tuple[float, ...]
    scale: float
    offset: float
    error: float

    @property
    def cost(self) -> float:
        return max(self.error, 1e-7) * SIZE_PENALTY**self.size

    @property
    def fitted(self) -> str:
        return f"{self.scale!r} * {self.text} {'-' if self.offset < 0 else '+'} {abs(self.offset)!r}"


def discover(rows: Sequence[Row], target: str, functions: Functions, rng: Random) -> Concept:
    """The best composite of the other columns for `target`. Only that one candidate meets the held-out rows."""
    inputs = _inputs(rows, target)
    train, holdout = _split(rows, inputs, rng)
    search = _Search(train, target, inputs)
    if not search.columns:
        raise ArError(f"{target!r} or all of its inputs do not vary. Give rows that differ in both.")
    best = search.run(functions, rng)
    line = min(search.columns, key=lambda term: term.cost)
    error, line_error = (_error(term, holdout, target, search.mean, functions) for term in (best, line))
    if error is None:
        adopted, why = False, "it has no value on some held-out rows"
    elif error >= ADOPT_BELOW:
        adopted, why = False, f"its held-out error, {error:.3g}, is not below {ADOPT_BELOW}"
    elif line_error is not None and error + EXACT >= MARGIN * line_error:
        adopted, why = False, f"a straight line in {line.text} predicts the held-out rows about as well"
    else:
        adopted, why = True, f"its error on {len(holdout)} held-out rows is {error:.3g}, below {ADOPT_BELOW}"
    return Concept(
        variables(best.text), best.fitted, best.error, 1.0 if error is None else error, adopted, why
    )


def _inputs(rows: Sequence[Row], target: str) -> list[str]:
    if not isinstance(rows, Sequence) or not rows or not all(isinstance(row, Mapping) for row in rows):
        raise ArError("There are no rows to search. Give a list of rows, each mapping names to numbers.")
    inputs = [name for name in rows[0] if name != target]
    if not 1 <= len(inputs) <= MAX_INPUTS:
        raise ArError(f"The rows have {len(inputs)} columns besides {target!r}. Give 1 to {MAX_INPUTS}.")
    for name in inputs:
        if not str(name).isidentifier() or keyword.iskeyword(name) or name in CONSTANTS:
            raise ArError(
                f"The column {name!r} cannot be a variable. Give it a plain name other than pi and e."
            )
    for (number, row), name in itertools.product(enumerate(rows, 1), [*inputs, target]):
        value = row.get(name)
        if not isinstance(value, int | float) or not abs(value) < 1e100:
            raise ArError(f"Row {number} has no usable {name!r}. Give every row a number below 1e100 for it.")
    return inputs


def _split(rows: Sequence[Row], inputs: Sequence[str], rng: Random) -> tuple[list[Row], list[Row]]:
    """Rows with equal inputs stay on one side, or the held-out rows would have been seen."""
    groups: dict[tuple[float, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[name] for name in inputs), []).append(row)
    if len(groups) < MIN_ROWS:
        raise ArError(f"{len(groups)} distinct rows are too few to hold some out. Give at least {MIN_ROWS}.")
    shuffled = rng.sample(list(groups.values()), len(groups))
    cut = len(shuffled) // 3
    train = list(itertools.chain(*shuffled[cut:]))
    return rng.sample(train, min(len(train), SEARCHED_ROWS)), list(itertools.chain(*shuffled[:cut]))


def _error(term: _Term, rows: Sequence[Row], target: str, mean: float, functions: Functions) -> float | None:
    try:
        misses = math.hypot(*(evaluate(term.fitted, row, functions) - row[target] for row in rows))
    except ArError:
        return None
    return min(misses / (math.hypot(*(row[target] - mean for row in rows)) or EXACT), 1e9)


class _Search:
    """A beam search that is given the training rows and no others."""

    def __init__(self, rows: Sequence[Row], target: str, inputs: Sequence[str]) -> None:
        self.mean = fmean(row[target] for row in rows)
        self.centred = [row[target] - self.mean for row in rows]
        self.spread = math.hypot(*self.centred)
        self.terms: dict[str, _Term] = {}
        for name in inputs:
            self.add(name, 0, (row[name] for row in rows))
        self.columns = list(self.terms.values())

    def run(self, functions: Functions, rng: Random) -> _Term:
        beam = simple = self.columns
        for _ in range(ROUNDS):
            self.call(functions, [*self.columns, *beam[:3]], rng)
            for text, function, parts in itertools.islice(_composites(beam, simple), CANDIDATES_PER_ROUND):
                self.compose(text, function, parts)
            ranked = sorted(self.terms.values(), key=lambda term: term.cost)
            if ranked[0].error < 1e-7:
                break
            # Shifts and rescalings of one term tie in error, and would crowd out the rest.
            distinct: dict[float, _Term] = {}
            for term in ranked:
                distinct.setdefault(round(term.error, 9), term)
            beam = list(distinct.values())[:BEAM]
            simple = [*self.columns, *(term for term in ranked if term.size == 1)]
        return ranked[0]

    def call(self, functions: Functions, terms: Sequence[_Term], rng: Random) -> None:
        names = list(functions)
        for _ in range(CALLS_PER_ROUND if names else 0):
            name = rng.choice(names)
            slots = [f"x{i}" for i in range(len(functions[name][0]))]

            def function(*numbers: float, name: str = name, slots: list[str] = slots) -> float:
                return evaluate(
                    f"{name}({', '.join(slots)})", dict(zip(slots, numbers, strict=True)), functions
                )

            if slots:
                self.compose(
                    f"{name}({', '.join(['{}'] * len(slots))})", function, rng.choices(terms, k=len(slots))
                )

    def compose(self, pattern: str, function: Callable[..., float], parts: Sequence[_Term]) -> None:
        text = pattern.format(*(part.text for part in parts))
        if text not in self.terms:
            self.add(
                text, 1 + sum(part.size for part in parts), map(function, *(part.values for part in parts))
            )

    def add(self, text: str, size: int, lazy: Iterable[float]) -> None:
        """Fits scale and offset, and keeps the term unless it is undefined on a row, huge or constant."""
        try:
            values = tuple(lazy)
            mean = fmean(values)
            centred = [value - mean for value in values]
            length = math.hypot(*centred)
            if not 1e-9 * abs(mean) < length < 1e100:
                return
            scale = sum(map(operator.mul, centred, self.centred)) / length**2
            error = math.dist([scale * value for value in centred], self.centred) / self.spread
        except (ArithmeticError, ValueError, ArError):
            return
        if math.isfinite(error):
            self.terms[text] = _Term(text, size, values, scale, self.mean - scale * mean, error)


def _composites(
    beam: Sequence[_Term], simple: Sequence[_Term]
) -> Iterator[tuple[str, Callable[..., float], Sequence[_Term]]]:
    """Simplest first, so that the round's budget cuts off the most elaborate."""
    for term, (pattern, unary) in itertools.product([*beam, *simple[:100]], _UNARY.items()):
        yield pattern, unary, [term]
    columns = [term for term in simple if term.size == 0]
    pairs = itertools.chain(
        itertools.product([*beam, *simple[:100]], columns), itertools.product(beam, simple)
    )
    for (left, right), (pattern, binary) in itertools.product(pairs, _BINARY.items()):
        yield pattern, binary, [left, right]
        if binary is operator.truediv:
            yield pattern, binary, [right, left]
