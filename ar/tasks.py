"""Which rules give an experiment its next task: a study's, a build's, or the optimiser's."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ar.experiment import folder
from ar.experiment.optimiser import Optimiser
from ar.experiment.site import Site
from ar.experiment.steps import Desk, Idle, Verdict
from ar.records import Answer, Answered, Leased, TaskKind
from ar.store.ledger import Entry
from ar.strategy.frontier import Approach, Task


@dataclass(frozen=True)
class Tasks:
    site: Site
    approach: Approach
    only: str = ""

    def plan(self, worker: str) -> Leased | Idle:
        config, last = folder.read(self.site), self.site.ledger.last(Answered, kind_of_task=TaskKind.SESSION)
        in_session = bool(last and not last.record.done)
        if self.only == TaskKind.SESSION and not (self.approach.research or in_session):
            self._study.plan(worker)  # for the checks and runs that the session asked for
            return Idle("The research session is over.")
        if config.question or self.approach.research or (in_session and self.only == TaskKind.SESSION):
            return self._study.plan(worker)
        return (self._builder if config.spec else self._optimiser).plan(worker)

    def task(self, lease: Entry[Leased], workdir: Path) -> Task:
        return self._desk(lease.record.kind).task(lease, workdir)

    def close(self, lease: Entry[Leased], answer: Answer, author: str) -> Verdict:
        return self._desk(lease.record.kind).close(lease, answer, author)

    def _desk(self, kind: TaskKind) -> Desk:
        if kind in (TaskKind.RESEARCH, TaskKind.ARCHITECT, TaskKind.BOOTSTRAP):
            return self._builder
        return self._study if kind == TaskKind.SESSION else self._optimiser

    @cached_property
    def _optimiser(self) -> Desk:
        return Optimiser(self.site, self.approach)

    @cached_property
    def _study(self) -> Desk:
        from ar.research.session import Researcher

        return Researcher(self.site, self.approach.research)

    @cached_property
    def _builder(self) -> Desk:
        from ar.build.builder import Builder

        return Builder(self.site, self._optimiser, self.approach.since, self.only)
