"""`autoresearch status`. It imports none of the engine, so that it answers at once."""

from pathlib import Path

from ar.cli.common import command, emit, experiment_argument
from ar.experiment.site import find_site, names, open_site
from ar.git.repo import discover
from ar.report.status import Status
from ar.report.status import status as status_of
from ar.text import number


@command("status", "status engineering/api")
@experiment_argument
def status(exp: str | None) -> None:
    """Show where one experiment stands, or all of them."""
    if exp:
        one = status_of(find_site(Path(), exp))
        emit(one, describe(one))
        return
    repo = discover(Path.cwd())
    every = [status_of(open_site(repo, name)) for name in names(repo)]
    emit(
        every, "\n\n".join(map(describe, every)) or "No experiments yet. Make one with `autoresearch setup`."
    )


def describe(status: Status) -> str:
    return "\n".join(
        [
            f"{status.experiment}: {status.state}. {status.stop_reason or ''}".rstrip(),
            f"  {status.metric}: {number(status.baseline)} → {number(status.best)} ({status.direction} is better)",
            f"  {status.audit.summary if status.audit else 'Not audited, so no gain is proven.'}",
            f"  {status.attempts} attempts: {status.kept} kept, {status.crashed} crashed",
        ]
    )
