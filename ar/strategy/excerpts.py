"""Choosing, within a budget, the code that a brief shows."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from ar import shell
from ar.git import checkout, trees
from ar.git.repo import Repo
from ar.store.history import Attempt
from ar.strategy.frontier import Situation
from ar.text import plain

MOST_LISTED = 40


@dataclass(frozen=True)
class Excerpt:
    title: str
    text: str


@dataclass(frozen=True)
class Code:
    shown: list[Excerpt]
    listed: list[tuple[str, int]]
    """The largest of the other targets, with their bytes."""
    left_out: int
    guarded: list[str]
    """Within the targets, but part of the evaluator."""


def clipped(text: str, limit: int) -> str:
    return plain(text if len(text) <= limit else f"{text[:limit]}\n[{len(text) - limit:,} more characters]")


def code(now: Situation, workdir: Path, latest: Sequence[Attempt], room: int) -> Code:
    """All the targets if they fit. Otherwise those named one by one, and those that `latest` changed."""

    def local(path: str) -> str:
        return posixpath.relpath("/" + path, "/" + now.subdir)

    frozen = [file.path for file in now.epoch.protocol.files if checkout.FOLDER not in file.path]
    guarded = [path for path in frozen if checkout.is_within(path, now.targets)]
    wanted = [*now.targets, *(path for attempt in latest for path in attempt.candidate.paths)]
    others = dict(_editable(now.repo, now.epoch.start.commit, now.targets, tuple(guarded)))
    shown = []
    for path in dict.fromkeys([*wanted, *(others if sum(others.values()) <= room else ())]):
        file = workdir / local(path)
        allowed = checkout.is_within(path, now.targets) and path not in guarded
        if allowed and file.is_file() and not file.is_symlink() and file.stat().st_size <= room:
            content = file.read_bytes()
            if b"\0" not in content:
                shown.append(Excerpt(local(path), plain(content.decode(errors="replace"))))
                room -= len(content)
                others.pop(path, None)
    listed = [(local(path), others[path]) for path in sorted(islice(others, MOST_LISTED))]
    return Code(shown, listed, len(others) - len(listed), list(map(local, guarded)))


def evaluator(now: Situation, workdir: Path, room: int) -> list[Excerpt]:
    """The stage's tests, or the evaluator's script. Data files stay out, since they may hold the answers."""
    protocol = now.epoch.protocol
    if tests := [name for name in (now.stage.tests if now.stage else ()) if (workdir / name).is_file()]:
        share = 2 * room // len(tests)
        return [Excerpt(name, clipped((workdir / name).read_text(errors="replace"), share)) for name in tests]
    # Of a built-in that only times or weighs a command, it is that command which a proposer needs to know.
    command = " ".join(shell.wrapped_commands(protocol.evaluate_cmd)) or protocol.evaluate_cmd
    scripts = [file for file in protocol.files if file.path.rpartition("/")[2] in command]
    return [
        Excerpt(file.path, clipped(now.blobs.text(file.blob), room))
        for file in scripts
        if checkout.FOLDER not in file.path or file.path.endswith((".py", ".sh", ".js", ".mjs"))
    ][:1]


@lru_cache(maxsize=2)
def _editable(repo: Repo, commit: str, targets: tuple[str, ...], guarded: tuple[str, ...]) -> dict[str, int]:
    """Each file's size, the largest first."""
    found = sorted(trees.sizes(repo, commit, targets).items(), key=lambda each: -each[1])
    return {path: size for path, size in found if path not in guarded and not checkout.is_test(path)}
