"""The paired rule: a sequential test on fresh incumbent and candidate runs, so that drift cancels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from ar.measure.noise import Scale, differences, spread
from ar.measure.trials import Ruling, Standing, Trial
from ar.records import Outcome, Policy, Rule
from ar.text import number

CLIP = 2.0  # the most that one pair counts for, in spreads, so that a spike decides nothing
SLOPE = 0.9  # of the pace that reaches the keep line at the last pair; a slower candidate is dropped
SLACK = 1.3  # how far behind that pace a candidate may fall
PARDON = 2.5  # extra slack once a loss turns out to have been a spike
KNOWN = 10  # differences from which another machine's noise counts as known


@dataclass(frozen=True)
class Machine:
    """Where a run was made. Neither its values nor its noise say anything about another's."""

    name: str = ""
    """Empty for our own, which is the one that `Standing` describes."""
    differences: tuple[float, ...] = ()
    """Another machine's noise window."""


def paired(
    trial: Trial,
    standing: Standing,
    policy: Policy,
    *,
    ties_win: bool = False,
    earlier: Sequence[tuple[float, float]] = (),
    where: Callable[[], Machine] = Machine,
) -> Ruling:
    """Run pairs until the evidence crosses the keep line, falls behind, or `max_pairs` is reached.

    `earlier` pairs are known values of the two sides: they tell of the noise, and are not evidence.
    `where` gives the machine of the trial's latest run. Only gains within pairs are added up across machines.
    """
    scale = standing.scale
    margin = 0.0 if ties_win else scale.margin(policy.min_effect, standing.value)
    limit = max(policy.max_pairs, policy.min_pairs, 1)
    pace = policy.strictness / math.sqrt(limit)
    clip = max(CLIP, 1.25 * pace)  # or a low `max_pairs` would put the keep line out of reach
    pairs: dict[Machine, list[tuple[float, float]]] = {}
    gains: list[float] = []
    places: list[Machine] = []
    spreads: dict[Machine, float] = {}
    slack, outcome, tied = SLACK, Outcome.INCONCLUSIVE, False

    for n in range(1, limit + 1):
        old, new = trial.pair()
        here = where()
        pairs.setdefault(here, []).append((old, new))
        places.append(here)
        gains.append(scale.gain(old, new))
        olds, news = zip(*earlier, *pairs[here], strict=True)
        fresh = (*differences(scale, olds), *differences(scale, news))
        s = spreads[here] = _spread(standing, here, fresh)
        scores = [_score(each - margin, spreads[at], clip) for each, at in zip(gains, places, strict=True)]
        evidence, gain = sum(scores), _typical(gains, clip * s)
        enough = n >= policy.min_pairs and (n == limit or _is_known(here, fresh))
        if enough and evidence >= policy.strictness * math.sqrt(n) and gain > 0:
            outcome = Outcome.ACCEPTED
            break
        if ties_win and n == limit and evidence >= 0 and gain >= 0:
            # No allowance for loss: any allowance would be spent again by each simplification.
            outcome, tied = Outcome.ACCEPTED, True
            break
        floor = -math.sqrt(n) / 2 if ties_win else SLOPE * pace * n
        if evidence >= floor - slack:
            continue
        maybe_spike = s > 0 and scores[-1] == -clip and slack == SLACK and n < limit
        if maybe_spike and scale.gain(old, trial.candidate()) > margin and where() == here:
            slack += PARDON
            continue
        if n < limit or evidence <= 0:
            outcome = Outcome.REJECTED
        break

    old, new = median(olds[len(earlier) :]), median(news[len(earlier) :])
    made = f"{len(gains)} pair{'s' if len(gains) > 1 else ''} of runs"
    noise = standing.percent(s / math.sqrt(2))
    verdict = _verdict(outcome, gain, margin, tied, policy)
    return Ruling(
        outcome,
        f"{standing.change(gain)} over {made} ({number(new)} against {number(old)}, noise {noise} a run): {verdict}.",
        Rule.PAIRED,
        value=_carried_over(scale, standing.value, old, new) if here.name else new,
        gain=gain,
        # All that our window learns from another machine is that the metric isn't exact after all.
        differences=fresh if (not here.name if standing.differences else any(fresh)) else (),
        incumbent=None if here.name else old,
    )


def _is_known(machine: Machine, fresh: Sequence[float]) -> bool:
    """Only our own machine was calibrated. Another has first to show its noise, or that it has none."""
    own = (*machine.differences, *fresh)
    return not machine.name or len(own) >= KNOWN or (bool(own) and not any(own))


def _spread(standing: Standing, machine: Machine, fresh: Sequence[float]) -> float:
    if not machine.name:
        return spread((*standing.differences, *fresh))
    own = (*machine.differences, *fresh)
    return spread(own) if len(own) >= KNOWN else max(spread(own), spread(standing.differences))


def _carried_over(scale: Scale, stored: float, old: float, new: float) -> float:
    """The stored value, moved as another machine's moved, so that an epoch's values stay on one scale."""
    if old == stored:
        return new
    return stored * new / old if scale.relative and old > 0 else stored + (new - old)


def _score(gain: float, s: float, clip: float) -> float:
    if s == 0:
        return math.copysign(clip, gain) if gain else 0.0
    return max(-clip, min(clip, gain / s))


def _typical(gains: Sequence[float], reach: float) -> float:
    """The mean, with spikes pulled in to within `reach` of the median."""
    centre = median(gains)
    return fmean(max(centre - reach, min(centre + reach, gain)) for gain in gains)


def _verdict(outcome: Outcome, gain: float, margin: float, tied: bool, policy: Policy) -> str:
    if outcome == Outcome.ACCEPTED:
        return "simpler, and no worse" if tied else "more than noise explains"
    if 0 < gain <= margin:
        return f"under the minimum effect of {policy.min_effect:g}%"
    return "too little to tell from noise" if gain > 0 else "no gain"
