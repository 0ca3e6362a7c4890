"""`next`, `submit` and `abandon`: the only ways to move an experiment on. Each works from disk alone."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from ar import files
from ar.errors import ArError
from ar.experiment import epochs, folder, judge
from ar.experiment.site import Site
from ar.git import trees
from ar.git.worktree import Worktree
from ar.measure import jobs
from ar.records import Abandoned, Answer, Answered, Candidate, Decision, Leased, Outcome, Role, Run
from ar.store.history import task_id
from ar.store.ledger import Entry
from ar.strategy.frontier import Task

MANUAL = "manual"
"""The worker that `next` and `submit` use. A loop's workers have numbers, so neither disturbs the other."""

MAX_PATCH_BYTES = 50 << 20


@dataclass(frozen=True)
class Verdict:
    attempt: int | None
    """None for a task that is not an attempt."""
    outcome: Outcome
    value: float | None
    reason: str
    gain_percent: float | None = None
    """As this attempt's own runs saw it. Only an audit gives a figure to report."""
    promoted: bool = False
    provisional: bool = False


@dataclass(frozen=True)
class Idle:
    """Why there is no task."""

    reason: str
    blocked: bool = False
    """Something needs the user, as opposed to everything being done."""


class Desk(Protocol):
    """The rules for some kinds of task. Leases, locks and worktrees are the same for all."""

    def plan(self, worker: str) -> Leased | Idle: ...

    def task(self, lease: Entry[Leased], workdir: Path) -> Task: ...

    def close(self, lease: Entry[Leased], answer: Answer, author: str) -> Verdict: ...


def verdict(decision: Decision) -> Verdict:
    return Verdict(
        decision.attempt,
        decision.outcome,
        decision.value,
        decision.reason,
        decision.gain_percent,
        decision.promoted,
        decision.provisional,
    )


def recover(site: Site, most: int | None = None) -> list[Verdict]:
    """Decide the candidates whose process was killed while it measured them."""
    workers = {entry.record.worker for entry in site.ledger.find(Candidate, newest=1)}
    workers |= {lock.name.removeprefix("worker-") for lock in site.lock("").glob("worker-*")}
    verdicts: list[Verdict] = []
    for worker in sorted(workers):
        if (
            len(verdicts) != most
            and site.history.undecided(worker)
            and not files.is_locked(site.lock(f"worker-{worker}"))
        ):
            with files.locked(site.lock(f"worker-{worker}")):
                if entry := site.history.undecided(worker):
                    verdicts.append(verdict(judge.settle(site, entry)))
    return verdicts


def next_task(site: Site, desk: Desk, worker: str = MANUAL) -> Task | Idle:
    """Lease the next task, or return the worker's open one with its files as they are."""
    with files.locked(site.lock(f"worker-{worker}")):
        if entry := site.history.undecided(worker):
            judge.settle(site, entry)
        lease, worktree = site.history.open_lease(worker), _worktree(site, worker)
        if not lease:
            with files.locked(site.lock("plan")):  # so that each plan knows what the other workers took
                if isinstance(planned := desk.plan(worker), Idle):
                    return planned
                worktree.mark_unready()  # first: if we are killed now, its old files are not taken for edits
                lease = site.ledger.append(planned, epoch=site.history.epoch().id)
        if not worktree.is_ready:
            worktree.reset(lease.record.start or lease.record.parent.commit)
        workdir = worktree.path / site.created.subdir
        workdir.mkdir(parents=True, exist_ok=True)
        return desk.task(lease, workdir)


def submit(
    site: Site,
    desk: Desk,
    answer: Answer,
    task: str | None = None,
    worker: str = MANUAL,
    author: str = "user",
) -> Verdict:
    """Record the worktree as a candidate, then measure and decide it. Repeating it is harmless."""
    with files.locked(site.lock(f"worker-{worker}")):
        lease = site.history.open_lease(worker)
        if lease and task in (None, task_id(lease)):
            return desk.close(lease, answer, author)
        undecided = site.history.undecided(worker)
        if undecided and task in (None, undecided.record.task):
            return verdict(judge.settle(site, undecided))
        submitted = site.ledger.last(Candidate, task=task) if task else None
        if submitted and (decided := site.ledger.last(Decision, attempt=submitted.record.attempt)):
            return verdict(decided.record)
    which = f"Task {task} is not open" if task else "No task is open"
    raise ArError(f"{which}. Get one with `autoresearch next {site.name}`, and edit in its workdir.")


def abandon(site: Site, reason: str, worker: str = MANUAL) -> str | None:
    """Close the worker's open task, keeping a patch of its edits. Returns its id, or None if there was none."""
    with files.locked(site.lock(f"worker-{worker}")):
        lease, worktree = site.history.open_lease(worker), _worktree(site, worker)
        if not lease:
            return None
        parent, patch = lease.record.parent.commit, b""
        if worktree.is_ready:
            patch = trees.patch(site.repo, parent, worktree.snapshot(parent), binary=True)
        blob = site.blobs.put(patch) if patch else ""
        site.ledger.append(Abandoned(task_id(lease), reason, blob), task=lease.id)
        return task_id(lease)


def rehearse(site: Site, command: str | None) -> Run:
    """Run a command, by default the checks, on the open task's edits. It decides nothing."""
    with files.locked(site.lock(f"worker-{MANUAL}")):
        if not (lease := site.history.open_lease(MANUAL)):
            raise ArError(f"No task is open. Get one with `autoresearch next {site.name}`.")
        config, epoch = epochs.current(site)
        if not (command := command or config.checks_cmd):
            raise ArError("This experiment has no checks. Name a command with --cmd.")
        tree = edited_tree(site, lease.record, folder.targets(site, config))
        commit = trees.commit(site.repo, tree, [lease.record.parent.commit], "A try")
        with jobs.turn(alone=False):
            return epochs.bench_for(site, config, epoch, MANUAL).execute(Role.CHECKS, commit, command, 0)


def edited_tree(site: Site, lease: Leased, targets: Sequence[str]) -> str:
    """The tree that the proposer left."""
    worktree = _worktree(site, lease.worker)
    if not worktree.is_ready:
        worktree.reset(lease.parent.commit)  # deleted under the proposer, so the attempt is an empty one
    return worktree.snapshot(lease.parent.commit, targets, idle=lease.worker != MANUAL)


def answered(
    site: Site, lease: Entry[Leased], answer: Answer, author: str, reason: str, *, done: bool
) -> Verdict:
    """Close a task that is not an attempt."""
    with site.ledger.transaction():
        site.history.spend(lease.record.kind, answer.cost_usd)
        site.ledger.append(
            Answered(task_id(lease), lease.record.kind, lease.record.subject, reason, done),
            author=author,
            task=lease.id,
        )
    return Verdict(None, Outcome.RECORDED, None, reason)


def record_candidate(
    site: Site, lease: Entry[Leased], tree: str, answer: Answer, author: str
) -> Entry[Candidate]:
    repo, worker, parent = site.repo, lease.record.worker, lease.record.parent
    parents = [parent.commit, *filter(None, [lease.record.start])]
    commit, changes, patch = trees.propose(repo, tree, parents, answer.description)
    blob, (added, removed) = site.blobs.put(patch[:MAX_PATCH_BYTES]), trees.lines_changed(patch)
    with site.ledger.transaction():
        attempt = site.history.last_number() + 1
        repo.set_ref(f"{site.refs}/attempts/{attempt}", commit)  # first, so that `git gc` never takes it
        site.history.spend("proposal", answer.cost_usd)
        candidate = Candidate(
            attempt=attempt,
            task=task_id(lease),
            worker=worker,
            lease=lease.record,
            commit=commit,
            tree=tree,
            answer=replace(answer, more={}),
            patch=blob,
            paths=tuple(change.path for change in changes),
            added=added,
            removed=removed,
            seconds=time.time() - lease.time,
        )
        return site.ledger.append(candidate, author=author, task=lease.id)


def _worktree(site: Site, worker: str) -> Worktree:
    return site.worktree(f"work-{worker}")
