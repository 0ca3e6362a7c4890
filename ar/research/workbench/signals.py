"""Spectra of matrices and signals, and the shape of a series in time."""

from typing import Any

import numpy as np
from scipy import stats

from ar.errors import ArError
from ar.research.workbench.arguments import Arguments, numbers

MAX_SIDE = 50
PEAKS = 5
LAGS = 10
SHUFFLES = 499


def spectrum(arguments: Arguments) -> dict[str, Any]:
    if arguments.has("matrix") == arguments.has("values"):
        raise ArError("spectrum works on one thing at a time. Give either `matrix` or `values`.")
    if arguments.has("matrix"):
        return _of_matrix(arguments.get("matrix"))
    values = np.array(arguments.data("values", least=4)[0])
    frequencies = np.fft.rfftfreq(len(values), arguments.positive("spacing", 1.0))
    # Every frequency but the highest of an even count has a mirror image that holds as much again.
    mirrors = np.where(2 * np.arange(len(frequencies)) == len(values), 1, 2)
    amplitudes = abs(np.fft.rfft(values - values.mean())) * mirrors / len(values)
    power = amplitudes**2 / mirrors
    strongest = [i for i in np.argsort(-power)[:PEAKS] if i and amplitudes[i] > 1e-12 * max(abs(values))]
    return {
        "peaks": [
            {
                "frequency": frequencies[i],
                "period": 1 / frequencies[i],
                "amplitude": amplitudes[i],
                "share": power[i] / power.sum(),
            }
            for i in strongest
        ]
    }


def _of_matrix(rows: Any) -> dict[str, Any]:
    if not isinstance(rows, list | tuple) or not 1 <= len(rows) <= MAX_SIDE:
        raise ArError(f"`matrix` is not a short list of rows. Give 1 to {MAX_SIDE} lists of numbers.")
    width = len(numbers(rows[0], "matrix", 1, MAX_SIDE))
    matrix = np.array([numbers(row, "matrix", width, width) for row in rows])
    singular, rank = np.linalg.svd(matrix, compute_uv=False), np.linalg.matrix_rank(matrix)
    condition = singular[0] / singular[-1] if rank == len(singular) else None
    result = {"singular_values": singular, "rank": rank, "condition": condition}
    if len(rows) == width:
        eigenvalues = sorted(np.linalg.eigvals(matrix).astype(complex), key=abs, reverse=True)
        result |= {"eigenvalues": eigenvalues, "spectral_radius": abs(eigenvalues[0])}
    return result


def series(arguments: Arguments) -> dict[str, Any]:
    values = np.array(arguments.data("values", least=5)[0])
    summary = {"count": len(values), "mean": values.mean(), "deviation": values.std(ddof=1)}
    if not np.ptp(values):
        return summary | {"trend": None, "autocorrelation": [], "shift": None}
    steps, centred = np.arange(len(values)), values - values.mean()
    lags = range(1, min(LAGS, len(values) // 2) + 1)
    return summary | {
        "trend": {
            "per_step": stats.linregress(steps, values).slope,
            "p": stats.kendalltau(steps, values).pvalue,
        },
        "autocorrelation": [centred[:-lag] @ centred[lag:] / (centred @ centred) for lag in lags],
        "shift": _shift(values),
    }


def _shift(values: Any) -> dict[str, Any]:
    """The best split into two levels. Shuffles are searched as hard, so the p-value allows for the search."""
    centred, before = values - values.mean(), np.arange(1, len(values))

    def gains(order: Any) -> Any:
        return np.cumsum(order)[:-1] ** 2 / (before * (len(values) - before))

    rng, best, index = np.random.default_rng(0), gains(centred).max(), gains(centred).argmax() + 1
    as_good = sum(gains(rng.permutation(centred)).max() >= best * (1 - 1e-9) for _ in range(SHUFFLES))
    p = (as_good + 1) / (SHUFFLES + 1)
    return {"index": index, "before": values[:index].mean(), "after": values[index:].mean(), "p": p}
