"""`autoresearch evaluator`: list the built-ins, start a new one, or try one out."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ar import api, files, resources
from ar.cli.common import command, emit, experiment_argument, note
from ar.cli.setup import describe, measuring_options, missing
from ar.errors import ArError
from ar.experiment import builtins, folder
from ar.experiment import setup as setting_up
from ar.experiment.request import Request, request_for
from ar.models import judges
from ar.report.outlook import outlook
from ar.store import codec
from ar.text import number


@click.group("evaluator")
def evaluator() -> None:
    """List, write and check evaluators."""


@command("list", "evaluator list", evaluator)
def list_() -> None:
    """List the built-in evaluators."""
    found = builtins.available()
    emit(
        found,
        "\n".join(f"{each.name:<19}{each.metric}, {each.direction}. {each.description}" for each in found),
    )


@command("new", "evaluator new bench.py --metric time_ms", evaluator)
@click.argument("file", default=builtins.SCRIPT, type=click.Path(path_type=Path))
@click.option("--metric", default="time_ms", show_default=True)
def new(file: Path, metric: str) -> None:
    """Write a commented starting point."""
    if file.exists():
        raise ArError(f"{file} exists already. Name another file.")
    if not metric.isidentifier():
        raise click.BadParameter("use letters, digits and underscores.", param_hint="--metric")
    files.write_atomic(file, resources.render("evaluator.py.j2", metric=metric).encode(), 0o755)
    then = f"autoresearch evaluator check --target FILE --eval 'python3 {file}' --metric {metric}"
    emit({"file": file, "metric": metric}, f"Wrote {file}. Make it call your code, then:\n  {then}")


@command("check", "evaluator check --target app.py --eval 'python bench.py' --metric time_ms", evaluator)
@experiment_argument
@measuring_options
def check(exp: str | None, path: str, **given: Any) -> None:
    """Try an evaluator as setup would, and keep nothing.

    Shows what was parsed, the noise, the cost, and whether an emptied or broken target would win. Without
    flags it checks an experiment's evaluator on your checkout as it is now.
    """
    where = Path(path).expanduser().absolute()
    if exp or not any(given.values()):
        site = api.Experiment(exp, where)._site
        if not folder.read(site).evaluate_cmd:
            raise ArError(f"{site.name} has no evaluator. To try one, give --target, --eval and --metric.")
        domain, name = site.name.split("/")
        where, request = (
            site.project,
            Request(domain, name, folder.read(site), user_scope=site.created.user_scope),
        )
    elif absent := missing(given):
        raise click.UsageError(f"Missing {absent}.")
    else:
        request = request_for("evaluator", "check", where, **given)
    with setting_up.rehearsal(where, request, note) as (site, warnings):
        found, printed = outlook(site, tuple(warnings)), site.history.epoch().record.printed
    parsed = ", ".join(f"{name} = {number(value)}" for name, value in printed.items())
    verdict = "" if warnings else "\nNeither an emptied nor a broken target would win."
    emit({**asdict(found), "parsed": printed}, f"  {'Parsed':<15}{parsed}\n{describe(found)}{verdict}")


@click.command("judge", hidden=True)
@click.argument("settings")
def judge(settings: str) -> None:
    """What AR_JUDGE_CMD runs."""
    click.echo(codec.dumps(judges.serve(settings, sys.stdin.read())))
