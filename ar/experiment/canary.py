"""Proof that the evaluator reads the targets in the worktree, and a warning if wrecking them would win."""

from collections.abc import Sequence
from dataclasses import dataclass

from ar.errors import ArError
from ar.experiment.bench import Bench
from ar.git import trees
from ar.measure import noise
from ar.records import Role, Run
from ar.text import number, some

_RUBBLE = b")]} autoresearch broke this file on purpose ' \" {[(\n"


class Unmoved(ArError):
    pass


@dataclass(frozen=True)
class Wreck:
    """How the evaluator took targets that were broken, or emptied."""

    how: str
    value: float | None
    moved: bool
    wins: bool
    """It scores better than the baseline, and passes the checks and the constraints."""
    passes_checks: bool
    """There are checks, and they saw nothing wrong."""


def wreck(bench: Bench, targets: Sequence[str], baseline: Sequence[Run]) -> list[Wreck]:
    return [_try(bench, targets, baseline, *way) for way in (("broken", _RUBBLE), ("emptied", b""))]


def warnings(wrecks: Sequence[Wreck]) -> list[str]:
    found = [
        f"With the targets {each.how}, the evaluator reports {number(each.value)}, which beats the baseline, "
        "and nothing would catch it. Add --checks with a command that fails when the code is wrong."
        for each in wrecks
        if each.wins
    ][-1:]
    if checks_are_blind(wrecks):
        found.append(
            "The checks pass even with the targets broken, so they protect nothing. They may not use the "
            "targets, or may import them from your checkout."
        )
    return found


def checks_are_blind(wrecks: Sequence[Wreck]) -> bool:
    return bool(wrecks) and all(each.passes_checks for each in wrecks)


def require_fresh_checks(wrecks: Sequence[Wreck], outputs: list[str]) -> None:
    """`outputs` are old build products, without which the baseline did not pass."""
    if outputs and checks_are_blind(wrecks):
        raise Unmoved(
            f"The checks need {some(outputs)} from your checkout, and with that they pass even when the targets "
            "are broken: they are testing an old build. They run before the evaluator, so make them build "
            "first, as in --checks 'npm run build && npm test'."
        )


def require_movement(bench: Bench, wrecks: Sequence[Wreck]) -> None:
    if not any(each.moved for each in wrecks):
        raise Unmoved(
            f"With the targets broken on purpose, `{bench.protocol.evaluate_cmd}` still reports "
            f"{number(wrecks[0].value)}, so it is not measuring them. Likely causes: it imports an installed "
            "copy of the project; a script in it names your checkout by an absolute path (use $AR_WORKDIR); it "
            "reads a stale build or cache (build in the evaluator, not in --prepare); or these are the wrong "
            "targets. If the result really should not move, pass --skip-canary (skip_canary in config.cfg)."
        )


def _try(bench: Bench, targets: Sequence[str], baseline: Sequence[Run], how: str, content: bytes) -> Wreck:
    repo, protocol, original = bench.site.repo, bench.protocol, baseline[0].commit
    blob = trees.store(repo, content)
    found = trees.listing(repo, original, targets)
    edits = {path: trees.File(file.mode, blob) for path, file in found.items() if file.is_regular}
    commit = trees.commit(repo, trees.edit(repo, original, edits), [original], f"Targets {how}")
    run = bench.measure(Role.CANDIDATE, commit, 0)
    checked = bench.check(commit)
    passes = bool(checked and not checked.error)
    if run.error:
        return Wreck(how, None, moved=True, wins=False, passes_checks=passes)
    metric = protocol.objective.metric
    values, value = [each.values[metric] for each in baseline], run.values[metric]
    scale = noise.scale_for(protocol.objective.direction, values)
    gains = [scale.gain(each, value) for each in values]
    margin = noise.spread(noise.differences(scale, values))
    better = min(gains) > margin
    allowed = better and all(each.allows(run.values[each.metric]) for each in protocol.constraints)
    return Wreck(how, value, better or max(gains) < -margin, allowed and (passes or not checked), passes)
