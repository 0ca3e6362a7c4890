"""A loop from start to stop. `workers.py` has the three steps that it repeats."""

import os
import shutil
import time
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass, replace

from ar import cancel, files, process
from ar.errors import ArError
from ar.experiment import audit, folder, retention, views
from ar.experiment.site import Site
from ar.experiment.steps import Verdict
from ar.loop.choices import proposer_for
from ar.loop.limits import Limits, Stop
from ar.loop.workers import work
from ar.records import LoopOptions, LoopStarted, LoopStopped, State


@dataclass(frozen=True)
class LoopResult:
    state: State
    stop_reason: str
    verdicts: tuple[Verdict, ...]


def run(site: Site, options: LoopOptions, *, single: bool = False) -> LoopResult:
    """Own the experiment until the loop stops. However it stops, the reason is recorded."""
    with files.locked(site.lock("loop"), busy=busy_message(site)), _awake(options), ExitStack() as stack:
        if options.cluster:
            from ar.cluster import connect

            site = replace(site, elsewhere=stack.enter_context(connect(options.cluster)))
        request = site.state / "stop"
        request.unlink(missing_ok=True)
        proposer = proposer_for(site, options)
        started = site.ledger.append(
            LoopStarted(options, os.getpid(), proposer.billing, single), author="user"
        )
        limits = Limits(site, options)
        try:
            with cancel.when(lambda: "Stopped on request." if request.exists() else ""):
                try:
                    work(site, limits)
                except Stop as stop:
                    stopped = LoopStopped(stop.state, str(stop) + ("" if single else _wind_up(site)))
        except (cancel.Cancelled, KeyboardInterrupt) as reason:
            stopped = LoopStopped(
                State.PAUSED, str(reason) or "Interrupted.", str(reason).startswith(cancel.SIGNALLED)
            )
        except Exception as error:
            with suppress(ArError):  # the ledger may be what failed
                site.ledger.append(LoopStopped(State.PAUSED, f"Failed: {error}"), loop=started.id)
            raise
        site.ledger.append(stopped, loop=started.id)
        return LoopResult(stopped.state, stopped.reason, tuple(limits.verdicts))


def busy_message(site: Site) -> str:
    return f"A loop is already running on {site.name}. End it with `autoresearch stop {site.name}`."


def stop(site: Site, wait: float = 30) -> bool:
    """Ask a running loop to stop, and wait for it. False if there was none."""
    if not files.is_locked(site.lock("loop")):
        return False
    deadline = time.monotonic() + wait
    while files.is_locked(site.lock("loop")):
        if time.monotonic() > deadline:
            raise ArError(
                f"The loop was asked to stop and has not yet. Check `autoresearch status {site.name}`."
            )
        (site.state / "stop").touch()
        time.sleep(0.05)
    return True


def _wind_up(site: Site) -> str:
    """Audit and prune. Returns what the stop reason should add."""
    if not site.history.epoch().record.samples or site.history.epoch().record.imported:
        return ""
    try:
        audit.audit(site, again=False)
    except (ArError, cancel.Cancelled) as error:
        return f" The audit did not finish: {error}"
    config = folder.read(site)
    views.publish_lessons(site, config)
    if config.retain_mb is not None or config.retain_days is not None:
        retention.prune(site, max_mb=None, max_days=None, yes=True)
    return ""


def _awake(options: LoopOptions) -> AbstractContextManager[None]:
    """Keep the machine from sleeping, unless the loop itself mostly sleeps."""
    forever = ["sleep", "2000000000"]
    for inhibitor in (["caffeinate", "-i"], ["systemd-inhibit", "--what=sleep", "--who=autoresearch"]):
        if options.every <= 3600 and shutil.which(inhibitor[0]):
            return process.alongside([*inhibitor, *forever])
    return nullcontext()
