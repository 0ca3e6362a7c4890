"""The three steps, repeated by one worker or by several side by side."""

import contextvars
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace

from ar import cancel
from ar.experiment import folder, steps
from ar.experiment.site import Site
from ar.experiment.steps import Idle, Verdict
from ar.loop.choices import proposer_for
from ar.loop.limits import Limits, Stop
from ar.loop.retries import Retries
from ar.models import ModelError
from ar.proposers import NothingLeft, Proposer
from ar.proposers.tuner import Taken
from ar.records import State, TaskKind
from ar.store.ledger import Ledger
from ar.strategy.frontier import Approach
from ar.tasks import Tasks


def _task(site: Site, worker: str, proposer: Proposer, limits: Limits) -> list[Verdict]:
    """Returns the task's verdict, if that counts towards the limits."""
    options = limits.options
    research = options.only == TaskKind.SESSION and not limits.verdicts
    desk = Tasks(
        site, Approach(options.strategy, options.seed, limits.since, research, proposer.reads), options.only
    )
    task = steps.next_task(site, desk, worker)
    if isinstance(task, Idle):
        raise Stop(State.PAUSED if task.blocked else State.DONE, task.reason)
    try:
        answer = task.answer or proposer.propose(task, limits.allowance(site.history))
    except NothingLeft as reason:
        steps.abandon(site, str(reason), worker)
        raise Stop(State.DONE, str(reason)) from None
    except cancel.Cancelled as stopped:
        if task.brief:
            site.history.spend("interrupted call", stopped.cost_usd)
        raise
    except ModelError as error:
        site.history.spend("failed call", error.cost_usd)
        steps.abandon(site, str(error), worker)
        raise
    verdict = steps.submit(site, desk, answer, task.task_id, worker, options.proposer)
    return [verdict] if verdict.attempt or task.kind != TaskKind.MEMO else []


def _repeat(site: Site, number: int, limits: Limits, taken: Taken) -> None:
    """Ends only by raising the reason to stop."""
    values = (each.partition("=") for each in limits.options.worker_env)
    site = replace(site, device=tuple((name, choices.split(",")[number - 1]) for name, _, choices in values))
    proposer, retries = proposer_for(site, limits.options, taken), Retries(site, limits)
    while True:
        try:
            with limits.turn(site.history):
                limits.verdicts.extend(
                    steps.recover(site, most=1) or _task(site, str(number), proposer, limits)
                )
            retries.reset()
        except ModelError as error:  # the proposer's, or a judge's
            retries.wait_out(error)


def work(site: Site, limits: Limits) -> None:
    """Raises the reason to stop. When a limit is reached, the attempts in progress are finished first."""
    for lease in site.history.open_leases():
        if lease.worker != steps.MANUAL:
            steps.abandon(site, "The loop ended while the proposer was at work.", lease.worker)
    config, taken = folder.read(site), Taken()
    # The steps of a study or a build follow from one another.
    if limits.options.workers == 1 or config.question or config.spec or limits.options.only:
        limits.options = replace(limits.options, workers=1)
        return _repeat(site, 1, limits, taken)
    failed: list[BaseException] = []

    def worker(number: int) -> None:
        with (
            closing(Ledger(site.ledger.path)) as own,
            cancel.when(lambda: "Another worker failed." if failed else ""),
        ):
            try:
                _repeat(replace(site, ledger=own), number, limits, taken)
            except Stop as stop:
                limits.stop = limits.stop or stop

    with ThreadPoolExecutor(limits.options.workers) as pool:
        running = {
            pool.submit(contextvars.copy_context().run, worker, n + 1) for n in range(limits.options.workers)
        }
        try:
            while running:
                ended, running = wait(running, 0.05, FIRST_EXCEPTION)
                site.ledger.on_commit()  # so that listeners hear, in this thread, what the others wrote
                for future in ended:
                    future.result()
        except BaseException as error:
            failed.append(error)
            raise
    assert limits.stop
    raise limits.stop
