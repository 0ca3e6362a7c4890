"""The runs of one attempt. Each is recorded as it ends, and replayed rather than repeated after a kill."""

import math
from collections import deque
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from random import Random
from statistics import median, stdev

from ar.experiment.bench import Bench
from ar.measure import jobs, noise
from ar.measure.rules import Machine, constraint_holds
from ar.records import Epoch, Evaluation, Purpose, Role, Run
from ar.store.ledger import Entry
from ar.text import number

INCUMBENT_TRIES = 3
RECENT = 300  # evaluations in which another machine's noise is looked for


class RunFailed(Exception):
    def __init__(self, run: Run) -> None:
        self.run = run

    def __str__(self) -> str:
        if self.run.role == Role.CHECKS:
            return f"The checks {self.run.error} on the champion."
        return f"The evaluator {self.run.error} on the {'baseline' if self.run.role == Role.INCUMBENT else 'champion'}."


@dataclass
class RecordedTrial:
    bench: Bench
    epoch: Epoch
    attempt: int
    commits: dict[Role, str]
    purpose: Purpose = Purpose.TRIAL
    refs: dict[str, str] = field(default_factory=dict)
    stored: deque[Entry[Evaluation]] = field(default_factory=deque)
    """Evaluations to use before making new ones."""
    used: list[Entry[Evaluation]] = field(default_factory=list)
    _machines: dict[str, Machine] = field(default_factory=lambda: {"": Machine()})

    def resume(self, after: int = 0) -> None:
        found = self.bench.site.ledger.find(
            Evaluation, after=after, attempt=self.attempt, purpose=self.purpose
        )
        self.stored.extend(
            entry
            for entry in found
            if entry.record.epoch == self.epoch.number
            if all(run.commit == self.commits.get(run.role) for run in entry.record.runs)
        )

    def turn(self, *, alone: bool) -> AbstractContextManager[None]:
        """A cluster's worker takes its own turn. If it is on this machine, it would wait for ours for ever."""
        return nullcontext() if self.bench.site.elsewhere else jobs.turn(alone=alone)

    def spans_machines(self, incumbent: int) -> bool:
        """Whether another machine makes these runs, made them, or measured the attempt `incumbent`."""
        site = self.bench.site
        its = site.ledger.find(
            Evaluation, newest=RECENT, attempt=incumbent, purpose=Purpose.TRIAL, epoch=self.epoch.number
        )
        return bool(site.elsewhere) or any(
            entry.record.runs[0].machine for found in (self.used, self.stored, its) for entry in found
        )

    def where(self) -> Machine:
        """The machine of the latest run, with its noise as it was before this trial."""
        name = self.used[-1].record.runs[0].machine
        if name not in self._machines:
            goal, repeats = self.epoch.protocol.objective, dict[tuple[int, str], list[float]]()
            found = self.bench.site.ledger.find(
                Evaluation, before=self.used[0].seq, newest=RECENT, epoch=self.epoch.number
            )
            for each in reversed([entry.record for entry in found if entry.record.purpose == Purpose.TRIAL]):
                for run in each.runs:
                    if run.machine == name and run.values:
                        repeats.setdefault((each.attempt, run.commit), []).append(run.values[goal.metric])
            scale = noise.Scale(goal.direction, self.epoch.relative)
            window = [each for values in repeats.values() for each in noise.differences(scale, values)]
            self._machines[name] = Machine(name, tuple(window[-noise.WINDOW :]))
        return self._machines[name]

    def check(self) -> None:
        if self.epoch.protocol.checks_cmd:
            self._evaluate(Role.CHECKS)

    def candidate(self) -> float:
        return self._evaluate(Role.CANDIDATE)[Role.CANDIDATE]

    def incumbent(self) -> float:
        return self._evaluate(Role.INCUMBENT)[Role.INCUMBENT]

    def pair(self) -> tuple[float, float]:
        values = self._evaluate(Role.INCUMBENT, Role.CANDIDATE)
        return values[Role.INCUMBENT], values[Role.CANDIDATE]

    def pairs(self, most: int) -> list[tuple[float, float]]:
        """Up to `most` fresh pairs. Two are enough when the metric is exact and they bear that out."""
        exact = not self.bench.site.history.noise(self.epoch, 1)
        found = [self.pair(), self.pair()]
        if not exact or found[0] != found[1]:
            found += [self.pair() for _ in range(most - 2)]
        return found

    def runs(self, role: Role) -> list[Run]:
        return [run for entry in self.used for run in entry.record.runs if run.role == role and not run.error]

    def values(self) -> dict[str, float]:
        runs = self._by_machine()[-1]
        return {
            name: median(run.values[name] for run in runs) for name in self.epoch.protocol.metrics if runs
        }

    def broken_constraint(self, most_runs: int) -> tuple[str, bool] | None:
        """Why the candidate may not be kept, and whether that is certain. Samples more while it is unclear."""
        for constraint in self.epoch.protocol.constraints:
            calibration = [sample[constraint.metric] for sample in self.epoch.samples]
            sigma = stdev(calibration) if len(calibration) > 1 else math.inf
            while True:
                # Each machine's runs stand alone: any may show a breach, and the latest must show none.
                for runs in self._by_machine():
                    values = [run.values[constraint.metric] for run in runs]
                    if (holds := constraint_holds(constraint, values, sigma)) is False:
                        break
                if holds is not None or len(values) >= most_runs:
                    break
                self.candidate()
            if not holds:
                how = "breaks" if holds is False else "is too close, for its noise, to"
                return (
                    f"{constraint.metric} is {number(median(values))}, which {how} {constraint}.",
                    holds is False,
                )
        return None

    def _by_machine(self) -> list[list[Run]]:
        """The candidate's runs, with those of the machine that ran it last at the end."""
        found: dict[str, list[Run]] = {}
        for run in self.runs(Role.CANDIDATE):
            found[run.machine] = [*found.pop(run.machine, ()), run]
        return list(found.values()) or [[]]

    def _evaluate(self, *roles: Role) -> dict[Role, float]:
        # The incumbent has passed before, so its failure says nothing about the candidate: try again.
        for _ in range(INCUMBENT_TRIES):
            self.used.append(self._stored(roles) or self._fresh(roles))
            runs = self.used[-1].record.runs
            if not runs[-1].error:
                return {run.role: run.values.get(self.epoch.protocol.objective.metric, 0.0) for run in runs}
            if runs[-1].role != Role.INCUMBENT:
                break
        raise RunFailed(runs[-1])

    def _stored(self, roles: tuple[Role, ...]) -> Entry[Evaluation] | None:
        if self.stored:
            entry = self.stored.popleft()
            found = {run.role for run in entry.record.runs}
            if found == set(roles) or (entry.record.runs[-1].error and found <= set(roles)):
                return entry
            self.stored.clear()  # the rule now asks for other runs than it did then
        return None

    def _fresh(self, roles: tuple[Role, ...]) -> Entry[Evaluation]:
        ledger = self.bench.site.ledger
        rng = Random(ledger.head()[1])  # unknown to the proposer, and new for every evaluation
        seed, elsewhere = rng.randrange(1 << 31), self.bench.site.elsewhere
        order = [(role, self.commits[role]) for role in rng.sample(roles, len(roles))]
        runs = elsewhere.runs(self.bench, order, seed) if elsewhere else self.bench.runs(order, seed)
        evaluation = Evaluation(self.attempt, self.epoch.number, self.purpose, seed, tuple(runs))
        return ledger.append(evaluation, **self.refs)
