"""Which Dask worker measures for which of the loop's workers."""

import threading
import time
from dataclasses import dataclass

from ar import cancel
from ar.cluster.scheduler import ROLL_CALL_SECONDS, UNDECIDED, Scheduler
from ar.errors import ArError
from ar.experiment.bench import Bench
from ar.records import LoopStarted, LoopWaiting

NOTICE_SECONDS = 600
SHUNNED_SECONDS = 5
"""The scheduler goes on listing a worker while it shuts down."""


@dataclass(frozen=True)
class _Seat:
    bench: Bench
    worker: str


class Seats:
    """Shared by the loop's threads. A trial has a bench of its own, and stays on its worker while that lives."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._lock = scheduler, threading.Lock()
        self._seats: dict[str, _Seat] = {}
        self._lost: dict[str, float] = {}
        self._announced_until = 0.0

    def take(self, bench: Bench) -> tuple[str, bool]:
        """The worker, and whether this bench is new to it. If there is none, it waits."""
        seat = self._seats.get(bench.slot)
        if seat and seat.bench is bench:
            return seat.worker, False
        while not (workers := self._available(bench)):
            loop = bench.site.ledger.last(LoopStarted)
            if loop and time.time() > loop.time + 3600 * loop.record.options.max_hours:
                raise ArError(
                    f"The time limit has passed, and the cluster has no worker. Start one. {UNDECIDED}"
                )
            cancel.sleep(ROLL_CALL_SECONDS)
        with self._lock:
            taken = [other.worker for slot, other in self._seats.items() if slot != bench.slot]
            hosts = [_host(worker) for worker in taken]
            warm = seat.worker if seat else ""
            # Workers on one machine take turns, so an idle machine is better than an idle worker.
            worker = min(
                workers, key=lambda each: (hosts.count(_host(each)), taken.count(each), each != warm)
            )
            self._seats[bench.slot] = _Seat(bench, worker)
        return worker, True

    def lose(self, bench: Bench, worker: str) -> None:
        with self._lock:
            self._lost[worker] = time.monotonic() + SHUNNED_SECONDS
            del self._seats[bench.slot]

    def _available(self, bench: Bench) -> list[str]:
        workers = [each for each in self._scheduler.workers() if self._lost.get(each, 0) < time.monotonic()]
        with self._lock:
            now, notice = time.time(), None
            if workers and self._announced_until:
                notice, self._announced_until = LoopWaiting("A worker has joined the cluster.", now), 0.0
            elif not workers and now >= self._announced_until:
                address, self._announced_until = self._scheduler.address, now + NOTICE_SECONDS
                reason = (
                    f"The cluster has no worker. It goes on as soon as one joins: `dask worker {address}`."
                )
                notice = LoopWaiting(reason, self._announced_until)
            if notice:
                bench.site.ledger.append(notice)
        return workers


def _host(worker: str) -> str:
    return worker.rpartition(":")[0]
