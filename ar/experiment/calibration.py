"""Running the same code again and again to learn its value and its noise, and recording that as an epoch."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from ar.errors import ArError
from ar.experiment.bench import Bench
from ar.git import trees
from ar.measure import metrics, noise
from ar.measure.environment import fingerprint
from ar.records import (
    Epoch,
    Evaluation,
    Noise,
    Purpose,
    Role,
    Run,
    Version,
)
from ar.store.config import Config
from ar.text import tail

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
            remedy += " If the checks need a build, they must make it themselves." * checks
        output = tail(bench.site.blobs.text(run.output))
        super().__init__(f"On the unchanged code, the {what} {run.error}. {remedy}\n{output}".rstrip())


def first_run(bench: Bench, commit: str) -> Run:
    checked = bench.check(commit)
    return _passed(bench, checked if checked and checked.error else bench.measure(Role.INCUMBENT, commit, 0))


def knowing(bench: Bench, baseline: Run) -> Bench:
    """A bench whose runs are held to the baseline's units, and told what it printed."""
    printed = metrics.all_values(bench.site.blobs.text(baseline.output))
    return replace(bench, units=baseline.units, baseline=dict(list(printed.items())[-50:]) | baseline.values)


def calibrate(bench: Bench, first: Run, most: int) -> list[Run]:
    fewest = 2 if first.seconds > CALIBRATION_SECONDS else min(3, most)
    wanted = max(fewest, min(most, int(CALIBRATION_SECONDS / first.seconds)))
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
    start: int,
    runs: Sequence[Run],
    baseline: Version | None = None,
    *,
    blind_checks: bool = False,
) -> Epoch:
    """Open an epoch at attempt `start`, which `runs` measured."""
    goal, ledger = bench.protocol.objective, bench.site.ledger
    number = bench.site.history.next_epoch()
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
        blind_checks=blind_checks,
        judged=runs[0].judge_calls > 0,
        relative=units.relative,
        units=runs[0].units,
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


def _passed(bench: Bench, run: Run) -> Run:
    if run.error:
        raise Unmeasurable(bench, run)
    return run
