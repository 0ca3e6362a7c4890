"""The `autoresearch` command. Each command parses, calls and prints."""

import errno
import gc
import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from ar.errors import ArError
from ar.text import plain

# Section → command → the module that defines it. Only the module of the command in use is imported.
SECTIONS = {
    "Everyday": {"setup": "setup", "run": "loop", "loop": "loop", "status": "status", "resume": "loop"},
    "Results": {"report": "report", **dict.fromkeys(["apply", "audit", "history", "show"], "results")},
    "Learning": dict.fromkeys(["ablate", "lessons", "techniques"], "learning"),
    "Builds": {"build": "build", "phase": "build"},
    "Studies": {
        **dict.fromkeys(["study", "research-step", "tools", "seal", "promote"], "research"),
        "prove": "prove",
        "vault": "prove",
    },
    "The ledger": dict.fromkeys(
        ["verify", "replay", "rescore", "compare", "pareto", "pin", "prune", "trace", "events"], "ledger"
    ),
    "Be the proposer": dict.fromkeys(["next", "try", "submit", "abandon"], "steps"),
    "More": {
        "demo": "demo",
        "evaluator": "evaluator",
        "stop": "loop",
        **dict.fromkeys(["import", "remove", "doctor"], "upkeep"),
    },
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()} | {
    "slash": "slash",
    "workbench": "research",
    "judge": "evaluator",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        defined = vars(import_module(f"ar.cli.{_MODULES[cmd_name]}")).values()
        return next(each for each in defined if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [command for name in names if (command := self.get_command(ctx, name))]
            with formatter.section(title):
                formatter.write_dl([(f"{each.name:<13}", each.get_short_help_str(62)) for each in commands])


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option("0.1.0", prog_name="autoresearch")
def autoresearch() -> None:
    """A model proposes changes; ar measures each one and keeps or reverts it in git.

    New here? Run `autoresearch demo`. EXP is domain/name, and optional when there is only one.
    """


@contextmanager
def explained() -> Iterator[None]:
    """Turn the failures that a user can mend into a message."""
    try:
        yield
    except ArError as error:
        raise click.ClickException(plain(str(error))) from None
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "Free some disk space" if full else "Check the path and its permissions"
        cause = f"{error.strerror or error}{f' ({error.filename})' if error.filename else ''}"
        raise click.ClickException(
            plain(f"{cause}. {remedy}, then try again. What was recorded is safe.")
        ) from None


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    # Start-up makes many objects and frees none, so the collector's usual pace is wasted on it.
    gc.set_threshold(50_000)
    try:
        with explained():
            autoresearch(arguments, prog_name="autoresearch")
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    finally:
        gc.freeze()  # spares the exit its passes over every object
