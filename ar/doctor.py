"""Whether a loop could run here."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ar import process
from ar.errors import ArError
from ar.experiment import folder
from ar.experiment.finding import every_site
from ar.experiment.site import Site
from ar.git.repo import NoRepository
from ar.loop.choices import model_for
from ar.loop.detach import ping
from ar.models import ModelError
from ar.records import LoopOptions, State
from ar.report.status import loop_state
from ar.store.verify import verify

OLDEST_GIT = (2, 30)
LITTLE_SPACE = 500 << 20


@dataclass(frozen=True)
class Finding:
    subject: str
    level: str
    """ok, warning or problem."""
    detail: str


def examine(where: Path, ask_model: bool) -> list[Finding]:
    findings = [
        _git(where),
        Finding("Python", "ok", sys.version.split()[0]),
        _space(where),
        *_models(ask_model),
    ]
    try:
        for site in every_site(
            where, lambda problem: findings.append(Finding("experiment", "problem", problem))
        ):
            findings.append(_experiment(site))
    except ArError as error:
        findings.append(
            Finding("repository", "warning" if isinstance(error, NoRepository) else "problem", str(error))
        )
    return findings


def _git(where: Path) -> Finding:
    version = re.search(r"(\d+)\.(\d+)\S*", process.run(["git", "--version"], cwd=where, timeout=30).stdout)
    if version and (int(version[1]), int(version[2])) >= OLDEST_GIT:
        return Finding("git", "ok", version[0])
    return Finding("git", "problem", "Install git {}.{} or later.".format(*OLDEST_GIT))


def _space(where: Path) -> Finding:
    free = min(shutil.disk_usage(path).free for path in (where, Path.home()))
    return Finding("disk", "ok" if free > LITTLE_SPACE else "warning", f"{free / 1e9:.1f} GB free")


def _models(ask: bool) -> Iterator[Finding]:
    lacking = {
        "claude": ""
        if shutil.which("claude")
        else "Claude Code is not on PATH. The tuner and bridges do without it.",
        "api": ""
        if any(map(os.environ.get, ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL")))
        else "ANTHROPIC_API_KEY is not set. Only --proposer api needs it.",
    }
    for name, why in lacking.items():
        model = model_for(LoopOptions(name))
        try:
            if ask and not why:
                ping(model)
        except ModelError as error:
            yield Finding(name, "problem", str(error))
        else:
            state = "It answers." if ask else "Not asked (see --ask-model)."
            yield Finding(name, "warning" if why else "ok", why or f"{state} {model.billing}")


def _experiment(site: Site) -> Finding:
    try:
        checked, (state, reason) = verify(site.ledger), loop_state(site)
        if checked.problem:
            raise ArError(checked.problem)
        epoch = site.history.epoch().record
        if epoch.imported or not epoch.samples:
            return Finding(site.name, "ok", "Nothing has been measured here yet.")
        config = folder.read(site)
        if not site.repo.resolve(site.history.champion(epoch).commit + "^{commit}"):
            raise ArError("The champion's commit is missing from the repository. Restore .git from a backup.")
        if gone := [path for path in config.link if not (site.project / path).exists()]:
            raise ArError(f"Runs need {', '.join(gone)}. Restore it, or take it out of config.cfg.")
        if folder.freeze(site, config, epoch.protocol) != epoch.protocol:
            return Finding(
                site.name, "warning", "The evaluator has changed, so the next step takes a new baseline."
            )
    except ArError as error:
        return Finding(site.name, "problem", str(error))
    if state == State.DIED:
        return Finding(site.name, "warning", f"{reason} Go on with `autoresearch resume {site.name}`.")
    return Finding(site.name, "ok", f"{state}; {checked.records:,} records intact")
