"""Setting a shipped example up in a repository of its own."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from ar import api, resources, shell
from ar.errors import ArError
from ar.git.repo import initialise
from ar.models.choice import back_end
from ar.store.config import Config

RECIPE = "example.yaml"
MODEL_LIMITS = {"max_iterations": 10, "max_hours": 1.0, "max_usd": 3.0}

Options = dict[str, Any]


@dataclass(frozen=True)
class Example:
    """An example.yaml. It has one of `setup`, `study` and `build`: the arguments of that command."""

    name: str
    about: str
    setup: Options = field(default_factory=dict)
    study: Options = field(default_factory=dict)
    build: Options = field(default_factory=dict)
    loop: Options = field(default_factory=dict)
    """How it runs without a model, if it can."""
    scripted: str = ""
    """What to tell the user, if `loop` replays answers that were written in advance."""
    model_limits: Options = field(default_factory=dict)
    needs: Sequence[str] = ()
    """The modules that it imports."""
    extra: str = ""
    """The extra that installs them."""

    @property
    def judged(self) -> bool:
        return str(self.setup.get("evaluator")).startswith("llm_judge_")


def names() -> list[str]:
    return sorted(path.parent.name for path in resources.folder("examples").glob(f"*/{RECIPE}"))


def find(name: str) -> Example:
    if name not in names():
        raise ArError(f"There is no example {name!r}. Use one of: {', '.join(names())}.")
    recipe = yaml.safe_load((resources.folder("examples") / name / RECIPE).read_text(encoding="utf-8"))
    example = Example(name, **_with_python(recipe))
    if lacking := [module for module in example.needs if not find_spec(module)]:
        raise ArError(
            f"The {name} example needs {', '.join(lacking)}. In ar's folder run `pip install '.[{example.extra}]'`; "
            f"or, with the plugin or the launcher, set AUTORESEARCH_EXTRAS={example.extra}."
        )
    return example


def names_a_model(given: Mapping[str, Any]) -> bool:
    return given.get("proposer") != "tuner" and any(
        map(given.get, ("proposer", "model_cmd", "model", "base_url"))
    )


def loop_options(example: Example, given: Mapping[str, Any]) -> Options:
    """The example's own way to run, unless the user names a model or it needs one."""
    given = {name: value for name, value in given.items() if value not in (None, ())}
    if "tuner" in given.get("proposer", "") and not example.setup.get("knobs"):
        raise ArError(f"The {example.name} example has no knobs for the tuner. Leave the tuner out.")
    if example.loop and not names_a_model(given):
        return example.loop | given
    if example.judged and "base_url" in given:
        raise ArError("The judge would not use --base-url. Set ANTHROPIC_BASE_URL, and pass --proposer api.")
    if given.get("proposer", "").startswith("command") and "model_cmd" not in given:
        raise ArError("The command proposer needs a bridge. Name it with --model-cmd.")
    if "model_cmd" in given:  # the user means a file here, not one in the example's folder
        given["model_cmd"] = shell.anchor_programs(given["model_cmd"], Path.cwd(), lambda _: True)
    proposer = "command" if "model_cmd" in given else "api" if "base_url" in given else "claude"
    return {"proposer": proposer, **MODEL_LIMITS, **example.model_limits, **given}


def missing_model(options: Options) -> str:
    """Why the model cannot be reached, as far as that shows without calling it."""
    if _kind(options) == "claude" and not shutil.which("claude"):
        return "there is no `claude` on PATH"
    keys = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL")
    if _kind(options) == "api" and not options.get("base_url") and not any(map(os.environ.get, keys)):
        return "ANTHROPIC_API_KEY is not set"
    return ""


def billing(options: Options) -> str:
    return back_end(_kind(options), options.get("model", ""), command=options.get("model_cmd", "")).billing


def copy(example: Example, folder: Path | None) -> Path:
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ArError(f"{folder} is not an empty folder. Name a new one for the demo.")
    folder = (folder or Path(tempfile.mkdtemp(prefix="autoresearch-demo-"))).absolute()
    source = resources.folder("examples") / example.name
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns(RECIPE, "__pycache__"), dirs_exist_ok=True)
    initialise(folder)
    return folder


def set_up(
    example: Example, folder: Path, options: Options, progress: Callable[[str], None]
) -> api.Experiment:
    """The model in `options` is the judge too."""
    if study := example.study:
        from ar.research import studies

        site = studies.create(folder, study["name"], study["question"], study["scope"], Config())
    elif build := example.build:
        from ar.build import phases

        asked = phases.Specified((), False, build["budget"])
        site = phases.create(folder, folder / build["spec"], build["name"], asked)
    else:
        judge = _judge(options) if example.judged else {}
        return api.setup(**example.setup, **judge, path=folder, progress=progress)
    site.ledger.close()
    return api.Experiment(site.name, folder)


def _judge(options: Options) -> Options:
    if _kind(options) == "command":
        return {"judge_cmd": options["model_cmd"]}
    return {"judge": _kind(options), "judge_model": options.get("model")}


def _kind(options: Options) -> str:
    return str(options["proposer"]).removesuffix("+tuner")


def _with_python(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_python(each) for key, each in value.items()}
    return value.replace("{python}", shlex.quote(sys.executable)) if isinstance(value, str) else value
