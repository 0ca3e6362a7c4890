"""`ablate`, `lessons` and `techniques`: what has been learned."""

from pathlib import Path

import click

from ar.api import Experiment
from ar.cli.common import command, emit, experiment_argument
from ar.errors import ArError
from ar.experiment import folder, views
from ar.experiment.site import names, open_site, state_home
from ar.git.repo import Repo, discover
from ar.records import Technique
from ar.strategy import lessons as learned
from ar.text import some


@command("ablate", "ablate engineering/api")
@experiment_argument
def ablate(exp: str | None) -> None:
    """Measure each kept change by taking it out."""
    found = Experiment(exp).ablate()
    lines = [f"#{part.attempt:<4} {part.note}" for part in found.parts]
    if found.dropped:
        lines.append(
            f"The gain holds without {some(list(map(str, found.dropped)), 20)}: `autoresearch apply --minimal`."
        )
    emit(found, "\n".join(lines))


@command("lessons", "lessons --forget 1a2b3c4d")
@click.option("--forget", metavar="ID", help="Stop using this lesson.")
def lessons(forget: str | None) -> None:
    """List what this repository's experiments have shown."""
    repo = discover(Path.cwd())
    found = _fresh_lessons(repo)
    if forget:
        gone = learned.forget(state_home(repo), forget)
        _fresh_lessons(repo)
        return emit(gone, f"Forgot: {gone.text}")
    return emit(found, "\n".join(map(_line, found)) or "No lessons yet.")


@command("techniques", "techniques --add 'Connection pooling' --about 'Reuse connections' --source URL")
@experiment_argument
@click.option("--add", metavar="NAME", help="Put a technique in the library, and so in briefs.")
@click.option(
    "--about", default="", metavar="TEXT", help="What it is, when it applies, and what it should gain."
)
@click.option("--source", default="", metavar="URL")
@click.option(
    "--queries", metavar="DOMAIN[,BOTTLENECK]", help="Suggest what to search for, as in web_api,latency."
)
def techniques(exp: str | None, add: str | None, about: str, source: str, queries: str | None) -> None:
    """List techniques with their measured results, or add one."""
    site = Experiment(exp)._site
    if queries:
        table = {
            name: each
            for group in folder.strategy_tables(site).queries.values()
            for name, each in group.items()
        }
        asked = [word.strip().lower() for word in queries.split(",")]
        if unknown := [word for word in asked if word not in table]:
            raise ArError(f"There are no queries for {some(unknown)}. Use: {', '.join(table)}.")
        found = [query for word in asked for query in table[word]]
        return emit(found, "\n".join(found))
    if add:
        site.ledger.append(Technique(add, about, source), author="user")
    library = [each for each in _fresh_lessons(site.repo) if each.kind == "technique"]
    return emit(library, "\n".join(map(_line, library)) or "No techniques yet. Add one with --add.")


def _fresh_lessons(repo: Repo) -> list[learned.Lesson]:
    shared = False
    for site in (open_site(repo, name) for name in names(repo)):
        config = folder.read(site)
        views.publish_lessons(site, config)
        shared |= config.share_lessons
    return learned.known(state_home(repo), shared=shared)


def _line(lesson: learned.Lesson) -> str:
    shown_by = "".join(f" #{number}" for number in lesson.attempts)
    return f"{lesson.id}  {lesson.kind:<13}{lesson.text} [{lesson.experiment}{shown_by}]"
