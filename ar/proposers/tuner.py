"""The tuner as proposer: it needs no model, and changes nothing but the values of the knobs."""

import os
from dataclasses import dataclass
from random import Random

from ar.errors import ArError
from ar.measure import noise
from ar.proposers import NothingLeft
from ar.records import Answer
from ar.strategy import knob_files, knobs, tuner
from ar.strategy.frontier import Situation, Task

MEMORY = 1000
"""How many of the latest attempts the tuner is shown."""


@dataclass(frozen=True)
class Tuner:
    seed: int
    sampler: str = "default"

    @property
    def billing(self) -> str:
        return "The tuner calls no model, so nobody is billed for proposals."

    def propose(self, task: Task, now: Situation, max_usd: float | None) -> Answer:
        if not now.config.knobs:
            raise ArError(
                "The tuner needs knobs. Add a line such as `knobs: SIZE=1..64; MODE=a,b` to config.cfg."
            )
        settings = knob_files.locate(now.repo, task.parent.commit, now.targets, now.config.knobs)
        current = {setting.knob.name: setting.value for setting in settings}
        history, loss, sigma = _observations(now, current, task.parent.attempt)
        point = tuner.suggest(
            [setting.knob for setting in settings],
            tuner.Observation(current, loss),
            history,
            Random(f"{self.seed}/{now.history.last_number()}"),
            noise=sigma,
            sampler=self.sampler,
        )
        if point is None:
            raise NothingLeft("Every setting of the knobs has been tried.")
        changed = [setting for setting in settings if point[setting.knob.name] != setting.value]
        for setting in changed:
            path = task.workdir / os.path.relpath("/" + setting.path, "/" + now.subdir)
            text = knobs.write_knob(os.fsdecode(path.read_bytes()), setting.knob, point[setting.knob.name])
            path.write_bytes(os.fsencode(text))
        moves = [f"{each.knob.name} {each.value} → {point[each.knob.name]}" for each in changed]
        return Answer(", ".join(moves), category="parameters", cost_usd=0.0, knobs=point)


def _observations(
    now: Situation, current: tuner.Point, parent: int
) -> tuple[list[tuner.Observation], float, float]:
    """The settings tried on the code as it now is, the loss of the current one, and the noise of a loss."""
    attempts = []
    start = now.epoch.start
    start_attempt, start_commit, start_value = start.attempt, start.commit, start.value
    for attempt in now.history.attempts(epoch=now.epoch.number, newest=MEMORY):
        decision = attempt.decision
        if attempt.candidate.answer.knobs.keys() == current.keys():
            attempts.append(attempt)
        elif decision.promoted and decision.value is not None:
            start_attempt, start_commit, start_value = decision.attempt, decision.commit, decision.value
            break  # other code, or other knobs: what came before says little about now
    scale = noise.Scale(now.epoch.protocol.objective.direction, now.epoch.relative)
    window = now.history.noise(now.epoch, noise.WINDOW)
    losses = {start_attempt: 0.0 if window else -scale.sign * start_value}
    first = knob_files.locate(now.repo, start_commit, now.targets, now.config.knobs) if attempts else []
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
        history.append(tuner.Observation(attempt.candidate.answer.knobs, loss))
    fallback = 0.0 if window else -scale.sign * now.champion.value
    return history, losses.get(parent, fallback), noise.run_noise(window)
