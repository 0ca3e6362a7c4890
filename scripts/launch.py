#!/usr/bin/env python3
"""Run `autoresearch` from this folder with no install step: python3 scripts/launch.py COMMAND ...

The first start builds a private environment for the dependencies. Later starts only hand over to it.
The syntax here is kept old, so that an old Python gets as far as the advice.
"""

import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys

ROOT = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
OLDEST = (3, 10)


def requirements() -> "list[str]":
    with open(os.path.join(ROOT, "pyproject.toml"), encoding="utf-8") as file:
        project = file.read()
    blocks = [project.split("\ndependencies = [\n")[1].split("\n]")[0]]
    for extra in sorted(set(re.findall(r"\w+", os.environ.get("AUTORESEARCH_EXTRAS", "")))):
        line = re.search(
            r"(?m)^" + extra + r" = \[(.*)\]$", project.split("optional-dependencies]")[1].split("\n\n")[0]
        )
        if not line:
            sys.exit(
                "Error: AUTORESEARCH_EXTRAS names " + extra + ". Use research, optuna, cluster or examples."
            )
        blocks.append(line.group(1))
    return re.findall(r'"(.+?)"', "\n".join(blocks))


def switch_to_newer_python() -> None:
    for minor in range(20, OLDEST[1] - 1, -1):
        found = shutil.which(f"python3.{minor}")
        # A version manager's stand-in can be on PATH without the Python behind it.
        if found and subprocess.call([found, "-c", ""], stderr=subprocess.DEVNULL) == 0:
            os.execv(found, [found, "-I", os.path.realpath(__file__), *sys.argv[1:]])
    sys.exit(
        f"Error: ar needs Python {OLDEST[0]}.{OLDEST[1]} or later, and {sys.executable} is "
        f"{sys.version.split()[0]}. Install a newer one (`brew install python` on macOS, your package manager "
        "on Linux) so that it is on PATH, then try again."
    )


def environment() -> str:
    """The interpreter of an environment that has the requirements, built if need be."""
    wanted = requirements()
    key = hashlib.sha256(repr((wanted, sys.version_info[:2])).encode()).hexdigest()[:12]
    cache = os.environ.get("AUTORESEARCH_CACHE") or os.path.expanduser("~/.cache/autoresearch")
    # Not in the folder that the slash commands let a model edit.
    folder = os.path.join(os.path.abspath(cache) + "-python", key)
    python, ready = os.path.join(folder, "bin", "python"), os.path.join(folder, "ready")
    if os.path.exists(ready) and os.path.exists(python):
        return python
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    with open(folder + ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (os.path.exists(ready) and os.path.exists(python)):
            print("First start: installing ar's dependencies into " + folder, file=sys.stderr)
            step(
                [sys.executable, "-I", "-m", "venv", "--clear", folder],
                "Python could not make a virtual environment. On Debian and Ubuntu, install python3-venv.",
            )
            step(
                [python, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", *wanted],
                "pip could not install ar's dependencies. Check the network and the disk, then try again.",
            )
            open(ready, "w").close()
    return python


def step(command: "list[str]", advice: str) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"Error: {advice}\n{done.stdout.decode(errors='replace')[-1500:]}")


def main() -> None:
    if sys.version_info[:2] < OLDEST:
        switch_to_newer_python()
    try:
        python = environment()
    except OSError as error:
        sys.exit(f"Error: cannot build ar's environment: {error}. Check the disk, or set AUTORESEARCH_CACHE.")
    os.environ["AR_LAUNCHER"] = os.path.realpath(__file__)
    # -I, so that a user's own ar.py or click.py cannot stand in for ours. PATH stays the user's.
    os.execv(python, [python, "-I", os.path.join(ROOT, "ar", "__main__.py"), *sys.argv[1:]])


if __name__ == "__main__":
    main()
