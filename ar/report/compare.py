"""Attempts side by side: two of them in full, or all that no other beats on every objective."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ar.experiment.site import Site
from ar.records import Decision, Direction, Epoch, Outcome, Role


@dataclass(frozen=True)
class Samples:
    samples: tuple[float, ...]
    median: float
    mad: float


@dataclass(frozen=True)
class Side:
    attempt: int
    epoch: int
    description: str
    outcome: Outcome | None
    """None for the baseline."""
    reason: str
    checks_passed: bool | None
    metrics: dict[str, Samples]


@dataclass(frozen=True)
class Comparison:
    a: Side
    b: Side
    comparable: bool
    """Whether they were measured in the same epoch."""


def side(site: Site, number: int) -> Side:
    history = site.history
    if number == 0:
        first = next(
            (each.record for each in site.ledger.find(Epoch, imported=False) if each.record.samples),
            history.epoch().record,
        )
        checked = True if first.protocol.checks_cmd else None
        return Side(0, first.number, "baseline", None, "", checked, _summarised(first.samples))
    attempt, checks = history.decided(number), history.runs(number, Role.CHECKS)
    decision, values = (
        attempt.decision,
        [run.values for run in history.runs(number, Role.CANDIDATE) if run.values],
    )
    passed = not checks[-1].error if checks else None
    description = attempt.candidate.answer.description
    return Side(
        number, decision.epoch, description, decision.outcome, decision.reason, passed, _summarised(values)
    )


def compare(site: Site, a: int, b: int) -> Comparison:
    first, second = side(site, a), side(site, b)
    return Comparison(first, second, first.epoch == second.epoch)


def pareto(site: Site) -> list[int]:
    """In the present epoch, among those within the constraints. The baseline can beat others, but is not listed."""
    epoch = site.history.epoch().record
    protocol = epoch.protocol
    measured = {
        entry.record.attempt: entry.record.values for entry in site.ledger.find(Decision, epoch=epoch.number)
    }
    measured[epoch.start.attempt] = {name: each.median for name, each in _summarised(epoch.samples).items()}
    goals = [
        (each.metric, 1 if each.direction == Direction.LOWER else -1)
        for each in (protocol.objective, *protocol.secondary)
    ]
    losses = sorted(
        ([sign * values[name] for name, sign in goals], number)
        for number, values in measured.items()
        if values.keys() >= set(protocol.metrics)
        and all(each.allows(values[each.metric]) for each in protocol.constraints)
    )
    front: list[tuple[list[float], int]] = []
    for loss, number in losses:  # in this order, only an earlier one can dominate
        if not any(other != loss and all(map(operator.le, other, loss)) for other, _ in front):
            front.append((loss, number))
    return sorted(number for _, number in front if number)


def _summarised(runs: Sequence[dict[str, float]]) -> dict[str, Samples]:
    found = {}
    for name in runs[0] if runs else ():
        values = tuple(run[name] for run in runs)
        middle = median(values)
        found[name] = Samples(values, middle, median(abs(value - middle) for value in values))
    return found
