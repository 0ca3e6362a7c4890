"""Derivatives of a formula at a point, and the course of a system of differential equations."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
from scipy.integrate import solve_ivp

from ar.errors import ArError
from ar.measure.expressions import evaluate
from ar.research.workbench.arguments import Arguments, number, text
from ar.research.workbench.formulas import formula, symbols

MAX_EVALUATIONS = 50_000
SHOWN_STATES = 11
FLAT = 1e-9


def sensitivity(arguments: Arguments) -> dict[str, Any]:
    expression, at = arguments.text("expression"), arguments.mapping("at", number)
    value, gradient = evaluate(expression, at), _gradient(expression, at)
    elasticities = {name: slope * at[name] / value if value else None for name, slope in gradient.items()}
    return {"value": value, "gradient": gradient, "elasticities": elasticities}


def hessian(arguments: Arguments) -> dict[str, Any]:
    expression, at = arguments.text("expression"), arguments.mapping("at", number)
    value, gradient, names = evaluate(expression, at), _gradient(expression, at), symbols(at)
    function = formula(expression, names)
    matrix = [[_at(function.diff(a, b), at) for b in names.values()] for a in names.values()]
    eigenvalues = np.linalg.eigvalsh(matrix)
    zero = FLAT * max(abs(eigenvalues))
    up, down = eigenvalues > zero, eigenvalues < -zero
    shapes = {
        "convex": up.all(),
        "concave": down.all(),
        "saddle": up.any() and down.any(),
        "degenerate": True,
    }
    return {
        "value": value,
        "gradient": gradient,
        "variables": list(at),
        "hessian": matrix,
        "eigenvalues": eigenvalues,
        "curvature": next(shape for shape, fits in shapes.items() if fits),
        "stationary": all(abs(slope) <= zero for slope in gradient.values()),
    }


def dynamics(arguments: Arguments) -> dict[str, Any]:
    equations, start = arguments.mapping("equations", text), arguments.mapping("start", number)
    parameters = arguments.mapping("parameters", number) if arguments.get("parameters", {}) else {}
    duration = arguments.positive("duration")
    if set(start) != set(equations) or {"t", *parameters} & set(equations):
        raise ArError(
            "The names do not match. Give each equation a `start`, and name none as `t` or a parameter."
        )
    calls = itertools.count(0, len(equations))

    def point(time: float, state: Any) -> dict[str, float]:
        return {**parameters, "t": float(time), **dict(zip(equations, map(float, state), strict=True))}

    def rates(time: float, state: Any) -> list[float]:
        if next(calls) > MAX_EVALUATIONS:
            raise ArError(f"The system blows up or changes too fast near t = {time:.6g}. Shorten `duration`.")
        values = point(time, state)
        return [evaluate(equation, values) for equation in equations.values()]

    times, initial = np.linspace(0, duration, SHOWN_STATES), [start[name] for name in equations]
    solved = solve_ivp(rates, (0, duration), initial, "LSODA", times, rtol=1e-8, atol=1e-10)
    if not solved.success:
        raise ArError(f"The integration failed: {solved.message} Shorten `duration`.")
    end = point(duration, solved.y[:, -1])
    try:
        gradients = [_gradient(equation, end) for equation in equations.values()]
        eigenvalues = np.linalg.eigvals([[row[name] for name in equations] for row in gradients]).astype(
            complex
        )
    except ArError:  # a system with a conditional or a kink still has a trajectory
        eigenvalues = None
    return {
        "times": times,
        "trajectory": dict(zip(equations, solved.y, strict=True)),
        "final": {name: end[name] for name in equations},
        "final_rates": {name: evaluate(equation, end) for name, equation in equations.items()},
        "eigenvalues": eigenvalues,
    }


def _gradient(expression: str, at: Mapping[str, float]) -> dict[str, float]:
    names = symbols(at)
    function = formula(expression, names)
    return {name: _at(function.diff(symbol), at) for name, symbol in names.items()}


def _at(derivative: Any, at: Mapping[str, float]) -> float:
    value = derivative.xreplace({symbol: sympy.Float(at[name], 30) for name, symbol in symbols(at).items()})
    value = sympy.N(value)
    if not (value.is_Number and value.is_finite):
        raise ArError("The formula has no finite real derivative there. Choose a point where it is smooth.")
    return float(value)
