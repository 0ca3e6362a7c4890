"""Measuring each kept change by taking it out, and finding the smallest diff that holds the gain."""

from dataclasses import dataclass

from ar import files
from ar.errors import ArError
from ar.experiment import epochs, views
from ar.experiment.bench import Bench
from ar.experiment.site import Site
from ar.experiment.trial import RecordedTrial, RunFailed
from ar.git import trees
from ar.measure import jobs, noise
from ar.measure.intervals import Interval, gain_interval
from ar.records import Ablation, Contribution, Decision, Epoch, Purpose, Role
from ar.text import percent


@dataclass(frozen=True)
class _Step:
    attempt: int
    before: str
    after: str


def ablate(site: Site) -> Ablation:
    config, epoch = epochs.current(site)
    kept = [entry.record for entry in site.ledger.find(Decision, promoted=True, epoch=epoch.number)]
    if not kept:
        raise ArError("Nothing has been kept under the present evaluator, so there is nothing to take out.")
    commits = [epoch.start.commit, *(each.commit for each in kept)]
    steps = [_Step(each.attempt, *commits[n : n + 2]) for n, each in enumerate(kept)]
    lab = _Lab(epochs.bench_for(site, config, epoch, "ablate"), epoch, steps[-1], config.audit_pairs)
    with files.locked(site.lock("ablate")), jobs.turn(alone=True):
        try:
            parts = [lab.contribution(step, steps[n + 1 :]) for n, step in enumerate(steps)]
            minimal, dropped = commits[-1], list[int]()
            # Two changes can each be spare because of the other, so every further removal is measured.
            for step, part in zip(steps[::-1], parts[::-1], strict=True):
                smaller = None if part.needed else lab.without(step, minimal)
                if smaller and (not dropped or not lab.matters(lab.loss(smaller))):
                    minimal, dropped = smaller, [step.attempt, *dropped]
        finally:
            lab.bench.remove()
    site.repo.set_ref(f"{site.refs}/minimal", minimal)
    site.ledger.append(result := Ablation(epoch.number, commits[-1], tuple(parts), minimal, tuple(dropped)))
    views.publish_lessons(site, config)
    return result


@dataclass(frozen=True)
class _Lab:
    bench: Bench
    epoch: Epoch
    champion: _Step
    pairs: int

    def contribution(self, step: _Step, later: list[_Step]) -> Contribution:
        without = self.without(step, self.champion.after)
        found = self.loss(without) if without else None
        if found:
            note = f"Worth {percent(found.gain_percent)}." if self.matters(found) else "No measurable effect."
            return Contribution(
                step.attempt, self.matters(found), note, found.gain_percent, found.low, found.high
            )
        # It cannot come out. The first later change that it cannot come out of is the one that needs it.
        needer = next(
            (each.attempt for each in later if not self._works(self.without(step, each.after))), None
        )
        why = "fails without it" if without else "rewrites the same lines"
        note = f"Attempt {needer} {why}." if needer else "The checks or a constraint fail without it."
        return Contribution(step.attempt, True, note, needed_by=needer)

    def without(self, step: _Step, commit: str) -> str | None:
        repo = self.bench.site.repo
        merged = trees.merge(repo, step.after, commit, step.before)
        return (
            None
            if merged.conflicts
            else trees.commit(repo, merged.tree, [commit], f"Take attempt {step.attempt} out")
        )

    def loss(self, commit: str) -> Interval | None:
        """The champion's gain over `commit`. None if that fails to run, or breaks a constraint."""
        trial = self._trial(commit)
        try:
            trial.check()
            pairs = trial.pairs(self.pairs)
            broken = trial.broken_constraint(self.pairs)
        except RunFailed:
            return None
        return None if broken else gain_interval(epochs.scale(self.epoch), [(new, old) for old, new in pairs])

    def matters(self, loss: Interval | None) -> bool:
        """Doubt counts for keeping a change: it goes only if its effect looks smaller than the noise of one run."""
        window = self.bench.site.history.noise(self.epoch, noise.WINDOW)
        slack = epochs.scale(self.epoch).percent(noise.run_noise(window) / 2, self.epoch.start.value)
        return not loss or loss.proven or loss.gain_percent > slack

    def _works(self, commit: str | None) -> bool:
        if not commit:
            return False
        trial = self._trial(commit)
        try:
            trial.check()
            trial.candidate()
        except RunFailed:
            return False
        return True

    def _trial(self, commit: str) -> RecordedTrial:
        commits = {Role.CHECKS: commit, Role.CANDIDATE: commit, Role.INCUMBENT: self.champion.after}
        return RecordedTrial(self.bench, self.epoch, self.champion.attempt, commits, Purpose.ABLATION)
