"""Evaluations on other machines, through dask.distributed.

Read `dispatch.py`, which runs on the coordinator, then `worker.py`. Between them go `messages`, and
`parcels` of what a worker lacks.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ar.experiment.bench import Elsewhere


@contextmanager
def connect(address: str) -> Iterator[Elsewhere]:
    from ar.cluster.dispatch import Cluster
    from ar.cluster.scheduler import connected

    with connected(address) as scheduler:
        yield Cluster(scheduler)
