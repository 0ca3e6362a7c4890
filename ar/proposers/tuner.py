"""The tuner as proposer: it needs no model, and changes nothing but the values of the knobs."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from random import Random
from threading import Lock

from ar.errors import ArError
from ar.measure import noise
from ar.proposers import NothingLeft, Proposer
from ar.records import Answer, Leased
from ar.strategy import knob_files, knobs, tuner
from ar.strategy.brief import compile_brief
from ar.strategy.frontier import Situation, Task

MEMORY = 1000
"""How many of the latest attempts the tuner is shown."""


@dataclass(frozen=True)
class Taken:
    """The settings handed out lately, shared by a loop's workers so that no two try the same."""

    points: deque[tuple[int, tuner.Point]] = field(default_factory=lambda: deque(maxlen=256))
    """Each after its epoch's number."""
    lock: Lock = field(default_factory=Lock)


@dataclass(frozen=True)
class Tuner:
    look: Callable[[], Situation]
    taken: Taken
    seed: int
    sampler: str = "default"

    @property
    def billing(self) -> str:
        return "The tuner calls no model, so nobody is billed for proposals."

    def reads(self, now: Situation) -> bool:
        return False

    def propose(self, task: Task, max_usd: float | None) -> Answer:
        if task.brief:
            raise NothingLeft("What is left needs a model, and the tuner is none.")
        now = self.look()
        settings = active_knobs(now, task.parent.commit)
        if not settings:
            raise ArError(
                "The tuner needs knobs. Add a line such as `knobs: SIZE=1..64; MODE=a,b` to config.cfg."
            )
        current = {setting.knob.name: setting.value for setting in settings}
        with self.taken.lock:
            history, loss, sigma = _observations(now, settings, task.parent.attempt)
            # Until its result is in, a setting that another worker is trying counts as no better than this one.
            tried = [each.point for each in history]
            pending = [
                point
                for epoch, point in self.taken.points
                if epoch == now.epoch.number and point not in tried
            ]
            point = tuner.suggest(
                [setting.knob for setting in settings],
                tuner.Observation(current, loss),
                history
                + [tuner.Observation(each, loss) for each in pending if each.keys() == current.keys()],
                Random(f"{self.seed}/{now.history.last_number()}/{len(pending)}"),
                noise=sigma,
                sampler=self.sampler,
            )
            self.taken.points.append((now.epoch.number, point or current))
        if point is None:
            raise NothingLeft("Every setting of the knobs has been tried.")
        changed = [setting for setting in settings if point[setting.knob.name] != setting.value]
        for setting in changed:
            path = task.workdir / os.path.relpath("/" + setting.path, "/" + now.subdir)
            text = knobs.write_knob(
                os.fsdecode(path.read_bytes()), setting.knob, point[setting.knob.name], setting.path
            )
            path.write_bytes(os.fsencode(text))
        moves = [f"{each.knob.name} {each.value} → {point[each.knob.name]}" for each in changed]
        return Answer(", ".join(moves), category="parameters", cost_usd=0.0, settings=point)


@dataclass(frozen=True)
class Paired:
    """A model changes the structure. Each time it wins, the tuner works on the knobs until it stops finding gains."""

    model: Proposer
    tuner: Tuner

    @property
    def billing(self) -> str:
        return f"{self.model.billing} The tuner's attempts call no model."

    def reads(self, now: Situation) -> bool:
        knobs_ = len(active_knobs(now, now.champion.commit))
        since = list(
            takewhile(lambda each: not each.decision.promoted, now.history.attempts(newest=3 * knobs_ + 3))
        )
        return (
            not knobs_
            or len(since) > 3 * knobs_ + 2
            or any(not each.candidate.answer.settings for each in since)
        )

    def propose(self, task: Task, max_usd: float | None) -> Answer:
        if task.brief:
            self.tuner.taken.points.clear()  # on other code, they are new again
            return self.model.propose(task, max_usd)
        try:
            return self.tuner.propose(task, max_usd)
        except NothingLeft:
            now = self.tuner.look()
            brief = compile_brief(now, Leased("", task.kind, now.epoch.number, task.parent), task.workdir)
            return self.model.propose(replace(task, brief=brief), max_usd)


def active_knobs(now: Situation, commit: str) -> list[knob_files.Setting]:
    """The user's, and those that kept changes declared, as far as the code still sets them."""
    declared = [
        spec
        for each in now.history.attempts(promoted=True, newest=100)
        for spec in each.candidate.answer.knobs
    ]
    if not declared:
        with suppress(ArError) if now.champion.attempt else nullcontext():
            return (
                knob_files.locate(now.repo, commit, now.targets, now.config.knobs) if now.config.knobs else []
            )
    found: dict[str, knob_files.Setting] = {}
    for spec in dict.fromkeys((*now.config.knobs, *declared)):
        with suppress(ArError):
            (setting,) = knob_files.locate(now.repo, commit, now.targets, [spec])
            found.setdefault(setting.knob.name, setting)
    return list(found.values())


def _observations(
    now: Situation, settings: list[knob_files.Setting], parent: int
) -> tuple[list[tuner.Observation], float, float]:
    """The settings tried on the code as it now is, the loss of the current one, and the noise of a loss."""
    attempts, current = [], {setting.knob.name: setting.value for setting in settings}
    start = now.epoch.start
    start_attempt, start_commit, start_value = start.attempt, start.commit, start.value
    for attempt in now.history.attempts(epoch=now.epoch.number, newest=MEMORY):
        decision = attempt.decision
        if attempt.candidate.answer.settings.keys() == current.keys():
            attempts.append(attempt)
        elif decision.promoted and decision.value is not None:
            start_attempt, start_commit, start_value = decision.attempt, decision.commit, decision.value
            break  # other code, or other knobs: what came before says little about now
    scale = noise.Scale(now.epoch.protocol.objective.direction, now.epoch.relative)
    window = now.history.noise(now.epoch, noise.WINDOW)
    losses = {start_attempt: 0.0 if window else -scale.sign * start_value}
    first = (
        knob_files.locate(now.repo, start_commit, now.targets, [each.knob.spec for each in settings])
        if attempts
        else []
    )
    point = {setting.knob.name: setting.value for setting in first} or current
    history = [tuner.Observation(point, losses[start_attempt])]
    for attempt in reversed(attempts):
        decision, loss = attempt.decision, None
        allowed = all(
            each.allows(decision.values[each.metric]) for each in now.config.require if decision.values
        )
        if decision.value is not None and decision.gain is not None and allowed:
            # Noisy values drift, so they are chained from paired gains instead of being compared directly.
            loss = (
                losses.get(decision.against.attempt, 0.0) - decision.gain
                if window
                else -scale.sign * decision.value
            )
            losses[decision.attempt] = loss
        history.append(tuner.Observation(attempt.candidate.answer.settings, loss))
    fallback = 0.0 if window else -scale.sign * now.champion.value
    return history, losses.get(parent, fallback), noise.run_noise(window)
