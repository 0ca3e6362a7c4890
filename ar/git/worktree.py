"""A warm working folder outside the checkout.

It is not registered with `git worktree`. We drive it through the user's object store and an index of our
own, and give it a separate small repository that borrows those objects. A proposer or an evaluator can
commit, stash, reset or delete .git there without reaching anything of the user's, or confusing us.
"""

import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ar import files
from ar.git import checkout
from ar.git.repo import CHECKOUT_POINTER, GitError, Repo, names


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

    def snapshot(self, parent: str, forced: Sequence[str] = ()) -> str:
        """The tree of the folder as it is now. Files in `forced` count even if they are ignored."""
        self._lock.unlink(missing_ok=True)
        # Status 1 means that an unreadable file or an empty nested repository was passed over.
        status, _, _ = self.repo.run("add", "--all", "--ignore-errors", tree=self.path, index=self._index)
        if status not in (0, 1):
            self._git("add", "--all")
        if present := [path for path in forced if (self.path / path).is_file()]:
            self._git("add", "--force", "--", *present)
        added = names(self._git("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", parent))
        if litter := "".join(path + "\0" for path in added if checkout.is_litter(path)):
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=os.fsencode(litter))
        return self._git("write-tree").decode().strip()

    def untracked(self) -> list[str]:
        return [path.rstrip("/") for path in names(self._git("ls-files", "-z", "--others", "--directory"))]

    def remove(self) -> None:
        self._index.unlink(missing_ok=True)
        files.remove(self.path)

    @property
    def _index(self) -> Path:
        return self.path.with_name(self.path.name + ".index")

    @property
    def _unready(self) -> Path:
        return self.path.with_name(self.path.name + ".unready")

    @property
    def _lock(self) -> Path:
        return self._index.with_name(self._index.name + ".lock")

    def _git(self, *arguments: str, stdin: bytes | None = None) -> bytes:
        return self.repo.read(*arguments, stdin=stdin, tree=self.path, index=self._index)

    def _reset(self, commit: str, keep: Sequence[str]) -> None:
        if not self.exists:
            self.remove()
            self.path.mkdir(parents=True, mode=0o700)
            self._unready.touch()
        self._lock.unlink(missing_ok=True)  # a worktree has one user at a time, so its owner was killed
        self._git("read-tree", "--reset", "-u", commit)
        self._git(
            "clean", "-ffdxq", *("--exclude=/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", path) for path in keep)
        )
        self._lend_repository(commit)
        self._unready.unlink(missing_ok=True)

    def _lend_repository(self, commit: str) -> None:
        own = self.path / ".git"
        files.remove(own)
        (own / "objects" / "info").mkdir(parents=True)
        (own / "refs").mkdir()
        (own / "objects" / "info" / "alternates").write_bytes(os.fsencode(self.repo.common_dir / "objects"))
        (own / CHECKOUT_POINTER).write_bytes(os.fsencode(self.repo.root))
        (own / "HEAD").write_text(commit + "\n")
        sha256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
        (own / "config").write_text(sha256 if len(commit) == 64 else "")
        shutil.copy2(self._index, own / "index")
        # History may end early, and build tools take a version from `git describe`.
        with suppress(FileNotFoundError):
            shutil.copy(self.repo.common_dir / "shallow", own)
        tags = self.path.with_name(self.path.name + ".tags")
        if not tags.exists():
            listing = self.repo.read("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
            files.write_atomic(tags, listing)
        shutil.copy(tags, own / "packed-refs")
