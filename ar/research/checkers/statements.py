"""Reading a SymPy claim by a whitelist. SymPy's own parser would run it as code."""

import ast
import operator
import re
from dataclasses import dataclass, field
from typing import Any

import sympy

from ar.errors import ArError

_RELATIONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_CONSTANTS = {"pi": sympy.pi, "E": sympy.E}
_NAMES = "exp log sin cos tan asin acos atan sinh cosh tanh floor ceiling sign factorial binomial Abs Min Max"
_FUNCTIONS = {name: getattr(sympy, name) for name in _NAMES.split()} | {
    "sqrt": lambda value: sympy.sqrt(value),  # Its second parameter is not a number.
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
}
_SIGNS = {"positive": ">", "nonnegative": ">=", "negative": "<", "nonpositive": "<=", "nonzero": "!="}
_KINDS = "|".join(["integer", "real", *_SIGNS])
_DECLARATION = re.compile(rf"(\w+(?:\s*,\s*\w+)*)(?:\s+is)?((?:\s+(?:{_KINDS}))+)")
_MAX_EXPONENT = 10_000


@dataclass(frozen=True)
class Relation:
    left: Any
    operator: str
    right: Any


@dataclass
class Statement:
    claims: list[Relation] = field(default_factory=list)
    """More than one for a chain such as `0 < x < 1`."""
    assumptions: list[Relation] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)
    parts: list[Any] = field(default_factory=list)
    """What must be a real number for the statement to mean anything. SymPy forgets the 1/x in x/x at once."""


def parse(source: str) -> Statement:
    lines = [line for raw in source.splitlines() if (line := raw.partition("#")[0].strip())]
    assumed = [line[7:].strip() for line in lines if line.startswith("assume ")]
    claimed = [line for line in lines if not line.startswith("assume ")]
    if len(claimed) != 1:
        raise ArError(
            "Write one claim on one line, such as `lhs == rhs`. Begin every other line with `assume`."
        )
    statement, conditions = Statement(), []
    for line in assumed:
        named = set(re.findall(r"\b[A-Za-z_]\w*", line))
        if named & _CONSTANTS.keys() and (named <= _CONSTANTS.keys() or _DECLARATION.fullmatch(line)):
            raise ArError(
                "`pi` and `E` are constants, so nothing can be assumed of them. Rename the variable."
            )
        if not (declared := _DECLARATION.fullmatch(line)):
            conditions.append(line)
            continue
        kinds = declared[2].split()
        for name in re.findall(r"\w+", declared[1]):
            conditions += [f"{name} {_SIGNS[kind]} 0" for kind in kinds if kind in _SIGNS]
            if "integer" in kinds:
                statement.variables[name] = sympy.Symbol(name, integer=True)
    reader = _Reader(statement, {})
    statement.assumptions = [relation for line in conditions for relation in reader.relations(line)]
    statement.claims = reader.relations(claimed[0])
    return statement


@dataclass(frozen=True)
class _Reader:
    statement: Statement
    indices: dict[str, Any]
    """Those of the sums that we are inside."""

    def relations(self, line: str) -> list[Relation]:
        try:
            node = ast.parse(line.replace("^", "**"), mode="eval").body
        except SyntaxError as error:
            raise ArError(f"`{line}` cannot be read: {error.msg}.") from None
        if not isinstance(node, ast.Compare) or not all(type(op) in _RELATIONS for op in node.ops):
            raise ArError(f"`{line}` is not a comparison. Use one of {' '.join(_RELATIONS.values())}.")
        sides = [self.read(side) for side in (node.left, *node.comparators)]
        return [Relation(sides[i], _RELATIONS[type(op)], sides[i + 1]) for i, op in enumerate(node.ops)]

    def read(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value) if type(value) in (int, float):
                return sympy.Rational(repr(value))
            case ast.Name(name):
                if name in (known := _CONSTANTS | self.indices):
                    return known[name]
                return self.statement.variables.setdefault(name, sympy.Symbol(name, real=True))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self.read(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.read(left), self.read(right))
            case ast.BinOp(left, ast.Div(), right):
                return self.read(left) * self._part(1 / self.read(right))
            case ast.BinOp(left, ast.Mod(), right):
                self._part(1 / (divisor := self.read(right)))
                return self.read(left) % divisor
            case ast.BinOp(left, ast.Pow(), right):
                if (exponent := self.read(right)).is_Rational and abs(exponent) > _MAX_EXPONENT:
                    raise ArError(f"An exponent is larger than the limit of {_MAX_EXPONENT:,}.")
                return self._part(self.read(left) ** exponent)
            case ast.Call(ast.Name("diff"), [body, ast.Name() as variable], []):
                return self._part(sympy.diff(self.read(body), self.read(variable)))
            case ast.Call(ast.Name("Sum"), [body, ast.Tuple([ast.Name(name), low, high])], []):
                index, limits = sympy.Dummy(name, integer=True), (self.read(low), self.read(high))
                if not all(limit.is_integer for limit in limits):
                    raise ArError(
                        "The limits of a Sum must be integers. Add a line such as `assume n integer`."
                    )
                term = _Reader(self.statement, self.indices | {name: index}).read(body)
                return self._part(sympy.Sum(term, (index, *limits)))
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                return self._part(_FUNCTIONS[name](*map(self.read, arguments)))
        allowed = ", ".join([*_FUNCTIONS, "diff(f, x)", "Sum(f, (k, 1, n))"])
        raise ArError(
            f"`{ast.unparse(node)}` is not allowed. Use numbers, variables, + - * / ** % and {allowed}."
        )

    def _part(self, value: Any) -> Any:
        if not value.is_real and not value.free_symbols & set(self.indices.values()):
            self.statement.parts.append(value)
        return value
