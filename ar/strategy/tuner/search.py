"""Choose the kind of move to make, and return the first untried point that it offers."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from ar.errors import ArError
from ar.strategy.knobs import Knob
from ar.strategy.tuner.climb import Climb, Sample, replay
from ar.strategy.tuner.escape import kicks, restarts
from ar.strategy.tuner.line import line_moves, opening_moves
from ar.strategy.tuner.model import model_moves
from ar.strategy.tuner.optuna_samplers import optuna_moves
from ar.strategy.tuner.space import Observation, Point, Space, Vector

SAMPLERS = ("default", "hill", "tpe", "cmaes")


def suggest(
    knobs: Sequence[Knob],
    current: Observation,
    history: Sequence[Observation],
    rng: Random,
    *,
    noise: float = 0.0,
    sampler: str = "default",
) -> Point | None:
    """The point to measure next: in range, never tried, and None only when there is no such point.

    `current` is the champion, `history` is oldest first, and `noise` is the standard deviation of
    one loss. The answer depends on the arguments alone.
    """
    if sampler not in SAMPLERS:
        raise ArError(f"There is no sampler called {sampler!r}. Choose from {', '.join(SAMPLERS)}.")
    if not knobs:
        raise ArError("The tuner has nothing to tune. Declare a knob with --knob NAME=LOW..HIGH.")
    space = Space(knobs, [*history, current])
    champion = _sample(space, current)
    samples = [sample for seen in history if (sample := _sample(space, seen))]
    if champion and all(sample.x != champion.x for sample in samples):
        samples.append(champion)

    # A champion that is out of range can't be stepped from, so its nearest legal point goes first.
    moves: Iterator[Vector] = iter([] if champion else [space.nearest(current.point)])
    if sampler in ("tpe", "cmaes") and samples:
        moves = itertools.chain(moves, optuna_moves(sampler, space, samples, rng))
    if samples:
        moves = itertools.chain(moves, _moves(space, samples, champion, rng, noise, sampler == "default"))
    points = filter(space.is_new, map(space.decode, moves))
    return next(itertools.chain(points, space.untried(rng)), None)


def _sample(space: Space, seen: Observation) -> Sample | None:
    x = space.encode(seen.point)
    loss = seen.loss if seen.loss is not None and math.isfinite(seen.loss) else math.inf
    return None if x is None else Sample(x, loss)


def _moves(
    space: Space, samples: Sequence[Sample], champion: Sample | None, rng: Random, noise: float, escape: bool
) -> Iterator[Vector]:
    climb, peaks = replay(space, samples, noise, escape)
    if climb is None:
        yield from restarts(space, samples, peaks, rng)
        return
    # The champion won a proper comparison; a sample that leads it by less than the noise was lucky.
    if (
        champion
        and not climb.away
        and champion.x != climb.best.x
        and champion.loss <= climb.best.loss + 2 * noise
    ):
        climb = replace(climb, best=champion, profiles={})
    yield from opening_moves(space, climb, rng)
    # Without noise, a long idle spell means the local optimum is found and only a jump can leave it.
    settled = not noise and climb.idle > len(space.axes) + 2
    if rng.random() < (0.1 if settled else _model_share(climb)):
        yield from model_moves(space, climb, rng, noise)
    yield from line_moves(space, climb, rng, jump_share=0.85 if settled else 0.15)
    yield from model_moves(space, climb, rng, noise)
    yield from kicks(space, climb.best.x, rng)


def _model_share(climb: Climb) -> float:
    """Favour the kind of move that has been winning. Line moves also keep the model's samples spread."""
    if not climb.model_wins:
        return 1.0
    model, line = (
        (sum(wins[-8:]) + 0.5) / (len(wins[-8:]) + 1) for wins in (climb.model_wins, climb.line_wins)
    )
    return min(max(2 * model / (2 * model + line), 0.25), 0.85)
