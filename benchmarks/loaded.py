"""The real engine on a real timed program, with every core busy: python benchmarks/loaded.py

Thirty comment-only edits must prove no gain, and halving the work must be kept.
"""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import ar
from ar.git.repo import initialise

PROGRAM = """import time
start = time.perf_counter()
total = sum(n * n for n in range({work}))
print("time_ms:", 1000 * (time.perf_counter() - start))
"""


def attempt(experiment: ar.Experiment, text: str) -> ar.Verdict:
    task = experiment.next()
    (task.workdir / "program.py").write_text(text)
    return experiment.submit(task, "an edit")


def measure(folder: Path) -> None:
    slow = PROGRAM.format(work=800_000)
    (folder / "program.py").write_text(slow)
    initialise(folder)
    command = f"{sys.executable} -S program.py"
    experiment = ar.setup("bench", "loaded", path=folder, target="program.py", eval=command, metric="time_ms")
    print(f"noise: {experiment.outlook().noise_percent:.1f}%")
    outcomes = Counter(str(attempt(experiment, f"{slow}# {n}\n").outcome) for n in range(30))
    print(f"30 comment-only edits: {dict(outcomes)}. {experiment.audit().summary}")
    print(
        f"half the work: {attempt(experiment, PROGRAM.format(work=400_000)).outcome}. {experiment.audit().summary}"
    )


def main() -> None:
    load = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count() or 1)]
    try:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["HOME"] = scratch
            (folder := Path(scratch, "project")).mkdir()
            measure(folder)
    finally:
        for process in load:
            process.kill()


if __name__ == "__main__":
    main()
