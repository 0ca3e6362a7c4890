"""Keeping the epoch in step with the evaluator, the config and the curriculum."""

import os
from dataclasses import replace
from statistics import stdev

from ar import files
from ar.errors import ArError
from ar.experiment import birth, folder, furnish
from ar.experiment.bench import Bench
from ar.experiment.calibration import Unmeasurable, calibrate, first_run, record, typical
from ar.experiment.site import Site
from ar.git import checkout
from ar.measure import jobs, noise, rules
from ar.measure.environment import joined_path
from ar.records import (
    Constraint,
    Decision,
    Epoch,
    Protocol,
    Role,
    Run,
    Staged,
    Version,
)
from ar.store import config as configs
from ar.store.config import Config
from ar.store.history import version

MAX_STEPS_BACK = 200
MAX_FAILURES = 5
"""Of champions under a new evaluator. It is then more likely to be broken than they are."""


def scale(epoch: Epoch) -> noise.Scale:
    return noise.Scale(epoch.protocol.objective.direction, epoch.relative)


def bench_for(site: Site, config: Config, epoch: Epoch, slot: str) -> Bench:
    return Bench(
        site,
        epoch.protocol,
        epoch.search_path,
        config.timeout,
        slot,
        epoch.units,
        epoch.printed,
        folder.hidden(site, config),
    )


def current(site: Site) -> tuple[Config, Epoch]:
    """The config, and the epoch that matches it and the evaluator as they are now."""
    with files.locked(site.lock("epoch")):
        while True:
            config, epoch = folder.read(site), site.history.epoch().record
            if reopened := _stage_with_a_new_goal(site):
                site.ledger.append(reopened)
                continue
            if not config.evaluate_cmd or not config.metric:
                raise ArError(
                    f"{site.name} has no metric{' yet' if config.spec else ''}, so there is nothing to measure."
                )
            if epoch.imported or not epoch.samples:
                config, epoch = _first(site, config, epoch)
            if (protocol := folder.freeze(site, config, epoch.protocol)) != epoch.protocol:
                epoch = _reopen(site, config, epoch, protocol)
            stage, staged = folder.stage(site), site.history.staged()
            if not (stage and stage.reached and _champion_meets(site, epoch, stage.reached)):
                return config, epoch
            site.ledger.append(
                Staged(staged.index + 1, f"Stage {stage.name} reached {stage.reached}.", staged.skipped)
            )


def _stage_with_a_new_goal(site: Site) -> Staged | None:
    """The way back to a stage that was passed under another goal than it has now."""
    staged = site.history.staged()
    records = site.ledger.find(Staged) if staged.index else ()
    passed = {entry.record.reason.rpartition(" reached ")[2] for entry in records}
    for index, stage in enumerate(folder.curriculum(site)[: staged.index] if passed else ()):
        if stage.reached and stage.name not in staged.skipped and f"{stage.reached}." not in passed:
            return Staged(index, f"Stage {stage.name} has a new goal, {stage.reached}.", staged.skipped)
    return None


def _champion_meets(site: Site, epoch: Epoch, goal: Constraint) -> bool:
    """Clearly, since the goal becomes a constraint that later candidates must clearly meet."""
    champion, calibration = site.history.champion(epoch), [sample[goal.metric] for sample in epoch.samples]
    runs = [] if champion == epoch.start else site.history.runs(champion.attempt, Role.CANDIDATE)
    values = [run.values[goal.metric] for run in runs if run.values] or calibration
    return bool(rules.constraint_holds(goal, values, stdev(calibration)))


def _first(site: Site, asked: Config, blank: Epoch) -> tuple[Config, Epoch]:
    """Measure an experiment that began without a measurement, as one taken over from another tool does."""
    # Another process may have seen the checkout move. What is measured counts.
    if site.history.created() != site.created:
        birth.rebirth(site)
    _, lacking = checkout.snapshot(site.repo, ())
    with jobs.turn(alone=True):
        config, bench, runs, _ = furnish.first_that_works(site, asked, lacking, lambda _: None)
        baseline = Version(0, site.created.baseline, typical(runs, config.metric))
        start = (
            replace(baseline, commit=site.created.inherited)
            if blank.imported
            else site.history.champion(blank)
        )
        if start.commit and start.commit != baseline.commit:
            runs = calibrate(bench, first_run(bench, start.commit), config.calibration_runs)
    bench.remove()
    path = site.folder / folder.CONFIG
    changed = [key for key in ("copy", "link") if getattr(config, key) != getattr(asked, key)]
    if changed:
        files.write_atomic(path, configs.amend(files.read_text(path), config, changed).encode())
    return config, record(bench, config, start.attempt, runs, baseline)


def _in_bounds(protocol: Protocol, runs: list[Run]) -> bool:
    return all(bound.allows(typical(runs, bound.metric)) for bound in protocol.constraints)


def _calibrate_starts(
    bench: Bench, starts: list[tuple[int, str]], most: int
) -> tuple[list[tuple[int, list[Run]]], list[Unmeasurable]]:
    """Of these attempts and their commits: the first that works, the first within bounds, and the original."""
    calibrated: list[tuple[int, list[Run]]] = []
    failures: list[Unmeasurable] = []
    for attempt, commit in starts:
        original = commit == bench.site.created.baseline
        settled = any(_in_bounds(bench.protocol, runs) for _, runs in calibrated)
        if (attempt and len(failures) >= MAX_FAILURES) or (settled and not original):
            continue
        try:
            run = first_run(bench, commit)
            if not calibrated or original or _in_bounds(bench.protocol, [run]):
                calibrated.append((attempt, calibrate(bench, run, most)))
        except Unmeasurable as failure:
            failures.append(failure)
    return calibrated, failures


def _reopen(site: Site, config: Config, old: Epoch, protocol: Protocol) -> Epoch:
    """Go on from the latest champion that the new evaluator accepts, unless the original code beats it."""
    bench = Bench(
        site,
        protocol,
        joined_path(old.search_path, os.environ.get("PATH", "")),
        config.timeout,
        "epoch",
        hidden=folder.hidden(site, config),
    )
    metric, original = protocol.objective.metric, site.created.baseline
    champion = site.history.champion(old)
    earlier = [
        version(entry.record)
        for entry in site.ledger.find(Decision, promoted=True, newest=MAX_STEPS_BACK)
        if entry.record.tree
    ]
    starts = [
        *dict.fromkeys((each.attempt, each.commit) for each in (champion, *earlier) if each.attempt),
        *([(0, site.created.inherited)] if site.created.inherited else []),
        (0, original),
    ]

    files.remove(site.cache / "copies")
    try:
        with jobs.turn(alone=True):
            calibrated, failures = _calibrate_starts(bench, starts, config.calibration_runs)
    finally:
        bench.remove()
    if not calibrated:
        raise ArError(
            f"What {site.name} measures has changed, and no longer works. {failures[0]}\n"
            "Worktrees lack files that are newer than the experiment: list any under `copy:` in config.cfg."
            + f" `autoresearch phase skip {site.name}` passes over this phase."
            * bool(config.spec)
        )
    # Code that is out of bounds is no start and no yardstick, however well it scores.
    calibrated = [each for each in calibrated if _in_bounds(protocol, each[1])] or calibrated[:1]
    (start, runs), (first, first_runs) = calibrated[0], calibrated[-1]
    baseline = Version(first, first_runs[0].commit, typical(first_runs, metric))
    gain = noise.Scale(protocol.objective.direction, relative=False).gain
    # The original code lacks what earlier stages achieved, even where it is better at this one's metric.
    other_stage = site.ledger.last(Staged) and protocol.objective != old.protocol.objective
    if not other_stage and all(
        gain(before.values[metric], now.values[metric]) < 0 for before in first_runs for now in runs
    ):
        start, runs = first, first_runs
    blind = old.blind_checks and old.protocol.checks_cmd == protocol.checks_cmd
    return record(bench, config, start, runs, baseline, blind_checks=blind)
