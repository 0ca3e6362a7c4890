"""`autoresearch demo`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ar import demo as demos
from ar import resources
from ar.api import Experiment
from ar.cli.common import command, emit, note
from ar.cli.loop import proposer_options
from ar.cli.progress import narrated
from ar.cli.setup import describe
from ar.errors import ArError


@command("demo", "demo --example chess ~/ar-chess")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
@click.option("--example", "name", default="compress", metavar="NAME", help=", ".join(demos.names()) + ".")
@click.option("--no-loop", is_flag=True, help="Only set up, to go on with `next` or `loop`.")
@proposer_options
def demo(folder: Path | None, name: str, no_loop: bool, **given: Any) -> None:
    """Optimise a small real program, with no key or network.

    Some other examples need a model, and naming one makes it the proposer in any example. Each example has its
    own limits, far below those shown here.
    """
    example = demos.find(name)
    options = demos.loop_options(example, given)
    folder = demos.copy(example, folder)
    missing = demos.missing_model(options)

    def say(part: str, **values: object) -> str:
        where = shlex.quote(str(folder))
        values |= {"part": part, "example": example, "folder": where, "ar": resources.spelling()}
        return resources.render("demo.txt.j2", **values).rstrip()

    if example.judged:
        if missing:
            raise ArError(say("no judge", problem=missing))
        note(say("judge", billing=demos.billing(options)))
    experiment = demos.set_up(example, folder, options, note)
    note(f"\n{example.about}\n" + (f"{describe(experiment.outlook())}\n" if example.setup else ""))
    scripted = "" if demos.names_a_model(given) else example.scripted
    if scripted:
        note(scripted)
    if no_loop:
        return emit({**asdict(experiment.status()), "folder": folder}, say("ready", loop=_flags(options)))
    if missing:
        raise ArError(say("no model", problem=missing, loop=_flags(options)))
    with narrated() as listener:
        experiment.loop(on_event=listener, **options)
    status = experiment.status()
    diff = experiment.apply(preview=True).diff if status.kept else ""
    ending = say(
        "result", status=status, diff=diff, scripted=scripted, notebook=_notebook(example, experiment)
    )
    return emit({**asdict(status), "folder": folder, "diff": diff, "scripted": bool(scripted)}, ending)


def _notebook(example: demos.Example, experiment: Experiment) -> list[str]:
    if not example.study:
        return []
    from ar.research.notebook import Notebook

    book = Notebook.read(experiment._site.ledger)
    return list(map(book.line, book.items.values()))


def _flags(options: demos.Options) -> str:
    return shlex.join(
        word
        for name, values in options.items()
        for value in (values if isinstance(values, tuple) else [values])
        for word in ("--" + name.replace("_", "-"), f"{value:g}" if isinstance(value, float) else str(value))
    )
