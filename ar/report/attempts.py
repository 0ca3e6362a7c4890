"""Attempts, as users and programs see them."""

from dataclasses import dataclass

from ar.experiment.site import Site
from ar.records import Outcome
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


def summary(attempt: Attempt) -> AttemptSummary:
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
    )


def history(site: Site, last: int | None = None) -> list[AttemptSummary]:
    return sorted(map(summary, site.history.attempts(newest=last)), key=lambda each: each.attempt)
