"""An experiment's state, derived from its records each time it is asked for."""

from collections.abc import Iterator
from dataclasses import dataclass

from ar.errors import ArError
from ar.records import (
    Abandoned,
    Answered,
    Candidate,
    Commitment,
    Created,
    Decision,
    Epoch,
    Evaluation,
    Instrument,
    Leased,
    Noise,
    Purpose,
    Role,
    Run,
    Spent,
    Staged,
    Version,
)
from ar.store.ledger import Entry, Ledger


@dataclass(frozen=True)
class Attempt:
    candidate: Candidate
    decision: Decision
    time: float

    @property
    def number(self) -> int:
        return self.decision.attempt


def task_id(lease: Entry[Leased]) -> str:
    return lease.id[:12]


@dataclass(frozen=True)
class History:
    ledger: Ledger

    def created(self) -> Created:
        if not (entry := self.ledger.last(Created)):
            raise self.ledger.damaged("its first record is missing")
        return entry.record

    def epoch(self, number: int | None = None) -> Entry[Epoch]:
        """By default the one in force: a log that was imported later does not displace our own."""
        if number is None:
            entry = self.ledger.last(Epoch, imported=False) or self.ledger.last(Epoch)
        else:
            entry = self.ledger.last(Epoch, number=number)
        if not entry:
            raise self.ledger.damaged("its baseline is missing")
        return entry

    def next_epoch(self) -> int:
        return self.ledger.count(Epoch) + 1

    def champion(self, epoch: Epoch) -> Version:
        entry = None if epoch.imported else self.ledger.last(Decision, promoted=True, epoch=epoch.number)
        return version(entry.record) if entry else epoch.start

    def noise(self, epoch: Epoch, window: int, before: int | None = None) -> tuple[float, ...]:
        entries = reversed(list(self.ledger.find(Noise, epoch=epoch.number, before=before, newest=window)))
        return tuple(each for entry in entries for each in entry.record.differences)[-window:]

    def open_lease(self, worker: str) -> Entry[Leased] | None:
        lease = self.ledger.last(Leased, worker=worker)
        closed = lease and any(
            self.ledger.last(kind, task=task_id(lease)) for kind in (Candidate, Abandoned, Answered)
        )
        return None if closed else lease

    def open_leases(self) -> list[Leased]:
        """What the workers that were active lately are doing."""
        workers = {entry.record.worker for entry in self.ledger.find(Leased, newest=80)}
        return [lease.record for worker in sorted(workers) if (lease := self.open_lease(worker))]

    def instruments(self) -> dict[str, Instrument]:
        return {entry.record.name: entry.record for entry in self.ledger.find(Instrument)}

    def staged(self) -> Staged:
        entry = self.ledger.last(Staged)
        return entry.record if entry else Staged(0, "")

    def undecided(self, worker: str) -> Entry[Candidate] | None:
        entry = self.ledger.last(Candidate, worker=worker)
        return entry if entry and not self.ledger.last(Decision, attempt=entry.record.attempt) else None

    def last_number(self) -> int:
        entry = self.ledger.last(Candidate)
        return entry.record.attempt if entry else 0

    def attempt(self, number: int) -> Attempt | None:
        return next(self.attempts(newest=1, attempt=number), None)

    def attempts(self, *, after: int = 0, newest: int | None = None, **equal: object) -> Iterator[Attempt]:
        """Decided attempts, filtered and ordered by their decisions as in `Ledger.find`."""
        for decided in self.ledger.find(Decision, after=after, before=None, newest=newest, **equal):
            candidate = self.ledger.last(Candidate, attempt=decided.record.attempt)
            if not candidate:
                raise self.ledger.damaged(f"the candidate of attempt {decided.record.attempt} is missing")
            yield Attempt(candidate.record, decided.record, decided.time)

    def decided(self, number: int) -> Attempt:
        if not (attempt := self.attempt(number)):
            raise ArError(f"There is no decided attempt {number}. `autoresearch history` lists them.")
        return attempt

    def runs(self, number: int, role: Role) -> list[Run]:
        """The runs that an attempt's decision rests on."""
        decision = self.decided(number).decision
        found = self.ledger.find(Evaluation, attempt=number, purpose=Purpose.TRIAL, epoch=decision.epoch)
        runs = [run for entry in found for run in entry.record.runs if run.role == role]
        return [run for run in runs if run.commit in (decision.commit, decision.against.commit)]

    def commit_to(self, commitment: Commitment) -> Entry[Commitment] | None:
        """Spend a handle. None if it was spent before, by whichever process."""
        with self.ledger.transaction():
            return (
                None
                if self.ledger.last(Commitment, handle=commitment.handle)
                else self.ledger.append(commitment)
            )

    def spent(self) -> Spent:
        entry = self.ledger.last(Spent)
        return entry.record if entry else Spent("", 0.0, 0.0, 0)

    def spend(self, purpose: str, usd: float | None) -> None:
        if usd == 0:
            return
        with self.ledger.transaction():
            before = self.spent()
            totals = before.total_usd + (usd or 0.0), before.total_unpriced + (usd is None)
            self.ledger.append(Spent(purpose, usd, *totals))


def version(decision: Decision) -> Version:
    assert decision.value is not None
    return Version(decision.attempt, decision.commit, decision.value)
