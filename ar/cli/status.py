"""`autoresearch status`. It imports none of the engine, so that it answers at once."""

import time
from contextlib import suppress
from pathlib import Path

import click

from ar import files
from ar.cli.common import command, emit, experiment_argument, note, wants_json
from ar.experiment.finding import every_site, find_site
from ar.git.checkout import FOLDER
from ar.report import dashboard
from ar.report.status import Status
from ar.report.status import status as status_of

_TABLES = {"csv": dashboard.as_csv, "markdown": dashboard.as_markdown}


@command("status", "status --format csv --output dashboard.csv")
@experiment_argument
@click.option("--domain", help="Only this domain's experiments.")
@click.option("--format", "style", type=click.Choice(["terminal", *_TABLES], case_sensitive=False))
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
@click.option("--watch", is_flag=True, help="Redraw every two seconds, until Ctrl-C.")
def status(exp: str | None, domain: str | None, style: str | None, output: Path | None, watch: bool) -> None:
    """Show where one experiment stands, or all of them."""
    if watch and wants_json():
        raise click.UsageError(
            "--watch draws a screen. For a stream of JSON, use `autoresearch events --follow`."
        )
    if output and not style:
        from ar.store.config import read_defaults

        named = {".csv": "csv", ".md": "markdown"}.get(output.suffix.lower())
        style = (
            named
            or read_defaults(
                Path(FOLDER, "config.yaml"), Path.home() / FOLDER / "config.yaml"
            ).dashboard_format
        )
    with suppress(KeyboardInterrupt):
        while True:
            found, text = _look(exp, domain, style)
            if output:
                files.write_atomic(output, text.encode())
            if watch:
                click.clear()
            emit(found[0] if exp else found, f"Wrote {output}." if output else text)
            if not watch:
                return
            time.sleep(2)


def _look(exp: str | None, domain: str | None, style: str | None) -> tuple[list[Status], str]:
    sites = (
        [find_site(Path(), exp)] if exp else every_site(Path(), lambda problem: note(f"Warning: {problem}"))
    )
    chosen = [
        site for site in sites if exp or not domain or site.name.lower().startswith(domain.lower() + "/")
    ]
    found = list(map(status_of, chosen))
    text = _TABLES[style](found) if style in _TABLES else "\n\n".join(map(dashboard.terminal, chosen, found))
    for site in sites:
        site.ledger.close()
    return (
        found,
        text or f"No experiments{f' in {domain}' if domain else ''} yet. Make one with `autoresearch setup`.",
    )
