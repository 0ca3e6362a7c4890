"""The loop: next, propose, submit, until a limit is reached or someone says stop."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass

from ar import cancel, files
from ar.errors import ArError
from ar.experiment import steps
from ar.experiment.site import Site
from ar.experiment.steps import Verdict
from ar.loop.choices import proposer_for
from ar.loop.limits import Limits, Stop
from ar.loop.retries import Retries
from ar.models import ModelError
from ar.proposers import NothingLeft, Proposer
from ar.records import LoopOptions, LoopStarted, LoopStopped, State

WORKER = "1"


@dataclass(frozen=True)
class LoopResult:
    state: State
    stop_reason: str
    verdicts: tuple[Verdict, ...]


def run(site: Site, options: LoopOptions) -> LoopResult:
    """Own the experiment until the loop stops. However it stops, the reason is recorded."""
    busy = f"A loop is already running on {site.name}. End it with `autoresearch stop {site.name}`."
    with files.locked(site.lock("loop"), busy=busy):
        request = site.state / "stop"
        request.unlink(missing_ok=True)
        proposer = proposer_for(site, options)
        started = site.ledger.append(LoopStarted(options, os.getpid(), proposer.billing), author="user")
        limits = Limits(site, options)
        try:
            with cancel.when(lambda: "Stopped on request." if request.exists() else ""):
                _attempts(site, proposer, limits)
        except Stop as stop:
            stopped = LoopStopped(stop.state, str(stop))
        except (cancel.Cancelled, KeyboardInterrupt) as reason:
            stopped = LoopStopped(State.PAUSED, str(reason) or "Interrupted.")
        except Exception as error:
            with suppress(ArError):  # the ledger may be what failed
                site.ledger.append(LoopStopped(State.PAUSED, f"Failed: {error}"), loop=started.id)
            raise
        site.ledger.append(stopped, loop=started.id)
        return LoopResult(stopped.state, stopped.reason, tuple(limits.verdicts))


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


def _attempts(site: Site, proposer: Proposer, limits: Limits) -> None:
    """Returns only by raising the reason to stop."""
    limits.verdicts += steps.recover(site)
    steps.abandon(site, "The loop ended while the proposer was at work.", WORKER)
    retries = Retries(site, limits)
    while True:
        limits.check()
        task = steps.next_task(site, WORKER)
        try:
            answer = proposer.propose(task, steps.situation(site), limits.dollars_left())
        except NothingLeft as reason:
            steps.abandon(site, str(reason), WORKER)
            raise Stop(State.DONE, str(reason)) from None
        except ModelError as error:
            site.history.spend("failed call", error.cost_usd)
            steps.abandon(site, str(error), WORKER)
            retries.wait_out(error)
            continue
        retries.reset()
        limits.verdicts.append(steps.submit(site, answer, task.task_id, WORKER, limits.options.proposer))
