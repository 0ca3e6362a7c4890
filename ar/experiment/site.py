"""Where an experiment's parts are, and finding one by name."""

import hashlib
import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ar import files
from ar.errors import ArError
from ar.git.checkout import FOLDER
from ar.git.repo import Repo, discover
from ar.git.worktree import Worktree
from ar.records import Created
from ar.store.blobs import Blobs
from ar.store.history import History
from ar.store.ledger import Ledger
from ar.text import some

if TYPE_CHECKING:
    from ar.experiment.bench import Elsewhere

LEDGER = "ledger.db"


@dataclass(frozen=True)
class Site:
    repo: Repo
    name: str
    created: Created
    ledger: Ledger
    device: tuple[tuple[str, str], ...] = ()
    """Variables that give this worker's runs hardware of their own."""
    elsewhere: "Elsewhere | None" = None

    @property
    def history(self) -> History:
        return History(self.ledger)

    @cached_property
    def state(self) -> Path:
        return self.ledger.path.parent

    @property
    def blobs(self) -> Blobs:
        return Blobs(self.state / "blobs")

    @cached_property
    def project(self) -> Path:
        """The folder that setup ran in."""
        return self.repo.root / self.created.subdir

    @cached_property
    def folder(self) -> Path:
        return (Path.home() if self.created.user_scope else self.project) / FOLDER / self.name

    @property
    def checkouts(self) -> list[str]:
        """The paths by which commands and editable installs may name the checkout."""
        return list({str(self.repo.root), self.created.root})

    @property
    def refs(self) -> str:
        return f"refs/autoresearch/{self.name}"

    @property
    def branch(self) -> str:
        return f"autoresearch/{self.name}"

    @cached_property
    def cache(self) -> Path:
        # The path is part of it so that a moved or copied repository gets worktrees of its own.
        place = hashlib.sha256(os.fsencode(self.repo.common_dir) + self.created.uid.encode()).hexdigest()
        return files.cache_home() / place[:12]

    def worktree(self, slot: str) -> Worktree:
        # The folder has the checkout's name, which some tools take for the project's.
        return Worktree(self.repo, self.cache / slot / (self.repo.root.name or "root"))

    def lock(self, name: str) -> Path:
        return self.state / "locks" / name

    def from_root(self, paths: Sequence[str], what: str) -> tuple[str, ...]:
        """Paths as the user wrote them, from the top of the repository."""
        found = [self.repo.relative(self.project / os.path.expanduser(path)) for path in paths]
        for path, relative in zip(paths, found, strict=True):
            if relative is None or ".git" in relative.split("/"):
                raise ArError(
                    f"The {what} {path} is not part of the checkout {self.repo.root}. Name a path in it."
                )
        return tuple(path for path in found if path is not None)

    def from_project(self, path: str) -> str:
        return posixpath.relpath("/" + path, "/" + self.created.subdir)


def check_name(domain: str, name: str) -> str:
    for part in (domain, name):
        if not re.fullmatch(r"\w([\w.-]{0,62}[\w-])?", part) or ".." in part or part.endswith(".lock"):
            raise ArError(
                f"{part!r} cannot be part of an experiment's name, which becomes a folder and a branch. "
                "Use up to 64 letters, digits, '-', '_' and single dots, such as engineering/api-speed."
            )
    return f"{domain}/{name}"


def state_home(repo: Repo) -> Path:
    return repo.common_dir / "autoresearch"


def names(repo: Repo) -> list[str]:
    ledgers = state_home(repo).glob(f"[!.]*/*/{LEDGER}")
    return sorted(f"{path.parent.parent.name}/{path.parent.name}" for path in ledgers)


def pick(known: Sequence[str], wanted: str | None) -> str:
    """`wanted` is domain/name, or any part of that which leaves no doubt."""
    if not known:
        raise ArError(
            "This repository has no experiment yet. Make one with `autoresearch setup` or /ar:setup."
        )
    asked = (wanted or "").strip("/").removeprefix(FOLDER + "/")
    matches = [name for name in known if name == asked] or [
        name for name in known if asked.lower() in ("", name.lower(), name.lower().partition("/")[2])
    ]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ArError(f"There are several experiments. Name one of: {some(matches, 20)}.")
    raise ArError(f"There is no experiment {wanted}. This repository has: {some(list(known), 20)}.")


def open_site(repo: Repo, name: str) -> Site:
    ledger = Ledger(state_home(repo) / name / LEDGER)
    created = History(ledger).created()
    # Seen from another of the user's worktrees, the experiment still belongs to the one it was set up in.
    if created.root != str(repo.root):
        with suppress(ArError):
            original = discover(Path(created.root))
            repo = original if original.common_dir == repo.common_dir else repo
    return Site(repo, name, created, ledger)
