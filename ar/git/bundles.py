"""Carrying commits to a repository on another machine, which holds no history from before the baseline."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ar import files
from ar.git.repo import Repo

MAX_PACKS = 200


def store(folder: Path, root: Path, baseline: str) -> Repo:
    """A repository in `folder` whose history starts at `baseline`, made if it is not there."""
    if not (folder / "HEAD").exists():
        for part in ("objects/info", "objects/pack", "refs"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        sha256 = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
        (folder / "config").write_text(sha256 if len(baseline) == 64 else "")
        (folder / "shallow").write_text(baseline + "\n")
        files.write_atomic(folder / "HEAD", b"ref: refs/heads/none\n")
    root.mkdir(parents=True, exist_ok=True)
    return Repo(root, folder, folder)


def lacking(repo: Repo, commits: Sequence[str]) -> list[str]:
    asked = "".join(commit + "\n" for commit in dict.fromkeys(commits))
    lines = repo.line("cat-file", "--batch-check", stdin=asked.encode()).splitlines()
    return [line.split()[0] for line in lines if line.endswith(" missing")]


def tips(repo: Repo) -> list[str]:
    return repo.line("for-each-ref", "--format=%(objectname)", "refs/received").split()


def write(repo: Repo, baseline: str, wanted: Sequence[str], held: Sequence[str], bundle: Path) -> None:
    """Bundle what `wanted` adds to `held`, the tips of the receiver. All descend from `baseline`."""
    # A bundle needs refs, and only a shallow file cuts history short. Neither belongs in the user's repository.
    with tempfile.TemporaryDirectory(prefix="autoresearch-") as folder:
        lent = store(Path(folder, "git"), Path(folder), baseline)
        (lent.git_dir / "objects/info/alternates").write_bytes(os.fsencode(repo.common_dir / "objects"))
        for commit in wanted:
            lent.set_ref(f"refs/sent/{commit}", commit)
        pruned = lacking(lent, held)
        known = (f"^{commit}" for commit in held if commit not in pruned)
        lent.read("bundle", "create", "--quiet", str(bundle), "--all", *known)


def receive(repo: Repo, bundle: Path) -> None:
    """One process at a time."""
    for line in repo.line("bundle", "unbundle", str(bundle)).splitlines():
        # Sixteen refs, overwritten in turn, tell the sender enough however long the experiment gets.
        repo.set_ref(f"refs/received/{line[0]}", line.split()[0])
    if len(list((repo.git_dir / "objects/pack").glob("*.pack"))) > MAX_PACKS:
        repo.read("repack", "-adq", "--keep-unreachable")
