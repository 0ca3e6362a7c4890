"""`autoresearch prove` and `autoresearch vault`."""

import os
from contextlib import suppress
from pathlib import Path

import click

from ar.cli.common import command, emit, note, wants_json
from ar.research import checkers, vault
from ar.store import codec


@command("prove", "prove z3 equal.smt2")
@click.argument("checker", type=click.Choice(list(checkers.CHECKERS)), metavar="CHECKER")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--timeout", type=float, default=60, show_default=True, metavar="S", help="Seconds to allow.")
def prove(checker: str, file: Path, timeout: float) -> None:
    """Check a claim with python, sympy, z3, cvc5 or lean.

    Exits with 0 only if it is proved, or passed as a Python test, so it can gate attempts in --checks.
    """
    result = checkers.check(checker, file, timeout)
    if wants_json():
        # On one line, to be found in a job's output.
        click.echo(codec.dumps(result))
    else:
        example = f"\nCounterexample: {result.counterexample}" if result.counterexample else ""
        emit(result, f"{result.verdict}: {result.detail}{example}")
    click.get_current_context().exit(0 if result.verdict in ("proved", "passed") else 1)


@command("vault", "vault sealed.csv --eval 'python /srv/score.py' --port 8700")
@click.argument("data", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option(
    "--eval",
    "evaluator",
    required=True,
    metavar="CMD",
    help="Prints the metric. Runs among the submitted files, with AR_SEALED naming DATA.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On 127.0.0.1. By default, a free one."
)
def serve_vault(data: Path, evaluator: str, port: int) -> None:
    """Hold sealed data, and evaluate on it once.

    The token comes from AR_VAULT_TOKEN. The file DATA.spent records the use.
    """
    state = data.parent / f"{data.name}.spent"

    def announce(url: str) -> None:
        if state.exists():
            note(f"{state} records that this data was already used, so every request will be refused.")
        click.echo(codec.dumps({"url": url}) if wants_json() else f"The vault listens at {url}")

    with suppress(KeyboardInterrupt):
        vault.serve(
            data, evaluator, state, os.environ.get(vault.TOKEN_VARIABLE, ""), port=port, announce=announce
        )
