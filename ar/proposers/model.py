"""A model as proposer."""

from dataclasses import dataclass

from ar import resources
from ar.models import Model, Request
from ar.proposers import answers
from ar.records import Answer
from ar.strategy.frontier import Situation, Task


@dataclass(frozen=True)
class ModelProposer:
    model: Model
    timeout: float

    @property
    def billing(self) -> str:
        return self.model.billing

    def propose(self, task: Task, now: Situation, max_usd: float | None) -> Answer:
        request = Request(
            mode="propose",
            prompt=task.brief,
            schema=answers.SCHEMA,
            workdir=task.workdir,
            timeout=self.timeout,
            system=resources.render("proposer.md.j2"),
            editable=task.targets,
            max_usd=max_usd,
            extra={"task_id": task.task_id, "kind": task.kind, "experiment": now.name},
        )
        reply = self.model.ask(request)
        return answers.read_answer(reply.data, reply.cost_usd)
