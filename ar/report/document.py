"""The report: one HTML file that needs nothing else, or Markdown for a pull request."""

import time
from pathlib import Path
from typing import Literal

from ar import cancel, files, resources
from ar.build import builder, phases
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.site import Site
from ar.report import excerpts, study
from ar.report.findings import LIVE, findings
from ar.report.status import loop_state
from ar.store import config as configs
from ar.text import inert

Format = Literal["html", "markdown"]

_FORMATS: dict[str, Format] = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}
_HTML_DIFF_LIMIT = 200_000
_MARKDOWN_DIFF_LIMIT = 16_000  # GitHub takes 65,536 characters in all
_WATCH_SECONDS = 1.0


def render(site: Site, format: Format, *, refresh: bool = False) -> str:
    """With `refresh`, the page reloads itself every few seconds."""
    if format not in _FORMATS.values():
        raise ArError(f"A report cannot be {format!r}. Ask for html or markdown.")
    # A history that is only imported has no target or evaluator yet.
    config = configs.parse(folder.recorded(site).config, folder.CONFIG, runnable=False)
    written = time.strftime("%Y-%m-%d %H:%M %Z")
    if config.question:
        template = f"research/report.{'md' if format == 'markdown' else 'html'}.j2"
        return resources.render(
            template, **study.contents(site, config.question), written=written, refresh=refresh
        )
    found, built = findings(site), "\n" + builder.summary(site) if config.spec else ""
    if format == "markdown":
        diff = excerpts.diff(found.patch, _MARKDOWN_DIFF_LIMIT)
        return resources.render("report/report.md.j2", **vars(found), diff=diff, inert=inert) + built
    return resources.render(
        "report/report.html.j2",
        **vars(found),
        diff=excerpts.diff(found.patch, _HTML_DIFF_LIMIT),
        diffs=excerpts.diffs(site.blobs, found.attempts.values()),
        ar=resources.spelling(),
        written=written,
        requirements=phases.requirements(site),
        refresh=refresh,
    )


def write(site: Site, out: Path | None, *, refresh: bool = False) -> Path:
    path = (out or site.folder / "report.html").absolute()
    if path.is_dir() or path.suffix.lower() not in _FORMATS:
        raise ArError(f"{path} cannot hold a report. Name a file that ends in .html or .md.")
    content = render(site, _FORMATS[path.suffix.lower()], refresh=refresh)
    files.write_atomic(path, content.encode(errors="replace"))
    return path


def is_live(site: Site) -> bool:
    return loop_state(site)[0] in LIVE


def watch(site: Site, path: Path) -> None:
    """Rewrite the report as the ledger grows, until the loop ends. The last page does not reload."""
    shown, pause = site.ledger.head(), _WATCH_SECONDS
    try:
        while is_live(site):
            cancel.sleep(pause)
            if (head := site.ledger.head()) != shown:
                began, shown = time.monotonic(), head
                write(site, path, refresh=True)
                # The loop is timing things on this machine, so a long report is rewritten less often.
                pause = max(_WATCH_SECONDS, 10 * (time.monotonic() - began))
    finally:
        write(site, path)
