"""What calibration means for the user: the noise, the smallest gain that can be found, and the pace."""

from dataclasses import dataclass
from pathlib import Path

from ar.experiment import epochs, folder, judge
from ar.experiment.site import Site
from ar.measure import noise
from ar.records import Direction, Rule

MODEL_SECONDS = 60.0
"""A guess at one proposal, for the pace that setup estimates."""
ENGINE_SECONDS = 0.2

_RUNS_PER_ATTEMPT = {Rule.EXACT: 1.4, Rule.GREEDY: 1.2}


@dataclass(frozen=True)
class Outlook:
    experiment: str
    folder: Path
    metric: str
    direction: Direction
    baseline: float
    runs: int
    seconds: float
    cost_usd: float | None
    """Of one run's judge calls; None if unknown."""
    noise_percent: float
    detectable_percent: float
    decision: Rule
    decision_reason: str
    attempts_per_hour: int
    """With the tuner if there are knobs, else with a model that takes a minute."""
    warnings: tuple[str, ...]


def outlook(site: Site, warnings: tuple[str, ...] = ()) -> Outlook:
    config, epoch = folder.in_force(site, folder.recorded(site)), site.history.epoch().record
    scale, window = epochs.scale(epoch), site.history.noise(epoch, noise.WINDOW)
    policy, why = judge.policy_now(site, config, epoch)
    measuring = (_RUNS_PER_ATTEMPT.get(policy.rule, 5.5) + bool(config.checks_cmd)) * epoch.seconds
    return Outlook(
        experiment=site.name,
        folder=site.folder,
        metric=config.metric,
        direction=config.metric_direction,
        baseline=epoch.baseline.value,
        runs=len(epoch.samples),
        seconds=epoch.seconds,
        cost_usd=epoch.cost_usd,
        noise_percent=scale.percent(noise.run_noise(window), epoch.baseline.value),
        detectable_percent=max(
            policy.min_effect, scale.percent(noise.detectable(window), epoch.baseline.value)
        ),
        decision=policy.rule,
        decision_reason=why,
        attempts_per_hour=int(3600 / (measuring + ENGINE_SECONDS + (0 if config.knobs else MODEL_SECONDS))),
        warnings=warnings,
    )
