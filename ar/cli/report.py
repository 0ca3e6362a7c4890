"""`autoresearch report`."""

import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from ar.cli.common import command, emit, experiment_argument, note
from ar.experiment.finding import find_site
from ar.report import document


@command("report", "report engineering/api --open")
@experiment_argument
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A .html file, or .md for a pull request. The default is report.html in the experiment's folder.",
)
@click.option(
    "--open", "show", is_flag=True, help="Open it in a browser. While a loop runs, implies --watch."
)
@click.option("--watch", is_flag=True, help="Keep it up to date until the loop ends.")
def report(exp: str | None, out: Path | None, show: bool, watch: bool) -> None:
    """Write a report to share, as HTML or Markdown."""
    site = find_site(Path.cwd(), exp)
    live = (watch or show) and document.is_live(site)
    path = document.write(site, out and out.expanduser(), refresh=live)
    if show and not webbrowser.open(path.as_uri()):
        note(f"No browser could be started. Open {path.as_uri()} in one.")
    if live:
        note(f"Keeping {path} up to date until the loop ends. Ctrl-C stops this, and not the loop.")
        with suppress(KeyboardInterrupt):
            document.watch(site, path)
    elif watch:
        note("No loop is running, so there is nothing to watch.")
    emit({"experiment": site.name, "path": path}, f"Wrote {path}")
