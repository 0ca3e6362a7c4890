"""`import`, `remove` and `doctor`."""

import sys
from pathlib import Path

import click

from ar.cli.common import command, emit, note, wants_json
from ar.doctor import examine
from ar.errors import ArError
from ar.experiment import importing, removal
from ar.experiment.finding import every_site, find_site
from ar.store.config import direction as read_direction
from ar.text import count, number


@command("import", "import results.tsv --into ml/nanochat")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--into", required=True, metavar="EXP", help="A new experiment, or one that exists.")
@click.option("--metric", metavar="NAME", help="The column, if that is in doubt.")
@click.option("--direction", type=click.Choice(["lower", "higher"], case_sensitive=False))
def import_(file: Path, into: str, metric: str | None, direction: str | None) -> None:
    """Take in another tool's log.

    Reads karpathy-style TSV, and pi-autoresearch and Autohand JSONL.
    """
    way = read_direction(direction) if direction else None
    if site := next(
        (each for each in every_site(Path(), note) if into in (each.name, each.name.partition("/")[2])), None
    ):
        done = importing.into_existing(site, file, metric, way)
    else:
        done = importing.into_new(Path.cwd(), into, file, metric, way)
    said = [
        f"Imported {count(done.rows, 'row')} into {done.experiment}: {done.kept} kept, {done.crashed} crashed.",
        f"Best {done.metric}: {number(done.best)} ({done.direction} is better).",
        *done.notes,
    ]
    if done.skipped:
        note("\n  ".join([f"Warning: skipped {count(len(done.skipped), 'row')}.", *done.skipped[:10]]))
    emit(done, "\n".join(said))


@command("remove", "remove engineering/api --yes")
@click.argument("exp")
@click.option("--yes", is_flag=True, help="Do not ask.")
def remove(exp: str, yes: bool) -> None:
    """Delete an experiment's ledger, worktrees and refs."""
    site = find_site(Path(), exp)
    question = f"Delete {site.name} and its {count(site.history.last_number(), 'attempt')} for good?"
    if not yes and (wants_json() or not sys.stdin.isatty()):
        raise ArError(f"Nothing was deleted. {question} Add --yes to confirm.")
    if not yes:
        click.confirm(question, abort=True)
    done = removal.remove(site)
    said = [f"Removed {done.experiment}."]
    said += [f"Its config and evaluator are in {done.folder}."] if done.folder else []
    said += [f"Its branch was at {done.branch_tip[:12]}."] if done.branch_tip else []
    emit(done, " ".join(said))


@command("doctor", "doctor --ask-model")
@click.option("--ask-model", is_flag=True, help="Also send each model one tiny request, which is billed.")
def doctor(ask_model: bool) -> None:
    """Check git, Python, model access and each experiment."""
    findings = examine(Path.cwd(), ask_model)
    emit(findings, "\n".join(f"{each.level:<9}{each.subject}: {each.detail}" for each in findings))
    if problems := sum(each.level == "problem" for each in findings):
        raise ArError(f"Found {count(problems, 'problem')}.")
