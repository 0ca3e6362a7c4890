"""Comparing, editing and merging trees, with no working folder involved."""

import os
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ar.git.repo import Repo, names

SYMLINK, SUBMODULE = "120000", "160000"


@dataclass(frozen=True)
class File:
    mode: str
    blob: str

    @property
    def is_regular(self) -> bool:
        return self.mode not in (SYMLINK, SUBMODULE)


@dataclass(frozen=True)
class Change:
    path: str
    before: File | None
    after: File | None


@dataclass(frozen=True)
class Merged:
    tree: str
    """A conflicted text file holds conflict markers; any other conflict leaves our side."""
    conflicts: tuple[str, ...]


_proposed: deque[tuple[set[str], str, list[Change]]] = deque(maxlen=16)
"""The latest candidates: the tree and the commit of each, its parent, and its changes."""


@contextmanager
def scratch_index() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="autoresearch-") as folder:
        yield Path(folder) / "index"


def tree_of(repo: Repo, commit: str) -> str:
    return repo.line("rev-parse", f"{commit}^{{tree}}")


def listing(repo: Repo, tree: str, paths: Sequence[str] = ("",)) -> dict[str, File]:
    """The files at or under `paths`."""
    found = {}
    for line in names(repo.read("ls-tree", "-rz", tree, "--", *(path or "." for path in paths))):
        details, path = line.split("\t", 1)
        mode, _, blob = details.split()
        found[path] = File(mode, blob)
    return found if paths else {}


def sizes(repo: Repo, commit: str, paths: tuple[str, ...]) -> Mapping[str, int]:
    """The bytes of each file at or under `paths`."""
    listed = names(repo.read("ls-tree", "-rzl", commit, "--", *(path or "." for path in paths)))
    rows = ((path, details.split()[-1]) for details, path in (line.split("\t", 1) for line in listed))
    return {path: int(size) for path, size in rows if size.isdecimal()}


def content(repo: Repo, file: File) -> bytes:
    return repo.read("cat-file", "blob", file.blob)


def store(repo: Repo, data: bytes) -> str:
    return repo.line("hash-object", "-w", "--stdin", stdin=data)


def changes(repo: Repo, old: str, new: str) -> list[Change]:
    return _changes(repo.read("diff-tree", "-r", "-z", "--no-renames", old, new))


def patch(repo: Repo, old: str, new: str, *, binary: bool = False) -> bytes:
    return repo.read("diff-tree", "-r", "-p", "--no-renames", *(["--binary"] if binary else []), old, new)


def propose(repo: Repo, tree: str, parents: Sequence[str], message: str) -> tuple[str, list[Change], bytes]:
    """A commit of `tree`, with its changes and its patch against the first parent."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as meanwhile:
        committing = meanwhile.submit(commit, repo, tree, parents, message)
        listed = repo.read("diff-tree", "-r", "-z", "--raw", "-p", "--no-renames", parents[0], tree)
    raw, _, text = listed.partition(b"\0\0")
    made, found = committing.result(), _changes(raw)
    _proposed.append(({tree, made}, parents[0], found))
    return made, found, text


def changes_at_most(repo: Repo, one: str, other: str) -> list[Change]:
    """Changes that cover every path in which the two differ. Siblings made lately cost no call to git."""
    lately = list(_proposed)
    for base in (one, *(parent for _, parent, _ in lately)):
        routes = [
            []
            if end == base
            else next((found for ids, parent, found in lately if parent == base and end in ids), None)
            for end in (one, other)
        ]
        if routes[0] is not None and routes[1] is not None:
            return [] if one == other else routes[0] + routes[1]
    return changes(repo, one, other)


def _changes(raw: bytes) -> list[Change]:
    parts, found = names(raw), []
    for details, path in zip(parts[::2], parts[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = details[1:].split()
        before = File(old_mode, old_blob) if int(old_mode) else None
        found.append(Change(path, before, File(new_mode, new_blob) if int(new_mode) else None))
    return found


def lines_changed(diff: bytes) -> tuple[int, int]:
    """How many lines a patch adds and removes."""
    added = removed = 0
    in_hunk = False
    for line in diff.split(b"\n"):
        in_hunk = line.startswith(b"@@") or (in_hunk and not line.startswith(b"diff "))
        added += in_hunk and line.startswith(b"+")
        removed += in_hunk and line.startswith(b"-")
    return added, removed


def edit(repo: Repo, tree: str, edits: Mapping[str, File | None]) -> str:
    """A new tree with these files replaced, or deleted for None."""
    gone = File("0", "0" * len(tree))
    lines = (f"{(file or gone).mode} {(file or gone).blob}\t{path}\0" for path, file in edits.items())
    with scratch_index() as index:
        repo.read("read-tree", tree, index=index)
        repo.read("update-index", "-z", "--index-info", stdin=os.fsencode("".join(lines)), index=index)
        return repo.line("write-tree", index=index)


def commit(
    repo: Repo,
    tree: str,
    parents: Sequence[str],
    message: str,
    when: float | None = None,
    *,
    as_user: bool = False,
) -> str:
    """With `when`, the same arguments always give the same commit."""
    stamps = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{int(when)} +0000") if when else {}
    for key in ("name", "email") if as_user else ():
        if value := os.fsdecode(repo.run("config", f"user.{key}")[1]).strip():
            stamps |= dict.fromkeys((f"GIT_AUTHOR_{key.upper()}", f"GIT_COMMITTER_{key.upper()}"), value)
    links = [part for parent in parents for part in ("-p", parent)]
    text = message.encode(errors="replace").replace(b"\0", b"")
    return repo.read("commit-tree", tree, *links, stdin=text, env=stamps).decode().strip()


def merge(repo: Repo, base: str, ours: str, theirs: str) -> Merged:
    """Carry what changed from `base` to `theirs` over to `ours`."""
    our_side = {change.path: change.after for change in changes(repo, base, ours)}
    our_folders = {str(folder) for path, file in our_side.items() if file for folder in Path(path).parents}
    edits: dict[str, File | None] = {}
    conflicts = []
    for change in changes(repo, base, theirs):
        path, mine = change.path, our_side.get(change.path, change.before)
        if mine == change.after:
            continue
        if path in our_folders or any(our_side.get(str(folder)) for folder in Path(path).parents):
            conflicts.append(path)  # a file on one side, a folder on the other
        elif mine == change.before:
            edits[path] = change.after
        elif mine and change.after and mine.is_regular and change.after.is_regular:
            edits[path], clean = _merge_file(repo, change.before, mine, change.after)
            if not clean:
                conflicts.append(path)
        else:
            conflicts.append(path)
    return Merged(edit(repo, ours, edits), tuple(conflicts))


def _merge_file(repo: Repo, base: File | None, ours: File, theirs: File) -> tuple[File, bool]:
    with tempfile.TemporaryDirectory(prefix="autoresearch-") as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, file in sides.items():
            Path(folder, name).write_bytes(content(repo, file) if file else b"")
        status, merged, _ = repo.run("merge-file", "-p", *sides, tree=Path(folder))
    if not 0 <= status <= 127:  # up to 127 it counts conflicts; a binary file is refused above that
        return ours, False
    mode = theirs.mode if base and ours.mode == base.mode else ours.mode
    return File(mode, store(repo, merged)), status == 0
