"""`study`, `research-step`, `tools`, `seal` and `promote`."""

import json
import sys
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from ar.api import Experiment
from ar.cli.common import command, emit, experiment_argument
from ar.cli.loop import loop_options
from ar.cli.progress import narrated
from ar.experiment.finding import find_site
from ar.research import checkers, frontier, require_extra, sealing, studies
from ar.research import workbench as bench
from ar.research.notebook import Notebook
from ar.store import codec
from ar.store.config import Config


@command("study", "study sorting --question 'How many comparisons does quicksort make?'")
@click.argument("name")
@click.option("--question", required=True, metavar="TEXT")
@click.option("--scope", default="", metavar="TEXT", help="Assumptions and limits.")
@click.option("--published-before", type=click.DateTime(["%Y-%m-%d"]), help="A cut-off for the literature.")
@click.option("--copy", multiple=True, metavar="PATH", help="Untracked data that runs get a copy of.")
@click.option(
    "--sandbox", default="", metavar="bwrap|CMD", help="Confine the checks and runs that a model writes."
)
@click.option(
    "--path", default=".", type=click.Path(path_type=Path), help="Becomes a repository if it is in none."
)
def study(
    name: str,
    question: str,
    scope: str,
    published_before: Any,
    copy: tuple[str, ...],
    sandbox: str,
    path: Path,
) -> None:
    """Start a study: a question and no metric."""
    cutoff = published_before.date().isoformat() if published_before else ""
    site = studies.create(
        path.absolute(), name, question, scope, Config(copy=copy, sandbox=sandbox, published_before=cutoff)
    )
    emit(
        {"experiment": site.name, "folder": site.folder},
        f"Set up {site.name}. Next: autoresearch loop {site.name}",
    )


@command("research-step", "research-step research/sorting --model-cmd 'python bridge.py'")
@loop_options
def research_step(exp: str | None, **options: Any) -> None:
    """Run one research session, on a study or an experiment."""
    require_extra()
    experiment = Experiment(exp)
    with narrated() as listener:
        result = experiment.research_step(on_event=listener, **options)
    book = Notebook.read(experiment._site.ledger)
    waiting = list(map(str, frontier.pending(book)))
    said = [
        *map(book.line, book.items.values()),
        f"Frontier: {'; '.join(waiting) or 'empty'}.",
        result.stop_reason,
    ]
    emit({**asdict(result), "frontier": waiting}, "\n".join(said))


@command("tools", "tools")
def tools() -> None:
    """List the checkers and tools, and which are installed."""
    found = {name: each.installed() for name, each in checkers.CHECKERS.items()}
    ready = all(map(find_spec, ("numpy", "scipy", "sympy")))
    found |= dict.fromkeys(bench.TOOLS, "workbench" if ready else None)
    lines = [f"{name:<14}{version or 'not installed'}" for name, version in found.items()]
    advice = [] if ready else ["In ar's folder, `pip install '.[research]'` installs all but Lean."]
    emit(found, "\n".join(lines + advice))


@command("seal", "seal research/sorting --data ../later.csv --eval 'python score.py' --about 'Next week'")
@experiment_argument
@click.option(
    "--about", required=True, metavar="TEXT", help="What the model is told: the files to supply, the metrics."
)
@click.option("--data", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--eval", "evaluate", default="", metavar="CMD", help="Reads $AR_SEALED and prints metrics.")
@click.option("--url", default="", help="Of a vault that holds the data, in place of --data and --eval.")
def seal(exp: str | None, about: str, data: Path | None, evaluate: str, url: str) -> None:
    """Seal data for one prospective test."""
    if bool(url) == bool(data) or bool(data) != bool(evaluate):
        raise click.UsageError("Give --data with --eval, or else --url.")
    sealed = sealing.seal(find_site(Path(), exp), about, data, evaluate, url)
    emit({"handle": sealed.handle}, f"Sealed as {sealed.handle}.")


@command("promote", "promote research/sorting N4 --into merging --question 'And merge sort?'")
@click.argument("exp")
@click.argument("finding")
@click.option(
    "--into", required=True, metavar="NAME", help="An experiment or study; a new study with --question."
)
@click.option("--question", metavar="TEXT")
def promote(exp: str, finding: str, into: str, question: str | None) -> None:
    """Make a finding and its instruments the basis of other work."""
    source = find_site(Path(), exp)
    studies.finding(source, finding)
    heir = (
        studies.create(source.project, into, question, "", Config()) if question else find_site(Path(), into)
    )
    basis = studies.promote(source, finding, heir)
    emit({"experiment": heir.name, "basis": basis}, f"{heir.name} inherits it as {basis}.")


@click.command(hidden=True)
def workbench() -> None:
    """One call of a tool, read from stdin."""
    click.echo(codec.dumps(bench.call(*json.load(sys.stdin))))
