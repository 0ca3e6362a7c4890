"""Having a worker make a bench's runs: send what it lacks, go to another if it is lost, and book the result."""

import tempfile
import threading
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ar import shell
from ar.cluster import parcels
from ar.cluster.messages import Done, Lacks, Order, Piece
from ar.cluster.scheduler import UNDECIDED, Scheduler, WorkerLost
from ar.cluster.seats import Seats
from ar.errors import ArError
from ar.experiment.bench import Bench
from ar.models import ModelError, Trouble
from ar.records import Protocol, Role, Run
from ar.store.blobs import digest
from ar.text import redacted, tail

MAX_LOSSES = 5
MAX_PARCELS = 3  # the list of the copied files, the files, and one to spare
PIECE_BYTES = 4 << 20  # all goes through the scheduler's memory

_PROOFS = ("audit", "sealed")
"""The slots whose runs have the machine alone, and a worktree that no candidate has been in."""


class Cluster:
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._seats, self._lock = scheduler, Seats(scheduler), threading.Lock()
        self._copies: dict[tuple[Path, int, tuple[str, ...]], parcels.Copies] = {}
        self._able: set[tuple[str, Protocol, bool]] = set()
        """The workers on which a protocol's checks (True) or evaluator (False) have passed."""

    def runs(self, bench: Bench, order: Sequence[tuple[Role, str]], seed: int) -> list[Run]:
        for _ in range(MAX_LOSSES):
            worker, new = self._seats.take(bench)
            try:
                runs = self._on(worker, bench, order, seed, fresh=new and bench.slot in _PROOFS)
                if runs[-1].error:
                    self._require_able(worker, bench, runs[-1].role)
                return runs
            except WorkerLost:
                self._seats.lose(bench, worker)
        raise ArError(
            f"{MAX_LOSSES} workers in a row were lost during one run, so the run may be what kills them. Give "
            f"them more memory or time, or resume once with --cluster '' to decide it here. {UNDECIDED}"
        )

    def _require_able(self, worker: str, bench: Bench, failed: Role) -> None:
        """A failure is the candidate's only if the worker can run code that is known to work."""
        checks = failed == Role.CHECKS
        if (worker, bench.protocol, checks) in self._able:
            return
        good = bench.site.history.epoch().record.start.commit
        for seed in range(2):  # the evaluator may be flaky
            (run,) = self._on(worker, bench, [(Role.CHECKS if checks else Role.INCUMBENT, good)], seed)
            if not run.error:
                return
        raise ArError(
            f"On worker {run.machine}, the {'checks' if checks else 'evaluator'} {run.error} on code that passed "
            f"here. Start the worker with the tools and variables that runs need. {UNDECIDED}\n"
            f"{tail(bench.site.blobs.text(run.output))}".rstrip()
        )

    def _on(
        self, worker: str, bench: Bench, runs: Sequence[tuple[Role, str]], seed: int, *, fresh: bool = False
    ) -> list[Run]:
        copies = self._copies_of(bench)
        order = _order(bench, copies, runs, seed, fresh=fresh)
        for _ in range(MAX_PARCELS + 1):
            reply = self._scheduler.ask(worker, order)
            if isinstance(reply, Done):
                done = _booked(bench, reply)
                self._able |= {(worker, bench.protocol, r.role == Role.CHECKS) for r in done if not r.error}
                return done
            self._send(worker, bench, order, copies, reply)
        raise ArError(f"Worker {worker} does not keep what it is sent. Check its cache folder. {UNDECIDED}")

    def _send(self, worker: str, bench: Bench, order: Order, copies: parcels.Copies, lacks: Lacks) -> None:
        with tempfile.TemporaryDirectory(prefix="autoresearch-") as folder:
            parcel = Path(folder, uuid.uuid4().hex)
            parcels.pack(bench, copies, lacks, parcel)
            with parcel.open("rb") as file:
                size = parcel.stat().st_size
                for offset in range(0, size, PIECE_BYTES):
                    piece = Piece(order, parcel.name, offset, file.read(PIECE_BYTES), size)
                    reply = self._scheduler.ask(worker, piece)
                    assert isinstance(reply, Done)
                    _booked(bench, reply)

    def _copies_of(self, bench: Bench) -> parcels.Copies:
        if not bench.protocol.copy:
            return parcels.Copies(b"", {})
        with self._lock:
            key = (bench.originals, parcels.taken(bench), bench.hidden)
            if key not in self._copies:
                self._copies[key] = parcels.copies_of(bench)
            return self._copies[key]


def _order(
    bench: Bench, copies: parcels.Copies, runs: Sequence[tuple[Role, str]], seed: int, *, fresh: bool
) -> Order:
    site, protocol, epoch = bench.site, bench.protocol, bench.site.history.epoch().record
    if site.created.user_scope:  # the worker's home is elsewhere, and a bench knows both spellings
        spellings = str(site.folder), f"~/{site.folder.relative_to(Path.home())}"
        protocol = replace(
            protocol,
            evaluate_cmd=shell.replace_folder(protocol.evaluate_cmd, *spellings),
            checks_cmd=shell.replace_folder(protocol.checks_cmd, *spellings),
            prepare_cmd=shell.replace_folder(protocol.prepare_cmd, *spellings),
        )
    noisy = bool(site.history.noise(epoch, 1)) and not (epoch.judged or site.device)
    return Order(
        name=site.name,
        created=site.created,
        root=site.repo.root,
        protocol=protocol,
        copies=digest(copies.listing) if copies.listing else "",
        search_path=bench.search_path,
        timeout=bench.timeout,
        slot=bench.slot,
        units=dict(bench.units),
        baseline=None if bench.baseline is None else dict(bench.baseline),
        hidden=bench.hidden,
        device=site.device,
        alone=noisy or bench.slot in _PROOFS,
        fresh=fresh,
        runs=tuple(runs),
        seed=seed,
    )


def _booked(bench: Bench, done: Done) -> list[Run]:
    """Record what the runs cost and printed, as a bench of our own would have."""
    for purpose, usd in done.payments:
        bench.site.history.spend(purpose, usd)
    said = f"On worker {done.machine}: {done.problem}"
    if done.outage:
        raise ModelError(Trouble(done.outage[0]), said, retry_at=done.outage[1])
    if done.problem:
        raise ArError(f"{said}\n{UNDECIDED}")
    # The worker has taken out its own secrets, and does not know ours.
    outputs = (bench.site.blobs.put(redacted(output.decode()).encode()) for output in done.outputs)
    return [replace(run, output=output) for run, output in zip(done.runs, outputs, strict=True)]
