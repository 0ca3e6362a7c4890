"""What runs on a Dask worker: say what is lacking, take parcels, and make the runs on a `Bench`."""

import pickle
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from importlib import import_module

from ar import cancel, files
from ar.cluster import parcels
from ar.cluster.messages import Done, Lacks, Leaving, Order, Piece, edition
from ar.cluster.outpost import Outpost, bench_for, outpost, require_links
from ar.errors import ArError
from ar.git import bundles
from ar.measure import jobs
from ar.models import ModelError

GRACE_SECONDS = 1.0
STALE_SECONDS = 86400

_SIGNALLED = re.compile(r"was ended by signal (1|2|9|15)|exited with status (129|130|137|143)")


def serve(their_edition: str, message: bytes) -> bytes | None:
    """None if the coordinator runs another ar, whose message may not even load. Keep this signature."""
    if their_edition != edition():
        return None
    machine, unwanted = _this_task()
    try:
        with cancel.when(unwanted):
            return pickle.dumps(_answer(pickle.loads(message), machine))
    except cancel.Cancelled:
        return pickle.dumps(Leaving())


def _this_task() -> tuple[str, Callable[[], str]]:
    """The worker's name, and a reason to stop once it closes or nobody waits for this task any more."""
    worker = import_module("distributed").get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def unwanted() -> str:
        closing = worker.status.name in ("closing", "closed")
        return "Not wanted any more." if closing or task.state == "cancelled" else ""

    # A name alone may come back on another host, as it does with each batch job.
    address = str(worker.address)
    return address if worker.name == address else f"{worker.name} at {address}", unwanted


def _answer(message: Order | Piece, machine: str) -> Done | Lacks | Leaving:
    site, done = None, Done(machine)
    try:
        if isinstance(message, Piece):
            return done if _take(outpost(message.order), message) else Leaving()
        site = outpost(message)
        found = _run(site, message, machine)
        if isinstance(found, Lacks):
            return found
        done = found
    except ModelError as error:
        done = replace(done, problem=str(error), outage=(error.trouble, error.retry_at))
    except (ArError, OSError) as error:
        done = replace(done, problem=str(error))
    return replace(done, payments=tuple(site.payments)) if site else done


def _take(site: Outpost, piece: Piece) -> bool:
    """False if the pieces before it are gone."""
    parcel = site.state / "incoming" / piece.parcel
    parcel.parent.mkdir(parents=True, exist_ok=True)
    with parcel.open("ab") as file:
        if file.tell() != piece.offset:
            return False
        file.write(piece.content)
    if piece.offset + len(piece.content) == piece.size:
        try:
            with files.locked(site.lock("unpack")):
                parcels.unpack(parcel, site.repo, site.blobs)
        finally:
            parcel.unlink()
        for other in parcel.parent.iterdir():
            with suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - STALE_SECONDS:
                    other.unlink()  # its sender was stopped
    return True


def _run(site: Outpost, order: Order, machine: str) -> Done | Lacks:
    bench = bench_for(site, order)
    # The baseline is where the prepare command runs.
    commits = bundles.lacking(site.repo, [order.created.baseline, *(commit for _, commit in order.runs)])
    blobs = [file.blob for file in order.protocol.files if site.blobs.get(file.blob) is None]
    blobs += parcels.restore(order.copies, site.blobs, bench.originals) if order.copies else []
    if commits or blobs:
        return Lacks(tuple(commits), tuple(bundles.tips(site.repo)), tuple(dict.fromkeys(blobs)))
    # Workers on one machine share the cache, and a run that was given up may still be ending.
    with files.locked(site.lock(f"bench-{order.slot}")), jobs.turn(alone=order.alone):
        if order.fresh:
            bench.remove()
        runs = bench.runs(order.runs, order.seed)
        require_links(order, bench.worktree.path)
    if _SIGNALLED.fullmatch(runs[-1].error):
        # A batch system signals every process of a job, and the evaluator may be the first to go.
        cancel.sleep(GRACE_SECONDS)
    return Done(machine, tuple(replace(run, machine=machine) for run in runs), tuple(site.outputs))


edition()  # now, so that it names the code that was loaded and not what an upgrade has put on disk since
