"""SIGKILL at seeded points: no decided attempt is lost or doubled, and the user's work is untouched."""

import subprocess
import sys
from random import Random

import pytest

# The real loop, which kills itself at the n-th step of one kind.
DOOMED = """
import os, signal, sqlite3, sys
from pathlib import Path
from ar.cli import main
from ar.git.repo import Repo

kind, left = sys.argv[1], int(sys.argv[2])

def step(this, last_act=lambda: None):
    global left
    left -= this == kind
    if not left:
        last_act()
        os.kill(os.getpid(), signal.SIGKILL)

def connect(*arguments, real=sqlite3.connect, **options):
    db = real(*arguments, **options)
    db.set_trace_callback(lambda sql: sql.startswith(("INSERT", "COMMIT")) and step("ledger"))
    return db

def run(repo, *arguments, real=Repo.run, **options):
    def leave_lock():  # as git does when it dies with us
        lock = repo.common_dir / (arguments[1] + ".lock")
        lock.parent.mkdir(parents=True, exist_ok=True)
        lock.touch()
    if arguments[0] == "update-ref":
        step("ref", leave_lock)
    if options.get("index"):
        step("index", Path(f"{options['index']}.lock").touch)
    result = real(repo, *arguments, **options)
    step("ref" if arguments[0] == "update-ref" else "git")
    return result

def replace(*arguments, real=Path.replace):
    step("file")
    return real(*arguments)

sqlite3.connect, Repo.run, Path.replace = connect, run, replace
main(sys.argv[3:])
"""


@pytest.mark.parametrize(
    ("kind", "most"), [("ledger", 30), ("ref", 8), ("index", 18), ("git", 36), ("file", 14)]
)
def test_killed_again_and_again(project, kind, most):
    project.make_messy()
    before, rng = project.fingerprint(), Random(kind)
    experiment = project.setup()
    bridge = project.bridge("put(100 - call if call % 3 else 100 + call); answer(str(call))")
    decided = []
    for point in rng.sample(range(1, most + 1), 8):
        command = [sys.executable, "-c", DOOMED, kind, str(point), "loop", "--model-cmd", bridge]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        assert done.returncode == -9, done.stderr
        history = experiment.history()
        assert history[: len(decided)] == decided
        assert project.fingerprint() == before
        decided = history
    experiment.loop(model_cmd=bridge, max_iterations=2)

    history = experiment.history()
    assert [each.attempt for each in history] == list(range(1, len(decided) + 3))
    assert len({each.description for each in history}) == len(history)
    for each in history:
        call = int(each.description)
        assert (each.outcome, each.value) == (
            ("accepted", 100 - call) if call % 3 else ("rejected", 100 + call)
        )
    status = experiment.status()
    assert float(project.git("show", f"{status.branch}:value.txt")) == status.best
    assert int(project.git("rev-list", "--count", f"main..{status.branch}")) == status.kept
    assert len((project.folder / "results.tsv").read_text().splitlines()) == len(history) + 2
    assert experiment.verify().ok and project.fingerprint() == before
