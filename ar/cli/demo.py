"""`autoresearch demo`."""

import shlex
from dataclasses import asdict
from pathlib import Path

import click

from ar import demo as demos
from ar import resources
from ar.cli.common import command, emit, note
from ar.cli.progress import narrated
from ar.cli.setup import describe


@command("demo", "demo ~/ar-demo")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(path_type=Path))
def demo(folder: Path | None) -> None:
    """Optimise a small real program, with no key or network."""
    made = demos.prepare("compress", folder, note)
    note(f"\n{made.about}\n{describe(made.experiment.outlook())}\n")
    with narrated() as listener:
        made.experiment.loop(on_event=listener, **made.loop)
    status, diff = made.experiment.status(), made.experiment.apply(preview=True).diff
    ending = resources.render(
        "demo.txt.j2", status=status, diff=diff, folder=shlex.quote(str(made.folder)), ar=resources.spelling()
    )
    emit({**asdict(status), "folder": made.folder, "diff": diff}, ending)
