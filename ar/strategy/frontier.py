"""What to do next. Each rule looks at the ledger and may offer a task; the first offer is taken."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

from ar.git import trees
from ar.git.repo import Repo
from ar.measure.noise import Scale
from ar.records import Answer, Decision, Epoch, Leased, Memo, Outcome, Strategy, TaskKind, Version
from ar.store.blobs import Blobs
from ar.store.config import Config
from ar.store.history import History
from ar.store.tables import Stage, Tables
from ar.strategy import bandit, lessons, lines

MEMO_EVERY = 10
MEMORY = 100
"""How many of the latest decisions the rules look at."""


@dataclass(frozen=True)
class Situation:
    """All that a strategy may read."""

    name: str
    repo: Repo
    history: History
    blobs: Blobs
    config: Config
    program: str
    epoch: Epoch
    champion: Version
    subdir: str
    targets: tuple[str, ...]
    """From the top of the repository."""
    tables: Tables
    stage: Stage | None

    @property
    def scale(self) -> Scale:
        return Scale(self.epoch.protocol.objective.direction, self.epoch.relative)

    @cached_property
    def recent(self) -> list[Decision]:
        """Of this epoch, newest first."""
        return [
            entry.record
            for entry in self.history.ledger.find(Decision, epoch=self.epoch.number, newest=MEMORY)
        ]

    @cached_property
    def lessons(self) -> list[lessons.Lesson]:
        return lessons.known(self.history.ledger.path.parents[2], shared=self.config.share_lessons)

    @property
    def categories(self) -> list[str]:
        table = self.tables.categories
        return table.get(self.name.partition("/")[0]) or table["custom"]


@dataclass(frozen=True)
class Approach:
    """How the one who asks for a task wants to work."""

    strategy: Strategy | None = None
    """None for the config's."""
    seed: int = 0
    since: int | None = None
    """The record at which the asking loop started."""
    research: bool = False
    """Open a research session, whatever else is pending."""
    reads: Callable[[Situation], bool] = field(default=lambda _: True)
    """False for the tuner, which needs no brief, writes no memo, and has its own ways off a plateau."""


@dataclass(frozen=True)
class Task:
    task_id: str
    kind: TaskKind
    workdir: Path
    """A worktree to edit, at the folder that setup ran in."""
    brief: str
    targets: tuple[str, ...]
    """What may be edited, from `workdir`."""
    parent: Version
    schema: dict[str, Any]
    """Of the answer."""
    answer: Answer | None = None
    """Set when the task needs no proposer: submit this."""


def plan(now: Situation, worker: str, approach: Approach) -> Leased:
    plain = Leased(worker, TaskKind.PROPOSE, now.epoch.number, now.champion)
    if not approach.reads(now):
        return plain
    rng = Random(f"{approach.seed}/{now.history.last_number()}/{worker}")
    return _memo(now, plain) or _attempt(now, plain, approach.strategy or now.config.strategy, rng)


def _memo(now: Situation, plain: Leased) -> Leased | None:
    ledger = now.history.ledger
    last = ledger.last(Memo)
    since = ledger.find(Decision, after=last.seq if last else 0, newest=MEMO_EVERY)
    due = len(list(since)) == MEMO_EVERY and all(
        each.kind != TaskKind.MEMO for each in now.history.open_leases()
    )
    return replace(plain, kind=TaskKind.MEMO) if due else None


def _attempt(now: Situation, plain: Leased, strategy: Strategy, rng: Random) -> Leased:
    move = lines.choose(strategy, now.config.population, now.champion, now.recent, now.scale, rng)
    lease = replace(plain, parent=move.parent, line=move.line, tolerance=move.tolerance)
    if move.mate and (crossing := _crossover(now, lease, move.mate)):
        return crossing
    priors: dict[str, tuple[int, int]] = defaultdict(lambda: (0, 0))
    for lesson in now.lessons:
        if lesson.experiment != now.name:
            wins, losses = priors[lesson.category]
            priors[lesson.category] = wins + lesson.wins, losses + lesson.losses
    results = [
        (each.category, each.outcome == Outcome.ACCEPTED)
        for each in now.recent
        if each.outcome != Outcome.INVALID
    ]
    taken = {each.category for each in now.history.open_leases()}
    free = [category for category in now.categories if category not in taken] or now.categories
    stuck = len(lines.stall(now.recent)) >= lines.PLATEAU
    return replace(
        lease,
        category=bandit.choose(
            free, [each for each in results if each[0] not in taken], priors, rng, stuck=stuck
        ),
    )


def _crossover(now: Situation, lease: Leased, mate: Version) -> Leased | None:
    ours = lease.parent.commit
    base = now.repo.line("merge-base", ours, mate.commit)
    if base in (ours, mate.commit):
        return None
    merged = trees.merge(now.repo, base, ours, mate.commit)
    if any(each.tree == merged.tree for each in now.recent):
        return None
    start = trees.commit(now.repo, merged.tree, [ours, mate.commit], "Crossover")
    return replace(lease, kind=TaskKind.CROSSOVER, mate=mate, start=start, conflicts=merged.conflicts)
