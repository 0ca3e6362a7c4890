"""Optuna's samplers, given a study that is rebuilt from the history on every call."""

import importlib
import math
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

from ar.errors import ArError
from ar.strategy.tuner.climb import Sample
from ar.strategy.tuner.space import Axis, Space, Vector

_MOST_TRIALS = 400  # Rebuilding costs time for each one.


def optuna_moves(sampler: str, space: Space, samples: Sequence[Sample], rng: Random) -> Iterator[Vector]:
    """What the sampler asks for next. It may ask for a tried point, so it is asked several times."""
    optuna = _load("optuna", sampler)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        asked = _tpe(optuna, space, samples, rng) if sampler == "tpe" else _cmaes(space, samples, rng)
    finally:
        optuna.logging.set_verbosity(verbosity)
    for x in asked:
        yield tuple(axis.snap(place, 1e-4) for axis, place in zip(space.axes, x, strict=True))


def _load(module: str, sampler: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ArError(
            f"The {sampler} sampler needs {module}, which is not installed. "
            "Run `pip install 'ar-autoresearch[optuna]'`, or use the default sampler."
        ) from error


def _tpe(optuna: Any, space: Space, samples: Sequence[Sample], rng: Random) -> list[Vector]:
    def distribution(axis: Axis) -> Any:
        if axis.choices:
            return optuna.distributions.CategoricalDistribution([axis.nearest(c) for c in axis.choices])
        return optuna.distributions.FloatDistribution(0.0, 1.0)

    distributions = {axis.knob.name: distribution(axis) for axis in space.axes}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=rng.randrange(2**32)))
    older = sorted(samples[:-_MOST_TRIALS], key=lambda sample: sample.loss)
    for sample in [*older[:25], *samples[-_MOST_TRIALS:]]:
        params = dict(zip(distributions, sample.x, strict=True))
        study.add_trial(
            optuna.trial.create_trial(params=params, distributions=distributions, value=sample.loss)
        )
    trials = [study.ask(distributions) for _ in range(3 if any(axis.size for axis in space.axes) else 1)]
    return [tuple(trial.params[name] for name in distributions) for trial in trials]


def _cmaes(space: Space, samples: Sequence[Sample], rng: Random) -> list[Vector]:
    """Optuna's CmaEsSampler learns only from trials that it drew itself, and would ignore a rebuilt
    study. So the history is replayed, a generation at a time, into the optimiser behind it.
    """
    cmaes, numpy = _load("cmaes", "cmaes"), _load("numpy", "cmaes")
    size = len(space.axes)
    if size < 2:
        raise ArError("The cmaes sampler needs two knobs or more. Add one, or use the default sampler.")
    bounds, seed = numpy.array([[0.0, 1.0]] * size), rng.randrange(2**32)
    optimiser = cmaes.CMA(numpy.array(samples[0].x), 1 / 6, bounds=bounds, seed=seed)
    count = optimiser.population_size
    for start in range(1, len(samples) - count + 1, count):
        generation = samples[start : start + count]
        optimiser.tell([(numpy.array(sample.x), sample.loss) for sample in generation])
        # Points that it did not draw can blow the step size up; then, as on convergence, begin again.
        if optimiser.should_stop() or not math.isfinite(optimiser.mean.sum()):
            best = min(generation, key=lambda sample: sample.loss)
            optimiser = cmaes.CMA(numpy.array(best.x), 1 / 6, bounds=bounds, seed=seed)
    return [tuple(map(float, optimiser.ask())) for _ in range(10)]
