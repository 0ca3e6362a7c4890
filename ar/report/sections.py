"""The parts of a report that explain a result, each worked out from the decided attempts."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import median

from ar.experiment import epochs
from ar.experiment.site import Site
from ar.measure import noise
from ar.records import Contribution, Epoch, Objective, Outcome
from ar.report import chart, compare
from ar.store.history import Attempt
from ar.text import redacted, tail

BROKEN = (Outcome.CRASHED, Outcome.CHECKS_FAILED, Outcome.INVALID)


@dataclass(frozen=True)
class Period:
    """An epoch in which something was tried."""

    epoch: Epoch
    attempts: int
    kept: int
    first: float | None
    last: float | None
    """The champion's value as it opened and as it closed."""
    noise_percent: float
    chart: chart.Chart


@dataclass(frozen=True)
class Ancestor:
    number: int
    attempt: Attempt | None
    """None for the baseline."""
    others: int
    """The attempts made from it that did not lead to the champion."""


@dataclass(frozen=True)
class Front:
    attempts: list[Attempt]
    charts: list[tuple[Objective, chart.Chart]]


@dataclass(frozen=True)
class Predictions:
    count: int
    right: int
    """How many foresaw whether there would be a gain."""
    predicted: float
    measured: float
    """Medians, in percent."""
    chart: chart.Chart


@dataclass(frozen=True)
class Failure:
    """Attempts that broke in the same way, and how the output of the latest ended."""

    attempts: list[Attempt]
    output: str


def period(site: Site, epoch: Epoch, attempts: Sequence[Attempt]) -> Period:
    decisions = [each.decision for each in attempts]
    kept = [each for each in decisions if each.promoted]
    deviation, first = noise.run_noise(site.history.noise(epoch, noise.WINDOW)), chart.origin(epoch)
    return Period(
        epoch=epoch,
        attempts=len(decisions),
        kept=len(kept),
        first=first,
        last=kept[-1].value if kept else first,
        noise_percent=abs(epochs.scale(epoch).percent(deviation, epoch.start.value)),
        chart=chart.progress(epoch, decisions, deviation),
    )


def lineage(attempts: Mapping[int, Attempt], champion: int) -> list[Ancestor]:
    """From the first version that `attempts` know of, down to the champion."""
    children = Counter(each.decision.against.attempt for each in attempts.values())
    found = [Ancestor(champion, attempts.get(champion), children[champion])]
    seen = {champion}  # an imported log with no baseline is set against its own best, which makes a circle
    while (child := found[-1].attempt) and (parent := child.decision.against.attempt) not in seen:
        seen.add(parent)
        found.append(Ancestor(parent, attempts.get(parent), children[parent] - 1))
    return found[::-1]


def trial_gains(ancestors: Sequence[Ancestor]) -> list[Contribution]:
    return [
        Contribution(each.number, True, "", each.attempt.decision.gain_percent)
        for each in ancestors
        if each.attempt
    ]


def front(site: Site, epoch: Epoch, attempts: Sequence[Attempt]) -> Front | None:
    protocol = epoch.protocol
    numbers = set(compare.pareto(site)) if protocol.secondary else set()
    if not (best := [each for each in attempts if each.number in numbers]):
        return None
    charts = []
    for goal in protocol.secondary:
        points = {
            each.number: (values[goal.metric], values[protocol.objective.metric])
            for each in attempts
            if (values := each.decision.values).keys() >= set(protocol.metrics)
        }
        charts.append((goal, chart.front(points, {each.number for each in best})))
    return Front(best, charts)


def predictions(attempts: Sequence[Attempt]) -> Predictions | None:
    points = {
        each.number: (each.candidate.answer.predict, each.decision.gain_percent)
        for each in attempts
        if each.candidate.answer.predict is not None and each.decision.gain_percent is not None
    }
    if not points:
        return None
    kept = {each.number for each in attempts if each.decision.promoted and each.number in points}
    return Predictions(
        count=len(points),
        right=sum((said > 0) == (found > 0) for said, found in points.values()),
        predicted=median(said for said, _ in points.values()),
        measured=median(found for _, found in points.values()),
        chart=chart.agreement(points, kept),
    )


def near_misses(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The best of those that were measured and not kept."""
    lost = [each for each in attempts if each.decision.gain_percent is not None and not each.decision.adopted]
    return sorted(lost, key=lambda each: -(each.decision.gain_percent or 0))[:3]


def failures(site: Site, attempts: Sequence[Attempt]) -> list[Failure]:
    """The commonest first. A decision's output is of its trial, so the holdout's never gets here."""

    @cache
    def ending(blob: str) -> str:
        return tail(redacted(site.blobs.text(blob)), 6, 600) if blob else ""

    alike = defaultdict(list)
    for attempt in attempts:
        if (decision := attempt.decision).outcome in BROKEN:
            last_line = ending(decision.output).rpartition("\n")[2]
            alike[decision.outcome, re.sub(r"\d+", "", decision.reason + last_line)].append(attempt)
    groups = sorted(alike.values(), key=len, reverse=True)
    return [Failure(group, ending(group[-1].decision.output)) for group in groups]
