"""What the engine itself costs, as ratios within one run: python benchmarks/engine.py [SECTION ...]

The sections are attempt, ledger, workers and memory.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import ar
from ar.git.repo import initialise
from ar.records import Candidate, Decision, Outcome

EVALUATOR = "echo score: $(head -1 src/0/target.txt)"
# One attempt in ten is a win, as on a real night.
BRIDGE = """import json, os, sys, time
if json.load(sys.stdin)["mode"] == "propose":
    time.sleep(float(sys.argv[1]))
    with open(__file__ + ".calls", "a") as log:
        log.write(".")
        n = log.tell()
    open("src/0/target.txt", "w").write(f"{10**6 + (n if n % 10 else -n)}\\n")
print('{"description": "an edit", "cost_usd": 0}')
"""
AUTORESEARCH = [sys.executable, "-m", "ar"]


def project(files: int, evaluator: str = EVALUATOR, wait: float = 0) -> tuple[Path, ar.Experiment, str]:
    root = Path(tempfile.mkdtemp(dir=Path.home())) / "project"
    for n in range(files):
        (root / f"src/{n // 50}").mkdir(parents=True, exist_ok=True)
        (root / f"src/{n // 50}/{n}.py").write_text(f"VALUE = {n}\n" * 20)
    (root / "src/0/target.txt").write_text(f"{10**6}\n")
    (root.parent / "bridge.py").write_text(BRIDGE)
    initialise(root)
    given = {"target": "src/0/target.txt", "eval": evaluator, "metric": "score", "strategy": "hill"}
    return (
        root,
        ar.setup("bench", "x", path=root, **given),
        f"{sys.executable} {root.parent}/bridge.py {wait}",
    )


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def quietly(command: list[str] | str, cwd: Path, stdin: bytes = b"") -> bytes:
    how = {"shell": isinstance(command, str), "check": True, "capture_output": True}
    return subprocess.run(command, cwd=cwd, input=stdin, **how).stdout


def pace(experiment: ar.Experiment, attempts: int, **options: object) -> float:
    """Seconds for each attempt of a loop, memos included, without its start and its closing audit."""
    times: list[float] = []

    def note(event: ar.Event) -> None:
        times.extend([event.time] * (event.kind == "Decision"))

    lead = int(str(options.get("workers", 1)))
    experiment.loop(max_iterations=attempts + lead, patience=0, on_event=note, **options)
    return (times[-1] - times[lead - 1]) / attempts


def attempt() -> None:
    print("files   bare git   ar        ratio")
    for files in (50, 5000, 20_000):
        root, experiment, bridge = project(files)
        bare = root.with_name("bare")
        quietly(["git", "clone", "-q", str(root), str(bare)], root)

        def by_hand(bare: Path = bare, bridge: str = bridge) -> None:
            for n in range(20):
                quietly(bridge, bare, b'{"mode": "propose"}')
                quietly(
                    [
                        "git",
                        "-c",
                        "user.name=a",
                        "-c",
                        "user.email=a@b",
                        "-c",
                        "gc.auto=0",
                        "commit",
                        "-qam",
                        "x",
                    ],
                    bare,
                )
                quietly(EVALUATOR, bare)
                if n % 10:
                    quietly(["git", "reset", "-q", "--hard", "HEAD~1"], bare)

        pace(experiment, 3, model_cmd=bridge)
        time.sleep(1.1)  # git reads every file that is as new as its index
        rounds = [(timed(by_hand) / 20, pace(experiment, 20, model_cmd=bridge)) for _ in range(5)]
        theirs, ours = (1000 * median(each) for each in zip(*rounds, strict=True))
        print(f"{files:<8}{theirs:4.0f} ms    {ours:4.0f} ms   {median(b / a for a, b in rounds):.2f}")


def grown(attempts: int) -> Path:
    """A ledger with one real attempt, copied until there are enough."""
    root, experiment, bridge = project(50)
    experiment.run(model_cmd=bridge)
    book = experiment._site.ledger
    candidate, decision = (next(book.find(kind)).record for kind in (Candidate, Decision))
    with book.transaction():
        for n in range(2, attempts + 1):
            book.append(
                replace(candidate, attempt=n, task=str(n), answer=ar.Answer(f"edit {n} of the inner loop"))
            )
            book.append(
                replace(
                    decision, attempt=n, tree=str(n), outcome=Outcome.REJECTED if n % 9 else Outcome.CRASHED
                )
            )
    experiment.close()
    return root


def ledger() -> None:
    roots = {attempts: grown(attempts) for attempts in (10, 100, 100_000)}
    times: dict[tuple[str, int], list[float]] = {}
    for n in range(9):
        for attempts, root in roots.items():
            commands = {
                "python": [sys.executable, "-c", "import click, yaml, sqlite3"],
                "status": [*AUTORESEARCH, "status"],
            }
            if attempts > 10:
                commands |= {
                    "next": [*AUTORESEARCH, "next", "--json"],
                    "submit": [*AUTORESEARCH, "submit", "--description=x"],
                }
            for name, command in commands.items():
                start, printed = time.perf_counter(), quietly(command, root)
                times.setdefault((name, attempts), []).append(time.perf_counter() - start)
                if name == "next":
                    Path(json.loads(printed)["workdir"], "src/0/target.txt").write_text(f"{2 * 10**6 + n}\n")
    took = {key: median(values) for key, values in times.items()}
    for attempts in (10, 100_000):
        print(
            f"status at {attempts:,}: {took['status', attempts] / took['python', attempts]:.2f} times Python's start"
        )
    for name in ("next", "submit"):
        print(
            f"{name} at 100,000: {took[name, 100_000] / took[name, 100]:.2f} times that at 100 ({took[name, 100]:.2f} s)"
        )


def workers() -> None:
    paces = {}
    for count, attempts in ((1, 10), (8, 80)):
        _, experiment, bridge = project(50, wait=2)
        paces[count] = pace(experiment, attempts, model_cmd=bridge, workers=count)
    print(f"8 workers: {paces[1] / paces[8]:.2f} times the attempts of one")


def memory() -> None:
    _, experiment, bridge = project(50)
    for done in (200, 2000):
        experiment.loop(model_cmd=bridge, max_iterations=done - experiment.status().attempts, patience=0)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            1 << 20 if sys.platform == "darwin" else 1 << 10
        )
        children = subprocess.run(["pgrep", "-P", str(os.getpid())], capture_output=True).stdout.split()
        worktrees = list(experiment._site.cache.glob("*/project"))
        print(
            f"after {done}: peak {peak:.0f} MB, {len(os.listdir('/dev/fd'))} descriptors, {len(children)} children, {len(worktrees)} worktrees"
        )
    flood = f"grep -qx 1 src/0/target.txt && yes 'a line of output' | head -c 1000000000; echo; {EVALUATOR}"
    _, experiment, _ = project(50, flood)
    task = experiment.next()
    (task.workdir / "src/0/target.txt").write_text("1\n")
    verdict = experiment.submit(task, "flood")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 << 20 if sys.platform == "darwin" else 1 << 10
    )
    print(f"after 1 GB of output: read {verdict.value}, peak {peak:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for section in (memory, attempt, ledger, workers):
            if section.__name__ in (sys.argv[1:] or [section.__name__]):
                section()
