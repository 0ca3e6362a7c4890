"""What a worktree needs that git does not hold: dependencies, data and submodules."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ar import files
from ar.errors import ArError

# Copies are checked against their source before every run, so only small things are copied.
MAX_COPY_FILES = 5_000
MAX_COPY_BYTES = 256 << 20

_OUTPUT = re.compile(
    r"dist|build|target|out|tmp|coverage|htmlcov|logs?|\.(next|nuxt|tox|nox|idea|vscode|claude|coverage)"
    r"|(.*[._-])?cache[sd]?([._-].*)?|.*\.(pyc|o|class|log|swp|tsbuildinfo)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Provisions:
    copy: tuple[str, ...] = ()
    link: tuple[str, ...] = ()


def is_python_environment(path: Path) -> bool:
    return (path / "pyvenv.cfg").is_file() or (path / "conda-meta").is_dir()


def is_copyable(path: Path) -> bool:
    # A Python environment holds absolute paths to itself, so a copy would gain nothing.
    return not is_python_environment(path) and not _is_large(path)


def is_output(path: str) -> bool:
    """By its name, a cache or something that a build made."""
    return bool(_OUTPUT.fullmatch(Path(path).name))


def choices(root: Path, lacking: Sequence[str]) -> list[Provisions]:
    """What to bring along, the likeliest first.

    Caches and build outputs come last: a stale one can be measured in place of the candidate.
    """
    present = [path for path in lacking if os.path.exists(root / path)]
    installed = [p for p in present if Path(p).name == "node_modules" or is_python_environment(root / p)]
    inputs = [path for path in present if path in installed or not is_output(path)]
    shared = {path for path in present if not is_copyable(root / path)}
    return [
        Provisions(tuple(p for p in paths if p not in shared), tuple(p for p in paths if p in shared))
        for paths in dict.fromkeys(map(tuple, (inputs, installed, present)))
    ]


def provide(root: Path, originals: Path, worktree: Path, provisions: Provisions) -> None:
    """Bring the provisions to their starting state, whatever the last run did to them.

    Copies come from `originals`, taken from the checkout once, so that all runs see the same data.
    """
    if provisions.copy:
        take_originals(root, originals, provisions.copy)
    for path in (*provisions.copy, *provisions.link):
        place = worktree / path
        place.parent.mkdir(parents=True, exist_ok=True)
        if path in provisions.copy:
            files.mirror(originals / path, place)
        else:
            files.remove(place)
            (_link_packages if place.name == "node_modules" else os.symlink)(_source(root, path), place)


def take_originals(root: Path, originals: Path, paths: Sequence[str]) -> None:
    with files.locked(originals.with_suffix(".lock")):
        if not originals.exists():
            partial = originals.with_suffix(".partial")
            for path in paths:
                (partial / path).parent.mkdir(parents=True, exist_ok=True)
                files.mirror(_source(root, path).resolve(), partial / path)
            partial.rename(originals)


def _source(root: Path, path: str) -> Path:
    if not (root / path).exists():
        raise ArError(f"Runs need {root / path}, which is gone. Restore it, or take it out of config.cfg.")
    return root / path


def _link_packages(source: Path, place: Path) -> None:
    """Link package by package, so that workspace links lead into the worktree and caches stay in it."""
    place.mkdir()
    for entry in os.scandir(source):
        if entry.is_symlink():
            (place / entry.name).symlink_to(os.readlink(entry))
        elif entry.is_dir() and (entry.name == ".bin" or entry.name.startswith("@")):
            _link_packages(Path(entry), place / entry.name)
        elif not entry.name.startswith((".cache", ".vite", ".tmp")):
            (place / entry.name).symlink_to(entry)


def _is_large(path: Path) -> bool:
    count, size = 0, path.stat().st_size
    for folder, _, names in os.walk(path):
        count += len(names)
        if count > MAX_COPY_FILES:
            return True
        size += sum(os.lstat(os.path.join(folder, name)).st_size for name in names)
    return size > MAX_COPY_BYTES
