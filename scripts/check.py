#!/usr/bin/env python3
"""Install what the checks need into .venv, then run them all. Arguments go to pytest."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / ".venv" / "bin"


def run(*command: object) -> None:
    print("$", *command, flush=True)
    if status := subprocess.call([str(part) for part in command], cwd=ROOT):
        sys.exit(status)


def main() -> None:
    if not (BIN / "pip").exists():
        run(sys.executable, "-m", "venv", BIN.parent)
    run(BIN / "python", "-m", "pip", "install", "--quiet", "--editable", ".[dev]")
    run(BIN / "ruff", "check")
    run(BIN / "ruff", "format", "--check")
    run(BIN / "mypy")
    run(BIN / "lint-imports")
    run(BIN / "pytest", "-q", "--numprocesses=auto", *sys.argv[1:])


if __name__ == "__main__":
    main()
