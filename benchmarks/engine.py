"""What the engine itself costs, as ratios within one run: python benchmarks/engine.py [SECTION ...]

The sections are memory, attempt, ledger and workers. With `openevolve-run` on PATH, attempt times that too.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

import against_openevolve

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
GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@b", "-c", "gc.auto=0"]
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


def quietly(command: list[str] | str, cwd: Path, stdin: bytes = b"") -> bytes:
    how = {"shell": isinstance(command, str), "check": True, "capture_output": True}
    return subprocess.run(command, cwd=cwd, input=stdin, **how).stdout


def gaps(experiment: ar.Experiment, attempts: int, **options: object) -> list[float]:
    """Seconds from each of a loop's verdicts to the next, without its start and its closing audit."""
    times: list[float] = []

    def note(event: ar.Event) -> None:
        times.extend([event.time] * (event.kind == "Decision"))

    lead = int(str(options.get("workers", 1)))
    experiment.loop(max_iterations=attempts + lead, patience=0, on_event=note, **options)
    return [later - earlier for earlier, later in pairwise(times[lead - 1 :])]


def bare_gaps(root: Path, bridge: str, attempts: int) -> list[float]:
    times = [time.perf_counter()]
    for n in range(attempts):
        quietly(bridge, root, b'{"mode": "propose"}')
        quietly([*GIT, "commit", "-qam", "an edit"], root)
        quietly(EVALUATOR, root)
        if n % 10:
            quietly([*GIT, "reset", "-q", "--hard", "HEAD~1"], root)
        times.append(time.perf_counter())
    return [later - earlier for earlier, later in pairwise(times)]


def attempt() -> None:
    """The median is a reverted attempt. The mean has in it wins, which ar confirms, and memos."""
    print("files   bare git        ar   ratio of medians   of means")
    for files in (50, 5000, 20_000):
        root, experiment, bridge = project(files)
        bare = root.with_name("bare")
        quietly([*GIT, "clone", "-q", str(root), str(bare)], root)
        for _ in range(2):
            bare_gaps(bare, bridge, 2), gaps(experiment, 10, model_cmd=bridge)
            time.sleep(1.1)  # git reads every file that is as new as its index
        theirs, ours = [], []
        for _ in range(5):
            theirs += bare_gaps(bare, bridge, 20)
            ours += gaps(experiment, 20, model_cmd=bridge)
        ratios = f"{median(ours) / median(theirs):19.2f}{mean(ours) / mean(theirs):11.2f}"
        print(f"{files:<8}{1000 * median(theirs):5.0f} ms{1000 * median(ours):7.0f} ms{ratios}")
    if command := shutil.which("openevolve-run"):
        seconds = against_openevolve.seconds_per_iteration(command, Path(tempfile.mkdtemp(dir=Path.home())))
        print(f"OpenEvolve: {1000 * seconds:.0f} ms an iteration")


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
        print(f"{name} at 100,000: {took[name, 100_000] / took[name, 100]:.2f} times that at 100")


def workers() -> None:
    paces = {}
    for count, attempts in ((1, 10), (8, 80)):
        _, experiment, bridge = project(50, wait=2)
        paces[count] = mean(gaps(experiment, attempts, model_cmd=bridge, workers=count))
    print(f"8 workers: {paces[1] / paces[8]:.2f} times the attempts of one")


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1 << (20 if sys.platform == "darwin" else 10)
    )


def memory() -> None:
    _, experiment, bridge = project(50)

    def sample(event: ar.Event) -> None:
        if event.kind == "Decision" and event.data["attempt"] in (200, 1000, 2000):
            children = subprocess.run(["pgrep", "-P", str(os.getpid())], capture_output=True).stdout.split()
            worktrees = [path for path in experiment._site.cache.glob("*/project") if path.is_dir()]
            counts = f"{len(os.listdir('/dev/fd'))} descriptors, {len(children)} children"
            print(
                f"after {event.data['attempt']}: peak {peak_megabytes():.0f} MB, {counts}, {len(worktrees)} worktrees"
            )

    experiment.loop(model_cmd=bridge, max_iterations=2000, patience=0, on_event=sample)
    flood = f"grep -qx 1 src/0/target.txt && yes 'a line' | head -c 1000000000; echo; {EVALUATOR}"
    _, experiment, _ = project(50, flood)
    task = experiment.next()
    (task.workdir / "src/0/target.txt").write_text("1\n")
    verdict = experiment.submit(task, "flood")
    print(f"after 1 GB of output: read {verdict.value}, peak {peak_megabytes():.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOME"] = scratch
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        for section in (memory, attempt, ledger, workers):
            if section.__name__ in (sys.argv[1:] or [section.__name__]):
                section()
