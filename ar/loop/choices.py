"""From what the user asked for to a loop's options and its proposer."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from ar import shell
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.site import Site
from ar.git import checkout
from ar.models.command import Command
from ar.proposers import Proposer
from ar.proposers.model import ModelProposer
from ar.proposers.tuner import Tuner
from ar.records import LoopOptions

PROPOSERS = ("command", "tuner")


def options_for(site: Site, given: dict[str, Any], base: LoopOptions | None = None) -> LoopOptions:
    """`base`, or the defaults, with what was given. Nothing in the result depends on the current folder."""
    given = {name: value for name, value in given.items() if value is not None}
    if given.get("model_cmd"):
        given = {"proposer": "command", **given, "model_cmd": _anchored(site, given["model_cmd"])}
    options = replace(base or LoopOptions(), **given)
    if not options.proposer:
        options = replace(options, proposer="tuner" if folder.read(site).knobs else "command")
    if options.proposer not in PROPOSERS:
        raise ArError(f"There is no proposer {options.proposer!r}. Use {', '.join(PROPOSERS)}.")
    if options.proposer == "command" and not options.model_cmd:
        raise ArError("The command proposer needs a bridge. Name it with --model-cmd.")
    for name in ("max_iterations", "max_hours", "max_usd", "proposer_minutes"):
        if not 0 < getattr(options, name) < math.inf:
            raise ArError(f"--{name.replace('_', '-')} must be a finite number above zero.")
    return options


def proposer_for(site: Site, options: LoopOptions) -> Proposer:
    if options.proposer == "tuner":
        return Tuner(options.seed)
    return ModelProposer(Command(options.model_cmd), 60 * options.proposer_minutes)


def _anchored(site: Site, line: str) -> str:
    """The bridge runs in a worktree, but `python bridge.py` means the user's file as it is now."""
    targets = folder.targets(site, folder.read(site))

    def is_the_users(path: Path) -> bool:
        return site.repo.relative(path) not in targets

    start = Path.cwd() if checkout.is_within(str(Path.cwd()), [str(site.repo.root)]) else site.project
    return shell.anchor_programs(shell.anchor_programs(line, start, is_the_users), Path.cwd(), is_the_users)
