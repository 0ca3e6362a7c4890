"""Symbolic algebra over the real numbers."""

from typing import Any

import sympy

from ar.errors import ArError
from ar.measure.expressions import variables
from ar.research.workbench.arguments import Arguments
from ar.research.workbench.formulas import formula, symbols

_REWRITES = {"simplify": sympy.simplify, "expand": sympy.expand, "factor": sympy.factor}
_OPERATIONS = (*_REWRITES, "differentiate", "integrate", "solve", "limit", "series", "equal")


def algebra(arguments: Arguments) -> dict[str, Any]:
    operation, text = arguments.text("operation"), arguments.text("expression")
    if operation not in _OPERATIONS:
        raise ArError(f"There is no operation {operation!r}. Use one of: {', '.join(_OPERATIONS)}.")
    other = arguments.text("other") if operation == "equal" else "0"
    free = variables(text)
    names = symbols([*free, *variables(other)], arguments.names("positive"))
    expression = formula(text, names)
    try:
        if operation in _REWRITES:
            return {"result": str(_REWRITES[operation](expression))}
        if operation == "equal":
            difference = sympy.simplify(expression - formula(other, names))
            return {"result": difference.equals(0), "difference": str(difference)}
        name = arguments.text("variable", free[0] if len(free) == 1 else None)
        return {
            "result": str(_in_variable(operation, expression, (symbols([name]) | names)[name], arguments))
        }
    except (TypeError, sympy.PoleError, sympy.PolynomialError) as error:
        raise ArError(f"SymPy cannot {operation} this: {str(error)[:200]}. Try a simpler form.") from error


def _in_variable(operation: str, expression: Any, variable: Any, arguments: Arguments) -> Any:
    if operation == "differentiate":
        return sympy.diff(expression, variable, arguments.whole("order", 1, 1, 10))
    if operation == "integrate":
        return sympy.integrate(expression, variable)
    if operation == "solve":
        domain = sympy.Interval.open(0, sympy.oo) if variable.is_positive else sympy.S.Reals
        return sympy.solveset(expression, variable, domain)
    at = formula(str(arguments.get("at", 0)), {"oo": sympy.oo})
    if operation == "limit":
        return sympy.limit(expression, variable, at, "+" if variable.is_positive and at == 0 else "+-")
    return sympy.series(expression, variable, at, arguments.whole("order", 4, 1, 10))
