"""Reading the user's checkout without changing it."""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from ar.git import trees
from ar.git.repo import Repo, names

FOLDER = ".autoresearch"
LITTER = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store")
"""What tools drop wherever they run. It is never part of a snapshot, ignored or not."""

MAX_SNAPSHOT_BYTES = 20 << 20


def is_litter(path: str) -> bool:
    return any(part in LITTER for part in path.split("/"))


def is_test(path: str) -> bool:
    return bool(re.search(r"(^|/)(tests?|spec|__tests__)(/|$)|(^|/)(test_|conftest)|[._](test|spec)\.", path))


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(not folder or path == folder or path.startswith(folder + "/") for folder in folders)


def overlaps(path: str, others: Iterable[str]) -> bool:
    """Whether it lies within one of them, or one of them within it."""
    return any(is_within(path, [other]) or is_within(other, [path]) for other in others)


def snapshot(repo: Repo, targets: Sequence[str]) -> tuple[str, list[str]]:
    """The tree of the checkout as it is now, and the paths in the checkout that the tree lacks.

    Ignored files, installed dependencies, nested repositories and very large untracked files stay out.
    """
    with trees.scratch_index() as index:

        def listed(*options: str) -> list[str]:
            return names(repo.read("ls-files", "-z", *options, index=index))

        def update(paths: Iterable[str], *options: str) -> None:
            if listing := os.fsencode("".join(path + "\0" for path in paths)):
                repo.read("update-index", *options, "-z", "--stdin", stdin=listing, index=index)

        if (repo.git_dir / "index").exists():
            shutil.copy2(repo.git_dir / "index", index)  # with its time, by which git spots same-second edits
        flagged = [entry[2:] for entry in listed("-v") if entry[0] in "hSs"]
        present = [path for path in flagged if os.path.lexists(repo.root / path)]
        update(present, "--no-assume-unchanged")
        update(present, "--no-skip-worktree")
        repo.read("add", "--update", index=index)
        update((path for path in listed() if FOLDER in path.split("/")), "--force-remove")

        skipped = [f"--exclude={name}" for name in (FOLDER, "node_modules", *LITTER)]
        untracked = listed("--others", "--exclude-standard", *skipped)
        environments = [os.path.dirname(path) for path in untracked if path.endswith("/pyvenv.cfg")]
        update(
            (
                path
                for path in untracked
                if not path.endswith("/") and not is_within(path, environments)
                if (repo.root / path).lstat().st_size <= MAX_SNAPSHOT_BYTES
            ),
            "--add",
        )
        update((target for target in targets if (repo.root / target).is_file()), "--add")

        submodules = [entry.split("\t", 1)[1] for entry in listed("--stage") if entry[:6] == trees.SUBMODULE]
        others = [path.rstrip("/") for path in listed("--others", "--directory")]
        lacking = [
            path for path in submodules + others if not is_litter(path) and FOLDER not in path.split("/")
        ]
        return repo.line("write-tree", index=index), sorted(lacking)


def current_files(repo: Repo, tree: str, paths: Sequence[str]) -> str:
    """`tree`, with these paths as they are in the checkout now."""
    with trees.scratch_index() as index:
        repo.read("read-tree", tree, index=index)
        present = {path for path in paths if _is_file(repo.root / path)}
        for chosen, options in (
            (set(paths) - present, ["--force-remove"]),
            (present, ["--add", "--replace"]),
        ):
            listing = os.fsencode("".join(path + "\0" for path in chosen))
            repo.read("update-index", *options, "-z", "--stdin", stdin=listing, index=index)
        return repo.line("write-tree", index=index)


def _is_file(place: Path) -> bool:
    """As git sees it: a link is a file, and nothing lies beyond one."""
    return (place.is_symlink() or place.is_file()) and place.parent.resolve() == place.parent


def checked_out_branches(repo: Repo) -> set[str]:
    lines = repo.line("worktree", "list", "--porcelain").splitlines()
    return {line.removeprefix("branch ") for line in lines if line.startswith("branch ")}
