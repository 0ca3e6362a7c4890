"""config.cfg and config.yaml: reading them with clear errors, and writing them."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from ar import files
from ar.errors import ArError
from ar.records import Constraint, Direction, Objective, Policy, Rule, Strategy, Word
from ar.text import SECRET_NAME

W = TypeVar("W", bound=Word)

TIMEOUT_FACTOR = 2.5


def split_list(text: str, separator: str = ",") -> tuple[str, ...]:
    row = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    return tuple(item.strip() for item in row if item.strip())


def join_list(items: Iterable[object], separator: str = ",") -> str:
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="").writerow(map(str, items))
    return line.getvalue()


def _choice(allowed: Sequence[str], text: str) -> str:
    if text.lower() not in allowed:
        raise ValueError("use " + " or ".join(allowed))
    return text.lower()


def _word(kind: type[W], text: str) -> W:
    return kind(_choice(list(map(str, kind)), text))


def direction(text: str) -> Direction:
    return _word(Direction, re.sub(r"[ _-]is[ _-]better$", "", text.strip().lower()))


def objective(text: str) -> Objective:
    metric, _, way = text.rpartition(":")
    if not metric.strip():
        raise ValueError("write NAME:lower or NAME:higher")
    return Objective(metric.strip(), direction(way))


def constraint(text: str) -> Constraint:
    match = re.fullmatch(r"\s*([^<>]*[^<>\s])\s*([<>]=?)\s*(\S+)\s*", text)
    if not match:
        raise ValueError("write NAME<=VALUE or NAME>=VALUE")
    return Constraint(match[1], match[2], _number(match[3], low=-math.inf))


def _number(text: str, low: float = 0.0, high: float = math.inf) -> float:
    try:
        value = float(text)
    except ValueError:
        raise ValueError("write a plain number, such as 5 or 0.5") from None
    if not (math.isfinite(value) and low <= value <= high):
        raise ValueError(
            f"it must be a number from {low:g}" + (f" to {high:g}" if high < math.inf else " up")
        )
    return value


def _minutes(text: str) -> float:
    return _number(text, low=0.0001, high=100_000)


def _pairs(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("write a whole number")
    return int(_number(text, low=1, high=1000))


def _switch(text: str) -> bool:
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise ValueError("use true or false")
    return text.lower() in ("true", "yes", "on")


def _public_variable(name: str) -> str:
    if SECRET_NAME.search(name):
        raise ValueError(f"{name} is named like a secret, and secrets are never recorded")
    return name


def _key(default: Any, read: Callable[[str], Any] = str, write: Callable[[Any], str] = str) -> Any:
    return field(default=default, metadata={"read": read, "write": write})


def _list_key(
    read: Callable[[str], Any] = str, write: Callable[[Any], str] = str, separator: str = ","
) -> Any:
    return _key(
        (),
        lambda text: tuple(map(read, split_list(text, separator))),
        lambda items: join_list(map(write, items), separator),
    )


@dataclass(frozen=True)
class Config:
    """An experiment's config.cfg. Each field is a key; paths are relative to where setup ran."""

    target: tuple[str, ...] = _list_key()
    """The files and folders that a proposer may change."""
    evaluate_cmd: str = _key("")
    metric: str = _key("")
    metric_direction: Direction = _key(Direction.LOWER, direction)
    metric_grep: str = _key("")
    """A literal prefix of the metric's line. With it, the last such line wins."""
    time_budget_minutes: float = _key(5.0, _minutes, "{:g}".format)
    """How long a run should take. It is ended at 2.5 times this."""
    checks_cmd: str = _key("")
    """Must exit 0 before a candidate is measured."""
    prepare_cmd: str = _key("")
    """Runs once in each new measuring worktree. What it creates stays."""
    copy: tuple[str, ...] = _list_key()
    """Untracked paths that each run gets a private copy of."""
    link: tuple[str, ...] = _list_key()
    """Untracked paths that runs share with the checkout."""
    skip_canary: bool = _key(False, _switch, lambda on: str(on).lower())
    knobs: tuple[str, ...] = _list_key(separator=";")
    secondary: tuple[Objective, ...] = _list_key(objective, "{0.metric}:{0.direction}".format)
    require: tuple[Constraint, ...] = _list_key(constraint)
    decision: Rule = _key(Policy.rule, lambda text: _word(Rule, text.lower()))
    min_effect: float = _key(Policy.min_effect, lambda text: _number(text.removesuffix("%"), high=99))
    min_pairs: int = _key(Policy.min_pairs, _pairs)
    max_pairs: int = _key(Policy.max_pairs, _pairs)
    strictness: float = _key(Policy.strictness, lambda text: _number(text, low=0.1, high=10))
    simplicity: bool = _key(Policy.simplicity, _switch, lambda on: str(on).lower())
    judge: str = _key("claude", lambda text: _choice(("claude", "api", "command"), text))
    judge_model: str = _key("")
    judge_cmd: str = _key("")
    """A bridge. Naming one makes it the judge."""
    strategy: Strategy = _key(Strategy.AUTO, lambda text: _word(Strategy, text))
    population: int = _key(3, _pairs)
    """How many lines there are when there is more than one."""
    brief_chars: int = _key(36_000, lambda text: int(_number(text, low=8000, high=2e6)))
    share_lessons: bool = _key(False, _switch, lambda on: str(on).lower())
    """Exchange lessons with other repositories that set this too."""
    holdout_cmd: str = _key("")
    """A second evaluator, run once, on the first proven gain."""
    holdout_metric: str = _key("")
    hidden: tuple[str, ...] = _list_key()
    """Paths that only the holdout sees."""
    audit_pairs: int = _key(10, lambda text: max(2, _pairs(text)))
    sandbox: str = _key("")
    """`bwrap`, or a command that runs the arguments after it in a container."""
    record_env: tuple[str, ...] = _list_key(_public_variable)
    """Variables whose change a replay should warn of."""
    retain_mb: float | None = _key(None, _number)
    retain_days: float | None = _key(None, _number)
    calibration_runs: int = _key(10, lambda text: max(2, _pairs(text)))
    question: str = _key("")
    """Makes it a study, which needs no target, evaluator or metric."""
    published_before: str = _key("", lambda text: date.fromisoformat(text).isoformat())
    spec: str = _key("")
    """Makes it a build, whose plan supplies them."""
    created: str = _key("")

    @property
    def timeout(self) -> float:
        return TIMEOUT_FACTOR * 60 * self.time_budget_minutes

    @property
    def policy(self) -> Policy:
        return Policy(
            self.decision, self.min_effect, self.min_pairs, self.max_pairs, self.strictness, self.simplicity
        )


_KEYS = {key.name: key for key in fields(Config)}
_REQUIRED = ("target", "evaluate_cmd", "metric")
_ALWAYS_WRITTEN = ("metric_direction", "time_budget_minutes")


def read_value(key: str, text: str, where: str) -> Any:
    try:
        return _KEYS[key].metadata["read"](text)
    except (ValueError, csv.Error) as error:
        raise ArError(f"{where}: {key} cannot be {text!r}: {error}.") from None


@lru_cache(maxsize=8)
def parse(text: str, source: object, *, runnable: bool = True) -> Config:
    """Lines of `key: value`, split at the first colon. Keys that users add, and notes, are passed over."""
    values: dict[str, Any] = {}
    for number, line in enumerate(text.split("\n"), 1):
        where = f"{source}, line {number}"
        if line.startswith(("<<<<<<< ", ">>>>>>> ")):
            raise ArError(f"{where}: this is a merge conflict marker. Resolve the conflict.")
        match = re.fullmatch(r"\s*([\w -]+?)\s*([:=])\s*(.*?)\s*", line)
        key = re.sub(r"[ -]", "_", match[1].lower()) if match else ""
        if not match or key not in _KEYS or not match[3]:
            continue
        # A shell reads its own comments, and a command must stay as it was typed.
        typed = (
            match[3]
            if key.endswith(("_cmd", "question"))
            else re.sub(r"\s+#\s.*", "", match[3].replace("\xa0", " "))
        )
        value = read_value(key, typed, where)
        if values.setdefault(key, value) != value:
            raise ArError(f"{where}: {key} is set twice, to different values. Delete one of the lines.")
    for key in () if not runnable or values.keys() & {"question", "spec"} else _REQUIRED:
        if not values.get(key):
            raise ArError(f"{source} has no {key}. Add a line `{key}: ...` to it.")
    config = Config(**values)
    if config.min_pairs > config.max_pairs:
        raise ArError(f"{source}: min_pairs is above max_pairs ({config.max_pairs}). Change one of them.")
    return config


def build(**given: object) -> Config:
    """From flags or keyword arguments, each read as its line in the file would be."""
    values: dict[str, Any] = {}
    for key, value in given.items():
        if key not in _KEYS:
            raise ArError(f"There is no setting {key}. The settings are: {', '.join(_KEYS)}.")
        items = list(map(str, value)) if isinstance(value, list | tuple) else [str(value)]
        if any(re.search(r"[\n\r\0]", item.strip()) for item in items):
            raise ArError(f"{key} must be one line. Put a longer command in a script, and name that.")
        read = [read_value(key, item.strip(), "Setup") for item in items]
        values[key] = sum(read, ()) if _KEYS[key].default == () else read[-1]
    for key in _REQUIRED:
        if not values.get(key):
            raise ArError(f"Setup: {key} is empty. Give it a value.")
    return Config(**values)


def dump(config: Config) -> str:
    lines = []
    for name, key in _KEYS.items():
        value = getattr(config, name)
        if value != key.default or name in _ALWAYS_WRITTEN:
            lines.append(f"{name}: {key.metadata['write'](value)}\n")
    return "".join(lines)


def amend(text: str, config: Config, keys: Sequence[str]) -> str:
    """The user's file, with these keys as they are in `config` and every other line as it was."""
    starts = tuple(f"{key}:" for key in keys)
    kept = [line for line in text.splitlines() if not line.startswith(starts)]
    return "\n".join(kept + [line for line in dump(config).splitlines() if line.startswith(starts)]) + "\n"


@dataclass(frozen=True)
class Defaults:
    """config.yaml."""

    default_time_budget_minutes: float = 5.0
    default_scope: str = "project"
    dashboard_format: str = "terminal"


def read_defaults(*paths: Path) -> Defaults:
    """From the first of these files that exists."""
    path = next(filter(Path.is_file, paths), None)
    if not path:
        return Defaults()
    import yaml

    try:
        loaded = yaml.load(files.read_text(path, 1 << 20), Loader=yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise ArError(f"{path} is not valid YAML. Mend it or delete it.\n{error}") from None
    if not isinstance(loaded, dict):
        raise ArError(f"{path} should hold `key: value` lines. Mend it or delete it.")
    given = {key.lower(): value.lower() for key, value in loaded.items() if value and isinstance(value, str)}
    choices = {"default_scope": ("project", "user"), "dashboard_format": ("terminal", "csv", "markdown")}
    for key, allowed in choices.items():
        if given.setdefault(key, allowed[0]) not in allowed:
            raise ArError(f"{path}: {key} cannot be {given[key]!r}: use {' or '.join(allowed)}.")
    minutes = read_value("time_budget_minutes", given.get("default_time_budget_minutes", "5"), str(path))
    return Defaults(minutes, given["default_scope"], given["dashboard_format"])
