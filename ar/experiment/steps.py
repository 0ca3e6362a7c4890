"""`next`, `submit` and `abandon`: the only ways to move an experiment on. Each works from disk alone."""

import time
from dataclasses import dataclass, replace

from ar import files
from ar.errors import ArError
from ar.experiment import epochs, folder, judge, views
from ar.experiment.site import Site
from ar.git import trees
from ar.git.worktree import Worktree
from ar.records import Abandoned, Answer, Candidate, Decision, Leased, Memo, Outcome, TaskKind
from ar.store.history import task_id
from ar.store.ledger import Entry
from ar.strategy import brief, frontier
from ar.strategy.frontier import Approach, Situation, Task
from ar.text import redacted

MANUAL = "manual"
"""The worker that `next` and `submit` use. A loop's workers have numbers, so neither disturbs the other."""

BY_HAND = Approach()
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


def recover(site: Site) -> list[Verdict]:
    """Decide the candidates whose process was killed while it measured them."""
    workers = {entry.record.worker for entry in site.ledger.find(Candidate, newest=1)}
    workers |= {lock.name.removeprefix("worker-") for lock in site.lock("").glob("worker-*")}
    verdicts = []
    for worker in sorted(workers):
        if site.history.undecided(worker) and not files.is_locked(site.lock(f"worker-{worker}")):
            with files.locked(site.lock(f"worker-{worker}")):
                if entry := site.history.undecided(worker):
                    verdicts.append(verdict(judge.settle(site, entry)))
    return verdicts


def situation(site: Site) -> Situation:
    config, epoch = epochs.current(site)
    return Situation(
        name=site.name,
        repo=site.repo,
        history=site.history,
        blobs=site.blobs,
        config=config,
        program=folder.recorded(site).program,
        epoch=epoch,
        champion=site.history.champion(epoch),
        subdir=site.created.subdir,
        targets=folder.targets(site, config),
        tables=folder.strategy_tables(site),
        stage=folder.stage(site),
    )


def next_task(
    site: Site, worker: str = MANUAL, approach: Approach = BY_HAND, now: Situation | None = None
) -> Task:
    """Lease the next task, or return the worker's open one with its files as they are."""
    with files.locked(site.lock(f"worker-{worker}")):
        if entry := site.history.undecided(worker):
            judge.settle(site, entry)
        now, worktree = situation(site) if entry or not now else now, _worktree(site, worker)
        views.refresh(site, now.config)
        lease = site.history.open_lease(worker)
        if not lease:
            planned = frontier.plan(now, worker, approach)
            worktree.reset(planned.start or planned.parent.commit)
            lease = site.ledger.append(planned, epoch=site.history.epoch().id)
        elif not worktree.exists:
            worktree.reset(lease.record.start or lease.record.parent.commit)
        workdir = worktree.path / site.created.subdir
        workdir.mkdir(parents=True, exist_ok=True)
        return brief.task(now, lease, workdir, approach.reads)


def submit(
    site: Site, answer: Answer, task: str | None = None, worker: str = MANUAL, author: str = "user"
) -> Verdict:
    """Record the worktree as a candidate, then measure and decide it. Repeating it is harmless."""
    with files.locked(site.lock(f"worker-{worker}")):
        lease = site.history.open_lease(worker)
        if lease and task in (None, task_id(lease)):
            return _close(site, lease, answer, author)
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
        if worktree.exists:
            patch = trees.patch(site.repo, parent, worktree.snapshot(parent), binary=True)
        blob = site.blobs.put(patch) if patch else ""
        site.ledger.append(Abandoned(task_id(lease), reason, blob), task=lease.id)
        return task_id(lease)


def _worktree(site: Site, worker: str) -> Worktree:
    return site.worktree(f"work-{worker}")


def _close(site: Site, lease: Entry[Leased], answer: Answer, author: str) -> Verdict:
    worktree, parent = _worktree(site, lease.record.worker), lease.record.parent.commit
    config = folder.read(site)
    if not worktree.exists:
        worktree.reset(parent)  # deleted under the proposer, so the attempt is an empty one
    tree = worktree.snapshot(parent, folder.targets(site, config))
    if lease.record.kind != TaskKind.MEMO:
        return verdict(judge.settle(site, _record(site, lease, tree, answer, author)))
    texts = {key: redacted(str(answer.more.get(key) or ""))[:4000] for key in brief.MEMO_FIELDS}
    views.publish_lessons(site, config)
    with site.ledger.transaction():
        site.ledger.append(Memo(task_id(lease), **texts), author=author, task=lease.id)
        # Whoever made an edit instead of, or as well as, a memo still gets it measured.
        edited = tree != trees.tree_of(site.repo, parent)
        entry = _record(site, lease, tree, answer, author) if edited else None
        site.history.spend("memo", 0.0 if edited else answer.cost_usd)
    if entry:
        return verdict(judge.settle(site, entry))
    return Verdict(
        None, Outcome.RECORDED, None, "The memo is on record." if any(texts.values()) else "No memo."
    )


def _record(site: Site, lease: Entry[Leased], tree: str, answer: Answer, author: str) -> Entry[Candidate]:
    repo, worker, parent = site.repo, lease.record.worker, lease.record.parent
    paths = tuple(change.path for change in trees.changes(repo, parent.commit, tree))
    patch = trees.patch(repo, parent.commit, tree)
    commit = trees.commit(
        repo, tree, [parent.commit, *([lease.record.start] if lease.record.start else [])], answer.description
    )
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
            paths=paths,
            added=added,
            removed=removed,
            seconds=time.time() - lease.time,
        )
        return site.ledger.append(candidate, author=author, task=lease.id)
