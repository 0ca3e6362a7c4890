"""Run an OpenEvolve evaluator, unchanged, and print its metrics. Arguments: EVALUATOR PROGRAM"""

import asyncio
import importlib.util
import inspect
import numbers
import os
import sys
import types
from contextlib import redirect_stdout


class EvaluationResult:
    """Stands in for OpenEvolve's class where that package is not installed."""

    def __init__(self, metrics, artifacts=None):
        self.metrics, self.artifacts = metrics, artifacts or {}


def main():
    evaluator, program = map(os.path.abspath, sys.argv[1:])
    sys.path[0] = os.path.dirname(evaluator)
    if importlib.util.find_spec("openevolve") is None:
        for name in ("openevolve", "openevolve.evaluation_result"):
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].EvaluationResult = EvaluationResult
    spec = importlib.util.spec_from_file_location("evaluation_module", evaluator)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    with redirect_stdout(sys.stderr):
        spec.loader.exec_module(module)
        result = module.evaluate(program)
        result = asyncio.run(result) if inspect.iscoroutine(result) else result
    metrics = getattr(result, "metrics", result)
    # Such evaluators report a failure as a score of zero beside an error text.
    if isinstance(metrics.get("error"), str) and metrics["error"]:
        sys.exit(f"The evaluator reported: {metrics['error']}")
    for name, value in metrics.items():
        if isinstance(value, numbers.Real):
            print(f"METRIC {name}={float(value)!r}")


if __name__ == "__main__":
    main()
