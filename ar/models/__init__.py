"""The ways to reach a model, behind one interface."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ar.errors import ArError
from ar.records import Word


@dataclass(frozen=True)
class Request:
    mode: str
    """propose, judge, memo, ..."""
    prompt: str
    schema: Mapping[str, Any]
    """A JSON Schema for the answer, which is always an object."""
    workdir: Path
    timeout: float
    system: str = ""
    editable: tuple[str, ...] = ()
    """Files and folders that the model may change, from `workdir`. With none, it gets no tools at all."""
    max_usd: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)
    """More keys for a bridge's request."""


@dataclass(frozen=True)
class Reply:
    data: dict[str, Any]
    cost_usd: float | None
    """None when the price is unknown."""


class Trouble(Word):
    FATAL = "fatal"
    """Trying again cannot help: a bad key, an unknown model, a missing program."""
    LIMIT = "limit"
    """A usage limit, which ends at `retry_at` if that is known."""
    TRANSIENT = "transient"
    """Overload or a network error. It is waited out."""
    BROKEN = "broken"
    """This one call hung, crashed, refused or answered nonsense."""


class ModelError(ArError):
    def __init__(
        self, trouble: Trouble, message: str, *, retry_at: float | None = None, cost_usd: float | None = 0.0
    ) -> None:
        super().__init__(message)
        self.trouble, self.retry_at, self.cost_usd = trouble, retry_at, cost_usd


class Model(Protocol):
    @property
    def billing(self) -> str:
        """Who pays, as a sentence for the user."""
        ...

    def ask(self, request: Request) -> Reply:
        """Raises `ModelError` when there is no usable answer."""
        ...
