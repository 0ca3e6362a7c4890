"""`run`, `loop`, `resume` and `stop`."""

from dataclasses import asdict
from typing import Any

import click

from ar.api import Experiment
from ar.cli.common import Callback, command, emit, experiment_argument
from ar.cli.progress import narrated
from ar.cli.status import describe
from ar.loop.choices import PROPOSERS
from ar.records import LoopOptions

_POSITIVE = click.FloatRange(0, min_open=True)
_OPTIONS = [
    click.option("--proposer", type=click.Choice(PROPOSERS), help="Who makes the changes."),
    click.option(
        "--model-cmd", metavar="CMD", help="A bridge: reads a request on stdin, edits, prints an answer."
    ),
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
    click.option("--seed", type=int, help="For the tuner and the strategy."),
]


def _loop_options(function: Callback) -> Callback:
    for option in reversed(_OPTIONS):
        function = option(function)
    return experiment_argument(function)


@command("run", "run engineering/api --model-cmd 'python bridge.py'")
@_loop_options
def run(exp: str | None, **options: Any) -> None:
    """Make one attempt."""
    with narrated() as listener:
        verdict = Experiment(exp).run(on_event=listener, **options)
    emit(verdict, "")


@command("loop", "loop engineering/api --max-hours 6 --max-usd 10")
@_loop_options
def loop(exp: str | None, **options: Any) -> None:
    """Make attempts until a limit is reached.

    Ctrl-C stops it cleanly, and `resume` goes on from there.
    """
    experiment = Experiment(exp)
    with narrated() as listener:
        experiment.loop(on_event=listener, **options)
    _conclude(experiment)


@command("resume", "resume engineering/api")
@_loop_options
def resume(exp: str | None, **options: Any) -> None:
    """Start the loop again, as it last ran."""
    experiment = Experiment(exp)
    with narrated() as listener:
        experiment.resume(on_event=listener, **options)
    _conclude(experiment)


@command("stop", "stop engineering/api")
@experiment_argument
def stop(exp: str | None) -> None:
    """End a running loop. Nothing is lost."""
    experiment = Experiment(exp)
    stopped = experiment.stop()
    said = f"Stopped {experiment.name}." if stopped else f"No loop is running on {experiment.name}."
    emit({**asdict(experiment.status()), "stopped": stopped}, said)


def _conclude(experiment: Experiment) -> None:
    status = experiment.status()
    emit(status, "\n" + describe(status))
