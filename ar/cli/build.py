"""`build` and `phase`."""

import re
from pathlib import Path
from typing import Any

import click

from ar import files
from ar.api import Experiment
from ar.build import phases, skeleton
from ar.build.phases import PHASES, Specified, Standing
from ar.cli.common import command, emit, experiment_argument, note
from ar.cli.loop import detach_option, proposer_options, start
from ar.cli.steps import abandoned
from ar.errors import ArError
from ar.loop import busy_message
from ar.loop.choices import last_options, options_for


@command("build", "build SPEC.md --review --max-usd 10")
@click.argument("spec", type=click.Path(path_type=Path))
@click.option("--name", help="Of the experiment [the file's name].")
@click.option("--tests", multiple=True, metavar="PATH", help="Your own acceptance tests.")
@click.option("--review", is_flag=True, help="Pause once the plan and the tests are written.")
@click.option(
    "--budget", type=click.IntRange(1), default=10, show_default=True, help="Attempts for each component."
)
@click.option("--no-loop", is_flag=True, help="Only set up, to go on with `next` or `loop`.")
@proposer_options
@detach_option
def build(
    spec: Path,
    name: str | None,
    tests: tuple[str, ...],
    review: bool,
    budget: int,
    no_loop: bool,
    detached: bool,
    **given: Any,
) -> None:
    """Build software from a specification, in this folder."""
    name = name or re.sub(r"\W+", "-", spec.stem.lower()).strip("-")
    site = phases.create(
        Path.cwd(), spec, name, Specified(tuple(str(Path(path)) for path in tests), review, budget)
    )
    if no_loop:
        return emit(
            Experiment(site.name).status(),
            f"Set up {site.name}. Next: autoresearch loop {site.name} (or `next`, to do it yourself)",
        )
    note(f"Set up {site.name}. If it stops, go on with `autoresearch resume {site.name}`.")
    return start(Experiment(site.name), options_for(site, given), detached)


@command("phase", "phase reset build/calculator --to architect")
@click.argument(
    "action", type=click.Choice(["status", "run", "validate", "approve", "skip", "reset"]), default="status"
)
@experiment_argument
@click.option("--to", type=click.Choice(PHASES), help="For reset [the present phase].")
@proposer_options
def phase(action: str, exp: str | None, to: str | None, **given: Any) -> None:
    """Show or steer the phases of a build.

    `run` runs the present phase only. `validate` runs the frozen tests on the champion again. `approve` ends a
    review. `skip` passes over the present phase or component. `reset` goes back, and loses nothing.
    """
    experiment = Experiment(exp)
    site, name = experiment._site, phases.current(experiment._site)
    if action == "run":
        return start(
            experiment, options_for(site, {**given, "only": name or "report"}, last_options(site)), False
        )
    if action == "validate":
        return _validate(experiment)
    if action != "status":
        with files.locked(site.lock("loop"), busy=busy_message(site)):
            if action == "approve":
                phases.approve(site)
            elif action == "skip":
                phases.skip(site)
            else:
                phases.reset(site, to or name or "report")
            if task := experiment.abandon(f"The user's {action}."):
                note(abandoned(site, task)[0])
    found, needs = phases.standings(site), phases.requirements(site)
    lines = [f"{each.name:<11}{each.standing:<9}{each.evidence}" for each in found]
    lines += [f"Not met ({each.component}): {each.text}" for each in needs if not each.met]
    return emit({"phase": phases.current(site), "phases": found, "requirements": needs}, "\n".join(lines))


def _validate(experiment: Experiment) -> None:
    site = experiment._site
    if phases.recorded(site, "bootstrap").standing != Standing.DONE:
        raise ArError("There are no frozen tests yet, so there is nothing to validate.")
    values, output = skeleton.run_tests(site, site.history.champion(site.history.epoch().record).commit)
    rates = {name: rate for name, rate in values.items() if f"{name}.tests" in values}
    emit(rates, "\n".join(f"{name:<16}{rate:.0%} of its tests pass" for name, rate in rates.items()))
    if broken := {
        each.component for each in phases.requirements(site) if each.met and rates.get(each.component) != 1
    }:
        raise ArError(
            f"{', '.join(sorted(broken))} was finished, and now fails. Its tests may be flaky.\n{output}"
        )
