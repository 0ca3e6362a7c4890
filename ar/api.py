"""The Python API. docs/python.md describes it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ar import cancel
from ar.errors import ArError
from ar.experiment import steps
from ar.experiment.finding import find_site
from ar.experiment.site import Site
from ar.proposers.answers import read_answer
from ar.records import Ablation, Answer, Event, Pinned, Reconsidered, TaskKind
from ar.resources import Lazy
from ar.store import verify
from ar.store.proof import Proof, proof
from ar.strategy.frontier import Approach, Task
from ar.tasks import Tasks

if TYPE_CHECKING:
    from ar import loop
    from ar.experiment import ablate, apply, audit, replay, request, retention
    from ar.experiment import setup as setting_up
    from ar.experiment.apply import Applied
    from ar.loop import LoopResult, choices
    from ar.report import attempts, compare, outlook, status
    from ar.report.compare import Comparison
else:  # `next` and `submit` need none of these, and start a process each time
    loop, choices, setting_up = map(Lazy, ("ar.loop", "ar.loop.choices", "ar.experiment.setup"))
    ablate, apply, audit, replay, request, retention = (
        Lazy(f"ar.experiment.{name}")
        for name in ("ablate", "apply", "audit", "replay", "request", "retention")
    )
    attempts, compare, outlook, status = (
        Lazy(f"ar.report.{name}") for name in ("attempts", "compare", "outlook", "status")
    )

PathLike = str | os.PathLike[str]
Listener = Callable[[Event], None]


class Experiment:
    """A handle on one experiment. All state is on disk, so any number of handles and processes may share it."""

    def __init__(self, name: str | None = None, path: PathLike = ".") -> None:
        self._site: Site = find_site(Path(path), name)
        self._warnings: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self._site.name

    def next(self, *, research: bool = False) -> Task:
        """Lease a task. Asked again before `submit`, it returns the same one and leaves its files alone."""
        site = self._site
        steps.recover(site)
        task = steps.next_task(site, Tasks(site, Approach(research=research)))
        if isinstance(task, steps.Idle):
            return Task(
                "",
                TaskKind.NONE,
                site.cache / "no-task",
                task.reason,
                (),
                site.history.epoch().record.start,
                {},
            )
        return task

    def submit(self, task: Task | str | None, answer: Answer | str) -> steps.Verdict:
        """Commit, check, measure, decide and record what is in the task's workdir. None means the open task."""
        given = Answer(answer) if isinstance(answer, str) else answer
        cleaned = read_answer({**given.more, **asdict(given)}, given.cost_usd)
        return steps.submit(
            self._site,
            Tasks(self._site, Approach()),
            cleaned,
            task.task_id if isinstance(task, Task) else task,
        )

    def abandon(self, reason: str = "Abandoned by the user.") -> str | None:
        """Give the open task up. Returns its id, or None if none was open."""
        return steps.abandon(self._site, reason)

    def run(self, *, on_event: Listener | None = None, **options: Any) -> steps.Verdict:
        """One attempt, with the options of `loop`."""
        with self._telling(on_event):
            result = loop.run(
                self._site, choices.options_for(self._site, {**options, "max_iterations": 1}), single=True
            )
        if not result.verdicts:
            raise ArError(f"No attempt was made. {result.stop_reason}")
        return result.verdicts[-1]

    def loop(self, *, on_event: Listener | None = None, **options: Any) -> LoopResult:
        """Make attempts until a limit is reached. The options are the command's, with underscores."""
        with self._telling(on_event):
            return loop.run(self._site, choices.options_for(self._site, options))

    def resume(self, *, on_event: Listener | None = None, **options: Any) -> LoopResult:
        """`loop`, with the options it last had unless given others."""
        with self._telling(on_event):
            return loop.run(
                self._site, choices.options_for(self._site, options, choices.last_options(self._site))
            )

    def research_step(self, *, on_event: Listener | None = None, **options: Any) -> LoopResult:
        """One research session, with the options of `loop`."""
        if not options.get("proposer") and not options.get("model_cmd"):
            options["proposer"] = "claude"
        with self._telling(on_event):
            return loop.run(
                self._site,
                choices.options_for(self._site, {**options, "only": TaskKind.SESSION}),
                single=True,
            )

    def stop(self) -> bool:
        """End a running loop, in whichever process. False if there was none."""
        return loop.stop(self._site)

    def outlook(self) -> outlook.Outlook:
        return outlook.outlook(self._site, self._warnings)

    def status(self) -> status.Status:
        return status.status(self._site)

    def history(self, last: int | None = None) -> list[attempts.AttemptSummary]:
        return attempts.history(self._site, last)

    def show(self, attempt: int) -> attempts.AttemptDetail:
        return attempts.detail(self._site, attempt)

    def report(self, out: PathLike | None = None) -> Path:
        """Write the report: Markdown for a name that ends in .md, else HTML."""
        from ar.report import document

        return document.write(self._site, Path(out) if out else None)

    def apply(self, *, preview: bool = False, minimal: bool = False, branch: str | None = None) -> Applied:
        if branch:
            return apply.to_branch(self._site, branch, preview=preview, minimal=minimal)
        return apply.apply(self._site, preview=preview, minimal=minimal)

    def audit(self) -> Proof:
        """Measure the champion against the baseline afresh. A repeat adds to the earlier runs."""
        steps.recover(self._site)
        audit.audit(self._site)
        if not (found := proof(self._site.history)):
            raise ArError("The champion changed during the audit. Stop the loop, and audit again.")
        return found

    def ablate(self) -> Ablation:
        """Measure each kept change by taking it out."""
        return ablate.ablate(self._site)

    def replay(self, attempt: int, evaluator: str = "original") -> Reconsidered:
        return replay.replay(self._site, attempt, evaluator)

    def rescore(self, attempt: int | None = None) -> list[Reconsidered]:
        return replay.rescore(self._site, attempt)

    def compare(self, a: int, b: int) -> Comparison:
        return compare.compare(self._site, a, b)

    def pareto(self) -> list[int]:
        return compare.pareto(self._site)

    def pin(self, attempt: int, pinned: bool = True) -> Pinned:
        return retention.pin(self._site, attempt, pinned)

    def prune(
        self, *, max_mb: float | None = None, max_days: float | None = None, yes: bool = False
    ) -> retention.Pruning:
        """A preview, unless `yes`."""
        return retention.prune(self._site, max_mb=max_mb, max_days=max_days, yes=yes)

    def events(self, after: int = 0, *, follow: bool = False) -> Iterator[Event]:
        """The records after number `after`. With `follow`, it goes on to wait for new ones, from any process."""
        while True:
            batch = list(islice(self._site.ledger.events(after), 500))
            yield from batch
            if batch:
                after = batch[-1].seq
            elif follow:
                cancel.sleep(0.1)
            else:
                return

    def trace(self, attempt: int | None = None) -> list[Event]:
        """Every record; or those about one attempt, with those that they refer to."""
        if attempt is None:
            return list(self.events())
        self._site.history.decided(attempt)
        about = [event for event in self.events() if event.data.get("attempt") == attempt]
        wanted = {id_ for event in about for id_ in (event.id, *event.refs.values())}
        return [event for event in self.events() if event.id in wanted]

    def verify(self) -> verify.Verification:
        return verify.verify(self._site.ledger)

    def close(self) -> None:
        self._site.ledger.close()

    @contextmanager
    def _telling(self, listener: Listener | None) -> Iterator[None]:
        ledger = self._site.ledger
        seen = ledger.head()[0]

        def tell() -> None:
            nonlocal seen
            for event in list(ledger.events(seen)) if listener else ():
                seen = event.seq
                listener(event)  # type: ignore[misc]

        ledger.on_commit = tell
        try:
            yield
        finally:
            ledger.on_commit = lambda: None


def setup(
    domain: str,
    name: str,
    *,
    path: PathLike = ".",
    progress: Callable[[str], None] = lambda _: None,
    **given: Any,
) -> Experiment:
    """Make an experiment and measure its baseline. docs/python.md lists the keyword arguments."""
    where = Path(path).expanduser().absolute()
    site, warnings = setting_up.create(where, request.request_for(domain, name, where, **given), progress)
    site.ledger.close()
    experiment = Experiment(site.name, where)
    experiment._warnings = tuple(warnings)
    return experiment
