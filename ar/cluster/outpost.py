"""An experiment as a worker has it: enough of a `Site` for a `Bench`, in the cache and with no ledger."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from ar import files
from ar.cluster.messages import Order
from ar.errors import ArError
from ar.experiment.bench import Bench
from ar.experiment.site import Site
from ar.git import bundles, checkout
from ar.measure.environment import joined_path
from ar.store.blobs import Blobs, digest
from ar.store.history import History
from ar.store.ledger import Ledger

_NO_LEDGER = cast(Ledger, None)


@dataclass(frozen=True)
class _Outputs(Blobs):
    """Reads the cache. What runs print is only held, to be sent back."""

    held: list[bytes]

    def put(self, content: bytes) -> str:
        self.held.append(content)
        return digest(content)


@dataclass(frozen=True)
class _Payments(History):
    held: list[tuple[str, float | None]]

    def spend(self, purpose: str, usd: float | None) -> None:
        self.held.append((purpose, usd))


@dataclass(frozen=True)
class Outpost(Site):
    """Its checkout is a stand-in, empty but for links."""

    coordinator_root: str = ""
    outputs: list[bytes] = field(default_factory=list)
    payments: list[tuple[str, float | None]] = field(default_factory=list)

    @property
    def history(self) -> History:
        return _Payments(_NO_LEDGER, self.payments)

    @property
    def state(self) -> Path:
        return self.repo.common_dir / "autoresearch" / self.name

    @property
    def blobs(self) -> Blobs:
        return _Outputs(self.state / "blobs", self.outputs)

    @property
    def checkouts(self) -> list[str]:
        return list({*super().checkouts, self.coordinator_root})


def outpost(order: Order) -> Outpost:
    created = order.created
    home = files.cache_home() / "cluster" / digest((created.uid + created.baseline).encode())[:12]
    with files.locked(home / "lock"):
        repo = bundles.store(home / "git", home / "checkout" / (order.root.name or "root"), created.baseline)
    # Worktrees and originals are found by the uid, and other copied data must not meet the old.
    created = replace(created, uid=created.uid + order.copies)
    return Outpost(repo, order.name, created, _NO_LEDGER, order.device, coordinator_root=str(order.root))


def bench_for(site: Outpost, order: Order) -> Bench:
    # The user's /usr/bin must not come before the environment that the worker was started in.
    own = (part for part in order.search_path.split(os.pathsep) if checkout.is_within(part, site.checkouts))
    return Bench(
        site,
        replace(order.protocol, link=_links(site, order)),
        joined_path(*own, os.environ.get("PATH", ""), order.search_path),
        order.timeout,
        order.slot,
        order.units,
        order.baseline,
        order.hidden,
    )


def _links(site: Outpost, order: Order) -> tuple[str, ...]:
    """The linked paths that this machine has where the coordinator has them. The rest must be prepared."""
    present = tuple(path for path in order.protocol.link if (order.root / path).exists())
    with files.locked(site.lock("links")):
        for path in present:
            place = site.repo.root / path
            if place.resolve() != (order.root / path).resolve():
                files.remove(place)
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(order.root / path)
    if not order.protocol.prepare_cmd:
        require_links(order, order.root)
    return present


def require_links(order: Order, top: Path) -> None:
    for path in order.protocol.link:
        if not (top / path).exists():
            raise ArError(
                f"Runs need {order.root / path}, and linked paths do not travel. Put it at that path on every "
                "worker, or in config.cfg make it with prepare_cmd, move it from `link:` to `copy:`, or drop it."
            )
