"""A model proposes changes; ar measures each one and keeps or reverts it in git.

The names in `__all__` are the public API. Everything else is private.
"""

from typing import TYPE_CHECKING

from ar.errors import ArError

if TYPE_CHECKING:
    from ar.api import Experiment, setup
    from ar.experiment.steps import Verdict
    from ar.records import Answer, Event, Outcome
    from ar.strategy.frontier import Task

__all__ = ["Answer", "ArError", "Event", "Experiment", "Outcome", "Task", "Verdict", "setup"]

_HOMES = ("ar.records", "ar.strategy.frontier", "ar.experiment.steps", "ar.api")


def __getattr__(name: str) -> object:
    # On use, so that `autoresearch status` does not pay for importing the engine.
    from importlib import import_module

    if name not in __all__:
        raise AttributeError(f"module 'ar' has no attribute {name!r}")
    return next(getattr(home, name) for home in map(import_module, _HOMES) if hasattr(home, name))
