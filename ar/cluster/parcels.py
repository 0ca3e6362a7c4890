"""Files on their way to a worker: a tar of one git bundle and of blobs, which are named by their content."""

import hashlib
import io
import json
import os
import shutil
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ar import cancel, files
from ar.cluster.messages import Lacks
from ar.errors import ArError
from ar.experiment.bench import Bench
from ar.git import bundles, checkout
from ar.git.repo import Repo
from ar.measure import provisions
from ar.store import codec
from ar.store.blobs import Blobs, digest

BUNDLE = "bundle"


@dataclass(frozen=True)
class Item:
    """A file if it has a blob, a symbolic link if it has a target, else a folder."""

    path: str
    blob: str = ""
    target: str = ""
    mode: int = 0
    time: int = 0
    """Build tools go by it."""


@dataclass(frozen=True)
class Copies:
    """The `copy:` paths, as the coordinator's own runs see them."""

    listing: bytes
    sources: Mapping[str, Path]
    """By blob."""


def taken(bench: Bench) -> int:
    """When the bench's originals were taken from the checkout, which is now if they had not been."""
    provisions.take_originals(bench.site.repo.root, bench.originals, bench.protocol.copy)
    return bench.originals.stat().st_mtime_ns


def copies_of(bench: Bench) -> Copies:
    items = list(_items(bench, bench.originals))
    sources = {item.blob: bench.originals / item.path for item in items if item.blob}
    return Copies(codec.dumps(items).encode(), sources)


def _items(bench: Bench, folder: Path) -> Iterator[Item]:
    for place in sorted(folder.iterdir()):
        cancel.check()
        path = place.relative_to(bench.originals).as_posix()
        if checkout.is_within(path, bench.hidden):
            if path in bench.protocol.copy:
                yield Item(path)  # every copied path has to exist, though this one is then removed
        elif place.is_symlink():
            yield Item(path, target=os.readlink(place))
        elif place.is_dir():
            yield Item(path)
            yield from _items(bench, place)
        else:
            found, status = hashlib.sha256(), place.stat()
            with place.open("rb") as file:
                while chunk := file.read(1 << 20):
                    found.update(chunk)
            yield Item(path, found.hexdigest(), mode=status.st_mode & 0o777, time=status.st_mtime_ns)


def pack(bench: Bench, copies: Copies, lacks: Lacks, parcel: Path) -> None:
    site, listing = bench.site, digest(copies.listing)
    with tarfile.open(parcel, "w", dereference=True) as archive:
        if lacks.commits:
            bundle = parcel.with_name(BUNDLE)
            bundles.write(site.repo, site.created.baseline, lacks.commits, lacks.held, bundle)
            archive.add(bundle, BUNDLE)
        for blob in lacks.blobs:
            cancel.check()
            if blob in copies.sources:
                archive.add(copies.sources[blob], blob)
                continue
            content = copies.listing if blob == listing else site.blobs.get(blob)
            if content is None:
                raise ArError(f"A frozen file of the evaluator is missing from {site.blobs.folder}.")
            member = tarfile.TarInfo(blob)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def unpack(parcel: Path, repo: Repo, blobs: Blobs) -> None:
    partial = parcel.with_suffix(".member")
    try:
        with tarfile.open(parcel) as archive:
            for member in archive:
                source = archive.extractfile(member)
                assert source
                with partial.open("wb") as file:
                    shutil.copyfileobj(source, file)
                if member.name == BUNDLE:
                    bundles.receive(repo, partial)
                else:
                    blobs.path(member.name).parent.mkdir(parents=True, exist_ok=True)
                    partial.replace(blobs.path(member.name))
    finally:
        partial.unlink(missing_ok=True)


def restore(listing: str, blobs: Blobs, originals: Path) -> list[str]:
    """Make `originals` as the blob `listing` describes it, or return the blobs that this still takes."""
    with files.locked(originals.with_suffix(".lock")):
        if originals.exists():
            return []
        if (content := blobs.get(listing)) is None:
            return [listing]
        items = codec.build(tuple[Item, ...], json.loads(content))
        if lacking := {item.blob for item in items if item.blob and not blobs.path(item.blob).exists()}:
            return sorted(lacking)
        partial = originals.with_suffix(".partial")
        files.remove(partial)
        partial.mkdir()
        for item in items:
            place = partial / item.path
            if item.blob:
                shutil.copyfile(blobs.path(item.blob), place)
                place.chmod(item.mode)
                os.utime(place, ns=(item.time, item.time))
            elif item.target:
                place.symlink_to(item.target)
            else:
                place.mkdir()
        partial.rename(originals)
        return []
