"""All that a report says, gathered once for either format."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from ar.experiment import folder
from ar.experiment.site import Site
from ar.git import trees
from ar.records import (
    Ablation,
    Audited,
    Contribution,
    Decision,
    Epoch,
    HoldoutVerdict,
    LoopStarted,
    LoopStopped,
    Memo,
    Outcome,
    Settings,
    Staged,
    State,
)
from ar.report import sections
from ar.report.status import Status, status
from ar.store.history import Attempt
from ar.store.ledger import Entry
from ar.store.proof import Proof
from ar.store.tables import Stage

LIVE = (State.RUNNING, State.WAITING)


@dataclass(frozen=True)
class Findings:
    status: Status
    proof: Proof | None
    problem: str
    """The check or constraint that the champion failed in its audit."""
    epoch: Epoch
    imported: set[int]
    """The numbers of the epochs that came from another tool."""
    loops: int
    seconds: float
    """That loops ran, together."""
    patch: str
    files: int
    added: int
    removed: int
    attempts: dict[int, Attempt]
    outcomes: list[tuple[Outcome, int]]
    periods: list[sections.Period]
    """The one in force comes last."""
    lineage: list[sections.Ancestor]
    ablation: Ablation | None
    contributions: list[Contribution]
    front: sections.Front | None
    predictions: sections.Predictions | None
    memos: list[Entry[Memo]]
    stages: tuple[Stage, ...]
    staged: Staged
    failures: list[sections.Failure]
    near_misses: list[Attempt]


def findings(site: Site) -> Findings:
    # The attempts last: while a loop runs, whatever the other records name is then among them.
    ledger, now = site.ledger, status(site)
    epoch = site.history.epoch(now.epoch).record
    champion, audited = site.history.champion(epoch), ledger.last(Audited, epoch=epoch.number)
    ablation = ledger.last(Ablation, epoch=epoch.number, champion=champion.commit)
    attempts = {each.number: each for each in sorted(site.history.attempts(), key=lambda each: each.number)}
    epochs = {entry.record.number: entry.record for entry in ledger.find(Epoch)}
    by_epoch = defaultdict(list)
    for attempt in attempts.values():
        by_epoch[attempt.decision.epoch].append(attempt)
    tried = sorted(by_epoch, key=lambda number: (number == epoch.number, number))
    imported = {number for number, each in epochs.items() if each.imported}
    # Nothing that another tool kept is an ancestor of what ar measured, nor of another of its own epochs.
    related = {
        number: each
        for number, each in attempts.items()
        if (each.decision.epoch == epoch.number if epoch.imported else each.decision.epoch not in imported)
    }
    lineage = sections.lineage(related, champion.attempt)
    patch = b"" if epoch.imported else trees.patch(site.repo, site.created.baseline, champion.commit)
    added, removed = trees.lines_changed(patch)
    return Findings(
        status=now,
        proof=_sealed(now.audit),
        problem=audited.record.problem if audited and now.audit else "",
        epoch=epoch,
        imported=imported,
        loops=ledger.count(LoopStarted),
        seconds=_running_time(site, now.state in LIVE),
        patch=patch.decode(errors="replace"),
        files=(b"\n" + patch).count(b"\ndiff --git "),
        added=added,
        removed=removed,
        attempts=attempts,
        outcomes=Counter(each.decision.outcome for each in attempts.values()).most_common(),
        periods=[sections.period(site, epochs[number], by_epoch[number]) for number in tried],
        lineage=lineage,
        ablation=ablation.record if ablation else None,
        contributions=list(ablation.record.parts) if ablation else sections.trial_gains(lineage),
        front=sections.front(site, epoch, by_epoch[epoch.number]),
        predictions=sections.predictions(list(attempts.values())),
        memos=[entry for entry in ledger.find(Memo) if entry.record.words()],
        stages=folder.curriculum(site) if ledger.last(Settings) else (),
        staged=site.history.staged(),
        failures=sections.failures(site, list(attempts.values())),
        near_misses=sections.near_misses(by_epoch[epoch.number]),
    )


def _sealed(proof: Proof | None) -> Proof | None:
    """Without the reason for a holdout's crash, which can quote what it printed."""
    if not proof or proof.holdout != HoldoutVerdict.CRASHED:
        return proof
    return replace(proof, holdout_reason="", summary=proof.summary.replace(proof.holdout_reason or "", ""))


def _running_time(site: Site, live: bool) -> float:
    """A loop that died is counted up to its last decision."""
    total, ledger = 0.0, site.ledger
    following: int | None = None
    for start in reversed(list(ledger.find(LoopStarted))):
        stop = next(ledger.find(LoopStopped, after=start.seq, before=following, newest=1), None)
        decided = next(ledger.find(Decision, after=start.seq, before=following, newest=1), None)
        unstopped = time.time() if live and following is None else (decided or start).time
        total += max(0.0, (stop.time if stop else unstopped) - start.time)
        following = start.seq
    return total
