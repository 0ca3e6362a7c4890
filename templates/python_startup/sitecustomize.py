"""Runs at the start of every Python that an evaluator starts, and points editable installs at the worktree.

It must work in whichever Python 3 the user's project has, and cost next to nothing.
"""

import os
import sys


def _remap(worktree, *checkouts):
    def moved(path):
        if not isinstance(path, str) or not os.path.isabs(path) or "site-packages" in path:
            return path
        real = os.path.realpath(path)
        for checkout in checkouts:
            if (real + os.sep).startswith(checkout + os.sep):
                there = worktree + real[len(checkout) :]
                return there if os.path.exists(there) or os.path.exists(there + ".py") else path
        return path

    # Most build back ends add a folder to sys.path. setuptools and `editables` may install a finder instead.
    sys.path[:] = [moved(path) for path in sys.path]
    tables = [getattr(finder, "_redirections", None) for finder in sys.meta_path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):
            tables += [getattr(module, "MAPPING", None), getattr(module, "NAMESPACES", None)]
    for table in tables:
        for name, where in list(table.items()) if isinstance(table, dict) else ():
            table[name] = [moved(path) for path in where] if isinstance(where, list) else moved(where)


def _run_the_hidden_one():
    """This file hides the sitecustomize that the interpreter would otherwise have run."""
    here = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize  # noqa: F401
    except ImportError:
        sys.modules["sitecustomize"] = ours


if os.environ.get("AR_REMAP"):
    _remap(*os.environ["AR_REMAP"].split(os.pathsep))
_run_the_hidden_one()
