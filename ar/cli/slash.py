"""What the slash commands call. Their arguments arrive on stdin as typed, so no shell ever reads them."""

import re
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path

import click

from ar import cancel, cli, resources
from ar.api import Experiment
from ar.cli.common import note
from ar.cli.setup import setup
from ar.experiment.survey import survey
from ar.loop.choices import INTERVAL

PATIENCE_SECONDS = 90
"""Claude Code gives a command two minutes. Longer work is handed to the model's Bash tool."""

_SETUP_POSITIONS = ("--domain", "--name", "--target", "--eval", "--metric", "--direction")


@click.command(hidden=True)
@click.argument("name", type=click.Choice(["setup", "run", "loop", "status", "resume"]))
def slash(name: str) -> None:
    """Always exits 0: otherwise Claude Code drops the output, and the model cannot explain it."""
    typed = sys.stdin.read(100_000).strip()
    with redirect_stderr(sys.stdout):
        try:
            with cli.explained():
                _COMMANDS[name](typed)
        except click.ClickException as error:
            note(f"Error: {error.format_message()}")


def _words(typed: str) -> list[str]:
    try:
        return shlex.split(typed.translate({0x201C: '"', 0x201D: '"'}))
    except ValueError:
        raise click.UsageError(
            "A quote in the arguments is not closed. Put such text in double quotes."
        ) from None


def _call(*arguments: str) -> None:
    cli.autoresearch(list(arguments), prog_name="autoresearch", standalone_mode=False)


def _patiently(work: Callable[[], None], *arguments: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        with cancel.when(lambda: "slow" if time.monotonic() > deadline else ""):
            work()
    except cancel.Cancelled:
        note(resources.render("slash/slow.md.j2", ar=resources.spelling(), arguments=shlex.join(arguments)))


def _setup(typed: str) -> None:
    try:
        words = _words(typed)
    except click.UsageError:
        words = []  # a wish in words, such as "it's too slow"
    if "--list" in words:
        return _call("status")
    if "--list-evaluators" in words:
        return _call("evaluator", "list")
    if (
        words
        and words[0].lower().endswith((".md", ".txt"))
        and Path(words[0]).is_file()
        and "spec" in words[0].lower()
        or "--spec" in words
    ):
        return _call("build", *(word for word in words if word != "--spec"), "--no-loop")
    count = next((n for n, word in enumerate(words) if word.startswith("--")), len(words))
    complete = count == len(_SETUP_POSITIONS) and words[count - 1].lower() in ("lower", "higher")
    # A wish can hold dashes too, as in "speed up the --verbose flag".
    known = {"--help", *(flag for each in setup.params for flag in each.opts)}
    if complete or (count < len(words) and (not count or words[count].partition("=")[0] in known)):
        flags = [part for pair in zip(_SETUP_POSITIONS, words[:count], strict=False) for part in pair]
        arguments = ["setup", *flags, *words[count:]]
        note(f"Running: {shlex.join(arguments)}")
        return _patiently(lambda: _call(*arguments), *arguments)
    note(resources.render("slash/survey.md.j2", wish=typed, survey=survey(Path.cwd())))
    return _call("evaluator", "list")


def _run(typed: str) -> None:
    words = _words(typed)
    names = [word for word in words if word != "--dry-run"]
    if len(names) > 1:
        raise click.UsageError("/ar:run takes an experiment's name and --dry-run, and nothing else.")

    def brief() -> None:
        experiment = Experiment(*names)
        task = experiment.next()
        note(resources.render("slash/task.md.j2", name=experiment.name, task=task, dry="--dry-run" in words))

    _patiently(brief, "next", *names)


def _loop(typed: str) -> None:
    words = [word for word in _words(typed) if word != "--detach"]
    if "stop" in words[:2]:
        words.remove("stop")
        return _call("stop", *words)
    for position, word in enumerate(words):
        if re.fullmatch(INTERVAL, word) and not (position and words[position - 1].startswith("--")):
            words[position] = f"--every={word}"
    return _call("loop", "--detach", *words)


_COMMANDS: dict[str, Callable[[str], None]] = {
    "setup": _setup,
    "run": _run,
    "loop": _loop,
    "status": lambda typed: _call("status", *(word for word in _words(typed) if word != "--watch")),
    "resume": lambda typed: _call("resume", "--detach", *_words(typed)),
}
