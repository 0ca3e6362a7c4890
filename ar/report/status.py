"""Where an experiment stands. It reads a few indexed records, however long the ledger is."""

import time
from dataclasses import dataclass

from ar import files
from ar.experiment.claim import claim
from ar.experiment.site import Site
from ar.records import Decision, Direction, LoopStarted, LoopStopped, LoopWaiting, Outcome, State
from ar.store.proof import Proof


@dataclass(frozen=True)
class Status:
    experiment: str
    metric: str
    direction: Direction
    baseline: float | None
    best: float | None
    """Both are None while nothing has been measured."""
    champion: int
    epoch: int
    attempts: int
    kept: int
    crashed: int
    checks_failed: int
    imported: bool
    """Whether the values come from another tool's log."""
    state: State
    stop_reason: str | None
    """Why it stopped, or what it is waiting for."""
    cost_usd: float | None
    """None when there were calls and the price of none is known."""
    unpriced_calls: int
    branch: str
    audit: Proof | None
    """None until this champion has been audited. `best` is a raw value, and no proof."""


def status(site: Site) -> Status:
    history, ledger = site.history, site.ledger
    epoch, spent = history.epoch().record, history.spent()
    champion, (state, reason) = history.champion(epoch), loop_state(site)
    return Status(
        experiment=site.name,
        metric=epoch.protocol.objective.metric,
        direction=epoch.protocol.objective.direction,
        baseline=epoch.baseline.value if epoch.samples else None,
        best=champion.value if epoch.samples else None,
        champion=champion.attempt,
        epoch=epoch.number,
        attempts=ledger.count(Decision),
        kept=ledger.count(Decision, promoted=True),
        crashed=ledger.count(Decision, outcome=Outcome.CRASHED),
        checks_failed=ledger.count(Decision, outcome=Outcome.CHECKS_FAILED),
        imported=epoch.imported,
        state=state,
        stop_reason=reason,
        cost_usd=None if spent.total_unpriced and not spent.total_usd else spent.total_usd,
        unpriced_calls=spent.total_unpriced,
        branch=site.branch,
        audit=claim(site),
    )


def loop_state(site: Site) -> tuple[State, str | None]:
    """From the lock, which the kernel frees when a loop dies, and from what the loop recorded."""
    # The lock first: a loop records its stop before it lets go, so one that ends now is not taken for dead.
    alive, started = files.is_locked(site.lock("loop")), site.ledger.last(LoopStarted)
    if not started:
        return State.RUNNING if alive else State.READY, None
    if stopped := site.ledger.last(LoopStopped, after=started.seq):
        return (State.RUNNING, None) if alive else (stopped.record.state, stopped.record.reason)
    if not alive and not files.is_locked(site.lock("loop")):
        return (
            State.DIED,
            f"Process {started.record.pid} ended without a word: killed, or the machine went down.",
        )
    waiting = site.ledger.last(LoopWaiting, after=started.seq)
    if waiting and waiting.record.until > time.time():
        until = time.strftime("%a %H:%M", time.localtime(waiting.record.until))
        return State.WAITING, f"Until {until}. {waiting.record.reason}"
    return State.RUNNING, None
