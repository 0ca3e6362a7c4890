"""What the user asks setup for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ar.errors import ArError
from ar.experiment import builtins
from ar.experiment.site import check_name
from ar.git.checkout import FOLDER
from ar.store import config as configs
from ar.store import tables
from ar.store.config import Config


@dataclass(frozen=True)
class Request:
    domain: str
    name: str
    config: Config
    goal: str = ""
    constraints: str = ""
    """Rules for the proposer, in words."""
    user_scope: bool = False
    files: Mapping[str, bytes] = field(default_factory=dict)
    """For the experiment folder. One that the user has put there already is kept."""
    curriculum: str = ""


def request_for(
    domain: str,
    name: str,
    where: Path,
    *,
    target: str | Sequence[str],
    eval: str = "",
    evaluator: str = "",
    options: Sequence[str] = (),
    metric: str = "",
    direction: str | None = None,
    goal: str = "",
    constraints: str = "",
    scope: str | None = None,
    curriculum: str | None = None,
    **keys: Any,
) -> Request:
    """`keys` are further keys of config.cfg."""
    defaults = configs.read_defaults(where / FOLDER / "config.yaml", Path.home() / FOLDER / "config.yaml")
    given: dict[str, Any] = {"time_budget_minutes": defaults.default_time_budget_minutes}
    given |= {key: value for key, value in keys.items() if value is not None}
    chosen = builtins.Chosen(eval, "", "lower")
    if evaluator:
        targets = configs.build(target=target, evaluate_cmd="-", metric="-").target
        chosen = builtins.choose(evaluator, check_name(domain, name), where, targets, eval, options)
    elif options:
        raise ArError("--option configures a built-in evaluator. Name one with --evaluator.")
    if os.environ.get("AR_JUDGE_CMD") and "judge" not in given:
        given.setdefault("judge_cmd", os.environ["AR_JUDGE_CMD"])
    plan = tables.curriculum_text(curriculum, where) if curriculum else ""
    for stage in tables.stages(plan, curriculum)[:1]:
        metric, direction = stage.metric, stage.direction
    named = {
        "evaluate_cmd": chosen.command,
        "metric": metric or chosen.metric,
        "metric_direction": direction or chosen.direction,
    }
    config = configs.build(target=target, **(named | given))
    user_scope = (scope or defaults.default_scope) == "user"
    return Request(domain, name, config, goal, constraints, user_scope, chosen.files, plan)
