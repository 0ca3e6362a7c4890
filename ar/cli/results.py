"""`history`, `show`, `apply` and `audit`."""

import click

from ar import resources
from ar.api import Experiment
from ar.cli.common import command, emit, experiment_and_numbers, experiment_argument, note, verdict_line
from ar.text import some


@command("history", "history engineering/api --last 20")
@experiment_argument
@click.option("--last", type=click.IntRange(1), metavar="N", help="Only the latest N.")
def history(exp: str | None, last: int | None) -> None:
    """List the attempts."""
    attempts = Experiment(exp).history(last)
    lines = (verdict_line(each.attempt, each.outcome, each.value, each.description) for each in attempts)
    emit(attempts, lambda: "\n".join(lines) or "No attempts yet.")


@command("show", "show engineering/api 12")
@click.argument("words", metavar="[EXP] N", nargs=-1)
def show(words: tuple[str, ...]) -> None:
    """Show one attempt's reasoning, patch, samples and output."""
    exp, (attempt,) = experiment_and_numbers(words, 1, 1)
    detail = Experiment(exp).show(attempt)
    emit(detail, lambda: resources.render("attempt.txt.j2", it=detail))


@command("apply", "apply engineering/api --preview")
@experiment_argument
@click.option("--preview", is_flag=True, help="Show the diff and write nothing.")
@click.option("--minimal", is_flag=True, help="Leave out the changes that `ablate` found to do nothing.")
@click.option("--branch", metavar="NAME", help="Make a clean branch on your HEAD instead.")
def apply(exp: str | None, preview: bool, minimal: bool, branch: str | None) -> None:
    """Take the champion's changes into your files.

    They are merged with your own edits. The index is left alone, and on a conflict nothing is written.
    """
    applied = Experiment(exp).apply(preview=preview, minimal=minimal, branch=branch)
    for warning in applied.warnings:
        note(f"Warning: {warning}")
    said = (
        applied.diff
        if preview
        else f"Changed {some(applied.files)}. Review it with `git status` and `git diff`."
    )
    if branch and not preview:
        said = f"Made the branch {branch}, which changes {some(applied.files)}."
    said += f"\n{applied.audit.summary}" if applied.audit and applied.audit.proven else ""
    emit(applied, said if applied.files else "Nothing to apply: your files hold all that was kept.")


@command("audit", "audit engineering/api")
@experiment_argument
def audit(exp: str | None) -> None:
    """Prove the champion's gain with fresh runs.

    A repeat adds to the earlier runs and demands more, so it cannot be used to fish for a good result.
    """
    proof = Experiment(exp).audit()
    emit(
        proof,
        proof.summary + (f"\nHoldout: {proof.holdout}. {proof.holdout_reason}" if proof.holdout else ""),
    )
