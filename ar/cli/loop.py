"""`run`, `loop`, `resume` and `stop`."""

import json
from dataclasses import asdict
from typing import Any

import click

from ar import loop as loops
from ar import resources
from ar.api import Experiment
from ar.cli.common import Callback, command, emit, experiment_argument, note
from ar.cli.progress import narrated
from ar.loop.choices import PROPOSERS, interrupted_rest, last_options, options_for
from ar.loop.detach import detach
from ar.records import LoopOptions, Strategy
from ar.report import dashboard
from ar.report.attempts import summary
from ar.store import codec
from ar.strategy.tuner import SAMPLERS

_POSITIVE = click.FloatRange(0, min_open=True)
_OPTIONS = [
    click.option("--proposer", type=click.Choice(PROPOSERS), help="Who makes the changes."),
    click.option(
        "--model-cmd", metavar="CMD", help="A bridge: reads a request on stdin, edits, prints an answer."
    ),
    click.option("--model", metavar="NAME", help="For the claude and api proposers."),
    click.option("--base-url", metavar="URL", help="For the api proposer."),
    click.option(
        "--max-iterations", type=click.IntRange(1), metavar="N", help=f"[{LoopOptions.max_iterations}]"
    ),
    click.option("--max-hours", type=_POSITIVE, metavar="H", help=f"[{LoopOptions.max_hours:g}]"),
    click.option("--max-usd", type=_POSITIVE, metavar="X", help=f"[{LoopOptions.max_usd:g}]"),
    click.option(
        "--patience",
        type=click.IntRange(0),
        metavar="N",
        help=f"Pause after N attempts without a gain; 0 never does [{LoopOptions.patience}].",
    ),
    click.option(
        "--proposer-minutes",
        type=_POSITIVE,
        metavar="M",
        help=f"End a proposer that takes longer [{LoopOptions.proposer_minutes:g}].",
    ),
    click.option(
        "--strategy", type=click.Choice(list(map(str, Strategy))), help="Where attempts start [auto]."
    ),
    click.option("--sampler", type=click.Choice(SAMPLERS), help="The tuner's method."),
    click.option("--workers", type=click.IntRange(1, 64), metavar="N", help="Proposals side by side [1]."),
    click.option("--worker-env", multiple=True, metavar="NAME=a,b", help="A value for each worker's runs."),
    click.option("--cluster", metavar="ADDRESS", help="Run evaluations on this Dask scheduler."),
    click.option("--seed", type=int, help="For the tuner and the strategy."),
]


def proposer_options(function: Callback) -> Callback:
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


def loop_options(function: Callback) -> Callback:
    return experiment_argument(proposer_options(function))


@command("run", "run engineering/api --model-cmd 'python bridge.py'")
@loop_options
def run(exp: str | None, **options: Any) -> None:
    """Make one attempt."""
    with narrated() as listener:
        verdict = Experiment(exp).run(on_event=listener, **options)
    emit(verdict, "")


_every = click.option(
    "--every", metavar="INTERVAL", help="Space attempts out: 10m, 1h, daily, weekly, monthly."
)
detach_option = click.option(
    "--detach", "detached", is_flag=True, help="Run on in the background, and return."
)


@command("loop", "loop engineering/api --max-hours 6 --max-usd 10 --detach")
@loop_options
@_every
@detach_option
@click.option("--options", "settled", hidden=True, help="All options as JSON: how a detached loop gets them.")
def loop(exp: str | None, detached: bool, settled: str | None, **given: Any) -> None:
    """Make attempts until a limit is reached.

    Ctrl-C stops it cleanly, and `resume` goes on from there.
    """
    experiment = Experiment(exp)
    base = codec.build(LoopOptions, json.loads(settled)) if settled else None
    start(experiment, options_for(experiment._site, given, base), detached)


@command("resume", "resume engineering/api --detach")
@loop_options
@_every
@detach_option
@click.option(
    "--if-interrupted", is_flag=True, help="Only after a kill or a reboot, with what is left of the limits."
)
def resume(exp: str | None, detached: bool, if_interrupted: bool, **given: Any) -> None:
    """Sum up what is known, and start the loop as it last ran."""
    experiment = Experiment(exp)
    site, status = experiment._site, experiment.status()
    base = interrupted_rest(site) if if_interrupted else last_options(site)
    if if_interrupted and not base:
        return emit(status, f"{experiment.name} was not interrupted, or has used up its limits.")
    kept = [summary(attempt) for attempt in site.history.attempts(promoted=True, newest=8)]
    lost = [attempt for attempt in experiment.history(last=8) if not attempt.promoted]
    note(
        dashboard.terminal(experiment._site, status)
        + "\n"
        + resources.render("recap.txt.j2", kept=kept[::-1], lost=lost)
    )
    return start(experiment, options_for(site, given, base), detached)


@command("stop", "stop engineering/api")
@experiment_argument
def stop(exp: str | None) -> None:
    """End a running loop. Nothing is lost."""
    experiment = Experiment(exp)
    stopped = experiment.stop()
    said = f"Stopped {experiment.name}." if stopped else f"No loop is running on {experiment.name}."
    emit({**asdict(experiment.status()), "stopped": stopped}, said)


def start(experiment: Experiment, options: LoopOptions, detached: bool) -> None:
    if detached:
        started = detach(experiment._site, options)
        said = f"Started a loop on {started.experiment} (process {started.pid}; log: {started.log})."
        return emit(
            {**asdict(experiment.status()), **asdict(started)}, f"{said}\n{started.limits}\n{started.billing}"
        )
    with narrated() as listener, experiment._telling(listener):
        loops.run(experiment._site, options)
    status = experiment.status()
    return emit(status, "\n" + dashboard.terminal(experiment._site, status))
