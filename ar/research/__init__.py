"""Studies: claims, checks, experiments and instruments, on the same ledger and loop."""

from importlib.util import find_spec

from ar.errors import ArError


def require_extra() -> None:
    if lacking := [name for name in ("numpy", "scipy", "sympy") if not find_spec(name)]:
        raise ArError(
            f"Studies need {', '.join(lacking)}. In ar's folder run `pip install '.[research]'`; or, with the "
            "plugin or the launcher, set AUTORESEARCH_EXTRAS=research."
        )
