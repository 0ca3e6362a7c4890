"""From the whitelisted syntax tree to SymPy, whose own parsers run `eval` and so never see the text."""

import ast
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy

from ar.errors import ArError
from ar.measure.expressions import BINARY, parse

MAX_EXPONENT = 200
MAX_BITS = 4_000

_CONSTANTS = {"pi": sympy.pi, "e": sympy.E}
_FUNCTIONS: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sign")},
    **{name: getattr(sympy, name) for name in ("sinh", "cosh", "tanh", "erf", "log", "floor")},
    "sqrt": lambda x: sympy.sqrt(x),
    "exp": lambda x: _power(sympy.E, x),
    "expm1": lambda x: _power(sympy.E, x) - 1,
    "log1p": lambda x: sympy.log(1 + x),
    "log2": lambda x: sympy.log(x, 2),
    "log10": lambda x: sympy.log(x, 10),
    "pow": lambda x, y: _power(x, y),
    "gamma": lambda x: sympy.gamma(_small(x)),
    "hypot": lambda *sides: sympy.sqrt(sum(side**2 for side in sides)),
    "ceil": sympy.ceiling,
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
}


def symbols(names: Iterable[str], positive: Iterable[str] = ()) -> dict[str, Any]:
    return {name: sympy.Symbol(name, real=True) for name in names} | {
        name: sympy.Symbol(name, positive=True) for name in positive
    }


def formula(expression: str, names: Mapping[str, Any]) -> Any:
    """Decimals become exact fractions, so that 0.1 + 0.2 equals 0.3."""
    return _convert(parse(expression), {**_CONSTANTS, **names})


def _convert(node: ast.expr, names: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=int() as whole):
            return sympy.Integer(int(whole))
        case ast.Constant(value=float() as decimal):
            return sympy.Rational(repr(decimal))
        case ast.Name(id=name):
            if name not in names:
                raise ArError(f"{name!r} has no value. Give it one, or use one of: {', '.join(names)}.")
            return names[name]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
            return _convert(node.operand, names) * (-1 if isinstance(node.op, ast.USub) else 1)
        case ast.BinOp():
            operation = _power if isinstance(node.op, ast.Pow) else BINARY[type(node.op)]
            return _bounded(operation(_convert(node.left, names), _convert(node.right, names)))
        case ast.Call(func=ast.Name(id=name)) if name in _FUNCTIONS:
            try:
                return _bounded(_FUNCTIONS[name](*(_convert(argument, names) for argument in node.args)))
            except TypeError:
                raise ArError(
                    f"{name} does not take these {len(node.args)} arguments. Correct the call."
                ) from None
    raise ArError(f"{ast.unparse(node)!r} has no symbolic form. Use arithmetic and: {', '.join(_FUNCTIONS)}.")


def _power(base: Any, exponent: Any) -> Any:
    return base ** _small(exponent)


def _small(value: Any) -> Any:
    """SymPy computes powers and factorials exactly, however long that takes."""
    if value.is_number and value.is_finite and abs(value) > MAX_EXPONENT:
        raise ArError(f"An exponent or a gamma argument exceeds {MAX_EXPONENT}. Use a symbol in its place.")
    return value


def _bounded(value: Any) -> Any:
    if value.has(sympy.zoo, sympy.nan):
        raise ArError("The formula is undefined, as after a division by zero. Correct it.")
    if any(max(abs(part.p), part.q).bit_length() > MAX_BITS for part in value.atoms(sympy.Rational)):
        raise ArError(f"The formula holds a number of more than {MAX_BITS} bits. Use a symbol in its place.")
    for power in value.atoms(sympy.Pow):
        _small(power.exp)
    return value
