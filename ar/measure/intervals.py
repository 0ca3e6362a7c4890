"""The audit's arithmetic: a gain, and the interval that says whether it is proven."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from statistics import fmean, variance

from ar.errors import ArError
from ar.measure.noise import Scale, differences

ALPHA = 0.05


@dataclass(frozen=True)
class Interval:
    """A gain in percent of the baseline; an improvement is positive."""

    gain_percent: float
    low: float
    high: float
    proven: bool


def gain_interval(scale: Scale, pairs: Sequence[tuple[float, float]], *, look: int = 1) -> Interval:
    """A t interval from (baseline, champion) pairs; 95% on an epoch's first audit.

    Audit number `look` may miss with probability 5% / look². Half of that is on the side of a false
    proof, so however often a useless champion is audited, it is ever proven at most 4.2% of the time.
    """
    if not pairs or look < 1:
        raise ArError("An audit needs at least one pair of runs, and audits are counted from 1.")
    olds, news = [old for old, _ in pairs], [new for _, new in pairs]
    scale = Scale(scale.direction, scale.relative and min(*olds, *news) > 0)
    gains = [scale.gain(old, new) for old, new in pairs]
    gain = fmean(gains)
    if len(pairs) == 1:
        reach = abs(gain)  # one pair says nothing about the noise, so it can't exclude zero
    elif not any(differences(scale, olds) + differences(scale, news)):
        reach = 0.0
    else:
        step = _step(olds, news) / (fmean(olds + news) if scale.relative else 1)
        # Coarse scores can differ by the same amount in every pair by luck. Rounding each side to the
        # step is worth step² / 12 of variance, whatever the sample shows.
        error = math.sqrt((variance(gains) + step * step / 6) / len(pairs))
        reach = t_quantile(ALPHA / look**2, len(pairs) - 1) * error
    # A baseline that averages zero has no percentages of its own, so the values' size stands in.
    reference = fmean(olds) or max(abs(fmean(news)), *map(abs, olds)) or max(map(abs, news))
    low, middle, high = (_percent(scale, each, reference) for each in (gain - reach, gain, gain + reach))
    return Interval(middle, low, high, proven=low > 0)


def _percent(scale: Scale, gain: float, reference: float) -> float:
    # Two wild pairs can push a bound into the range that `Scale` keeps for values that cross zero.
    return scale.percent(max(-30.0, min(30.0, gain)) if scale.relative else gain, reference)


def _step(olds: Sequence[float], news: Sequence[float]) -> float:
    """The resolution of a metric that moves in steps; 0 for a continuous one."""
    values = sorted({*olds, *news})
    if all(float(value).is_integer() for value in values):
        return math.gcd(*(int(high - low) for low, high in pairwise(values)))
    moves = {new - old for old, new in zip(olds, news, strict=True)}
    if len(values) < 2 * len(olds) or len(moves) < len(olds):  # continuous values never repeat
        return min(high - low for low, high in pairwise(values))
    return 0.0


@lru_cache(maxsize=256)
def t_quantile(alpha: float, df: int) -> float:
    """The t that Student's distribution exceeds, in either direction, with probability `alpha`."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, df) < 1 - alpha else (low, angle)
    return math.sqrt(df) * math.tan(high)


def _within(angle: float, df: int) -> float:
    """P(|T| < √df · tan(angle)), which for a whole `df` is a finite series in cos(angle)."""
    odd, cos = df % 2, math.cos(angle)
    term, total = cos if odd else 1.0, 0.0
    for power in range(odd, df - 1, 2):
        total += term
        term *= cos * cos * (power + 1) / (power + 2)
    series = math.sin(angle) * total
    return (angle + series) * 2 / math.pi if odd else series
