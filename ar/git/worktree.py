"""A warm working folder outside the checkout.

It is not registered with `git worktree`. We drive it through the user's object store and an index of our
own, and give it a separate small repository that borrows those objects. A proposer or an evaluator can
commit, stash, reset or delete .git there without reaching anything of the user's, or confusing us.
"""

import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ar import files
from ar.git import checkout, trees
from ar.git.layout import Layout
from ar.git.repo import CHECKOUT_POINTER, GitError, Repo, names

FEW = 24
"""Up to this many files are restored by name. Git matches each name against the whole index."""
FRESH_SECONDS = 2.0


@dataclass
class _Known:
    """What this process has seen of a folder. Scanning a large one costs more than all else in a quick attempt."""

    held: str = ""
    earlier: str = ""
    """What it held before the last snapshot."""
    layout: Layout | None = None
    touched: dict[str, str] = field(default_factory=dict)
    """Git's letter for each tracked file that differs from the index."""
    fresh_until: float = 0.0
    """Until then, one reset may rely on `touched`, and on there being no stray files."""


_known: dict[Path, _Known] = {}


@dataclass(frozen=True)
class Worktree:
    repo: Repo
    path: Path

    @property
    def exists(self) -> bool:
        return self.path.is_dir() and self._index.exists()

    @property
    def is_ready(self) -> bool:
        """Whether it has been reset since `mark_unready`."""
        return self.exists and not self._unready.exists()

    def mark_unready(self) -> None:
        if self.exists:
            self._unready.touch()

    def reset(self, commit: str, keep: Sequence[str] = ()) -> None:
        """Make the folder hold `commit` and nothing else, apart from the untracked paths in `keep`."""
        try:
            self._reset(commit, keep)
        except (GitError, OSError):
            self.remove()  # whatever ran here last broke it, and it is disposable
            self._reset(commit, keep)

    def get_ahead(self, keep: Sequence[str] = (), commit: str = "") -> None:
        """Do now what can be done of a reset that is about to follow: the scan, or else the move to `commit`."""
        with suppress(GitError, OSError):  # the reset will meet the same fault, and mend it
            known, fresh_until = self._begin(keep)
            if commit and fresh_until and self._restore_few(known, commit):
                known.touched = {}
                self._end(known, commit, fresh_until)
            elif not commit and self._scan(known):
                self._end(known, known.held, time.monotonic() + FRESH_SECONDS)

    def snapshot(self, parent: str, forced: Sequence[str] = (), *, idle: bool = False) -> str:
        """The tree of the folder as it is now. Files in `forced` count even if they are ignored.

        `idle` promises that nothing will work here before the next reset.
        """
        known, same_names = self._begin(())[0], False
        with suppress(OSError):
            same_names = known.layout is not None and not any(known.layout.differences())
        self._earlier.unlink(missing_ok=True)
        with suppress(OSError):
            self._earlier.hardlink_to(self._index)  # git replaces an index, and never writes into one
            known.earlier = known.held if idle else ""
        if not same_names or self.repo.run("add", "--update", tree=self.path, index=self._index)[0]:
            known.layout = None
            self._add_all(parent, forced)
        tree, known.touched = self._git("write-tree").decode().strip(), {}
        self._end(known, tree, time.monotonic() + FRESH_SECONDS if idle else 0.0)
        return tree

    def untracked(self) -> list[str]:
        return [path.rstrip("/") for path in names(self._git("ls-files", "-z", "--others", "--directory"))]

    def remove(self) -> None:
        self._holds.unlink(missing_ok=True)
        self._index.unlink(missing_ok=True)
        files.remove(self.path)

    @property
    def _index(self) -> Path:
        return self.path.with_name(self.path.name + ".index")

    @property
    def _earlier(self) -> Path:
        return self.path.with_name(self.path.name + ".earlier")

    @property
    def _unready(self) -> Path:
        return self.path.with_name(self.path.name + ".unready")

    @property
    def _holds(self) -> Path:
        """Names what the index holds, which shows if another process has worked here since we did."""
        return self.path.with_name(self.path.name + ".holds")

    @property
    def _lock(self) -> Path:
        return self._index.with_name(self._index.name + ".lock")

    def _git(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        return self.repo.read(*arguments, stdin=stdin, tree=self.path, index=self._index)

    def _begin(self, keep: Sequence[str]) -> tuple[_Known, float]:
        """Before the index changes. Returns what still holds of what we knew, and until when its scan is fresh."""
        self._lock.unlink(missing_ok=True)  # a worktree has one user at a time, so its owner was killed
        held = self._holds.read_text() if self._holds.exists() else ""
        self._holds.unlink(missing_ok=True)
        known = _known.pop(self.path, _Known())
        if not (held == known.held and known.layout and known.layout.keep == tuple(keep)):
            return _Known(held), 0.0
        return known, known.fresh_until if known.fresh_until > time.monotonic() else 0.0

    def _end(self, known: _Known, held: str, fresh_until: float) -> None:
        self._holds.write_text(held)
        known.held, known.fresh_until = held, fresh_until
        _known[self.path] = known

    def _add_all(self, parent: str, forced: Sequence[str]) -> None:
        # Status 1 means that an unreadable file or an empty nested repository was passed over.
        status, _, _ = self.repo.run("add", "--all", "--ignore-errors", tree=self.path, index=self._index)
        if status not in (0, 1):
            self._git("add", "--all")
        if present := [path for path in forced if (self.path / path).is_file()]:
            self._git("add", "--force", "--", *present)
        added = names(self._git("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", parent))
        if litter := "".join(path + "\0" for path in added if checkout.is_litter(path)):
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=os.fsencode(litter))

    def _reset(self, commit: str, keep: Sequence[str]) -> None:
        if not self.exists:
            self.remove()
            self.path.mkdir(parents=True, mode=0o700)
            self._unready.touch()
        known, fresh = self._begin(keep)
        if not ((fresh or self._scan(known)) and self._restore_few(known, commit)):
            self._git("read-tree", "--reset", "-u", commit)
            patterns = ("--exclude=/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in keep)
            self._git("clean", "-ffdxq", *patterns)
            self._empty_submodules(keep)
            known = _Known(layout=Layout(self.path, keep))
        self._end(known, commit, 0.0)
        self._lend_repository(commit)
        self._unready.unlink(missing_ok=True)

    def _empty_submodules(self, keep: Sequence[str]) -> None:
        """`git clean` does not look into their folders."""
        listed = names(self._git("ls-files", "-z", "--stage")) if (self.path / ".gitmodules").exists() else []
        for path in (entry.split("\t", 1)[1] for entry in listed if entry.startswith(trees.SUBMODULE)):
            if not checkout.overlaps(path, keep):
                files.remove(self.path / path)
                (self.path / path).mkdir(parents=True)

    def _scan(self, known: _Known) -> bool:
        """Delete stray files and find the touched ones. False if that takes a thorough reset."""
        if not known.layout:
            return False
        for path, new in list(known.layout.differences()):
            if not new or any(kept.startswith(path) for kept in known.layout.keep):
                return False
            files.remove(self.path / path)
        found = names(self._git("diff-files", "-z", "--name-status", "--ignore-submodules"))
        known.touched = dict(zip(found[1::2], found[::2], strict=True))
        return True

    def _restore_few(self, known: _Known, commit: str) -> bool:
        """The quick way to `commit`. False if more differs than the contents of a few files."""
        changes = trees.changes_at_most(self.repo, known.held, commit)
        paths = {*known.touched, *(change.path for change in changes)}
        if (
            len(paths) > FEW
            or set(known.touched.values()) - {"M"}
            or not all(side and side.is_regular for each in changes for side in (each.before, each.after))
        ):
            return False
        earlier, known.earlier = known.earlier, ""
        if earlier == commit and not known.touched and self._earlier.exists():
            self._earlier.replace(self._index)  # a revert, for which no index need be written
            if paths:
                self._git("checkout-index", "--force", "--", *paths)
        elif paths:
            self._git("restore", "--staged", "--worktree", f"--source={commit}", "--", *paths)
        return True

    def _lend_repository(self, commit: str) -> None:
        model, own = self.path.with_name(self.path.name + ".lent"), self.path / ".git"
        if not (model / "packed-refs").exists():
            (model / "refs").mkdir(parents=True, exist_ok=True)
            files.write_atomic(
                model / "objects/info/alternates", os.fsencode(self.repo.common_dir / "objects")
            )
            (model / CHECKOUT_POINTER).write_bytes(os.fsencode(self.repo.root))
            sha256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
            (model / "config").write_text(sha256 if len(commit) == 64 else "")
            # History may end early, and build tools take a version from `git describe`.
            with suppress(FileNotFoundError):
                shutil.copy(self.repo.common_dir / "shallow", model)
            tags = self.repo.read("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
            files.write_atomic(model / "packed-refs", tags)
        files.mirror(model, own)
        (own / "HEAD").write_text(commit + "\n")
        shutil.copy2(self._index, own / "index")
