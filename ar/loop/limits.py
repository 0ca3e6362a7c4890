"""When a loop stops by itself."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

from ar import cancel
from ar.experiment import folder
from ar.experiment.site import Site
from ar.experiment.steps import Verdict
from ar.records import Candidate, LoopOptions, LoopWaiting, Outcome, Spent, State
from ar.store.history import History
from ar.text import count, duration

MAX_CRASHES = 5


class Stop(Exception):
    """The message is the reason."""

    def __init__(self, state: State, reason: str) -> None:
        super().__init__(reason)
        self.state = state


class Limits:
    """Shared by all workers. Every limit counts from the start of this loop."""

    def __init__(self, site: Site, options: LoopOptions) -> None:
        self.options, self.since = options, site.ledger.head()[0]
        self.verdicts: list[Verdict] = []
        self.stop: Stop | None = None
        """Set once any worker has met a reason to stop."""
        self.deadline = time.time() + 3600 * options.max_hours
        # With a paid judge, the closing audit has to fit in the limit too.
        audit_usd = 2 * folder.read(site).audit_pairs * (site.history.epoch().record.cost_usd or 0.0)
        self._spent_before = site.history.spent().total_usd - min(audit_usd, options.max_usd / 2)
        self._lock, self._in_progress = threading.Lock(), 0

    def dollars_left(self, history: History) -> float:
        return self.options.max_usd - (history.spent().total_usd - self._spent_before)

    def allowance(self, history: History) -> float:
        """The dollars at which one call is cut off."""
        return self.dollars_left(history) / self._affordable(history)

    def _affordable(self, history: History) -> int:
        """How many workers the dollars left can pay for. A call that is cut off is money lost."""
        if self.options.workers == 1:
            return 1
        dearest = max((each.record.usd or 0.0 for each in history.ledger.find(Spent, newest=20)), default=0.0)
        return int(max(1, min(self.options.workers, self.dollars_left(history) / (dearest or 1e-9))))

    @contextmanager
    def turn(self, history: History) -> Iterator[None]:
        """Leave to do one task. It is counted from its start, so that workers together never pass the limit."""
        self._check(history)
        self._keep_interval(history)
        while True:
            with self._lock:
                self._check(history)
                room = min(self.options.max_iterations - len(self.verdicts), self._affordable(history))
                if self._in_progress < room:
                    self._in_progress += 1
                    break
            cancel.sleep(0.05)  # a task in progress may yet turn out not to count
        try:
            yield
        finally:
            with self._lock:
                self._in_progress -= 1

    def sleep(self, history: History, reason: str, until: float) -> None:
        until = min(until, self.deadline)
        history.ledger.append(LoopWaiting(reason, until))
        while time.time() < until and not self.stop:
            cancel.sleep(min(0.2, until - time.time()))

    def _keep_interval(self, history: History) -> None:
        """The last attempt may belong to an earlier loop."""
        last = history.ledger.last(Candidate, worker="1") if self.options.every else None
        if last and last.time + self.options.every > time.time():
            self.sleep(history, "The next attempt is not due yet.", last.time + self.options.every)

    def _check(self, history: History) -> None:
        cancel.check()
        options, latest = self.options, self.verdicts[-max(MAX_CRASHES, self.options.patience) :][::-1]
        crashes = list(takewhile(lambda verdict: verdict.outcome == Outcome.CRASHED, latest))
        idle = len(list(takewhile(lambda verdict: verdict.attempt and not verdict.promoted, latest)))
        if self.stop:
            raise self.stop
        if len(self.verdicts) >= options.max_iterations:
            raise Stop(State.DONE, f"Reached the limit of {count(options.max_iterations, 'attempt')}.")
        if time.time() >= self.deadline:
            raise Stop(State.DONE, f"Reached the time limit of {duration(3600 * options.max_hours)}.")
        if self.dollars_left(history) <= 1e-9:
            raise Stop(State.DONE, f"Reached the cost limit of ${options.max_usd:g}.")
        if len(crashes) >= MAX_CRASHES:
            raise Stop(
                State.PAUSED, f"{len(crashes)} attempts in a row crashed. The last: {crashes[0].reason}"
            )
        if options.patience and idle >= options.patience:
            raise Stop(State.PAUSED, f"A plateau: no gain in {count(idle, 'attempt')} (see --patience).")


def describe(options: LoopOptions) -> str:
    patience = (
        f" It pauses after {count(options.patience, 'attempt')} without a gain." if options.patience else ""
    )
    pace = f"One attempt every {duration(options.every)}. " if options.every else ""
    return (
        f"{pace}Stops after {count(options.max_iterations, 'attempt')}, {duration(3600 * options.max_hours)} or "
        f"${options.max_usd:g}, whichever comes first.{patience}"
    )
