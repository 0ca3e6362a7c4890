"""What the coordinator and a worker say to each other. Both run the same ar, so there are no versions."""

import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ar.records import Created, Protocol, Role, Run

_SHARED = ("cluster/*.py", "records.py", "experiment/bench.py", "measure/*.py", "process.py")
"""What is sent, and what gives a run its value."""


@dataclass(frozen=True)
class Order:
    """A `Bench` without its repository and ledger, and the runs to make on it."""

    name: str
    created: Created
    root: Path
    """The checkout, on the coordinator."""
    protocol: Protocol
    copies: str
    """The blob that lists the copied files, if there are any."""
    search_path: str
    timeout: float
    slot: str
    units: dict[str, str]
    baseline: dict[str, float] | None
    hidden: tuple[str, ...]
    device: tuple[tuple[str, str], ...]
    alone: bool
    fresh: bool
    """Start from a new worktree."""
    runs: tuple[tuple[Role, str], ...]
    seed: int


@dataclass(frozen=True)
class Piece:
    """Part of a parcel."""

    order: Order
    parcel: str
    offset: int
    content: bytes
    size: int
    """Of the whole parcel."""


@dataclass(frozen=True)
class Lacks:
    commits: tuple[str, ...]
    held: tuple[str, ...]
    """Commits that the worker has, with their ancestors."""
    blobs: tuple[str, ...]


@dataclass(frozen=True)
class Done:
    machine: str
    runs: tuple[Run, ...] = ()
    outputs: tuple[bytes, ...] = ()
    payments: tuple[tuple[str, float | None], ...] = ()
    problem: str = ""
    """Why there are no runs."""
    outage: tuple[str, float | None] | None = None
    """If the problem is a judge's: the kind of trouble, and when to try again."""


@dataclass(frozen=True)
class Leaving:
    """The worker is shutting down, or has been restarted in the middle of a parcel."""


@cache
def edition() -> str:
    """Names the code that both sides must share. A version number would not tell two checkouts apart."""
    package = Path(__file__).parent.parent
    sources = (path.read_bytes() for pattern in _SHARED for path in sorted(package.glob(pattern)))
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
