"""What a log holds once it is read, and the drafts that the readers fill on the way."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from ar.records import Direction, Outcome
from ar.text import one_line


@dataclass(frozen=True)
class Row:
    outcome: Outcome
    value: float | None
    """None for a crash, and for a 0 that only fills the cell."""
    description: str = ""
    commit: str = ""
    status: str = ""
    """As written, in lower case."""
    is_baseline: bool = False
    """An explicit baseline row, else the segment's first keep."""
    hypothesis: str = ""
    learned: str = ""


@dataclass(frozen=True)
class Segment:
    """Rows whose values can be compared with one another."""

    metric: str
    direction: Direction
    rows: tuple[Row, ...]

    @property
    def best(self) -> Row | None:
        """Among kept and baseline rows. The earliest wins a tie."""
        kept = [row for row in self.rows if row.outcome is Outcome.ACCEPTED and row.value is not None]
        pick = min if self.direction is Direction.LOWER else max
        return pick(kept, key=lambda row: row.value or 0.0, default=None)


@dataclass(frozen=True)
class Log:
    segments: tuple[Segment, ...]
    """At least one, oldest first."""
    skipped: tuple[str, ...] = ()
    """One `line N: why` for each row that does not fit."""
    notes: tuple[str, ...] = ()
    """What was inferred rather than stated."""


@dataclass(frozen=True)
class Entry:
    """A row before its value is understood, which takes the rest of the column."""

    line: int
    status: str
    value: str | float
    description: str
    commit: str
    hypothesis: str
    learned: str

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.status) or Outcome.INCONCLUSIVE


@dataclass(frozen=True)
class Draft:
    metric: str
    direction: Direction | None
    """If the log, or the settings beside it, state one."""
    entries: list[Entry] = field(default_factory=list)


@dataclass(frozen=True)
class Reading:
    """One pass over a log: what was asked for, and what there is to tell."""

    path: Path
    metric: str | None
    skipped: list[tuple[int, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip(self, line: int, why: str) -> None:
        self.skipped.append((line, one_line(why, 160)))


_STATUSES = {
    Outcome.ACCEPTED: "keep kept best baseline accept accepted improved",
    Outcome.REJECTED: "discard discarded reject rejected revert reverted",
    Outcome.CRASHED: "crash crashed error fail failed timeout oom",
    Outcome.CHECKS_FAILED: "checks_failed check_failed guard_failed hook_blocked",
    Outcome.INCONCLUSIVE: "inconclusive pending running",
    Outcome.INVALID: "invalid no_op noop skip skipped",
}
_OUTCOMES = {word: outcome for outcome, words in _STATUSES.items() for word in words.split()}


def key(name: str) -> str:
    """A name without its case and punctuation."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower()))


def outcome_of(status: str) -> Outcome | None:
    """A remark in brackets, as in `keep (reworked)`, changes nothing."""
    return _OUTCOMES.get(status) or _OUTCOMES.get(key(status.partition("(")[0]))
