"""Both ends of the child process in which a Python library gives its verdict."""

import json
import os
import platform
import sys
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

from ar import text
from ar.errors import ArError
from ar.research.checkers.trial import Result, Trial

_JOBS = {
    "python": ("scripts", "test"),
    "z3-export": ("scripts", "export_claim"),
    "z3-exported": ("smt", "decide_exported"),
    "z3": ("smt", "decide_z3"),
    "cvc5": ("smt", "decide_cvc5"),
    "sympy": ("algebra", "decide"),
}

# `-c` puts the current folder first on the path, where a z3.py of the user's would stand in for the solver.
_START = f"""import sys
sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]
from {__name__} import work
work(*sys.argv[1:])"""


def python_version() -> str:
    return platform.python_version()


def ask(job: str, trial: Trial) -> Result:
    """The answer comes in a file, so neither what a source prints nor its exit status is taken for one."""
    answer = trial.scratch / "answer.json"
    answer.unlink(missing_ok=True)
    python = [sys.executable, "-B", *(["-I"] if sys.flags.isolated else [])]
    root = Path(__file__).resolve().parents[3]
    done = trial.run([*python, "-c", _START, *map(str, (root, job, trial.file, answer, trial.deadline))])
    if done.failure or not answer.exists():
        raise ArError(f"The check {done.failure or 'ended'} without a verdict.\n{text.tail(done.output)}")
    result = Result(**json.loads(answer.read_text()))
    if job == "python" and result.verdict == "proved":
        raise ArError("A Python test cannot prove a claim.")
    if job == "python" and done.output:
        return replace(result, detail=f"{result.detail}\n{text.tail(done.output)}")
    return result


def ask_z3(trial: Trial) -> Result:
    if trial.file.suffix != ".py":
        return ask("z3", trial)
    # The script only states the claim. A second process, which runs none of its code, decides it.
    exported = ask("z3-export", trial)
    if exported.verdict != "passed":
        return Result("error", exported.detail)
    formula = trial.scratch / "claim.smt2"
    formula.write_text(exported.detail, encoding="utf-8")
    return ask("z3-exported", replace(trial, file=formula))


def work(job: str, file: str, answer: str, deadline: str) -> None:
    module, function = _JOBS[job]
    trial = Trial(Path(file), Path(answer).parent, float(deadline))
    try:
        result = getattr(import_module(f"{__package__}.{module}"), function)(trial)
    except ArError as error:
        result = Result("error", str(error))
    except Exception as error:  # Each solver has exceptions of its own for a source that it cannot read.
        result = Result("error", f"{type(error).__name__}: {error}")
    Path(answer).write_text(json.dumps(asdict(result)))
    sys.stdout.flush()
    os._exit(0)  # A thread that the source left behind must not turn a verdict into a timeout.
