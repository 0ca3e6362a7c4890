"""Starting a loop in a process of its own, which outlives the terminal and Claude Code."""

import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ar import files, process, resources
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.site import Site
from ar.loop import busy_message
from ar.loop.choices import model_for, proposer_for
from ar.loop.limits import describe
from ar.models import Model, ModelError, Request, Trouble
from ar.records import LoopOptions, LoopStarted
from ar.store import codec
from ar.text import tail

_PING = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}},
    "required": ["ok"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Detached:
    experiment: str
    pid: int
    limits: str
    billing: str
    log: Path


def detach(site: Site, options: LoopOptions) -> Detached:
    """Returns once the loop has started. What can be found wrong now is reported now, not in the morning."""
    if files.is_locked(site.lock("loop")):
        raise ArError(busy_message(site))
    folder.read(site)
    billing = proposer_for(site, options).billing
    if options.proposer.startswith(("claude", "api")):
        _require_answer(site, options)
    log, seen = site.state / "loop.log", site.ledger.head()[0]
    command = [*resources.own_command(), "loop", site.name, "--options", codec.dumps(options)]
    child = process.start_detached(command, cwd=site.project, log=log)
    while True:
        ended = child.poll() is not None
        if site.ledger.last(LoopStarted, after=seen, pid=child.pid):
            return Detached(site.name, child.pid, describe(options), billing, log)
        if ended:
            raise ArError(f"The loop did not start.\n{tail(log.read_text(errors='replace'), 5)}")
        time.sleep(0.02)


def ping(model: Model) -> float | None:
    """Make the smallest of requests, and return its cost."""
    with TemporaryDirectory() as empty:
        return model.ask(
            Request("ping", resources.render("ping.md.j2"), _PING, Path(empty), timeout=60)
        ).cost_usd


def _require_answer(site: Site, options: LoopOptions) -> None:
    try:
        site.history.spend("ping", ping(model_for(options)))
    except ModelError as error:
        site.history.spend("ping", error.cost_usd)
        if error.trouble != Trouble.LIMIT:  # the loop sleeps through that one
            raise ArError(f"No loop was started, because the model does not answer. {error}") from None
