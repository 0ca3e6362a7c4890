"""The commands that check, revisit and trim the record."""

from contextlib import suppress

import click

from ar.api import Experiment
from ar.cli.common import (
    command,
    emit,
    experiment_and_numbers,
    experiment_argument,
    note,
    verdict_line,
    wants_json,
)
from ar.errors import ArError
from ar.records import Event, Reconsidered
from ar.report.compare import Side
from ar.store import codec
from ar.text import count, number, one_line, some

_TELLING = (
    "attempt",
    "outcome",
    "verdict",
    "purpose",
    "kind",
    "value",
    "gain_percent",
    "reason",
    "statement",
    "text",
)


@command("verify", "verify engineering/api")
@experiment_argument
def verify(exp: str | None) -> None:
    """Check that the ledger is what was written."""
    result = Experiment(exp).verify()
    lines = [f"{count(result.records, 'record')} intact."]
    if result.unchecked:
        ranges = some([f"{first}-{last}" for first, last in result.unchecked])
        lines.append(
            f"Could not check the signatures of records {ranges}: their key is missing or different."
        )
    emit(result, "\n".join(lines))
    if result.problem:
        raise ArError(f"{result.problem} Trust nothing from there on; restore the ledger from a backup.")


@command("replay", "replay engineering/api 12 --evaluator current")
@click.argument("words", metavar="[EXP] N", nargs=-1)
@click.option(
    "--evaluator", type=click.Choice(["original", "current"]), default="original", show_default=True
)
def replay(words: tuple[str, ...], evaluator: str) -> None:
    """Measure an attempt again, in a temporary worktree."""
    exp, (attempt,) = experiment_and_numbers(words, 1, 1)
    opinion = Experiment(exp).replay(attempt, evaluator)
    for warning in opinion.warnings:
        note(f"Warning: {warning}")
    emit(opinion, _opinion(opinion))


@command("rescore", "rescore engineering/api 12")
@click.argument("words", metavar="[EXP] [N]", nargs=-1)
def rescore(words: tuple[str, ...]) -> None:
    """Apply today's policy to stored runs. Promotes nothing."""
    exp, attempts = experiment_and_numbers(words, 0, 1)
    opinions = Experiment(exp).rescore(*attempts)
    emit(opinions, "\n".join(map(_opinion, opinions)) or "Nothing has been measured yet.")


@command("compare", "compare engineering/api 0 12")
@click.argument("words", metavar="[EXP] A B", nargs=-1)
def compare(words: tuple[str, ...]) -> None:
    """Show two attempts' samples. The baseline is 0."""
    exp, (a, b) = experiment_and_numbers(words, 2, 2)
    both = Experiment(exp).compare(a, b)
    caution = (
        "" if both.comparable else "They were measured by different evaluators: do not compare the values."
    )
    emit(both, f"{_side(both.a)}\n{_side(both.b)}\n{caution}")


@command("pareto", "pareto engineering/api")
@experiment_argument
def pareto(exp: str | None) -> None:
    """List the attempts that none beats on every objective."""
    experiment = Experiment(exp)
    front = experiment.pareto()
    emit(
        front,
        lambda: (
            "\n".join(_side(experiment.compare(n, n).a) for n in front) or "None improves on the baseline."
        ),
    )


@command("pin", "pin engineering/api 12")
@click.argument("words", metavar="[EXP] N", nargs=-1)
@click.option("--unpin", is_flag=True)
def pin(words: tuple[str, ...], unpin: bool) -> None:
    """Keep an attempt from being pruned."""
    exp, (attempt,) = experiment_and_numbers(words, 1, 1)
    emit(Experiment(exp).pin(attempt, not unpin), f"{'Unpinned' if unpin else 'Pinned'} attempt {attempt}.")


@command("prune", "prune engineering/api --max-days 30 --yes")
@experiment_argument
@click.option(
    "--max-mb", type=click.FloatRange(0), metavar="MB", help="Prune, oldest first, down to this size."
)
@click.option("--max-days", type=click.FloatRange(0), metavar="DAYS", help="Prune what is older.")
@click.option("--yes", is_flag=True, help="Really delete. Without it, this is a preview.")
def prune(exp: str | None, max_mb: float | None, max_days: float | None, yes: bool) -> None:
    """Delete the output and code of attempts that lost."""
    done = Experiment(exp).prune(max_mb=max_mb, max_days=max_days, yes=yes)
    what = f"{count(len(done.attempts), 'attempt')} ({some(list(map(str, done.attempts)), 20)}), {done.bytes:,} bytes"
    said = f"Pruned {what}." if yes else f"Would prune {what}. Add --yes to do it."
    emit(done, said if done.attempts else "Nothing to prune.")


@command("trace", "trace engineering/api 12")
@click.argument("words", metavar="[EXP] [N]", nargs=-1)
def trace(words: tuple[str, ...]) -> None:
    """Show the records, and how they refer to each other."""
    exp, attempts = experiment_and_numbers(words, 0, 1)
    found = Experiment(exp).trace(*attempts)
    emit(found, lambda: "\n".join(map(_traced, found)))


@command("events", "events engineering/api --follow")
@experiment_argument
@click.option(
    "--after", type=click.IntRange(0, 10**15), default=0, metavar="SEQ", help="Start after this record."
)
@click.option("--follow", is_flag=True, help="Go on printing new ones until interrupted.")
def events(exp: str | None, after: int, follow: bool) -> None:
    """Print the records as JSON lines."""
    found = Experiment(exp).events(after, follow=follow)
    if wants_json() and not follow:
        return emit(list(found), "")
    with suppress(KeyboardInterrupt):
        for event in found:
            click.echo(codec.dumps(event))
    return None


def _opinion(opinion: Reconsidered) -> str:
    before = f"(was {opinion.original_outcome}, {number(opinion.original_value)})"
    return verdict_line(opinion.attempt, opinion.outcome, opinion.value, f"{before} {opinion.reason}")


def _side(side: Side) -> str:
    checks = {True: " Checks passed.", False: " Checks failed.", None: ""}[side.checks_passed]
    lines = [f"#{side.attempt} {one_line(side.description, 70)}"]
    lines += [f"    {side.outcome}: {one_line(side.reason)}{checks}"] if side.outcome else []
    for name, each in side.metrics.items():
        samples = some(list(map(number, each.samples)), 12)
        lines.append(f"    {name}: median {number(each.median)}, MAD {number(each.mad)}, of {samples}")
    return "\n".join(lines)


def _traced(event: Event) -> str:
    facts = ", ".join(f"{key}={event.data[key]}" for key in _TELLING if event.data.get(key) not in (None, ""))
    links = "".join(f"  {role}→{id_[:8]}" for role, id_ in event.refs.items())
    return f"{event.seq:>5} {event.id[:8]} {event.kind:<13} {one_line(facts, 110)}{links}"
