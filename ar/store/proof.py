"""What may be claimed about the champion: its audit and its holdout, read from the ledger."""

from dataclasses import dataclass

from ar.records import Audited, Commitment, HoldoutVerdict, Revealed
from ar.store.history import History
from ar.text import count, percent

SPENT = "spent"
"""The holdout was used on an earlier champion, so it says nothing about this one."""


@dataclass(frozen=True)
class Proof:
    gain_percent: float
    low: float
    high: float
    proven: bool
    """The interval lies above zero, and the holdout, if it was run, did not speak against it."""
    attempt: int
    pairs: int
    baseline: float | None
    champion: float | None
    holdout: str | None
    """passed, overfitted, inconclusive, crashed or spent; None if none has been run."""
    holdout_reason: str | None
    summary: str


def proof(history: History) -> Proof | None:
    """None if the present champion has not been audited."""
    epoch = history.epoch().record
    entry = history.ledger.last(Audited, epoch=epoch.number)
    if not entry or entry.record.commit != history.champion(epoch).commit:
        return None
    audited = entry.record
    holdout, why = _holdout(history, audited)
    # Later champions build on an overfitted one, so only a new holdout or a new evaluator clears them.
    latest = history.ledger.last(Commitment, after=history.epoch().seq, holdout=True)
    doubted = holdout == SPENT and latest and _result(history, latest.record)[0] == HoldoutVerdict.OVERFITTED
    proven = (
        audited.proven and not doubted and holdout not in (HoldoutVerdict.OVERFITTED, HoldoutVerdict.CRASHED)
    )
    spread = "exact" if audited.low == audited.high else f"{percent(audited.low)} to {percent(audited.high)}"
    figures = f"{percent(audited.gain_percent)} ({spread}, {count(audited.pairs, 'fresh pair')})"
    if proven:
        summary = f"Proven gain: {figures}."
    elif holdout == HoldoutVerdict.OVERFITTED:
        summary = f"Overfitted: {figures} on the evaluator, but not on the holdout."
    elif doubted and audited.proven:
        summary = f"No proven gain: {figures} on the evaluator, but it builds on an overfitted champion."
    elif audited.problem or audited.proven:
        summary = f"No proven gain. {audited.problem or why}"
    else:
        since = f" since attempt {epoch.baseline.attempt}, the baseline of this metric" * bool(
            epoch.baseline.attempt
        )
        summary = f"No proven gain: {figures if audited.pairs else 'nothing was kept' + since}."
    return Proof(
        gain_percent=audited.gain_percent,
        low=audited.low,
        high=audited.high,
        proven=proven,
        attempt=audited.attempt,
        pairs=audited.pairs,
        baseline=audited.baseline,
        champion=audited.champion,
        holdout=holdout,
        holdout_reason=why,
        summary=summary,
    )


def _holdout(history: History, audited: Audited) -> tuple[str | None, str | None]:
    committed = history.ledger.last(Commitment, commit=audited.commit) or history.ledger.last(
        Commitment, holdout=True
    )
    if not committed:
        return None, None
    verdict, reason = _result(history, committed.record)
    if committed.record.commit != audited.commit:
        return SPENT, f"It was used on an earlier champion ({verdict}). Give it new data to test this one."
    return verdict, reason


def _result(history: History, commitment: Commitment) -> tuple[HoldoutVerdict, str]:
    if revealed := history.ledger.last(Revealed, handle=commitment.handle):
        return revealed.record.verdict, revealed.record.reason
    return HoldoutVerdict.CRASHED, "The holdout was opened, and has given no result."
