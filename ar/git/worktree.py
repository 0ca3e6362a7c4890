"""A warm working folder outside the checkout.

It is not registered with `git worktree`. We drive it through the user's object store and an index of our
own, and give it a separate small repository that borrows those objects. A proposer or an evaluator can
commit, stash, reset or delete .git there without reaching anything of the user's, or confusing us.
"""

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ar import files
from ar.git import checkout, trees
from ar.git.repo import CHECKOUT_POINTER, GitError, Repo, names

FEW = 24
"""Up to this many files are restored by name. Git matches each name against the whole index."""
FRESH_SECONDS = 2.0


@dataclass(frozen=True)
class _Scan:
    time: float
    kept: Sequence[str]
    """The only untracked paths that can be left."""
    touched: dict[str, str]
    """Git's letter for each tracked file that differs from the index."""


# Scanning a large folder costs more than all else in a quick attempt, so a scan that has just been made
# serves the reset that follows it.
_scans: dict[Path, _Scan] = {}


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
        finally:
            _scans.pop(self.path, None)

    def snapshot(self, parent: str, forced: Sequence[str] = (), *, idle: bool = False) -> str:
        """The tree of the folder as it is now. Files in `forced` count even if they are ignored.

        `idle` promises that nothing will work here before the next reset.
        """
        self._lock.unlink(missing_ok=True)
        self._holds.unlink(missing_ok=True)
        _scans.pop(self.path, None)
        with self._meanwhile("ls-files", "-z", "--others") as others:
            status = self.repo.run("add", "--update", tree=self.path, index=self._index)[0]
        if status or others.result():
            self._add_new(parent, forced)
        elif idle:
            _scans[self.path] = _Scan(time.monotonic(), (), {})
        tree = self._git("write-tree").decode().strip()
        self._holds.write_text(tree)
        return tree

    def get_ahead(self, keep: Sequence[str] = (), tree: str = "") -> None:
        """Do now what it can of a reset that is about to follow: the scan, or else the move to `tree`."""
        scan = _scans.pop(self.path, None)
        with suppress(GitError, OSError):  # the reset will meet the same fault, and mend it
            if not tree and self._holds.exists() and self.exists:
                _scans[self.path] = self._scan(keep)
            elif tree and scan and self._restore_few(self._take_held(), tree, scan):
                self._holds.write_text(tree)
                _scans[self.path] = replace(scan, touched={})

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
    def _unready(self) -> Path:
        return self.path.with_name(self.path.name + ".unready")

    @property
    def _holds(self) -> Path:
        """Names what the index holds. It is absent while the index is being changed."""
        return self.path.with_name(self.path.name + ".holds")

    @property
    def _lock(self) -> Path:
        return self._index.with_name(self._index.name + ".lock")

    def _git(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        return self.repo.read(*arguments, stdin=stdin, tree=self.path, index=self._index)

    @contextmanager
    def _meanwhile(self, *arguments: str) -> Iterator[Future[bytes]]:
        with ThreadPoolExecutor(1) as pool:
            yield (output := pool.submit(self._git, *arguments))
            output.result()

    def _add_new(self, parent: str, forced: Sequence[str]) -> None:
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
        self._lock.unlink(missing_ok=True)  # a worktree has one user at a time, so its owner was killed
        held, scan = self._take_held(), _scans.get(self.path)
        if held and not (scan and scan.kept == tuple(keep) and time.monotonic() - scan.time < FRESH_SECONDS):
            scan = self._scan(keep)
        if not (scan and self._restore_few(held, commit, scan)):
            self._git("read-tree", "--reset", "-u", commit)
            self._git(*_clean(keep))
        self._holds.write_text(commit)
        self._lend_repository(commit)
        self._unready.unlink(missing_ok=True)

    def _scan(self, keep: Sequence[str]) -> _Scan:
        with self._meanwhile(*_clean(keep)):
            found = names(self._git("diff-files", "-z", "--name-status", "--ignore-submodules"))
        return _Scan(time.monotonic(), tuple(keep), dict(zip(found[1::2], found[::2], strict=True)))

    def _take_held(self) -> str:
        held = self._holds.read_text() if self._holds.exists() else ""
        self._holds.unlink(missing_ok=True)
        return held

    def _restore_few(self, held: str, commit: str, scan: _Scan) -> bool:
        """The quick way from `held` to `commit`. False if more differs than the contents of a few files."""
        if not held:
            return False
        changes = [] if held == commit else trees.changes(self.repo, commit, held)
        paths = {*scan.touched, *(change.path for change in changes)}
        if (
            len(paths) > FEW
            or set(scan.touched.values()) - {"M"}
            or not all(side and side.is_regular for each in changes for side in (each.before, each.after))
        ):
            return False
        if paths:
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


def _clean(keep: Sequence[str]) -> list[str]:
    return ["clean", "-ffdxq", *("--exclude=/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in keep)]
