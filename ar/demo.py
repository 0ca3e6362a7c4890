"""Setting a shipped example up in a repository of its own."""

import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ar import api, resources
from ar.errors import ArError
from ar.git.repo import initialise

RECIPE = "example.yaml"


@dataclass(frozen=True)
class Demo:
    folder: Path
    about: str
    experiment: api.Experiment
    loop: dict[str, Any]
    """The options to run it with."""


def prepare(example: str, folder: Path | None, progress: Callable[[str], None]) -> Demo:
    source = resources.folder("examples") / example
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ArError(f"{folder} is not an empty folder. Name a new one for the demo.")
    folder = (folder or Path(tempfile.mkdtemp(prefix="autoresearch-demo-"))).absolute()
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(RECIPE, "__pycache__"), dirs_exist_ok=True)
    initialise(folder)
    recipe = yaml.safe_load((source / RECIPE).read_text(encoding="utf-8"))
    arguments: dict[str, Any] = {
        key: value.replace("{python}", shlex.quote(sys.executable)) if isinstance(value, str) else value
        for key, value in recipe["setup"].items()
    }
    return Demo(
        folder, recipe["about"], api.setup(**arguments, path=folder, progress=progress), recipe["loop"]
    )
