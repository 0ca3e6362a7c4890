"""Who makes the changes: a model, or the tuner."""

from typing import Protocol

from ar.records import Answer
from ar.strategy.frontier import Situation, Task


class NothingLeft(Exception):
    """The proposer has no untried change to offer. The message says why."""


class Proposer(Protocol):
    @property
    def billing(self) -> str:
        """Who pays, as a sentence for the user."""
        ...

    def reads(self, now: Situation) -> bool:
        """Whether its next proposal comes from reading a brief."""
        ...

    def propose(self, task: Task, max_usd: float | None) -> Answer:
        """Edit the targets in the task's workdir, and say what was done."""
        ...
