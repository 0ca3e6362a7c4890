"""Second opinions on an attempt, from new runs or from its stored ones. They only append; they never promote."""

from dataclasses import replace

from ar import files
from ar.errors import ArError
from ar.experiment import epochs, folder, judge
from ar.experiment.site import Site
from ar.experiment.trial import RecordedTrial, RunFailed
from ar.measure import environment, jobs, noise, rules
from ar.records import Decision, Evaluation, Outcome, Pruned, Purpose, Reconsidered, Role
from ar.store.config import Config
from ar.store.history import Attempt
from ar.store.ledger import Entry


class _OutOfRuns(Exception):
    pass


class _StoredTrial(RecordedTrial):
    """Serves whichever rule from what was stored, and runs nothing."""

    def _stored(self, roles: tuple[Role, ...]) -> Entry[Evaluation]:
        for entry in self.stored:
            if set(roles) <= {run.role for run in entry.record.runs} and not entry.record.runs[-1].error:
                self.stored.remove(entry)
                return entry
        raise _OutOfRuns


def why_not_replayable(site: Site, attempt: Attempt) -> str | None:
    if pruned := site.ledger.last(Pruned, attempt=attempt.number):
        return f"It was pruned: {pruned.record.reason}"
    if site.history.epoch(attempt.decision.epoch).record.imported:
        return "It was imported from another tool's log, which holds no code."
    if not site.history.epoch(attempt.decision.epoch).record.protocol.evaluate_cmd:
        return "It was made before there was a metric."
    if attempt.decision.outcome == Outcome.INVALID:
        return "It was invalid, so it must not be measured."
    return None


def replay(site: Site, number: int, evaluator: str) -> Reconsidered:
    if evaluator not in ("original", "current"):
        raise ArError(f"The evaluator must be original or current, not {evaluator!r}.")
    attempt = site.history.decided(number)
    if why := why_not_replayable(site, attempt):
        raise ArError(f"Attempt {number} cannot be replayed. {why}")
    was, then = attempt.decision, site.history.epoch(attempt.decision.epoch).record
    config, epoch = epochs.current(site) if evaluator == "current" else (folder.read(site), then)
    warnings = environment.drift(then.environment)
    if epoch.number != then.number:
        warnings.append("The evaluator has changed since, so the old and new values cannot be compared.")
    bench = epochs.bench_for(site, config, epoch, "replay")
    trial = RecordedTrial(bench, epoch, number, _commits(was), Purpose.REPLAY)
    window = site.history.noise(epoch, noise.WINDOW)
    with files.locked(site.lock("replay")), jobs.turn(alone=bool(window)):
        try:
            before = rules.Standing(epochs.scale(epoch), trial.incumbent(), window)
            blank = Decision(number, epoch.number, Outcome.INVALID, "", was.commit, was.against)
            now, _ = judge.rule_on(trial, before, config.policy, blank, simpler=_simpler(attempt))
        except RunFailed as failure:
            raise ArError(
                f"Attempt {number} has nothing to be compared with: its parent {failure.run.error}."
            ) from None
        finally:
            bench.remove()
    return _record(site, was, now, evaluator, trial, tuple(warnings))


def rescore(site: Site, number: int | None) -> list[Reconsidered]:
    """Today's policy and constraints, on the runs of one attempt or of every measured one."""
    config = folder.read(site)
    if number is not None and site.history.decided(number).decision.rule is None:
        raise ArError(f"Attempt {number} has no measurements to rescore. Try `autoresearch replay`.")
    chosen = list(site.history.attempts()) if number is None else [site.history.decided(number)]
    return [_rescore(site, config, each) for each in chosen if each.decision.rule is not None]


def _rescore(site: Site, config: Config, attempt: Attempt) -> Reconsidered:
    was = attempt.decision
    epoch = site.history.epoch(was.epoch).record
    measured = tuple(each for each in config.require if each.metric in epoch.protocol.metrics)
    secondary = tuple(replace(epoch.protocol.objective, metric=name) for name in epoch.protocol.metrics)
    epoch = replace(epoch, protocol=replace(epoch.protocol, constraints=measured, secondary=secondary))
    trial = _StoredTrial(
        epochs.bench_for(site, config, epoch, "replay"), epoch, attempt.number, _commits(was)
    )
    trial.resume()
    window = site.history.noise(epoch, noise.WINDOW, before=trial.stored[0].seq)
    before = rules.Standing(epochs.scale(epoch), was.against.value, window)
    policy = (
        replace(config.policy, rule=was.rule) if config.decision == "auto" and was.rule else config.policy
    )
    try:
        now, _ = judge.rule_on(trial, before, policy, was, simpler=_simpler(attempt))
    except _OutOfRuns:
        now = replace(
            was, outcome=Outcome.INCONCLUSIVE, reason="Today's policy needs more runs than were made."
        )
    unmeasured = [f"{each.metric} was not measured then." for each in config.require if each not in measured]
    return _record(site, was, now, "rescore", trial, tuple(unmeasured))


def _commits(decision: Decision) -> dict[Role, str]:
    return {
        Role.CHECKS: decision.commit,
        Role.CANDIDATE: decision.commit,
        Role.INCUMBENT: decision.against.commit,
    }


def _simpler(attempt: Attempt) -> bool:
    return attempt.candidate.removed > attempt.candidate.added


def _record(
    site: Site, was: Decision, now: Decision, how: str, trial: RecordedTrial, warnings: tuple[str, ...]
) -> Reconsidered:
    metric = trial.epoch.protocol.objective.metric
    samples = tuple(run.values[metric] for run in trial.runs(Role.CANDIDATE))
    opinion = Reconsidered(
        was.attempt,
        how,
        now.epoch,
        now.outcome,
        now.reason,
        now.value,
        was.outcome,
        was.value,
        samples,
        warnings,
    )
    original = site.ledger.last(Decision, attempt=was.attempt)
    assert original
    site.ledger.append(opinion, author="user", decision=original.id)
    return opinion
