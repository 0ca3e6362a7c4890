"""The quick ways to snapshot and reset a worktree must give what the thorough ones do."""

import os
from random import Random

import pytest
from projects import Project, write

from ar import files
from ar.git import layout, trees
from ar.git.repo import discover
from ar.git.worktree import Worktree

NAMES = ["a.txt", "b [1].txt", "src/c.txt", "src/deep/d.txt", "new.txt", "src/new.txt", "x.ignored", "src"]


def contents(folder):
    found = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {
        str(path.relative_to(folder)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), os.access(path, os.X_OK) and bool(path.stat().st_mode & 0o100))
        for path in found
        if path.is_symlink() or path.is_file()
    }


def disturb(folder, rng):
    for _ in range(rng.choice([0, 1, 1, 2])):
        path = folder / rng.choice(NAMES[:4] if rng.random() < 0.6 else NAMES)
        how = rng.choice(["edit"] * 6 + ["delete", "link", "folder", "mode"])
        if path.parent.is_symlink() or not path.parent.is_dir():
            continue
        if path.is_file() and not path.is_symlink() and how in ("edit", "mode"):
            path.write_text(f"{rng.randrange(10)}\n") if how == "edit" else path.chmod(0o755)
            continue
        files.remove(path)
        if how == "link":
            path.symlink_to("nowhere")
        elif how != "delete":
            write(folder, {path / "inside" if how == "folder" else path: "made\n"})


@pytest.mark.parametrize("seed", range(3))
def test_whatever_was_done_in_a_worktree_is_seen_and_undone(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(layout, "SETTLED_NS", 20_000_000)  # so that some folders are old enough to be trusted
    start = {**dict.fromkeys(NAMES[:4], "0\n"), ".gitignore": "*.ignored\n"}
    repo, rng = discover(Project.create(tmp_path / "project", start).root), Random(seed)
    worktree, fresh = Worktree(repo, tmp_path / "warm"), Worktree(repo, tmp_path / "fresh")
    commits = [repo.resolve("HEAD")]
    expected = {commits[0]: contents(repo.root)}
    commit = commits[0]
    for _ in range(60):
        commit = rng.choice(commits[-3:] + commits[:1] + [commit] * 3)
        worktree.reset(commit)
        assert contents(worktree.path) == expected[commit]
        assert Project(worktree.path).git("status", "--porcelain") == ""
        disturb(worktree.path, rng)
        if rng.random() < 0.5:
            left = {name: each for name, each in contents(worktree.path).items() if ".ignored" not in name}
            commits.append(trees.propose(repo, worktree.snapshot(commit, idle=True), [commit], "x")[0])
            fresh.remove()
            fresh.reset(commits[-1])
            expected[commits[-1]] = contents(fresh.path)
            assert expected[commits[-1]] == left
        elif rng.random() < 0.5:
            worktree.get_ahead()
        if rng.random() < 0.5:
            worktree.get_ahead((), rng.choice(commits))
