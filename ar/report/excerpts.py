"""Other people's text in a report: diffs cut to size."""

from collections.abc import Iterable
from dataclasses import dataclass

from ar.store.blobs import Blobs
from ar.store.history import Attempt
from ar.text import plain, redacted

ATTEMPT_LIMIT = 12_000
TOTAL_LIMIT = 1_000_000
"""Characters of one attempt's diff, and of all attempts' together."""


@dataclass(frozen=True)
class Diff:
    text: str
    left_out: int
    """Lines."""

    @property
    def lines(self) -> list[tuple[str, str]]:
        """Each line, after its kind: file, hunk, add, del or same. Git's other headers are left out."""
        found, in_hunk = [], False
        for line in self.text.split("\n"):
            in_hunk = line.startswith("@@") or (in_hunk and not line.startswith("diff "))
            if in_hunk:
                found.append(({"@": "hunk", "+": "add", "-": "del"}.get(line[:1], "same"), line))
            elif line.startswith("diff "):
                found.append(("file", line.rpartition(" b/")[2]))
            elif not line.startswith(("index ", "--- ", "+++ ")):
                found.append(("hunk", line))
        return found


def diff(patch: str, limit: int) -> Diff:
    whole = redacted(plain(patch)).rstrip("\n")
    if len(whole) <= limit:
        return Diff(whole, 0)
    shown = whole[:limit].rpartition("\n")[0]
    return Diff(shown, whole.count("\n") - shown.count("\n"))


def diffs(blobs: Blobs, attempts: Iterable[Attempt]) -> dict[int, Diff]:
    """The kept attempts' and then the latest, while there is room. A pruned one is empty."""
    found, room = {}, TOTAL_LIMIT
    for attempt in sorted(attempts, key=lambda each: (each.decision.promoted, each.number), reverse=True):
        if room <= 0:
            break
        if attempt.candidate.patch:
            found[attempt.number] = shown = diff(blobs.text(attempt.candidate.patch), ATTEMPT_LIMIT)
            room -= len(shown.text)
    return found
