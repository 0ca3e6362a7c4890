"""What every command shares: --json, an example in its help, and printing text as text."""

from collections.abc import Callable
from typing import Any

import click

from ar.store import codec
from ar.text import count, number, one_line, plain

Callback = Callable[..., Any]

experiment_argument = click.argument("exp", required=False)


def _remember_json(ctx: click.Context, _: click.Parameter, value: bool) -> None:
    ctx.meta["json"] = value


def command(name: str, example: str, group: click.Group | None = None) -> Callable[[Callback], click.Command]:
    def decorate(function: Callback) -> click.Command:
        epilog = "\b\nExample:\n  autoresearch " + example.replace("\n", " \\\n      ")
        made = (group or click).command(name, epilog=epilog)(function)
        help_ = "Print one JSON value and nothing else."
        made.params.append(
            click.Option(["--json"], is_flag=True, expose_value=False, callback=_remember_json, help=help_)
        )
        return made

    return decorate


def experiment_and_numbers(words: tuple[str, ...], fewest: int, most: int) -> tuple[str | None, list[int]]:
    """Split `[EXP] N...`, where the name may be left out."""
    named = bool(words) and not words[0].lstrip("#").isdecimal()
    numbers = [word.lstrip("#") for word in words[named:]]
    if not (fewest <= len(numbers) <= most and all(word.isdecimal() and len(word) < 12 for word in numbers)):
        raise click.UsageError(
            f"Give the experiment, if there are several, and {count(most, 'attempt number')}."
        )
    return words[0] if named else None, list(map(int, numbers))


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def emit(value: object, text: str | Callable[[], str]) -> None:
    """The command's result."""
    if wants_json():
        click.echo(codec.dumps(value, indent=2))
    elif shown := plain(text if isinstance(text, str) else text()).rstrip():
        click.echo(shown)


def note(text: str) -> None:
    """Progress and warnings, which stay out of the result."""
    click.echo(plain(text), err=True)


def verdict_line(attempt: int | None, outcome: str, value: float | None, text: str) -> str:
    if attempt is None:
        return one_line(text)
    return f"{f'#{attempt}':<5}{outcome:<14}{number(value):>10}  {one_line(text)}"
