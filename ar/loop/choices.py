"""From what the user asked for to a loop's options and its proposer."""

import math
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from ar import files, shell
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.optimiser import situation
from ar.experiment.site import Site
from ar.git import checkout
from ar.models import Model
from ar.models.choice import back_end
from ar.proposers import Proposer
from ar.proposers.model import ModelProposer
from ar.proposers.tuner import Paired, Taken, Tuner
from ar.records import Decision, LoopOptions, LoopStarted, LoopStopped, Spent, Strategy
from ar.store.config import read_value
from ar.strategy import knob_files
from ar.strategy.tuner import SAMPLERS

PROPOSERS = ("claude", "api", "command", "tuner", "claude+tuner", "api+tuner", "command+tuner")

_UNITS = {
    "s": 1,
    "m": 60,
    "h": 3600,
    "d": 86400,
    "hourly": 3600,
    "daily": 86400,
    "weekly": 604800,
    "monthly": 2592000,
}
INTERVAL = r"(?i)(\d{1,6})([smhd])|(hourly|daily|weekly|monthly)"


def options_for(site: Site, given: dict[str, Any], base: LoopOptions | None = None) -> LoopOptions:
    """`base`, or the defaults, with what was given. Nothing in the result depends on the current folder."""
    given = {name: value for name, value in given.items() if value not in (None, ())}
    if unknown := sorted(given.keys() - LoopOptions.__dataclass_fields__.keys()):
        raise ArError(f"A loop has no option {unknown[0]}. Its options are the flags of `autoresearch loop`.")
    if "worker_env" in given:
        given["worker_env"] = tuple(given["worker_env"])
        given.setdefault("workers", given["worker_env"][0].count(",") + 1)
    if given.get("model_cmd"):
        given = {"proposer": "command", **given, "model_cmd": _anchored(site, given["model_cmd"])}
    if given.get("base_url"):
        given.setdefault("proposer", base.proposer if base and base.proposer.startswith("api") else "api")
    if isinstance(given.get("every"), str):
        given["every"] = _seconds(given["every"])
    if "strategy" in given:
        given["strategy"] = read_value("strategy", given["strategy"], "The loop")
    options = replace(base or LoopOptions(), **given)
    if given.get("every") and "max_hours" not in given:  # a night's limit would end a weekly loop at once
        needed = LoopOptions.max_hours + options.every * options.max_iterations / 3600
        options = replace(options, max_hours=max(options.max_hours, needed))
    if not options.proposer:
        options = replace(options, proposer="tuner" if folder.read(site).knobs else "claude")
    _check(options)
    if "tuner" in options.proposer:
        _check_knobs(site)
    return options


def _check_knobs(site: Site) -> None:
    """A kept change may have removed a knob. One that the original code lacks too is mistyped."""
    config, champion = folder.read(site), site.history.champion(site.history.epoch().record).commit
    targets = folder.targets(site, config)
    for spec in config.knobs:
        try:
            knob_files.locate(site.repo, champion or site.created.baseline, targets, [spec])
        except ArError:
            knob_files.locate(site.repo, site.created.baseline, targets, [spec])


def _check(options: LoopOptions) -> None:
    if options.proposer not in PROPOSERS:
        raise ArError(f"There is no proposer {options.proposer!r}. Use {', '.join(PROPOSERS)}.")
    if options.sampler not in SAMPLERS:
        raise ArError(f"There is no sampler {options.sampler!r}. Use {', '.join(SAMPLERS)}.")
    if options.proposer.startswith("command") and not options.model_cmd:
        raise ArError("The command proposer needs a bridge. Name it with --model-cmd.")
    for name in ("workers", "max_iterations", "max_hours", "max_usd", "proposer_minutes"):
        if not 0 < getattr(options, name) < math.inf:
            raise ArError(f"--{name.replace('_', '-')} must be a finite number above zero.")
    if options.every and options.workers > 1:
        raise ArError(
            "--every spaces single attempts out, so it cannot go with several workers. Add --workers 1."
        )
    for each in options.worker_env:
        used = each.partition("=")[2].split(",")[: options.workers]
        if not re.fullmatch(r"[A-Za-z_]\w*=.+", each) or len(set(used)) < options.workers:
            raise ArError(
                f"--worker-env {each} needs a different value for each of {options.workers} workers: NAME=a,b."
            )


def proposer_for(site: Site, options: LoopOptions, taken: Taken | None = None) -> Proposer:
    tuner = Tuner(
        lambda: situation(site),
        taken or Taken(),
        options.seed,
        "hill" if (options.strategy, options.sampler) == (Strategy.HILL, "default") else options.sampler,
    )
    if options.proposer == "tuner":
        return tuner
    model = ModelProposer(model_for(options), 60 * options.proposer_minutes, site.name)
    return Paired(model, tuner) if options.proposer.endswith("+tuner") else model


def model_for(options: LoopOptions) -> Model:
    return back_end(
        options.proposer.removesuffix("+tuner"), options.model, options.base_url, options.model_cmd
    )


def last_options(site: Site) -> LoopOptions | None:
    """How the last loop ran. If there have only been single runs, their proposer, with the default limits."""
    if loop := site.ledger.last(LoopStarted, single=False):
        was = loop.record.options
        iterations, hours, usd = was.whole or (was.max_iterations, was.max_hours, was.max_usd)
        return replace(was, only="", whole=(), max_iterations=int(iterations), max_hours=hours, max_usd=usd)
    run = site.ledger.last(LoopStarted)
    return replace(run.record.options, max_iterations=LoopOptions.max_iterations, only="") if run else None


def interrupted_rest(site: Site) -> LoopOptions | None:
    """What is left of the last loop's limits, if it was killed or the machine shut down."""
    started = site.ledger.last(LoopStarted, single=False)
    if not started or files.is_locked(site.lock("loop")):
        return None
    run = next(site.ledger.find(LoopStarted, after=started.seq), None)  # whose own stop does not count
    stopped = next(site.ledger.find(LoopStopped, after=started.seq, before=run.seq if run else None), None)
    if stopped and not stopped.record.signalled:
        return None
    was = started.record.options
    rest = replace(
        was,
        whole=was.whole or (was.max_iterations, was.max_hours, was.max_usd),
        max_iterations=was.max_iterations - site.ledger.count(Decision, after=started.seq),
        max_hours=was.max_hours - (time.time() - started.time) / 3600,
        max_usd=was.max_usd
        - sum(entry.record.usd or 0 for entry in site.ledger.find(Spent, after=started.seq)),
    )
    return rest if min(rest.max_iterations, rest.max_hours, rest.max_usd) > 0 else None


def _seconds(interval: str) -> float:
    if not (match := re.fullmatch(INTERVAL, interval.strip())):
        raise ArError(f"{interval!r} is not an interval. Use 10m, 1h, daily, weekly or monthly.")
    return float(int(match[1] or 1) * _UNITS[(match[2] or match[3]).lower()])


def _anchored(site: Site, line: str) -> str:
    """The bridge runs in a worktree, but `python bridge.py` means the user's file as it is now."""
    targets = folder.targets(site, folder.read(site))

    def is_the_users(path: Path) -> bool:
        return site.repo.relative(path) not in targets

    start = Path.cwd() if checkout.is_within(str(Path.cwd()), [str(site.repo.root)]) else site.project
    return shell.anchor_programs(shell.anchor_programs(line, start, is_the_users), Path.cwd(), is_the_users)
