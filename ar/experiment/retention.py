"""Pinning and pruning. Records are permanent; what goes is the output, patch and commit of lost attempts."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass

from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.site import Site
from ar.records import Abandoned, Candidate, Decision, Epoch, Evaluation, Pinned, Pruned


@dataclass(frozen=True)
class Pruning:
    attempts: tuple[int, ...]
    bytes: int
    applied: bool


def pin(site: Site, number: int, pinned: bool) -> Pinned:
    site.history.decided(number)
    if pinned and site.ledger.last(Pruned, attempt=number):
        raise ArError(f"Attempt {number} has been pruned already, so there is nothing left to pin.")
    site.ledger.append(record := Pinned(number, pinned), author="user")
    return record


def prune(site: Site, *, max_mb: float | None, max_days: float | None, yes: bool) -> Pruning:
    """Oldest first, until within the limits; with no limit anywhere, all that may go. Kept and pinned stay."""
    if max_mb is None and max_days is None:
        config = folder.read(site)
        max_mb, max_days = config.retain_mb, config.retain_days
    with site.ledger.transaction():  # so that no new record can name a blob that is about to go
        owned = _blobs_by_attempt(site)
        users = Counter(blob for blobs in owned.values() for blob in blobs)
        sizes = {blob: path.stat().st_size for blob in users if (path := site.blobs.path(blob)).is_file()}
        pins = {entry.record.attempt: entry.record.pinned for entry in site.ledger.find(Pinned)}
        total, chosen, doomed = sum(sizes.values()), [], []
        for entry in site.ledger.find(Decision):
            number = entry.record.attempt
            reason = _reason(total, time.time() - entry.time, max_mb, max_days)
            if reason and number in owned and not entry.record.adopted and not pins.get(number):
                users.subtract(owned[number])
                freed = [blob for blob in owned[number] if not users[blob] and blob in sizes]
                chosen.append(Pruned(number, reason, sum(sizes[blob] for blob in freed)))
                total -= chosen[-1].bytes
                doomed += freed
        for record in chosen if yes else ():
            site.ledger.append(record, author="user")
    if yes and chosen:
        for blob in doomed:
            site.blobs.path(blob).unlink(missing_ok=True)
        deletions = "".join(f"delete {site.refs}/attempts/{record.attempt}\n" for record in chosen)
        site.repo.read("update-ref", "--stdin", stdin=deletions.encode())
    return Pruning(tuple(record.attempt for record in chosen), sum(record.bytes for record in chosen), yes)


def _reason(total: int, age: float, max_mb: float | None, max_days: float | None) -> str | None:
    if max_days is not None and age > 86400 * max_days:
        return f"it was older than {max_days:g} days."
    if max_mb is not None and total > 1e6 * max_mb:
        return f"the experiment's files were over {max_mb:g} MB."
    return "the user pruned all that was not kept." if max_mb is None and max_days is None else None


def _blobs_by_attempt(site: Site) -> dict[int, set[str]]:
    """What no attempt owns is filed under the baseline, which is never pruned."""
    owned: dict[int, set[str]] = defaultdict(set)
    owned[0] = {file.blob for entry in site.ledger.find(Epoch) for file in entry.record.protocol.files}
    owned[0] |= {entry.record.patch for entry in site.ledger.find(Abandoned)}
    for candidate in site.ledger.find(Candidate):
        if candidate.record.patch:  # an imported one has none
            owned[candidate.record.attempt].add(candidate.record.patch)
    for evaluation in site.ledger.find(Evaluation):
        owned[evaluation.record.attempt].update(run.output for run in evaluation.record.runs)
    for pruned in site.ledger.find(Pruned):
        owned.pop(pruned.record.attempt, None)
    return owned
