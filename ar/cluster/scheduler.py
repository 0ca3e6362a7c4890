"""Dask's client, such that every wait can be cancelled and every failure is a sentence."""

import logging
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from ar import cancel
from ar.cluster.messages import Done, Lacks, Leaving, Order, Piece, edition
from ar.errors import ArError
from ar.text import one_line

T = TypeVar("T")

ROLL_CALL_SECONDS = 0.5
UNDECIDED = "What was being measured is undecided, and `autoresearch resume` measures it."

# The scheduler unpickles every task. Named as text, our function asks for ar on the workers only.
_CALL = "__import__('importlib').import_module('ar.cluster.worker').serve(edition, message)"


class WorkerLost(Exception):
    pass


@dataclass(frozen=True)
class Scheduler:
    address: str
    client: Any
    patience: float
    """Seconds for which the scheduler may be silent."""

    def workers(self) -> list[str]:
        return sorted(self._asked(self.client.nthreads))

    def ask(self, worker: str, message: Order | Piece) -> Done | Lacks:
        call = partial(eval, _CALL, {"edition": edition(), "message": pickle.dumps(message)})
        key, ended = f"autoresearch-{uuid.uuid4().hex}", threading.Event()
        future = self._asked(lambda: self.client.submit(call, key=key, workers=[worker]))
        try:
            future.add_done_callback(lambda _: ended.set())
            # Dask keeps a task waiting for ever for a worker that has gone.
            while not _wait(ended, ROLL_CALL_SECONDS):
                self._require(worker)
            answer = self._result(worker, future)
        finally:
            future.release()  # which is how the worker learns that it should stop
        if answer is None:
            raise self._other_ar(worker, "has another version of ar")
        reply: Done | Lacks | Leaving = pickle.loads(answer)
        if isinstance(reply, Leaving):
            raise WorkerLost
        return reply

    def _result(self, worker: str, future: Any) -> bytes | None:
        fetched, ended = _in_background(future.result)
        while not _wait(ended, ROLL_CALL_SECONDS):  # the result lies on the worker until it is fetched
            self._require(worker)
        if not (error := fetched.exception()):
            answer: bytes | None = fetched.result()
            return answer
        self._require(worker)
        if isinstance(error, ImportError):
            raise self._other_ar(worker, f"cannot import ar ({error})")
        if future.cancelled() or isinstance(error, import_module("distributed").KilledWorker):
            raise WorkerLost
        raise ArError(f"Worker {worker} failed: {_cause(error)}. Look in its log. {UNDECIDED}")

    def _require(self, worker: str) -> None:
        if worker not in self.workers():
            raise WorkerLost

    def _asked(self, question: Callable[[], T]) -> T:
        try:
            return _within(self.patience, question)
        except Exception as error:
            raise ArError(
                f"Lost the Dask scheduler at {self.address}. Start it again, or check the network. {UNDECIDED}"
            ) from error

    def _other_ar(self, worker: str, what: str) -> ArError:
        return ArError(
            f"Worker {worker} {what}. Install the same ar as here, with the [cluster] extra, in the Python "
            f"that runs `dask worker`, and restart it. {UNDECIDED}"
        )


@contextmanager
def connected(address: str) -> Iterator[Scheduler]:
    try:
        distributed, dask = import_module("distributed"), import_module("dask")
    except ImportError:
        raise ArError(
            "--cluster needs dask.distributed. Install ar with its extra (`pip install 'ar-autoresearch[cluster]'`), "
            "or set AUTORESEARCH_EXTRAS=cluster for the plugin."
        ) from None
    edition()  # of the code that is loaded, whatever happens to its files in the night
    patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    with ExitStack() as stack:
        # It logs a traceback for each failure that we explain.
        for log in map(logging.getLogger, ("distributed", "distributed.client", "tornado")):
            stack.callback(log.setLevel, log.level)
            log.setLevel(logging.CRITICAL + 1)
        # The finaliser of a client that failed to start hangs, and then prints a traceback. We close it below.
        kind = type("Client", (distributed.Client,), {"__del__": lambda _: None})
        try:
            client = _within(patience + 1, lambda: kind(address, set_as_default=False))
        except cancel.Cancelled as reason:
            raise ArError(f"{reason} The Dask scheduler at {address} had not answered yet.") from None
        except Exception as error:
            raise ArError(
                f"Cannot reach a Dask scheduler at {address} ({_cause(error)}). Start one with `dask scheduler` "
                "and give the address that it prints, such as tcp://HOST:8786."
            ) from None
        try:
            yield Scheduler(address, client, patience)
        finally:
            with suppress(Exception):
                _in_background(client.close)[1].wait(3)


def _cause(error: BaseException) -> str:
    return one_line(str(error), 300) or type(error).__name__


def _within(seconds: float, call: Callable[[], T]) -> T:
    outcome, ended = _in_background(call)
    if not _wait(ended, seconds):
        raise TimeoutError(f"no answer in {seconds:g} s")
    return outcome.result()


def _in_background(call: Callable[[], T]) -> tuple["Future[T]", threading.Event]:
    """Dask's calls cannot be interrupted, so each gets a thread that we can walk away from."""
    outcome, ended = Future[T](), threading.Event()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:  # asyncio's CancelledError is no Exception
            outcome.set_exception(error if isinstance(error, Exception) else OSError(_cause(error)))
        ended.set()

    threading.Thread(target=run, daemon=True).start()
    return outcome, ended


def _wait(event: threading.Event, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not event.wait(0.05):
        cancel.check()
        if time.monotonic() > deadline:
            return False
    return True
