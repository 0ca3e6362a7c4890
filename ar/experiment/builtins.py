"""The built-in evaluators, and turning `--evaluator` into a script and the command that runs it."""

import ast
import posixpath
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ar import files, resources
from ar.errors import ArError
from ar.experiment.survey import run_line, survey
from ar.git.checkout import FOLDER

SCRIPT, ADAPTER = "evaluate.py", "openevolve_adapter.py"
CASES = "tests/cases.json"
FILE_OPTIONS = ("cases", "rubric")

_READS_TARGETS = ("benchmark_size", "llm_judge_")


@dataclass(frozen=True)
class Builtin:
    name: str
    metric: str
    direction: str
    description: str


@dataclass(frozen=True)
class Chosen:
    command: str
    metric: str
    direction: str
    files: Mapping[str, bytes] = field(default_factory=dict)
    """To be put in the experiment folder."""


def available() -> list[Builtin]:
    found = []
    for path in sorted(resources.folder("evaluators").glob("*.py")):
        module = ast.parse(path.read_bytes())
        constants = {
            ast.unparse(node.targets[0]): str(node.value.value)
            for node in module.body
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        }
        summary = (ast.get_docstring(module) or "").partition("\n")[0]
        found.append(Builtin(path.stem, constants["METRIC"], constants["DIRECTION"], summary))
    return found


def choose(
    evaluator: str, name: str, project: Path, targets: Sequence[str], measured: str, options: Sequence[str]
) -> Chosen:
    """`evaluator` is a built-in's name, or the path of an OpenEvolve evaluator."""
    home = posixpath.join(FOLDER, name)
    arguments, extra = ["python3", f"{home}/{SCRIPT}"], {}
    if evaluator.endswith(".py"):
        if len(targets) != 1 or not (project / evaluator).is_file():
            raise ArError(
                f"An OpenEvolve evaluator needs one target, and {evaluator} must exist in {project}."
            )
        adapter = (resources.folder("templates") / ADAPTER).read_bytes()
        command = shlex.join(["python3", f"{home}/{ADAPTER}", evaluator, *targets])
        return Chosen(command, "combined_score", "higher", {ADAPTER: adapter})
    known = {each.name: each for each in available()}
    builtin = known.get(evaluator.lower().replace("-", "_"))
    if not builtin:
        raise ArError(f"There is no built-in evaluator {evaluator!r}. Use one of: {', '.join(known)}.")
    if builtin.name.startswith(_READS_TARGETS):
        arguments += [f"--target={target}" for target in targets]
    elif not (measured := measured or _usual_command(builtin.name, project, targets)):
        raise ArError(f"{builtin.name} needs a command to measure. Name it with --eval.")
    if measured and not builtin.name.startswith("llm_judge_"):
        arguments.append(f"--command={measured}")
    if builtin.name == "llm_judge_prompt" and (project / CASES).is_file():
        named = any(option.lstrip("-").startswith("cases=") for option in options)
        options = options if named else [*options, f"cases={CASES}"]
    for option in options:
        key, equals, value = option.lstrip("-").partition("=")
        if not equals:
            raise ArError(f"The option {option!r} has no value. Write KEY=VALUE, such as runs=5.")
        if key in FILE_OPTIONS:  # frozen with the evaluator, so that an edit opens an epoch
            extra[key + Path(value).suffix] = files.read_text(project / value, 20 << 20).encode()
            value = f"{home}/{key}{Path(value).suffix}"
        arguments.append(f"--{key.replace('_', '-')}={value}")
    script = (resources.folder("evaluators") / f"{builtin.name}.py").read_bytes()
    # An --eval that runs the copy itself is the whole command.
    command = measured if f"{name}/{SCRIPT}" in measured else shlex.join(arguments)
    return Chosen(command, builtin.metric, builtin.direction, {SCRIPT: script, **extra})


def _usual_command(builtin: str, project: Path, targets: Sequence[str]) -> str:
    if builtin == "test_pass_rate":
        return survey(project).test_cmd
    if builtin == "build_speed":
        return survey(project).build_cmd
    return run_line(targets[0]) if len(targets) == 1 else ""
