"""From a recorded candidate to a recorded decision: screen, check, measure, decide."""

from dataclasses import replace
from statistics import median

from ar.experiment import epochs, overtaken, screen, views
from ar.experiment.site import Site
from ar.experiment.trial import RecordedTrial, RunFailed
from ar.measure import noise, rules
from ar.records import (
    Candidate,
    Decision,
    Epoch,
    LoopOptions,
    LoopStarted,
    Noise,
    Outcome,
    Policy,
    Role,
    Rule,
    Version,
)
from ar.store.config import Config
from ar.store.ledger import Entry


def settle(site: Site, entry: Entry[Candidate]) -> Decision:
    """Decide a candidate. The caller holds its worker's lock."""
    while True:
        config, epoch = epochs.current(site)
        champion = site.history.champion(epoch)
        decision, differences = _judge(site, config, epoch, champion, entry)
        with site.ledger.transaction():
            # Another worker may have promoted meanwhile. A winner then has to beat the new champion.
            now = site.history.epoch().record
            if now.number != epoch.number or (decision.promoted and site.history.champion(now) != champion):
                continue
            if differences:
                site.ledger.append(Noise(epoch.number, differences), candidate=entry.id)
            site.ledger.append(decision, candidate=entry.id)
        views.write_run_log(site, decision)
        views.refresh(site, config)
        return decision


def policy_now(site: Site, config: Config, epoch: Epoch) -> tuple[Policy, str]:
    """The policy with `auto` resolved, and why it resolved that way."""
    if site.elsewhere:
        return replace(config.policy, rule=Rule.PAIRED), "Only a pair, run on one machine, can be compared."
    if config.decision != Rule.AUTO:
        return config.policy, "Set in config.cfg."
    proposals = [
        entry.record.seconds for entry in site.ledger.find(Candidate, newest=9) if entry.record.patch
    ]
    loop = site.ledger.last(LoopStarted)
    # A short trial run must not get a laxer rule than a night would.
    hours = max(LoopOptions.max_hours, loop.record.options.max_hours if loop else 0)
    window = site.history.noise(epoch, noise.WINDOW)
    # A run that costs money uses up the night's dollars as a slow one uses up its hours.
    dollars = max(LoopOptions.max_usd, loop.record.options.max_usd if loop else 0)
    seconds = max(epoch.seconds, (epoch.cost_usd or 0.0) / dollars * hours * 3600)
    rule, why = rules.choose_rule(
        window, seconds, median(proposals or [0.0]), hours * 3600, relative=epoch.relative
    )
    return replace(config.policy, rule=rule), why


def standing(site: Site, epoch: Epoch, incumbent: Version) -> rules.Standing:
    value, losses = incumbent.value, 0
    for entry in site.ledger.find(Decision, epoch=epoch.number, newest=30):
        decision = entry.record
        if decision.attempt == incumbent.attempt:
            break
        if decision.against.attempt == incumbent.attempt and decision.incumbent is not None:
            value = decision.incumbent
            break
        losses += decision.value is not None
    return rules.Standing(epochs.scale(epoch), value, site.history.noise(epoch, noise.WINDOW), losses)


def _judge(
    site: Site, config: Config, epoch: Epoch, champion: Version, entry: Entry[Candidate]
) -> tuple[Decision, tuple[float, ...]]:
    candidate, lease = entry.record, entry.record.lease
    # A line of the population goes its own way. Anything else has to beat the champion as it is now.
    on_a_line = bool(lease.line) and lease.epoch == epoch.number
    blank = Decision(candidate.attempt, epoch.number, Outcome.INVALID, "", candidate.commit, champion)
    blank = replace(
        blank, line=lease.line if on_a_line else 0, category=candidate.answer.category or lease.category
    )
    if fault := screen.fault(site, config, epoch, candidate):
        return replace(blank, reason=fault), ()
    current = on_a_line or lease.parent.commit == champion.commit
    as_it_is = [overtaken.Carried(candidate.commit, candidate.tree)]
    for carried in as_it_is if current else overtaken.versions(site, entry, champion):
        decision, differences = _measure(site, config, epoch, entry, carried, blank)
        if decision.outcome not in (Outcome.CRASHED, Outcome.CHECKS_FAILED):
            break
    return decision, differences


def _measure(
    site: Site,
    config: Config,
    epoch: Epoch,
    entry: Entry[Candidate],
    carried: overtaken.Carried,
    blank: Decision,
) -> tuple[Decision, tuple[float, ...]]:
    candidate, lease, champion, on_a_line = entry.record, entry.record.lease, blank.against, bool(blank.line)
    commit, tree = carried.commit, carried.tree
    if repeat := screen.repeat(site, epoch, tree):
        return replace(blank, reason=repeat), ()
    bench, (policy, _) = (
        epochs.bench_for(site, config, epoch, candidate.worker),
        policy_now(site, config, epoch),
    )

    def contest(rival: Version) -> tuple[Decision, tuple[float, ...]]:
        commits = {Role.CHECKS: commit, Role.CANDIDATE: commit, Role.INCUMBENT: rival.commit}
        trial = RecordedTrial(bench, epoch, candidate.attempt, commits, refs={"candidate": entry.id})
        trial.resume()
        before = standing(site, epoch, rival)
        filled = replace(blank, commit=commit, tree=tree, against=replace(rival, value=before.value))
        # Nothing else on this machine can bias an exact metric, a judge, or a run on hardware of its own.
        alone = bool(before.differences) and not (epoch.judged or site.device)
        with trial.turn(alone=alone):
            return rule_on(trial, before, policy, filled, simpler=candidate.removed > candidate.added)

    decision, differences = contest(lease.parent if on_a_line else champion)
    if decision.promoted:
        decision = replace(decision, reason=decision.reason + carried.undoes)
    if decision.adopted and decision.against.commit != champion.commit:
        final, more = contest(champion)
        reason = f"{decision.reason} Against the champion: {final.reason}"
        return replace(
            decision, promoted=final.promoted, provisional=final.provisional, reason=reason
        ), differences + more
    allowed = decision.values and all(
        each.allows(decision.values[each.metric]) for each in epoch.protocol.constraints
    )
    if (
        on_a_line
        and allowed
        and not decision.adopted
        and lease.tolerance > abs(min(0.0, decision.gain or 0.0))
    ):
        decision = replace(
            decision, adopted=True, reason=f"{decision.reason} Line {lease.line} goes on from it anyway."
        )
    return decision, differences


def rule_on(
    trial: RecordedTrial, before: rules.Standing, policy: Policy, blank: Decision, *, simpler: bool
) -> tuple[Decision, tuple[float, ...]]:
    """Fill in `blank` from the trial's runs. Also returns what they add to the noise window."""
    try:
        trial.check()
        where = trial.where if trial.spans_machines(blank.against.attempt) else None
        ruling = rules.decide(trial, before, policy, simpler=simpler, where=where)
        outcome, reason = ruling.outcome, ruling.reason
        if outcome == Outcome.ACCEPTED and (broken := trial.broken_constraint(policy.max_pairs)):
            reason, outcome = broken[0], Outcome.REJECTED if broken[1] else Outcome.INCONCLUSIVE
    except RunFailed as failure:
        run = failure.run
        failed = replace(blank, outcome=Outcome.CRASHED, output=run.output)
        if run.role == Role.CHECKS:
            return replace(failed, outcome=Outcome.CHECKS_FAILED, reason=f"The checks {run.error}."), ()
        if run.role == Role.INCUMBENT:
            reason = f"The evaluator {run.error} on the champion too, so the fault is not in this change."
            return replace(failed, reason=reason, tree=""), ()
        return replace(failed, reason=f"The evaluator {run.error}."), ()
    kept = outcome == Outcome.ACCEPTED
    decision = replace(
        blank,
        outcome=outcome,
        reason=reason,
        value=ruling.value,
        values=trial.values(),
        gain=ruling.gain,
        gain_percent=before.scale.percent(ruling.gain, before.value),
        rule=ruling.rule,
        adopted=kept,
        promoted=kept,
        provisional=kept and ruling.provisional,
        incumbent=ruling.incumbent,
        output=trial.runs(Role.CANDIDATE)[-1].output,
    )
    return decision, ruling.differences
