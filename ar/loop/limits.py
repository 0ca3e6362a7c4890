"""When a loop stops by itself."""

import time
from itertools import takewhile

from ar import cancel
from ar.experiment import folder
from ar.experiment.site import Site
from ar.experiment.steps import Verdict
from ar.records import Candidate, LoopOptions, LoopWaiting, Outcome, State
from ar.text import count, duration

MAX_CRASHES = 5


class Stop(Exception):
    """The message is the reason."""

    def __init__(self, state: State, reason: str) -> None:
        super().__init__(reason)
        self.state = state


class Limits:
    """Every limit counts from the start of this loop."""

    def __init__(self, site: Site, options: LoopOptions) -> None:
        self.options, self.since = options, site.ledger.head()[0]
        self.verdicts: list[Verdict] = []
        self.deadline = time.time() + 3600 * options.max_hours
        self._history = site.history
        # With a paid judge, the closing audit has to fit in the limit too.
        audit_usd = 2 * folder.read(site).audit_pairs * (site.history.epoch().record.cost_usd or 0.0)
        self._spent_before = site.history.spent().total_usd - min(audit_usd, options.max_usd / 2)

    def dollars_left(self) -> float:
        return self.options.max_usd - (self._history.spent().total_usd - self._spent_before)

    def keep_interval(self) -> None:
        """Wait until the next attempt is due. The last one may belong to an earlier loop."""
        last = self._history.ledger.last(Candidate, worker="1") if self.options.every else None
        if last and (due := min(last.time + self.options.every, self.deadline)) > time.time():
            self._history.ledger.append(LoopWaiting("The next attempt is not due yet.", due))
            cancel.sleep(due - time.time())
            self.check()

    def check(self) -> None:
        cancel.check()
        options = self.options
        crashes = list(takewhile(lambda verdict: verdict.outcome == Outcome.CRASHED, reversed(self.verdicts)))
        idle = sum(
            1
            for _ in takewhile(
                lambda verdict: verdict.attempt and not verdict.promoted, reversed(self.verdicts)
            )
        )
        if len(self.verdicts) >= options.max_iterations:
            raise Stop(State.DONE, f"Reached the limit of {count(options.max_iterations, 'attempt')}.")
        if time.time() >= self.deadline:
            raise Stop(State.DONE, f"Reached the time limit of {duration(3600 * options.max_hours)}.")
        if self.dollars_left() <= 1e-9:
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
