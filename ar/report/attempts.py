"""Attempts, as users and programs see them."""

from collections.abc import Container
from dataclasses import dataclass

from ar.experiment.replay import why_not_replayable
from ar.experiment.site import Site
from ar.records import Outcome, Pruned, Role
from ar.store.history import Attempt


@dataclass(frozen=True)
class AttemptSummary:
    attempt: int
    outcome: Outcome
    value: float | None
    description: str
    commit: str
    epoch: int
    reason: str
    parent: int
    gain_percent: float | None
    promoted: bool
    cost_usd: float | None
    time: float
    imported: bool
    replayable: bool


@dataclass(frozen=True)
class AttemptDetail(AttemptSummary):
    bottleneck: str
    hypothesis: str
    predict: float | None
    category: str
    reflection: str
    """By whoever made the next attempt."""
    patch: str
    samples: tuple[float, ...]
    parent_samples: tuple[float, ...]
    output: str
    not_replayable: str | None


def summary(attempt: Attempt, pruned: Container[int] = ()) -> AttemptSummary:
    decision, answer = attempt.decision, attempt.candidate.answer
    return AttemptSummary(
        attempt=attempt.number,
        outcome=decision.outcome,
        value=decision.value,
        description=answer.description,
        commit=decision.commit,
        epoch=decision.epoch,
        reason=decision.reason,
        parent=decision.against.attempt,
        gain_percent=decision.gain_percent,
        promoted=decision.promoted,
        cost_usd=answer.cost_usd,
        time=attempt.time,
        imported=not attempt.candidate.patch,
        replayable=bool(attempt.candidate.patch)
        and decision.outcome != Outcome.INVALID
        and attempt.number not in pruned,
    )


def history(site: Site, last: int | None = None) -> list[AttemptSummary]:
    pruned = {entry.record.attempt for entry in site.ledger.find(Pruned)}
    return sorted(
        (summary(each, pruned) for each in site.history.attempts(newest=last)), key=lambda each: each.attempt
    )


def detail(site: Site, number: int) -> AttemptDetail:
    history = site.history
    attempt, following = history.decided(number), history.attempt(number + 1)
    answer, why = attempt.candidate.answer, why_not_replayable(site, attempt)
    metric = history.epoch(attempt.decision.epoch).record.protocol.objective.metric

    def samples(role: Role) -> tuple[float, ...]:
        return tuple(run.values[metric] for run in history.runs(number, role) if run.values)

    return AttemptDetail(
        **vars(summary(attempt, [number] if why else [])),
        bottleneck=answer.bottleneck,
        hypothesis=answer.hypothesis,
        predict=answer.predict,
        category=attempt.candidate.answer.category,
        reflection=following.candidate.answer.reflection if following else "",
        patch=site.blobs.text(attempt.candidate.patch),
        samples=samples(Role.CANDIDATE),
        parent_samples=samples(Role.INCUMBENT),
        output=site.blobs.text(attempt.decision.output),
        not_replayable=why,
    )
