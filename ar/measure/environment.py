"""Pointing commands, search paths and editable installs at a worktree instead of the user's checkout."""

import hashlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ar import process, resources, shell
from ar.text import redacted


@dataclass(frozen=True)
class Remap:
    checkouts: Sequence[str]
    """Where the checkout is now, and where it was at setup."""
    worktree: Path

    def text(self, text: str) -> str:
        for old in sorted({*self.checkouts, *_other_spellings(text, *self.checkouts)}, key=len, reverse=True):
            text = shell.replace_folder(text, old, "\0")
            if " " in old:
                text = shell.replace_folder(text, old.replace(" ", "\\ "), "\1")
        new = str(self.worktree)
        return text.replace("\0", new).replace("\1", new.replace(" ", "\\ "))

    def shell(self, script: str) -> str:
        """As `text`, and setting PYTHONPATH keeps our start-up hook on it."""
        return re.sub(r"(?<![\w$])PYTHONPATH=(?=[^\s])", "PYTHONPATH=${AR_HOOK}:", self.text(script))

    def variables(self, search_path: str, workdir: Path) -> dict[str, str]:
        env = process.environment()
        env["PATH"] = joined_path(search_path, env.get("PATH", ""))
        for name, value in env.items():
            if name.endswith("PATH") or name in ("VIRTUAL_ENV", "CLAUDE_PROJECT_DIR"):
                env[name] = self.text(value)
        # It would keep bytecode where resetting the worktree does not reach.
        env.pop("PYTHONPYCACHEPREFIX", None)
        hook = str(resources.folder("templates") / "python_startup")
        return env | {
            "AR_CMD": shell.unquoted(resources.own_command()),
            "AR_HOOK": hook,
            "AR_WORKDIR": str(workdir),
            "AR_REMAP": os.pathsep.join([str(self.worktree), *self.checkouts]),
            "PYTHONPATH": joined_path(hook, env.get("PYTHONPATH", "")),
            # `uv run` would reinstall the project into the user's environment, pointing at the worktree.
            **({"UV_NO_SYNC": "1"} if (workdir / ".venv").is_symlink() else {}),
        }


@lru_cache(maxsize=32)
def _other_spellings(text: str, *checkouts: str) -> set[str]:
    """Paths that reach the checkout through a symlink or the home folder."""
    found = set()
    for word in set(re.findall(r"(?:~|\$HOME|\$\{HOME\})?(?:/[\w.@+-]{1,255}){1,40}", text)):
        for folder in (Path(word), *Path(word).parents):
            spelled = re.sub(r"^\$\{?HOME\}?", "~", str(folder))
            real = os.path.realpath(os.path.expanduser(spelled))
            if spelled.startswith(("/", "~")) and real in checkouts:
                found.add(str(folder))
    return found


def fingerprint(variables: Sequence[str]) -> dict[str, str]:
    """What could make old and new values differ. Of the variables, only those named are looked at."""
    system = os.uname()
    return {
        "the system": f"{system.sysname} {system.release} {system.machine}",
        "the machine": hashlib.sha256(os.fsencode(system.nodename)).hexdigest()[:8],
        "the number of CPUs": str(os.cpu_count()),
        "ar's Python": sys.version.split()[0],
        **{f"${name}": redacted(os.environ.get(name, "(unset)")) for name in variables},
    }


def drift(then: Mapping[str, str]) -> list[str]:
    now = fingerprint([name[1:] for name in then if name.startswith("$")])
    return [
        f"Since then {name} changed from {was} to {now[name]}."
        for name, was in then.items()
        if now.get(name, was) != was
    ]


def joined_path(*paths: str) -> str:
    return os.pathsep.join(dict.fromkeys(part for path in paths for part in path.split(os.pathsep) if part))
