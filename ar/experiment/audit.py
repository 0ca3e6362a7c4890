"""The audit: fresh runs of baseline against champion, and the only source of a reported gain."""

import math
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from statistics import median

from ar import files
from ar.experiment import epochs, holdout
from ar.experiment.site import Site
from ar.experiment.trial import RecordedTrial, RunFailed
from ar.measure.intervals import gain_interval
from ar.records import Audited, AuditStarted, Epoch, Evaluation, Purpose, Role, Run, Version
from ar.store.config import Config
from ar.store.ledger import Entry


def audit(site: Site, *, again: bool = True) -> None:
    """Audit the champion, then spend the holdout if the gain is proven. Without `again`, only if it is new."""
    with files.locked(site.lock("audit")):
        config, epoch = epochs.current(site)
        champion = site.history.champion(epoch)
        last = site.ledger.last(Audited, epoch=epoch.number)
        if again or not last or last.record.commit != champion.commit:
            blank = Audited(epoch.number, champion.attempt, champion.commit, 0.0, 0.0, 0.0, proven=False)
            unchanged = champion.commit == epoch.baseline.commit
            last = site.ledger.append(blank) if unchanged else _measure(site, config, epoch, champion, blank)
        if last.record.proven and config.holdout_cmd:
            holdout.spend(site, config, epoch, last.record)


def _measure(site: Site, config: Config, epoch: Epoch, champion: Version, blank: Audited) -> Entry[Audited]:
    started = _start(site, epoch, champion)
    bench = epochs.bench_for(site, config, epoch, "audit")
    commits = {
        Role.CHECKS: champion.commit,
        Role.CANDIDATE: champion.commit,
        Role.INCUMBENT: epoch.baseline.commit,
    }
    trial = RecordedTrial(bench, epoch, champion.attempt, commits, Purpose.AUDIT, {"audit": started.id})
    trial.resume(after=started.seq)
    result = replace(blank, look=started.record.look)
    bench.remove()
    try:
        with trial.turn(alone=True):
            trial.check()
            trial.pairs(config.audit_pairs)
            trial.used = _evaluations(site, epoch, champion)  # a bound has to hold over all its audits
            broken = trial.broken_constraint(config.audit_pairs)
    except RunFailed as failure:
        _try_baseline(trial, failure.run)
        return site.ledger.append(replace(result, problem=str(failure)), audit=started.id)
    finally:
        bench.remove()
    # A repeat adds to the earlier pairs instead of replacing them, so a bad draw cannot be thrown back.
    machines, scale = _pairs_by_machine(site, epoch, champion), epochs.scale(epoch)
    pairs, most = [pair for each in machines for pair in each], max(machines, key=len)
    # Machines that are exact, and agree on the gain, differ in their values for a reason other than noise.
    exact = len(set(most)) == 1 < len(most) and all(
        math.isclose(scale.gain(*pair), scale.gain(*most[0])) for pair in pairs
    )
    found = gain_interval(scale, most if exact else pairs, look=result.look)
    problem = broken[0] if broken else _earlier_failure(site, epoch, champion)
    result = replace(
        result,
        gain_percent=found.gain_percent,
        low=found.low,
        high=found.high,
        proven=found.proven and not problem,
        pairs=len(pairs),
        baseline=median(old for old, _ in most),
        champion=median(new for _, new in most),
        problem=problem,
    )
    return site.ledger.append(result, audit=started.id)


def _start(site: Site, epoch: Epoch, champion: Version) -> Entry[AuditStarted]:
    """The audit of this champion that was cut short, or a new one."""
    last = site.ledger.last(AuditStarted, epoch=epoch.number)
    if last and last.record.attempt == champion.attempt and not site.ledger.last(Audited, after=last.seq):
        return last
    # Every try since an earlier champion was proven is another chance of a lucky result.
    earlier = (entry.record for entry in site.ledger.find(Audited, epoch=epoch.number, newest=10_000))
    tries = takewhile(lambda each: each.commit == champion.commit or not each.proven, earlier)
    return site.ledger.append(
        AuditStarted(epoch.number, champion.attempt, 1 + sum(each.pairs > 0 for each in tries))
    )


def _evaluations(site: Site, epoch: Epoch, champion: Version) -> list[Entry[Evaluation]]:
    """Of all this champion's audits."""
    return list(
        site.ledger.find(Evaluation, attempt=champion.attempt, purpose=Purpose.AUDIT, epoch=epoch.number)
    )


def _try_baseline(trial: RecordedTrial, failed: Run) -> None:
    """If the baseline fails now too, the fault lies with the machine and not with the champion."""
    control = replace(trial, commits=dict.fromkeys(Role, trial.epoch.baseline.commit))
    if failed.role != Role.INCUMBENT and not failed.timed_out:
        with suppress(RunFailed), control.turn(alone=True):
            control.check() if failed.role == Role.CHECKS else control.incumbent()


def _earlier_failure(site: Site, epoch: Epoch, champion: Version) -> str:
    """A champion that is wrong on some inputs must not be proven by an audit that happens to miss them."""
    runs = (run for entry in _evaluations(site, epoch, champion) for run in entry.record.runs)
    failed = [run for run in runs if run.error and not run.timed_out]
    if not failed or any(run.commit != champion.commit for run in failed):
        return ""
    return f"{RunFailed(failed[0])} That was in an earlier audit, and the baseline has never failed."


def _pairs_by_machine(site: Site, epoch: Epoch, champion: Version) -> list[list[tuple[float, float]]]:
    metric, machines = epoch.protocol.objective.metric, dict[str, list[tuple[float, float]]]()
    for entry in _evaluations(site, epoch, champion):
        values = {run.role: run.values[metric] for run in entry.record.runs if run.values}
        if len(values) == 2:
            pairs = machines.setdefault(entry.record.runs[0].machine, [])
            pairs.append((values[Role.INCUMBENT], values[Role.CANDIDATE]))
    return list(machines.values())
