"""Stopping at a safe point: whatever waits, asks here whether it should go on."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_asked: ContextVar[Callable[[], str]] = ContextVar("asked", default=lambda: "")


class Cancelled(BaseException):
    """Its message is the reason. Like KeyboardInterrupt, it passes through `except Exception`."""

    cost_usd: float | None = None
    """What the model call that it cut short had cost, if that is known."""


SIGNALLED = "Ended by "
"""How a reason starts when the system, not the user, asked us to stop."""


@contextmanager
def when(reason: Callable[[], str]) -> Iterator[None]:
    """Within this block, stop as soon as `reason` returns one."""
    outer = _asked.get()
    token = _asked.set(lambda: outer() or reason())
    try:
        yield
    finally:
        _asked.reset(token)


def check() -> None:
    if reason := _asked.get()():
        raise Cancelled(reason)


def sleep(seconds: float) -> None:
    # The wall clock, because the monotonic one stands still while a laptop sleeps.
    until = time.time() + seconds
    while (left := until - time.time()) > 0:
        check()
        time.sleep(min(left, 0.1))
