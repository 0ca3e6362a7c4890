"""Simulated nights of attempts whose true effects are known. decisions.py prints the tables.

Code is a *level*: its true gain over the baseline, as a log ratio. Rules see only noisy values of it.
"""

import copy
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from random import Random
from statistics import fmean, median
from typing import Protocol

from ar.measure.intervals import gain_interval
from ar.measure.noise import WINDOW, Scale, differences
from ar.measure.rules import Standing, decide
from ar.records import Direction, Outcome, Policy

CALIBRATION_RUNS = 10
AUDIT_PAIRS = 10


@dataclass(frozen=True)
class Scenario:
    name: str
    jitter: float = 0.0
    """Standard deviation of one run, as a log ratio."""
    spikes: float = 0.0
    """The share of runs that stall for a further 10 to 50%."""
    drift: float = 0.0
    """Standard deviation of the random walk's step, one step a run."""
    integer: bool = False
    """A rounded score that starts at 30, higher being better, in place of a time."""
    shaky: float = 1.0
    """How many times noisier than the incumbent the candidates are."""
    trace: Sequence[float] = ()
    """Logs of real timings, replayed in order from a random start."""

    @property
    def scale(self) -> Scale:
        return Scale(Direction.HIGHER if self.integer else Direction.LOWER, relative=True)

    @cached_property
    def sigma(self) -> float:
        """One run's noise as neighbouring runs show it, spikes aside; 1% stands in where there is none."""
        if self.trace:
            return math.sqrt(fmean((b - a) ** 2 for a, b in pairwise(self.trace)) / 2)
        return math.sqrt(self.jitter**2 + self.drift**2 / 2 + self.integer / 12 / 40**2) or 0.01


class Machine:
    """Evaluates a level under a scenario's noise, and counts every run."""

    def __init__(self, scenario: Scenario, rng: Random) -> None:
        self.scenario, self.rng = scenario, rng
        self.runs, self.load = 0, 0.0
        self.start = rng.randrange(2 * len(scenario.trace) or 1)

    def run(self, level: float, shaky: float = 1.0) -> float:
        scenario, rng = self.scenario, self.rng
        self.runs += 1
        if trace := scenario.trace:
            # Played back and forth: wrapping round would add a jump that no machine made.
            at = (self.start + self.runs) % (2 * len(trace))
            return math.exp(trace[min(at, 2 * len(trace) - 1 - at)] - level)
        if scenario.drift:
            self.load += rng.gauss(0, scenario.drift)
        noise = self.load + rng.gauss(0, scenario.jitter * shaky)
        if rng.random() < scenario.spikes:
            noise += math.log(rng.uniform(1.1, 1.5))
        return round(30 * math.exp(level - noise)) if scenario.integer else 100 * math.exp(noise - level)


@dataclass(frozen=True)
class Contest:
    """A `Trial` between two levels."""

    machine: Machine
    old: float
    new: float

    def incumbent(self) -> float:
        return self.machine.run(self.old)

    def candidate(self) -> float:
        return self.machine.run(self.new, self.machine.scenario.shaky)

    def pair(self) -> tuple[float, float]:
        if self.machine.rng.random() < 0.5:
            return self.incumbent(), self.candidate()
        new = self.candidate()
        return self.incumbent(), new


class Judge(Protocol):
    def keeps(self, contest: Contest) -> bool: ...

    def claim(self, champion: Contest) -> tuple[float, bool]:
        """The gain reported in the morning, as a log ratio, and whether it is put forward as real."""
        ...


class OneRun:
    """Rule A: one run against the best value so far."""

    def __init__(self, machine: Machine) -> None:
        self.scale = machine.scenario.scale
        self.first = self.best = machine.run(0)

    def keeps(self, contest: Contest) -> bool:
        value = contest.candidate()
        kept = self.scale.gain(self.best, value) > 0
        self.best = value if kept else self.best
        return kept

    def claim(self, champion: Contest) -> tuple[float, bool]:
        gain = self.scale.gain(self.first, self.best)
        return gain, gain > 0


class Medians:
    """Rule B: 3 to 9 runs, until the median is twice the larger MAD away from the stored median."""

    def __init__(self, machine: Machine) -> None:
        self.scale = machine.scenario.scale
        self.best, self.mad = self._summary([machine.run(0) for _ in range(3)])
        self.first = self.best

    def _summary(self, values: list[float]) -> tuple[float, float]:
        centre = median(values)
        return centre, median(abs(self.scale.gain(centre, value)) for value in values)

    def keeps(self, contest: Contest) -> bool:
        values = [contest.candidate(), contest.candidate()]
        while len(values) < 9:
            values.append(contest.candidate())
            centre, mad = self._summary(values)
            gain = self.scale.gain(self.best, centre)
            if gain and abs(gain) >= 2 * max(mad, self.mad):
                if gain > 0:
                    self.best, self.mad = centre, mad
                return gain > 0
        return False

    def claim(self, champion: Contest) -> tuple[float, bool]:
        gain = self.scale.gain(self.first, self.best)
        return gain, gain > 0


class Shipped:
    """The package's rules, with the bookkeeping that the engine does around them."""

    def __init__(
        self, machine: Machine, policy: Policy, runs: int = CALIBRATION_RUNS, audit: int = AUDIT_PAIRS
    ) -> None:
        self.policy, self.audit = policy, audit
        scale, values = machine.scenario.scale, [machine.run(0) for _ in range(runs)]
        window = tuple(differences(scale, values))
        self.standing = Standing(scale, median(values), window if any(window) else ())

    def keeps(self, contest: Contest) -> bool:
        before = self.standing
        ruling = decide(contest, before, self.policy)
        kept = ruling.outcome == Outcome.ACCEPTED
        value = ruling.value if kept else ruling.incumbent
        self.standing = replace(
            before,
            value=before.value if value is None else value,
            differences=(before.differences + ruling.differences)[-WINDOW:],
            losses=before.losses + 1 if value is None else 0,
        )
        return kept

    def claim(self, champion: Contest) -> tuple[float, bool]:
        scale = self.standing.scale
        interval = gain_interval(scale, [champion.pair() for _ in range(self.audit)])
        return scale.margin(interval.gain_percent, 1.0), interval.proven


@dataclass
class Tally:
    """Sums over nights. Gains are in points: 100 times the log ratio."""

    tried: Counter[str] = field(default_factory=Counter)
    kept: Counter[str] = field(default_factory=Counter)
    gains: list[float] = field(default_factory=list)
    offered: float = 0.0
    excess: float = 0.0
    claims: int = 0
    runs: int = 0
    attempts: int = 0

    def share(self, kind: str) -> float:
        return 100 * self.kept[kind] / max(self.tried[kind], 1)


def mixed(ideas: Random) -> float:
    """One idea in ten gains 1 to 10%; the rest are half no-ops, half losses of 1 to 10%."""
    kind, size = ideas.random(), math.log1p(ideas.uniform(0.01, 0.10))
    return size if kind < 0.10 else 0.0 if kind < 0.55 else -size


def simulate(
    scenario: Scenario,
    make_judge: Callable[[Machine], Judge],
    seeds: Sequence[int],
    *,
    idea: Callable[[Random], float] = mixed,
    over: Callable[[int, int], bool] = lambda attempts, runs: attempts >= 100,
    probe: bool = False,
) -> Tally:
    """One night a seed. Every rule meets the same ideas; `over` sees the attempts and runs so far."""
    tally = Tally()
    for seed in seeds:
        ideas, machine = Random(f"ideas {seed}"), Machine(scenario, Random(f"noise {seed}"))
        judge, level, attempts = make_judge(machine), 0.0, 0
        while not over(attempts, machine.runs):
            if probe and attempts % 10 == 5:
                _probe(judge, machine, level, tally)
            effect = idea(ideas)
            kept = judge.keeps(Contest(machine, level, level + effect))
            kind = "win" if effect > 0 else "regression" if effect < 0 else "no-op"
            tally.tried[kind] += 1
            tally.kept[kind] += kept
            tally.offered += 100 * max(effect, 0)
            level += effect * kept
            attempts += 1
        claimed, real = judge.claim(Contest(machine, 0.0, level))
        tally.gains.append(100 * level)
        tally.excess += 100 * (claimed - level)
        tally.claims += real
        tally.runs += machine.runs
        tally.attempts += attempts
    return tally


def _probe(judge: Judge, machine: Machine, level: float, tally: Tally) -> None:
    """Would a win of a known size be kept at this point? Asked of copies, so the night goes on as it was."""
    sigma = machine.scenario.sigma
    for size in (1, 2, 3):
        spare = copy.copy(machine)
        spare.rng = Random(tally.tried.total())
        tally.tried[f"{size}σ"] += 1
        tally.kept[f"{size}σ"] += copy.copy(judge).keeps(Contest(spare, level, level + size * sigma))
