"""YAML that users may edit: the strategy's tables and curricula."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from ar import files, resources
from ar.errors import ArError
from ar.records import Constraint, Direction
from ar.store import config as configs
from ar.store.config import Config


@dataclass(frozen=True)
class Mutation:
    about: str
    files: int
    lines: int


@dataclass(frozen=True)
class Tables:
    categories: Mapping[str, list[str]]
    mutations: Mapping[str, Mutation]
    patterns: Mapping[str, list[str]]
    queries: Mapping[str, Mapping[str, list[str]]]


@dataclass(frozen=True)
class Stage:
    name: str
    metric: str
    direction: Direction
    goal: float | None
    """None for a last stage that goes on improving."""
    mutations: tuple[str, ...] = ()
    about: str = ""
    config: tuple[tuple[str, Any], ...] = ()
    """Keys of config.cfg that differ during this stage. Its own `checks_cmd` stands in for earlier goals."""
    budget: int = 0
    """Attempts after which a loop gives up; 0 for no limit."""
    tests: tuple[str, ...] = ()
    """Files that the brief shows in place of the evaluator."""

    @property
    def reached(self) -> Constraint | None:
        operator = "<=" if self.direction == Direction.LOWER else ">="
        return None if self.goal is None else Constraint(self.metric, operator, self.goal)


@lru_cache(maxsize=16)
def load(text: str, source: object) -> Any:
    """Every scalar stays a string, so that `no` and `1e3` are not guessed at."""
    import yaml

    try:
        return yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise ArError(f"{source} is not valid YAML. Mend it or delete it.\n{error}") from None


def tables(own: Path) -> Tables:
    shipped = resources.folder("templates") / "strategy.yaml"
    base = load(files.read_text(shipped), shipped)
    extra = (load(files.read_text(own, 1 << 20), own) if own.is_file() else None) or {}
    try:
        merged = {key: {**table, **extra.get(key, {})} for key, table in base.items()}
        mutations = {
            name: Mutation(each.get("about", ""), int(each["files"]), int(each["lines"]))
            for name, each in merged["mutations"].items()
        }
        queries = {key: {**table, **merged["queries"][key]} for key, table in base["queries"].items()}
        for table in (merged["categories"], merged["patterns"], *queries.values()):
            if not all(
                isinstance(row, list) and all(isinstance(word, str) for word in row) for row in table.values()
            ):
                raise TypeError
    except (AttributeError, KeyError, TypeError, ValueError):
        raise ArError(f"{own} is not laid out as {shipped} is. Compare the two.") from None
    return Tables(merged["categories"], mutations, merged["patterns"], queries)


def curriculum_text(name: str, project: Path) -> str:
    """A shipped template by its name, or the user's file."""
    import yaml

    if (project / name).is_file():
        return files.read_text(project / name, 1 << 20)
    shipped = yaml.safe_load(files.read_text(resources.folder("templates") / "curricula.yaml"))
    if name not in shipped:
        raise ArError(f"The curriculum {name!r} is neither a file nor one of: {', '.join(shipped)}.")
    return str(yaml.safe_dump(shipped[name], sort_keys=False, default_flow_style=None))


def stages(text: str, source: object) -> tuple[Stage, ...]:
    found = []
    rows = (load(text, source) if text else None) or []
    for number, row in enumerate(rows.get("stages", [rows]) if isinstance(rows, dict) else rows, 1):
        try:
            found.append(_stage({key.lower(): value for key, value in row.items()}, number))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ArError(
                f"{source}, stage {number}: {cause}. Each needs a name, metric, direction and goal."
            ) from None
    if any(stage.goal is None for stage in found[:-1]):
        raise ArError(f"{source}: only the last stage may be without a goal. Give the others one.")
    return tuple(found)


def _stage(row: dict[str, Any], number: int) -> Stage:
    def listed(key: str) -> tuple[str, ...]:
        value = row.get(key, "")
        return configs.split_list(value) if isinstance(value, str) else tuple(map(str, value))

    goal = configs.constraint(f"goal<={row['goal']}").bound if row.get("goal") else None
    name, about = str(row.get("name", number)), str(row.get("about", ""))
    keys = tuple(
        (key, configs.read_value(key, text, f"Stage {name}"))
        for key, text in (row.get("config") or {}).items()
    )
    way = configs.direction(row["direction"])
    return Stage(
        name,
        row["metric"].strip(),
        way,
        goal,
        listed("mutations"),
        about,
        keys,
        int(row.get("budget", 0)),
        listed("tests"),
    )


def staged(config: Config, curriculum: tuple[Stage, ...], index: int, skipped: frozenset[str]) -> Config:
    """The config during one stage: its metric, with the goals reached before it as constraints."""
    if not curriculum:
        return config
    index = min(index, len(curriculum) - 1)
    stage = curriculum[index]
    earlier = [each.reached for each in curriculum[:index] if each.reached and each.name not in skipped]
    return replace(
        replace(config, **dict(stage.config)),
        metric=stage.metric,
        metric_direction=stage.direction,
        metric_grep=config.metric_grep if stage.metric == config.metric else "",
        require=(*config.require, *([] if "checks_cmd" in dict(stage.config) else earlier)),
    )
