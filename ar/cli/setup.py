"""`autoresearch setup`."""

import sys
from pathlib import Path
from typing import Any

import click

from ar import api
from ar.cli.common import Callback, command, emit, note, wants_json
from ar.experiment import builtins
from ar.experiment.survey import survey
from ar.records import Direction, Rule
from ar.report.outlook import Outlook
from ar.text import count, dollars, duration, number, roughly

_DIRECTIONS = click.Choice(list(map(str, Direction)), case_sensitive=False)
_RULES = click.Choice(list(map(str, Rule)), case_sensitive=False)
_MEASURING = [
    click.option("--target", multiple=True, metavar="PATHS", help="What may change: a comma list."),
    click.option(
        "--eval", default="", metavar="CMD", help="Prints the metric; or what --evaluator measures."
    ),
    click.option(
        "--evaluator", default="", metavar="NAME", help="A built-in, or an OpenEvolve evaluator file."
    ),
    click.option("--option", "options", multiple=True, metavar="KEY=VALUE", help="Configures the built-in."),
    click.option("--metric", default="", help="Read from `NAME: value` or `METRIC NAME=value`."),
    click.option("--direction", type=_DIRECTIONS, help="Which way is better [lower]."),
    click.option("--checks", "checks_cmd", metavar="CMD", help="Must exit 0 before a change is measured."),
    click.option(
        "--time-budget", "time_budget_minutes", metavar="MINUTES", help="A run ends at 2.5 times this [5]."
    ),
    click.option(
        "--prepare", "prepare_cmd", metavar="CMD", help="Run once in each new worktree, such as `npm ci`."
    ),
    click.option("--copy", multiple=True, metavar="PATH", help="An untracked path that runs get a copy of."),
    click.option("--link", multiple=True, metavar="PATH", help="An untracked path that runs share with you."),
    click.option("--judge", type=click.Choice(["claude", "api"]), help="What AR_JUDGE_CMD reaches [claude]."),
    click.option("--judge-model", metavar="NAME"),
    click.option("--judge-cmd", metavar="CMD", help="A bridge as the judge."),
    click.option("--path", default=".", metavar="DIR", help="As if run in this folder."),
]


def measuring_options(function: Callback) -> Callback:
    for option in reversed(_MEASURING):
        function = option(function)
    return function


@command(
    "setup",
    "setup --domain engineering --name api --target src/search.py\n"
    "--eval 'python bench.py' --metric p50_ms --direction lower --checks 'pytest -q'",
)
@click.option("--domain", help="engineering, marketing, content, prompts, or a word of your own.")
@click.option("--name", help="The experiment's name within its domain.")
@measuring_options
@click.option("--goal", default="", metavar="TEXT", help="What you are after, for program.md.")
@click.option("--constraints", default="", metavar="TEXT", help="Rules in words, for program.md.")
@click.option(
    "--knob", "knobs", multiple=True, metavar="NAME=LOW..HIGH[:log]|NAME=a,b", help="For the tuner."
)
@click.option("--secondary", multiple=True, metavar="NAME:lower|higher", help="Another metric to track.")
@click.option(
    "--require", multiple=True, metavar="'NAME<=VALUE'", help="A bound that a kept change must meet."
)
@click.option(
    "--holdout", "holdout_cmd", metavar="CMD", help="A second evaluator, run once on a proven gain."
)
@click.option("--hide", "hidden", multiple=True, metavar="PATH", help="A path that only the holdout may see.")
@click.option("--sandbox", metavar="bwrap|CMD", help="Run jobs with no network, keys or outside writes.")
@click.option("--min-effect", metavar="PERCENT", help="Ignore gains smaller than this.")
@click.option("--curriculum", metavar="NAME|FILE", help="Stages, each with a metric and a goal.")
@click.option("--decision", type=_RULES, help="The keep-or-revert rule [auto].")
@click.option("--skip-canary", is_flag=True, help="Go on even if breaking the targets changes nothing.")
@click.option(
    "--skip-branch", is_flag=True, hidden=True, expose_value=False
)  # ar never switches branch anyway
@click.option(
    "--scope", type=click.Choice(["project", "user"]), help="Keep the folder here, or in your home."
)
def setup(**given: Any) -> None:
    """Make an experiment and measure its baseline.

    On a terminal it asks for what is missing.
    """
    if absent := missing(given, "domain", "name"):
        if wants_json() or not sys.stdin.isatty():
            raise click.UsageError(f"Missing {absent}.")
        _ask(given)
    outlook = api.setup(**given, progress=note).outlook()
    said = f"Set up {outlook.experiment} in {outlook.folder}\n{describe(outlook)}"
    emit(outlook, f"{said}\n\nNext: autoresearch loop {outlook.experiment} (or `next`, to propose yourself)")


def missing(given: dict[str, Any], *more: str) -> str:
    needed = [
        *more,
        "target",
        *([] if given["evaluator"] else ["eval"] if given.get("curriculum") else ["eval", "metric"]),
    ]
    return ", ".join(f"--{name}" for name in needed if not given[name])


def _ask(given: dict[str, Any]) -> None:
    guess = survey(Path(given["path"]).expanduser().absolute()).guess

    def ask(key: str, question: str, default: str | None, **how: Any) -> None:
        given[key] = given[key] or click.prompt(question, default=default, **how)

    ask("target", "Files that may change", guess.get("target"))
    ask("domain", "Domain", guess["domain"])
    ask("name", "Name", guess.get("name"))
    if not given["eval"] or not given["metric"]:
        kinds = click.Choice([*(each.name for each in builtins.available()), "own"])
        ask(
            "evaluator",
            "Evaluator",
            "own" if given["eval"] or given["metric"] else guess["evaluator"],
            type=kinds,
        )
    if given["evaluator"] in ("", "own"):
        given["evaluator"] = ""
        ask("eval", "Command that prints the metric", guess.get("eval"))
        ask("metric", "Name of the metric", None)
        ask("direction", "Better is", "lower", type=_DIRECTIONS)
    elif given["evaluator"] == "llm_judge_prompt" and not given["options"]:
        given["options"] = ["cases=" + click.prompt("File of test cases")]
    elif given["evaluator"] in ("benchmark_speed", "memory_usage"):
        ask("eval", "Command to measure", guess.get("eval"))
    ask("checks_cmd", "Command that fails when the result is wrong", guess.get("checks", ""))


def describe(outlook: Outlook) -> str:
    runs, exact = count(outlook.runs, "run"), not outlook.noise_percent
    smallest = f"about {roughly(outlook.detectable_percent)}%" if outlook.detectable_percent else "any gain"
    cost = "" if outlook.cost_usd == 0 else f"; judge cost {dollars(outlook.cost_usd)}"
    rows = {
        "Baseline": f"{outlook.metric} = {number(outlook.baseline)} ({outlook.direction} is better)",
        "Noise": f"none: {runs} agreed" if exact else f"{roughly(outlook.noise_percent)}% over {runs}",
        "Smallest gain": f"{smallest} can be detected",
        "Pace": f"about {count(outlook.attempts_per_hour, 'attempt')} an hour "
        f"(a run takes {duration(outlook.seconds)}{cost})",
        "Decision rule": f"{outlook.decision}. {outlook.decision_reason}",
    }
    lines = [f"  {label:<15}{text}" for label, text in rows.items()]
    return "\n".join(lines + [f"Warning: {warning}" for warning in outlook.warnings])
