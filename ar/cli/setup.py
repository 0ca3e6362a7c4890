"""`autoresearch setup`."""

from typing import Any

import click

from ar import api
from ar.cli.common import command, emit, note
from ar.records import Direction, Rule
from ar.report.outlook import Outlook
from ar.text import count, duration, number


@command(
    "setup",
    "setup --domain engineering --name api --target src/search.py\n"
    "--eval 'python bench.py' --metric p50_ms --direction lower --checks 'pytest -q'",
)
@click.option(
    "--domain", required=True, help="engineering, marketing, content, prompts, or a word of your own."
)
@click.option("--name", required=True, help="The experiment's name within its domain.")
@click.option(
    "--target", required=True, multiple=True, metavar="PATHS", help="What may change: a comma list."
)
@click.option("--eval", required=True, metavar="CMD", help="Prints `NAME: value` or `METRIC NAME=value`.")
@click.option("--metric", required=True, help="The NAME to optimise.")
@click.option(
    "--direction", type=click.Choice(list(map(str, Direction)), False), default="lower", show_default=True
)
@click.option("--checks", "checks_cmd", metavar="CMD", help="Must exit 0 before a change is measured.")
@click.option(
    "--time-budget", "time_budget_minutes", metavar="MINUTES", help="A run is ended at 2.5 times this [5]."
)
@click.option("--goal", default="", metavar="TEXT", help="What you are after, for program.md.")
@click.option("--constraints", default="", metavar="TEXT", help="Rules in words, for program.md.")
@click.option(
    "--knob", "knobs", multiple=True, metavar="NAME=LOW..HIGH[:log]|NAME=a,b,c", help="For the tuner."
)
@click.option("--secondary", multiple=True, metavar="NAME:lower|higher", help="Another metric to track.")
@click.option(
    "--require", multiple=True, metavar="'NAME<=VALUE'", help="A bound that a kept change must meet."
)
@click.option(
    "--decision", type=click.Choice(list(map(str, Rule)), False), help="The keep-or-revert rule [auto]."
)
@click.option(
    "--prepare", "prepare_cmd", metavar="CMD", help="Run once in each new worktree, such as `npm ci`."
)
@click.option("--copy", multiple=True, metavar="PATH", help="An untracked path that runs get a copy of.")
@click.option("--link", multiple=True, metavar="PATH", help="An untracked path that runs share with you.")
@click.option("--skip-canary", is_flag=True, help="Go on even if breaking the targets changes nothing.")
@click.option(
    "--scope", type=click.Choice(["project", "user"]), help="Keep the folder here, or in your home."
)
@click.option("--path", default=".", metavar="DIR", help="Set up as if run in this folder.")
def setup(**given: Any) -> None:
    """Make an experiment and measure its baseline."""
    outlook = api.setup(**given, progress=note).outlook()
    emit(outlook, f"{describe(outlook)}\n\nNext: autoresearch loop {outlook.experiment}")


def describe(outlook: Outlook) -> str:
    exact = not outlook.noise_percent
    runs = count(outlook.runs, "run")
    detectable = f"about {outlook.detectable_percent:.2g}%" if outlook.detectable_percent else "any"
    return "\n".join(
        [
            f"Set up {outlook.experiment} in {outlook.folder}",
            f"  Baseline        {outlook.metric} = {number(outlook.baseline)} ({outlook.direction} is better)",
            f"  Noise           {f'none: {runs} agreed' if exact else f'{outlook.noise_percent:.2g}% over {runs}'}",
            f"  Smallest gain   {detectable} can be detected"
            if not exact
            else f"  Smallest gain   {detectable}",
            f"  Pace            about {count(outlook.attempts_per_hour, 'attempt')} an hour"
            f" (a run takes {duration(outlook.seconds)})",
            f"  Decision rule   {outlook.decision}. {outlook.decision_reason}",
            *(f"Warning: {warning}" for warning in outlook.warnings),
        ]
    )
