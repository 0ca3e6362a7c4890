"""Calculations on formulas and measurements. NumPy, SciPy and SymPy load only when a tool is called."""

import importlib
import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from ar import resources
from ar.errors import ArError
from ar.research.workbench.arguments import Arguments

MAX_TEXT = 4_000


@dataclass(frozen=True)
class Tool:
    name: str
    module: str
    """The module of this package that has a function of the tool's name."""
    arguments: tuple[str, ...]

    @property
    def usage(self) -> str:
        """One line on the arguments and the result."""
        return _usages()[self.name]


TOOLS: Mapping[str, Tool] = {
    tool.name: tool
    for tool in (
        Tool(
            "algebra", "symbolic", ("operation", "expression", "variable", "at", "order", "other", "positive")
        ),
        Tool("falsify", "falsification", ("claim", "ranges", "integers", "samples", "tolerance", "seed")),
        Tool("spectrum", "signals", ("matrix", "values", "spacing")),
        Tool("sensitivity", "calculus", ("expression", "at")),
        Tool("hessian", "calculus", ("expression", "at")),
        Tool("dynamics", "calculus", ("equations", "start", "duration", "parameters")),
        Tool("scaling", "fits", ("x", "y")),
        Tool("series", "signals", ("values",)),
        Tool("influence", "fits", ("target", "inputs")),
        Tool("drift", "fits", ("column", "over")),
    )
}


def call(name: str, arguments: Mapping[str, Any], table: Sequence[Mapping[str, float]]) -> dict[str, Any]:
    """A tool's result as plain JSON values; a number that is not finite becomes None."""
    if not isinstance(name, str) or name not in TOOLS:
        raise ArError(f"The workbench has no tool {name!r}. Use one of: {', '.join(TOOLS)}.")
    tool = TOOLS[name]
    if not isinstance(arguments, Mapping) or any(key not in tool.arguments for key in arguments):
        raise ArError(
            f"{name} takes only the arguments {', '.join(tool.arguments)}. Call it with {tool.usage}"
        )
    try:
        function = getattr(importlib.import_module(f"{__name__}.{tool.module}"), name)
    except ImportError as error:
        raise ArError(f"{name} needs {error.name}. Run: pip install 'ar-autoresearch[research]'") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = function(Arguments(arguments, table))
    except (ArithmeticError, ValueError, NotImplementedError, RecursionError) as error:
        raise ArError(
            f"{name} could not compute this: {str(error)[:200]}. Simplify or rescale the input."
        ) from error
    return {key: _plain(value) for key, value in result.items()}


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, complex):
        return {"real": _plain(value.real), "imaginary": _plain(value.imag)}
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, str) and len(value) > MAX_TEXT:
        return f"{value[:MAX_TEXT]}... (cut from {len(value)} characters)"
    return value


@cache
def _usages() -> dict[str, str]:
    import yaml

    return dict(
        yaml.safe_load((resources.folder("templates") / "research/workbench.yaml").read_text("utf-8"))
    )
