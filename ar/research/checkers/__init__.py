"""Checking one claim, written in a file, with Python, SymPy, Z3, cvc5 or Lean."""

import math
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

from ar import files, text
from ar.errors import ArError
from ar.research.checkers import lean, workers
from ar.research.checkers.trial import Result, Trial, Verdict

__all__ = ["CHECKERS", "Checker", "Result", "Verdict", "check"]

_EXTRA = "Install the research extra: pip install 'ar-autoresearch[research]'."


@dataclass(frozen=True)
class Checker:
    suffix: str
    usage: str
    """What source to write, in one line."""
    installed: Callable[[], str | None]
    """The version, or None."""
    decide: Callable[[Trial], Result]
    remedy: str = _EXTRA


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


_SMT = "SMT-LIB 2: declare the variables, assert each hypothesis, and LAST assert the NEGATED claim."

CHECKERS: Mapping[str, Checker] = {
    "python": Checker(
        ".py",
        "A script, or test_* functions without arguments: `assert condition, counterexample`. Passes, never proves.",
        workers.python_version,
        partial(workers.ask, "python"),
    ),
    "sympy": Checker(
        ".txt",
        "Optional lines such as `assume x > 0` and `assume n integer`, then one line `lhs == rhs` (or != < <= > >=)"
        " over real variables, with + - * / ** %, pi, E, sqrt, exp, log, sin, abs, diff(f, x), Sum(f, (k, 1, n)).",
        partial(_version, "sympy"),
        partial(workers.ask, "sympy"),
    ),
    "z3": Checker(".smt2", _SMT, partial(_version, "z3-solver"), workers.ask_z3),
    "cvc5": Checker(".smt2", _SMT, partial(_version, "cvc5"), partial(workers.ask, "cvc5")),
    "lean": Checker(
        ".lean",
        "Lean 4 without Mathlib: a named `theorem` and its whole proof. No sorry, admit, axiom or native_decide.",
        lean.version,
        lean.decide,
        "Install Lean 4 and put `lean` on PATH.",
    ),
}


def check(checker: str, file: Path, timeout: float) -> Result:
    """Runs in the current folder. Whatever is wrong with the file or the tool is a verdict, not an exception."""
    if checker not in CHECKERS:
        raise ArError(f"There is no checker named {checker!r}. Choose one of {', '.join(CHECKERS)}.")
    if not 0 < timeout < math.inf:
        raise ArError("The timeout must be a positive number of seconds.")
    chosen = CHECKERS[checker]
    with tempfile.TemporaryDirectory(prefix="ar-check-") as scratch:
        try:
            if chosen.installed() is None:
                raise ArError(f"{checker} is not installed. {chosen.remedy}")
            if not file.is_file():
                raise ArError(f"{file} is not a file. Check the path.")
            if not files.read_text(file).strip():
                raise ArError(f"{file} is empty. {chosen.usage}")
            found = chosen.decide(Trial(file.absolute(), Path(scratch), time.monotonic() + timeout))
        except TimeoutError:
            found = Result("unknown", f"Timed out after {text.duration(timeout)}.")
        except (ArError, OSError) as error:
            found = Result("error", str(error))
    return Result(found.verdict, _shown(found.detail), _shown(found.counterexample))


def _shown(words: str, limit: int = 4000) -> str:
    words = text.redacted(text.plain(words)).strip()
    return words if len(words) <= limit else words[: limit - 1] + "…"
