"""Numerical expressions from an untrusted author, evaluated by a bounded walk of their syntax tree."""

import ast
import math
import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any

from ar.errors import ArError

Value = float | list[float]
Functions = Mapping[str, tuple[Sequence[str], str]]

MAX_LENGTH = 2_000
MAX_DEPTH = 100
MAX_ITEMS = 10_000
MAX_STEPS = 200_000

CONSTANTS = {"pi": math.pi, "e": math.e}
BINARY: Mapping[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,  # floats only: overflows at once where an integer power would run for hours
}
UNARY: Mapping[type, Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
}
COMPARISONS: Mapping[type, Callable[..., Any]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
ELEMENTWISE: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "hypot")},
    **{name: getattr(math, name) for name in ("sinh", "cosh", "tanh", "erf", "gamma", "floor", "ceil")},
    **{
        name: getattr(math, name) for name in ("exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "pow")
    },
    "abs": abs,
    "sign": lambda x: (x > 0) - (x < 0),
}
REDUCTIONS: Mapping[str, Callable[[list[float]], float]] = {
    "sum": math.fsum,
    "prod": math.prod,
    "len": len,
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "geomean": statistics.geometric_mean,
    "median": statistics.median,
    "var": statistics.variance,
    "std": statistics.stdev,
    "norm": lambda items: math.hypot(*items),
}
_SYNTAX = (
    *(ast.Constant, ast.Name, ast.Load, ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.And, ast.Or),
    *(ast.IfExp, ast.Call, ast.List, ast.Subscript, *BINARY, *UNARY, *COMPARISONS),
)
_NO_FUNCTIONS: Functions = MappingProxyType({})


def evaluate(
    expression: str, values: Mapping[str, float | Sequence[float]], functions: Functions = _NO_FUNCTIONS
) -> float:
    """The finite value of an expression. `functions` maps a name to (parameters, expression); true is 1.0."""
    try:
        return _single(_Walk(functions).value(parse(expression), values, 0), "the result")
    except (ArithmeticError, ValueError) as error:
        cause = "a number is too large" if isinstance(error, OverflowError) else error
        raise ArError(
            f"{expression!r} has no value here: {cause}. Guard it with `a if test else b`."
        ) from None


def variables(expression: str) -> tuple[str, ...]:
    """The names that an expression needs values for, in order of appearance; not `pi`, `e` or functions."""
    nodes = list(ast.walk(parse(expression)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name) and node not in called]
    names.sort(key=lambda node: (node.lineno, node.col_offset))
    return tuple(dict.fromkeys(node.id for node in names if node.id not in CONSTANTS))


def parse(expression: str) -> ast.expr:
    """The syntax tree of an expression, once every node has passed the whitelist. Callers must not alter it."""
    if not isinstance(expression, str) or len(expression) > MAX_LENGTH:
        raise ArError(
            f"An expression must be text of at most {MAX_LENGTH} characters. Give a shorter string."
        )
    return _parse(expression.strip())


@lru_cache(maxsize=1024)
def _parse(expression: str) -> ast.expr:
    try:
        tree = ast.parse(expression, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ArError(f"{expression!r} is not an expression. Write one such as `2 * sqrt(x)`.") from None
    pending: list[tuple[ast.AST, int]] = [(tree, 0)]
    while pending:
        node, depth = pending.pop()
        _check_depth(depth)
        if not _allowed(node):
            raise ArError(
                f"{expression!r} uses syntax that is not allowed ({type(node).__name__}). Use finite numbers, "
                "names, lists, + - * / // % **, comparisons, `a if test else b` and calls such as sqrt(x)."
            )
        pending.extend((child, depth + 1) for child in ast.iter_child_nodes(node))
    return tree


def _allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, int | float) and abs(node.value) < 1.79e308
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name)
    return isinstance(node, _SYNTAX)


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ArError(f"The expression nests more than {MAX_DEPTH} levels deep. Flatten it.")


def _single(value: Value, what: str) -> float:
    if isinstance(value, list):
        raise ArError(f"A list stands where {what} must be one number. Reduce it, as in mean(x) or x[0].")
    return value


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise OverflowError
    return float(number)


class _Walk:
    """One evaluation, whose budget of steps is shared by all the functions that it calls."""

    def __init__(self, functions: Functions) -> None:
        self.functions = functions
        self.calling: list[str] = []
        self.steps = 0

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > MAX_STEPS:
            raise ArError(
                f"The expression takes more than {MAX_STEPS} steps. Simplify it or shorten its lists."
            )

    def value(self, node: ast.expr, values: Mapping[str, Any], depth: int) -> Value:
        self.spend(1)
        _check_depth(depth)

        def of(child: ast.expr) -> Value:
            return self.value(child, values, depth + 1)

        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name():
                return self.look_up(node.id, values)
            case ast.List():
                return [_single(of(item), "an item") for item in node.elts]
            case ast.BinOp():
                return self.each(BINARY[type(node.op)], [of(node.left), of(node.right)])
            case ast.UnaryOp():
                return self.each(UNARY[type(node.op)], [of(node.operand)])
            case ast.Compare():
                tests = [COMPARISONS[type(op)] for op in node.ops]
                sides = [of(side) for side in (node.left, *node.comparators)]
                return self.each(lambda *x: all(test(x[i], x[i + 1]) for i, test in enumerate(tests)), sides)
            case ast.BoolOp():
                combine = all if isinstance(node.op, ast.And) else any
                return float(combine(_single(of(part), "a condition") for part in node.values))
            case ast.IfExp():
                return of(node.body if _single(of(node.test), "a condition") else node.orelse)
            case ast.Subscript():
                items, index = of(node.value), _single(of(node.slice), "an index")
                if not isinstance(items, list) or index % 1 or not -len(items) <= index < len(items):
                    raise ArError(
                        f"{ast.unparse(node)} is no item of a list. Use a whole index within a list."
                    )
                return items[int(index)]
            case ast.Call(func=ast.Name(id=name)):
                return self.call(name, [of(argument) for argument in node.args], depth)
        raise AssertionError(f"parse let {type(node).__name__} through")

    def look_up(self, name: str, values: Mapping[str, Any]) -> Value:
        if name not in values and name not in CONSTANTS:
            raise ArError(
                f"{name!r} has no value. Give it one, or use one of: {', '.join([*values, *CONSTANTS])}."
            )
        value = values.get(name, CONSTANTS.get(name))
        items = value if isinstance(value, Sequence) and not isinstance(value, str) else [value]
        if len(items) > MAX_ITEMS or not all(isinstance(x, int | float) and math.isfinite(x) for x in items):
            raise ArError(
                f"{name!r} has an unusable value. Give a finite number or a list of up to {MAX_ITEMS}."
            )
        self.spend(len(items))
        numbers = [float(item) for item in items]
        return numbers if items is value else numbers[0]

    def each(self, function: Callable[..., Any], arguments: list[Value]) -> Value:
        """Applies a function item by item, repeating the arguments that are single numbers."""
        lengths = {len(argument) for argument in arguments if isinstance(argument, list)}
        if not lengths:
            return _finite(function(*arguments))
        if len(lengths) > 1:
            raise ArError(f"Lists of lengths {sorted(lengths)} cannot be combined. Give lists of one length.")
        length = lengths.pop()
        self.spend(length * len(arguments))
        columns = [argument if isinstance(argument, list) else [argument] * length for argument in arguments]
        return [_finite(function(*row)) for row in zip(*columns, strict=True)]

    def call(self, name: str, arguments: list[Value], depth: int) -> Value:
        if name in REDUCTIONS:
            items = [
                x for argument in arguments for x in (argument if isinstance(argument, list) else [argument])
            ]
            self.spend(len(items))
            return _finite(REDUCTIONS[name](items))
        if name in ELEMENTWISE:
            try:
                return self.each(ELEMENTWISE[name], arguments)
            except TypeError:
                raise ArError(f"{name} does not take {len(arguments)} arguments. Correct the call.") from None
        if name not in self.functions:
            known = ", ".join(sorted([*ELEMENTWISE, *REDUCTIONS, *self.functions]))
            raise ArError(f"There is no function {name!r}. Use one of: {known}.")
        if name in self.calling:
            raise ArError(f"{name} calls itself. Define it from earlier functions only.")
        parameters, body = self.functions[name]
        if len(parameters) != len(arguments):
            raise ArError(
                f"{name} got {len(arguments)} arguments. Call it as {name}({', '.join(parameters)})."
            )
        self.calling.append(name)
        result = self.value(parse(body), dict(zip(parameters, arguments, strict=True)), depth + 1)
        self.calling.pop()
        return result
