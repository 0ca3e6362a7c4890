"""`next`, `try`, `submit` and `abandon`: the loop, one step at a time."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from ar import files
from ar.api import Experiment
from ar.cli.common import command, emit, experiment_argument, verdict_line
from ar.errors import ArError
from ar.experiment import steps
from ar.experiment.site import Site
from ar.proposers.answers import finite, read_answer
from ar.records import Abandoned, Outcome
from ar.text import tail


@command("next", "next engineering/api --json")
@experiment_argument
@click.option("--research", is_flag=True, help="A turn of a research session, whatever else is pending.")
def next_(exp: str | None, research: bool) -> None:
    """Get a task: a worktree to edit and a brief.

    Asked again, it returns the open task and leaves its files alone.
    """
    experiment = Experiment(exp)
    task = experiment.next(research=research)
    if not task.task_id:
        return emit(task, task.brief)
    fields = task.schema["properties"]
    flags = "--description TEXT" + " --hypothesis TEXT --predict PERCENT" * ("predict" in fields)
    if "description" not in fields:
        flags = "--answer FILE (a JSON object; - is standard input)"
    then = f"autoresearch submit {experiment.name} {flags}"
    if "predict" in fields:
        then += f"\nTo test or profile it first, with what runs need: autoresearch try {experiment.name} [--cmd CMD]"
    return emit(task, f"{task.brief}\nTo hand it in: {then}")


@command("submit", "submit --description 'Cache the parsed query' --predict 15")
@experiment_argument
@click.option("--description", metavar="TEXT", help="What was changed, in one line.")
@click.option("--hypothesis", metavar="TEXT", help="Why that should help.")
@click.option("--predict", metavar="PERCENT", help="The gain you expect.")
@click.option("--category", help="The kind of change.")
@click.option("--bottleneck", metavar="TEXT", help="What limits the metric.")
@click.option("--mutation", metavar="TYPE", help="The type of change, whose size limits then apply.")
@click.option("--technique", metavar="NAME", help="The technique from the library that this tries.")
@click.option("--knob", "knobs", multiple=True, metavar="SPEC", help="A constant to offer to the tuner.")
@click.option("--reflection", metavar="TEXT", help="What the attempt before this one taught you.")
@click.option(
    "--task", metavar="ID", help="Fail unless this is the open task; if it is decided, repeat its verdict."
)
@click.option("--answer", metavar="FILE", help="The same fields as a JSON object; - is standard input.")
def submit(exp: str | None, task: str | None, answer: str | None, **flags: Any) -> None:
    """Measure the task's worktree, and keep or revert it."""
    if not answer and flags["description"] is None:
        raise click.UsageError("Say what you changed with --description, or give --answer.")
    if flags["predict"] is not None and finite(flags["predict"]) is None:
        raise click.BadParameter("write a percentage, such as 15.", param_hint="--predict")
    data = (_read_object(answer) if answer else {}) | {
        key: text for key, text in flags.items() if text not in (None, ())
    }
    experiment = Experiment(exp)
    verdict = experiment.submit(task, read_answer(data, finite(data.get("cost_usd"))))
    said = verdict_line(verdict.attempt, verdict.outcome, verdict.value, verdict.reason)
    if verdict.attempt and verdict.outcome in (Outcome.CRASHED, Outcome.CHECKS_FAILED):
        said += "\n" + tail(experiment.show(verdict.attempt).output)
    emit(verdict, said)


@command("try", "try --cmd 'python -m cProfile -s tottime bench.py'")
@experiment_argument
@click.option("--cmd", metavar="CMD", help="What to run [the checks].")
def try_(exp: str | None, cmd: str | None) -> None:
    """Run the checks, or a command, on the task's edits.

    It runs where a measurement would, with the same packages and files. No attempt is recorded.
    """
    site = Experiment(exp)._site
    run = steps.rehearse(site, cmd)
    output = site.blobs.text(run.output)
    emit({"passed": not run.error, "output": output}, f"{output}\nIt {run.error or 'passed'}.".lstrip())


@command("abandon", "abandon engineering/api")
@experiment_argument
def abandon(exp: str | None) -> None:
    """Give the open task up, keeping a patch of its edits."""
    experiment = Experiment(exp)
    task = experiment.abandon()
    said, patch = abandoned(experiment._site, task) if task else ("No task is open.", None)
    emit({"task_id": task, "abandoned": bool(task), "patch": patch}, said)


def abandoned(site: Site, task: str) -> tuple[str, Path | None]:
    """What to tell the user, and where the task's edits are."""
    given_up = site.ledger.last(Abandoned, task=task)
    if not (given_up and given_up.record.patch):
        return f"Abandoned task {task}.", None
    patch = site.blobs.path(given_up.record.patch)
    return f"Abandoned task {task}. Its edits are kept as a patch for `git apply`: {patch}", patch


def _read_object(source: str) -> dict[str, Any]:
    text = sys.stdin.read(files.MAX_TEXT_BYTES) if source == "-" else files.read_text(Path(source))
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArError(f"The answer is not valid JSON: {error}. The task is still open.") from None
    if not isinstance(data, dict):
        raise ArError(
            'The answer must be a JSON object, such as {"description": "..."}. The task is still open.'
        )
    return data
