"""Regressions on measurements: how cost scales, which knobs matter, and whether the machine drifted."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from ar.errors import ArError
from ar.research.workbench.arguments import Arguments

LEVEL = 0.05
Rows = Sequence[Mapping[str, float]]


def scaling(arguments: Arguments) -> dict[str, Any]:
    x, y = map(np.array, arguments.data("x", "y", least=4))
    if min(x.min(), y.min()) <= 0 or len(set(x)) < 3:
        raise ArError(
            "These data cannot show a scaling law. Give positive numbers, with 3 or more values of x."
        )
    log_x, log_y = np.log(x), np.log(y)
    exponent, interval, _ = _slope(log_x - log_x.mean(), log_y - log_y.mean(), len(x) - 2)
    coefficient = np.exp(log_y.mean() - exponent * log_x.mean())
    fits = {f"{coefficient:.9g} * x ** {exponent:.9g}": coefficient * x**exponent}
    rate, start = np.polyfit(x - x.min(), log_y, 1)
    fits[f"exp({start:.9g} + {rate:.9g} * (x - {x.min():.17g}))"] = np.exp(start + rate * (x - x.min()))
    shapes = {
        "log(x)": log_x,
        "x": x,
        "x * log(x)": x * log_x,
        "x ** 2": x**2,
        "x ** 3": x**3,
        "(1 / x)": 1 / x,
    }
    for name, shape in shapes.items():
        scale, offset = np.polyfit(shape, y, 1, w=1 / y)
        fits[f"{scale:.9g} * {name} + {offset:.9g}"] = scale * shape + offset
    errors = {law: np.sqrt(np.mean((fitted / y - 1) ** 2)) for law, fitted in fits.items()}
    laws = [
        {"expression": law, "relative_error": errors[law]} for law in sorted(errors, key=errors.__getitem__)
    ]
    return {
        "count": len(x),
        "exponent": exponent,
        "interval": interval,
        "coefficient": coefficient,
        "laws": laws,
    }


def influence(arguments: Arguments) -> dict[str, Any]:
    """Drops each input in turn from a joint fit, so that one which only moved with another gets no credit."""
    target, inputs = arguments.text("target"), arguments.names("inputs")
    if not inputs or target in inputs:
        raise ArError("`inputs` is empty or holds the target. List the other columns to compare.")
    # Repeats of one code are one observation: counted apart, they would overstate the evidence.
    groups = _same_code(arguments.rows([target, *inputs]))
    if len(groups) < len(inputs) + 3:
        raise ArError(
            f"Only {len(groups)} versions have all these columns. Measure {len(inputs) + 3} or more."
        )
    y = np.array([np.mean([row[target] for row in group]) for group in groups])
    if not np.ptp(y):
        raise ArError(f"{target!r} never changed. Choose a target that varies.")
    y = (y - y.mean()) / y.std()
    curved = len(y) >= 3 * len(inputs) + 3
    terms = {name: _terms([group[0][name] for group in groups], curved) for name in inputs}
    missed, rank, weights = _regress(y, [column for name in inputs for column in terms[name]])
    results: list[dict[str, Any]] = []
    for index, name in enumerate(inputs):
        without, lower, _ = _regress(
            y, [column for other in inputs if other != name for column in terms[other]]
        )
        gain, p, direction = max(without - missed, 0.0), None, None
        if rank > lower:
            ratio = gain / (rank - lower) / (max(missed, 1e-12) / (len(y) - rank))
            p = min(1.0, len(inputs) * stats.f.sf(ratio, rank - lower, len(y) - rank))
            own = weights[1:].reshape(len(inputs), -1)[index]
            turns = curved and 2 * abs(own[1]) * max(abs(terms[name][0])) > 1.5 * abs(own[0])
            direction = (
                ("valley" if own[1] > 0 else "peak") if turns else "rising" if own[0] > 0 else "falling"
            )
        matters = None if p is None else p < LEVEL
        results.append(
            {"name": name, "share": gain / len(y), "direction": direction, "p": p, "matters": matters}
        )
    results.sort(key=lambda result: -result["share"])
    return {"versions": len(y), "explained": 1 - missed / len(y), "inputs": results}


def drift(arguments: Arguments) -> dict[str, Any]:
    """Compares runs only with others of the same code, so that an improvement is not taken for drift."""
    column, over = arguments.text("column", "seconds"), arguments.text("over", "time")
    groups = [group for group in _same_code(arguments.rows([column, over])) if len(group) > 1]
    runs = sum(map(len, groups))
    if runs - len(groups) < 3:
        raise ArError("Too few runs repeat the same code to show drift. Measure one version 4 or more times.")
    relative = all(row[column] > 0 for group in groups for row in group)
    times = [np.array([row[over] for row in group], dtype=float) for group in groups]
    values = [np.array([row[column] for row in group], dtype=float) for group in groups]
    x = np.concatenate([part - part.mean() for part in times])
    y = np.concatenate([(part - part.mean()) / (part.mean() if relative else 1) for part in values])
    if not x.any():
        raise ArError(f"{over!r} is equal among runs of the same code. Choose a column that orders them.")
    span = max(np.ptp(part) for part in times)
    change, interval, p = _slope(x / span, y, runs - len(groups) - 1)
    return {
        "drifted": p < LEVEL,
        "change": change,
        "interval": interval,
        "relative": relative,
        "span": span,
        "p": p,
        "runs": runs,
        "versions": len(groups),
    }


def _same_code(rows: Rows) -> list[Rows]:
    groups: dict[object, list[Mapping[str, float]]] = {}
    for row in rows:
        groups.setdefault(object() if row.get("repeat_of") is None else row["repeat_of"], []).append(row)
    return list(groups.values())


def _slope(x: Any, y: Any, freedom: int) -> tuple[float, list[float], float]:
    """The slope of centred data, its 95% interval and its p-value."""
    slope = x @ y / (x @ x)
    error = max(np.sqrt(((y - slope * x) ** 2).sum() / freedom / (x @ x)), 1e-12)
    reach = stats.t.ppf(1 - LEVEL / 2, freedom) * error
    return slope, [slope - reach, slope + reach], 2 * stats.t.sf(abs(slope) / error, freedom)


def _terms(values: Sequence[float], curved: bool) -> list[Any]:
    """Ranks treat linear and logarithmic knobs alike; their square finds an optimum inside the range."""
    ranks = stats.rankdata(values, method="dense")
    centred = (ranks - (ranks.max() + 1) / 2) / ranks.max()
    return [centred, centred**2 * (ranks.max() > 2)] if curved else [centred]


def _regress(y: Any, columns: Sequence[Any]) -> tuple[float, int, Any]:
    design = np.column_stack([np.ones(len(y)), *columns])
    weights, _, rank, _ = np.linalg.lstsq(design, y, rcond=1e-10)
    return ((y - design @ weights) ** 2).sum(), rank, weights
