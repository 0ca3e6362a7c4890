"""A model as proposer."""

from dataclasses import dataclass

from ar import resources
from ar.models import Model, ModelError, Request, Trouble
from ar.proposers import answers
from ar.records import Answer, TaskKind
from ar.strategy.frontier import Situation, Task


@dataclass(frozen=True)
class ModelProposer:
    model: Model
    timeout: float
    experiment: str

    @property
    def billing(self) -> str:
        return self.model.billing

    def reads(self, now: Situation) -> bool:
        return True

    def propose(self, task: Task, max_usd: float | None) -> Answer:
        edits = bool(task.targets)
        request = Request(
            mode="propose" if task.kind == TaskKind.CROSSOVER else str(task.kind),
            prompt=task.brief,
            schema=task.schema,
            workdir=task.workdir,
            timeout=self.timeout,
            system=resources.render("proposer.md.j2") if edits and task.kind != TaskKind.BOOTSTRAP else "",
            editable=task.targets,
            max_usd=max_usd,
            extra={"task_id": task.task_id, "kind": task.kind, "experiment": self.experiment},
        )
        try:
            reply = self.model.ask(request)
        except ModelError as error:
            if task.kind != TaskKind.MEMO or error.trouble != Trouble.BROKEN:
                raise
            return Answer("", cost_usd=error.cost_usd)  # a memo is not worth stopping for
        return answers.read_answer(reply.data, reply.cost_usd)
