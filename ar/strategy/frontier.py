"""What to do next, derived from the ledger."""

from dataclasses import dataclass
from pathlib import Path

from ar.git.repo import Repo
from ar.records import Epoch, Leased, TaskKind, Version
from ar.store.blobs import Blobs
from ar.store.config import Config
from ar.store.history import History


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


@dataclass(frozen=True)
class Task:
    task_id: str
    kind: TaskKind
    workdir: Path
    """A worktree to edit, at the folder that setup ran in."""
    brief: str
    targets: tuple[str, ...]
    """From `workdir`."""
    parent: Version
    """The code in `workdir`."""


def plan(now: Situation, worker: str) -> Leased:
    return Leased(worker, TaskKind.PROPOSE, now.epoch.number, now.champion)
