"""Calibrating an evaluator, and opening a new epoch whenever it has changed."""

import os
from collections.abc import Sequence
from dataclasses import replace
from statistics import median, stdev

from ar import files
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.bench import Bench
from ar.experiment.site import Site
from ar.git import trees
from ar.measure import jobs, metrics, noise, rules
from ar.measure.environment import fingerprint, joined_path
from ar.records import (
    Constraint,
    Decision,
    Epoch,
    Evaluation,
    Noise,
    Protocol,
    Purpose,
    Role,
    Run,
    Staged,
    Version,
)
from ar.store.config import Config
from ar.store.history import version
from ar.text import tail

CALIBRATION_RUNS = 10
JUDGED_RUNS = 5
CALIBRATION_USD = 0.5
CALIBRATION_SECONDS = 120
"""A costly evaluator gets fewer runs, but never so few that its noise stays unknown."""


class Unmeasurable(ArError):
    """Code that has to be measured fails the evaluator or the checks."""

    def __init__(self, bench: Bench, run: Run) -> None:
        self.run = run
        checks = run.role == Role.CHECKS
        what = (
            f"checks `{bench.protocol.checks_cmd}`"
            if checks
            else f"evaluator `{bench.protocol.evaluate_cmd}`"
        )
        if run.timed_out:
            remedy = "Raise the time budget (--time-budget, or time_budget_minutes in config.cfg)."
        elif run.error.startswith("printed"):
            remedy = "Make it print the metric once, or correct the metric's name."
        else:
            remedy = (
                "It must pass before anything is changed. It runs in a worktree, not in your checkout: if it "
                "needs files that git does not track, name them with --copy or --link, or make them with --prepare."
            )
        output = tail(bench.site.blobs.text(run.output))
        super().__init__(f"On the unchanged code, the {what} {run.error}. {remedy}\n{output}".rstrip())


def scale(epoch: Epoch) -> noise.Scale:
    return noise.Scale(epoch.protocol.objective.direction, epoch.relative)


def bench_for(site: Site, config: Config, epoch: Epoch, slot: str) -> Bench:
    return Bench(
        site,
        epoch.protocol,
        epoch.search_path,
        config.timeout,
        slot,
        epoch.unit,
        epoch.printed,
        folder.hidden(site, config),
    )


def first_run(bench: Bench, commit: str) -> Run:
    checked = bench.check(commit)
    return _passed(bench, checked if checked and checked.error else bench.measure(Role.INCUMBENT, commit, 0))


def knowing(bench: Bench, baseline: Run) -> Bench:
    """A bench whose runs are held to the baseline's unit, and told what it printed."""
    printed = metrics.all_values(bench.site.blobs.text(baseline.output))
    return replace(bench, unit=baseline.unit, baseline=dict(list(printed.items())[-50:]) | baseline.values)


def calibrate(bench: Bench, first: Run) -> list[Run]:
    fewest = 2 if first.seconds > CALIBRATION_SECONDS else 3
    wanted = max(fewest, min(CALIBRATION_RUNS, int(CALIBRATION_SECONDS / first.seconds)))
    if first.cost_usd != 0:
        wanted = max(fewest, min(wanted, JUDGED_RUNS, int(CALIBRATION_USD / (first.cost_usd or 1e-9))))
    bench = knowing(bench, first)
    return [
        first,
        *(_passed(bench, bench.measure(Role.INCUMBENT, first.commit, n)) for n in range(1, wanted)),
    ]


def typical(runs: Sequence[Run], metric: str) -> float:
    return median(run.values[metric] for run in runs)


def record(
    bench: Bench,
    config: Config,
    number: int,
    start: int,
    runs: Sequence[Run],
    baseline: Version | None = None,
) -> Epoch:
    """Open an epoch at attempt `start`, which `runs` measured."""
    goal, ledger = bench.protocol.objective, bench.site.ledger
    values = [run.values[goal.metric] for run in runs]
    units = noise.scale_for(goal.direction, values)
    champion = Version(start, runs[0].commit, median(values))
    epoch = Epoch(
        number=number,
        protocol=bench.protocol,
        baseline=baseline or champion,
        start=champion,
        start_tree=trees.tree_of(bench.site.repo, champion.commit),
        samples=tuple(run.values for run in runs),
        seconds=median(run.seconds for run in runs),
        cost_usd=runs[0].cost_usd,
        printed=dict(knowing(bench, runs[0]).baseline or {}),
        relative=units.relative,
        unit=runs[0].unit,
        environment=fingerprint(config.record_env),
        search_path=bench.search_path,
    )
    with ledger.transaction():
        opened = ledger.append(epoch)
        for seed, run in enumerate(runs):
            ledger.append(Evaluation(start, number, Purpose.CALIBRATION, seed, (run,)), epoch=opened.id)
        if any(differences := noise.differences(units, values)):
            ledger.append(Noise(number, tuple(differences)), epoch=opened.id)
    return epoch


def current(site: Site) -> tuple[Config, Epoch]:
    """The config, and the epoch that matches it and the evaluator as they are now."""
    with files.locked(site.lock("epoch")):
        while True:
            config, epoch = folder.read(site), site.history.epoch().record
            protocol = folder.freeze(site, config, epoch.protocol)
            if protocol != epoch.protocol:
                epoch = _reopen(site, config, epoch, protocol)
            stage, staged = folder.stage(site), site.history.staged()
            if not (stage and stage.reached and _champion_meets(site, epoch, stage.reached)):
                return config, epoch
            site.ledger.append(
                Staged(staged.index + 1, f"Stage {stage.name} reached {stage.reached}.", staged.skipped)
            )


def _champion_meets(site: Site, epoch: Epoch, goal: Constraint) -> bool:
    """Clearly, since the goal becomes a constraint that later candidates must clearly meet."""
    champion, calibration = site.history.champion(epoch), [sample[goal.metric] for sample in epoch.samples]
    runs = [] if champion == epoch.start else site.history.runs(champion.attempt, Role.CANDIDATE)
    values = [run.values[goal.metric] for run in runs if run.values] or calibration
    return bool(rules.constraint_holds(goal, values, stdev(calibration)))


def _reopen(site: Site, config: Config, old: Epoch, protocol: Protocol) -> Epoch:
    """Go on from the latest champion that the new evaluator accepts, unless the original code beats it."""
    bench = Bench(
        site,
        protocol,
        joined_path(old.search_path, os.environ.get("PATH", "")),
        config.timeout,
        "epoch",
        hidden=folder.hidden(site, config),
    )
    metric, original = protocol.objective.metric, site.created.baseline
    champion = site.history.champion(old)
    earlier = [version(entry.record) for entry in site.ledger.find(Decision, promoted=True, newest=5)]
    starts = [
        *dict.fromkeys((each.attempt, each.commit) for each in (champion, *earlier) if each.attempt),
        (0, original),
    ]
    files.remove(site.cache / "copies")
    try:
        with jobs.turn(alone=True):
            calibrated: list[tuple[int, list[Run]]] = []
            failures = []
            for attempt, commit in starts:
                if not calibrated or attempt == 0:
                    try:
                        calibrated.append((attempt, calibrate(bench, first_run(bench, commit))))
                    except Unmeasurable as failure:
                        failures.append(failure)
    finally:
        bench.remove()
    if not calibrated:
        raise ArError(
            f"The evaluator of {site.name} was edited, and no longer works. Worktrees lack files that are newer "
            f"than the experiment: list those under `copy:` in config.cfg. {failures[-1]}"
        )
    if not all(each.allows(typical(calibrated[-1][1], each.metric)) for each in protocol.constraints):
        del calibrated[1:]  # code that is out of bounds is no yardstick, however well it scores
    (start, runs), (first, first_runs) = calibrated[0], calibrated[-1]
    baseline = Version(first, first_runs[0].commit, typical(first_runs, metric))
    gain = noise.Scale(protocol.objective.direction, relative=False).gain
    if all(gain(before.values[metric], now.values[metric]) < 0 for before in first_runs for now in runs):
        start, runs = first, first_runs
    return record(bench, config, old.number + 1, start, runs, baseline)


def _passed(bench: Bench, run: Run) -> Run:
    if run.error:
        raise Unmeasurable(bench, run)
    return run
