"""Sources that are Python programs. This runs in the child."""

import inspect
import reprlib
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ar import files, text
from ar.errors import ArError
from ar.research.checkers.trial import Result, Trial


def test(trial: Trial) -> Result:
    try:
        code = _exit_code(trial.file)
        module = sys.modules["__main__"]
        for name, function in _functions(module):
            outcome = function()
            if inspect.iscoroutine(outcome) or inspect.isgenerator(outcome) or outcome is False:
                return Result("error", f"{name} must be a plain function that asserts what it tests.")
        cases = unittest.defaultTestLoader.loadTestsFromModule(module).run(unittest.TestResult())
    except AssertionError as error:
        return Result("refuted", _traceback(error), str(error) or _failed_assertion(error))
    except SystemExit as error:
        return Result("error", f"A test exited with {error.code!r}. To refute a claim, use `assert`.")
    except Exception as error:
        return Result("error", _traceback(error))
    for _, trace in cases.failures:
        return Result("refuted", text.tail(trace), trace.rpartition("AssertionError: ")[2].partition("\n")[0])
    for _, trace in cases.errors:
        return Result("error", text.tail(trace))
    if code:
        return Result("error", f"The script exited with {code!r}. To refute a claim, use `assert`.")
    return Result("passed", "No assertion failed. A test is not a proof.")


def _exit_code(file: Path) -> object:
    try:
        _execute(file)
    except SystemExit as error:
        return error.code
    return None


def _functions(module: ModuleType) -> Iterator[tuple[str, Callable[[], object]]]:
    """The tests that are written in pytest's manner."""
    for name, value in list(vars(module).items()):
        if name.startswith("test_") and inspect.isfunction(inspect.unwrap(value)):
            yield name, value
        elif name.startswith("Test") and inspect.isclass(value) and not issubclass(value, unittest.TestCase):
            yield from ((each, getattr(value(), each)) for each in dir(value) if each.startswith("test_"))


def export_claim(trial: Trial) -> Result:
    """The script's `claim` as SMT-LIB, in the detail."""
    import z3

    try:
        claim = _execute(trial.file).get("claim")
    except SystemExit:
        raise ArError("The script exited by itself. It should only set `claim` to a z3 formula.") from None
    except Exception as error:
        raise ArError(_traceback(error)) from None
    if not z3.is_bool(claim):
        raise ArError(f"The script must set `claim` to a z3 formula, not {reprlib.repr(claim)}.")
    solver = z3.Solver()
    # Inside a function of which it knows nothing, z3 can neither split nor drop the formula.
    solver.add(z3.Function("ar!claim", z3.BoolSort(), z3.BoolSort())(claim))
    return Result("passed", solver.sexpr())


def _execute(file: Path) -> dict[str, Any]:
    module = sys.modules["__main__"] = ModuleType("__main__")
    module.__file__ = str(file)
    sys.argv = [str(file)]
    sys.path[:0] = [str(Path.cwd()), str(file.parent)]
    exec(compile(files.read_text(file), str(file), "exec"), vars(module))
    return vars(module)


def _traceback(error: Exception) -> str:
    theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    return text.tail("".join(traceback.format_list(theirs) + traceback.format_exception_only(error)))


def _failed_assertion(error: AssertionError) -> str:
    """The line that failed, with the values of the variables that it names."""
    frame, _ = list(traceback.walk_tb(error.__traceback__))[-1]
    line = traceback.extract_tb(error.__traceback__)[-1].line or "An assertion failed"
    words = "".join(char if char.isalnum() or char == "_" else " " for char in line).split()
    values = [
        f"{name} = {reprlib.repr(value)}"
        for name, value in frame.f_locals.items()
        if name in words and not callable(value) and not inspect.ismodule(value)
    ]
    return f"{', '.join(values)}: {line}" if values else line
