"""The architect's plan: reading it, checking it, and turning it into a curriculum."""

import graphlib
import posixpath
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ar import shell
from ar.errors import ArError
from ar.git.checkout import FOLDER, is_test, is_within
from ar.records import Record
from ar.store import config as configs
from ar.text import one_line, some

SUITE, OPTIMIZE = "suite", "optimize"
MAX_COMPONENTS = 40


@dataclass(frozen=True)
class Component:
    name: str
    about: str
    files: tuple[str, ...]
    tests: tuple[str, ...]
    depends: tuple[str, ...]
    requirements: tuple[str, ...]


@dataclass(frozen=True)
class Plan(Record):
    components: tuple[Component, ...]
    """Each after those that it depends on."""
    test_cmd: str
    """With {tests} where the paths go."""
    support: tuple[str, ...]
    """Files that are written with the skeleton and frozen with the tests."""
    metric: str = ""
    direction: str = "lower"
    benchmark_cmd: str = ""

    @property
    def files(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for each in self.components for path in each.files))

    @property
    def tests(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for each in self.components for path in each.tests))

    def command(self, tests: tuple[str, ...]) -> str:
        return self.test_cmd.replace("{tests}", shlex.join(tests))


def read(answer: Mapping[str, Any], own_tests: tuple[str, ...]) -> Plan:
    """`own_tests` are the user's test files, if they gave any."""
    rows = answer.get("components")
    if (
        not isinstance(rows, list)
        or not 0 < len(rows) <= MAX_COMPONENTS
        or not all(isinstance(row, dict) for row in rows)
    ):
        raise ArError(f"`components` must be a list of 1 to {MAX_COMPONENTS} objects.")
    parts = {each.name: each for each in map(_component, rows)}
    if len(parts) < len(rows):
        raise ArError("Two components have the same name.")
    if unknown := [name for each in parts.values() for name in each.depends if name not in parts]:
        raise ArError(f"{some(unknown)} is depended on, but is no component.")
    try:
        order = graphlib.TopologicalSorter(
            {name: each.depends for name, each in parts.items()}
        ).static_order()
        ordered = tuple(parts[name] for name in order)
    except graphlib.CycleError as cycle:
        raise ArError(f"The dependencies form a cycle: {' → '.join(cycle.args[1])}. Break it.") from None
    test_cmd, metric, direction, benchmark = (
        one_line(str(answer.get(key) or "")) for key in ("test_cmd", "metric", "direction", "benchmark_cmd")
    )
    if "{tests}" not in test_cmd:
        raise ArError("`test_cmd` must hold {tests}, where the paths of the tests go.")
    if bool(metric) != bool(benchmark):
        raise ArError("Give both `metric` and `benchmark_cmd`, or neither.")
    way = configs.read_value("metric_direction", direction or "lower", "The plan")
    plan = Plan(ordered, test_cmd, _paths(answer.get("support")), metric, str(way), benchmark)
    if both := [path for path in (*plan.tests, *plan.support, *own_tests) if is_within(path, plan.files)]:
        raise ArError(f"{some(both)} would be frozen, so it cannot also be among a component's `files`.")
    if scoring := [path for path in plan.files if shell.runs(benchmark, path)]:
        raise ArError(
            f"{some(scoring)} could print any score. Run a script from `support` in `benchmark_cmd`."
        )
    if mislaid := list(filter(is_test, plan.files)):
        raise ArError(f"{some(mislaid)} is named like a test. List it under `tests` or `support`.")
    if unused := [path for path in own_tests if not is_within(path, plan.tests)]:
        raise ArError(f"The user's tests {some(unused)} belong to no component.")
    return plan


def curriculum(plan: Plan, evaluator: str, budget: int) -> list[dict[str, Any]]:
    """A stage for each component, one for the whole suite, and one for the specification's metric."""
    by_name = {each.name: each for each in plan.components}

    def stage(name: str, about: str, files: tuple[str, ...]) -> dict[str, Any]:
        config = {"target": configs.join_list(files), "evaluate_cmd": evaluator, "calibration_runs": "2"}
        return {
            "name": name,
            "metric": name,
            "direction": "higher",
            "goal": 1,
            "about": about,
            "budget": budget,
            "config": config,
        }

    stages = [
        stage(
            each.name,
            f"Implement {each.name} so that {some(each.tests)} pass. {each.about}",
            (*each.files, *(path for name in each.depends for path in by_name[name].files)),
        )
        | {"tests": list(each.tests)}
        for each in plan.components
    ]
    stages.append(stage(SUITE, "Make all the tests pass when they run together.", plan.files))
    if plan.metric:
        config = {
            "target": configs.join_list(plan.files),
            "evaluate_cmd": plan.benchmark_cmd,
            "checks_cmd": f"{evaluator} --check",
        }
        stages.append(
            {
                "name": OPTIMIZE,
                "metric": plan.metric,
                "direction": plan.direction,
                "budget": budget,
                "config": config,
            }
        )
    return stages


def _component(row: Mapping[str, Any]) -> Component:
    name, files, tests = str(row.get("name", "")), _paths(row.get("files")), _paths(row.get("tests"))
    if not re.fullmatch(r"[A-Za-z][\w-]{0,40}", name) or name in (SUITE, OPTIMIZE):
        raise ArError(
            f"{name!r} cannot name a component. Use one plain word, other than {SUITE} and {OPTIMIZE}."
        )
    if not files or not tests:
        raise ArError(f"The component {name} needs `files` and `tests`.")
    about = one_line(str(row.get("about") or ""), 2000)
    return Component(name, about, files, tests, _texts(row.get("depends")), _texts(row.get("requirements")))


def _texts(value: object) -> tuple[str, ...]:
    return tuple(one_line(str(each)) for each in (value if isinstance(value, list) else [value]) if each)


def _paths(value: object) -> tuple[str, ...]:
    paths = tuple(map(posixpath.normpath, _texts(value)))
    if outside := [
        p for p in paths if p.startswith(("/", "..", "~")) or {".", ".git", FOLDER} & set(p.split("/"))
    ]:
        raise ArError(f"{some(outside)} is not a file or folder within the project.")
    return paths
